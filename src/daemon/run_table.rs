//! The runs that are followed, as the engine knows them between their steps.
//!
//! `add` admits a run. `take_due` hands it out for a step, and `put_back` takes it in again, until
//! it retires. Nothing here makes a system call.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::admission::probe::Candidate;
use super::foreign::ForeignRun;
use super::life::{Mode, Need};
use super::step::{self, Followed, RunStep, Stepped, TICK};
use crate::api::board::{self, Status};
use crate::api::other_run::OtherRun;
use crate::input::run_key::RunKey;
use crate::model::memory::fair_share;
use crate::os::safe_path::SafePath;

/// The runs that have bytes waiting share this much time, before the others get their turn.
const ROUND: Duration = Duration::from_millis(20);
/// Making figures takes at most one part in this many of the time.
const WAIT_PER_VIEW_COST: u32 = 5;

pub struct RunTable {
    /// By their numbers, which rise with each that is added.
    slots: BTreeMap<u64, Slot>,
    last_number: u64,
    /// How many StarPU runs have been added.
    arrivals: u64,
    /// Idle runs are stepped together on each tick, so that the daemon wakes seldom.
    tick: Instant,
}

struct Slot {
    /// Another program's run has none, and is known by its path and owner.
    key: Option<RunKey>,
    owner: u32,
    path: PathBuf,
    /// `None` while it is away for a step.
    run: Option<Followed>,
    offers: Vec<Candidate>,
    sighted: Vec<SafePath>,
    need: Need,
    due: Instant,
    view: Option<Arc<board::Run>>,
    /// What is shown in its place while its step is stalled.
    stalled_view: Option<Arc<board::Run>>,
    foreign_view: Option<Arc<OtherRun>>,
    view_due: Instant,
    grew_at: Instant,
    available_bytes: u64,
    memory_bytes: usize,
}

/// What a step has changed.
#[derive(Default)]
pub struct Returned {
    pub has_new_view: bool,
    /// The run's id, if it has not been shown under it before.
    pub new_id: Option<String>,
    /// The run, if it is no longer followed.
    pub released: Option<Followed>,
    /// Files that must be considered again.
    pub candidates: Vec<Candidate>,
}

impl RunTable {
    pub fn new(now: Instant) -> RunTable {
        RunTable { slots: BTreeMap::new(), last_number: 0, arrivals: 0, tick: now }
    }

    pub fn arrivals(&self) -> u64 {
        self.arrivals
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn count_of(&self, owner: u32) -> usize {
        self.slots.values().filter(|slot| slot.owner == owner).count()
    }

    pub fn path_of(&self, number: u64) -> Option<&Path> {
        Some(&self.slots.get(&number)?.path)
    }

    pub fn memory_bytes(&self) -> usize {
        self.slots.values().map(|slot| slot.memory_bytes).sum()
    }

    /// Whether every run that is not away for a step has been saved.
    pub fn is_saved_but_for_steps(&self) -> bool {
        self.slots.values().all(|slot| slot.run.is_none() || slot.is_parked())
    }

    pub fn is_saved(&self) -> bool {
        self.slots.values().all(Slot::is_parked)
    }

    pub fn is_all_away(&self) -> bool {
        self.slots.values().all(|slot| slot.run.is_none())
    }

    /// The first run with the file's key that has not disowned it.
    pub fn claimant_of(&self, candidate: &Candidate) -> Option<u64> {
        let may_claim = |(number, slot): &(&u64, &Slot)| {
            slot.key.as_ref() == Some(&candidate.reader.key)
                && !candidate.disowned_by.contains(number)
        };
        self.slots.iter().find(may_claim).map(|(&number, _)| number)
    }

    /// Keeps the file for the run's next step. Gives back an earlier sighting of the same file.
    pub fn offer(&mut self, number: u64, mut candidate: Candidate) -> Option<Candidate> {
        let Some(slot) = self.slots.get_mut(&number) else { return Some(candidate) };
        candidate.disowned_by.push(number);
        let path = candidate.sighting.place.path();
        let earlier = slot.offers.iter().position(|offer| offer.sighting.place.path() == path);
        slot.offers.push(candidate);
        earlier.map(|index| slot.offers.remove(index))
    }

    /// `taken_ids` are those of ended runs with the same key.
    pub fn add(
        &mut self,
        candidate: Box<Candidate>,
        trusts_pid: bool,
        mut taken_ids: Vec<String>,
        now: Instant,
    ) {
        let reader = &candidate.reader;
        let copies = self.slots.values().filter(|slot| slot.key.as_ref() == Some(&reader.key));
        taken_ids.extend(copies.filter_map(|slot| Some(slot.view.as_ref()?.id.clone())));
        let (key, owner, path) = (reader.key.clone(), reader.owner, reader.place.path().into());
        self.arrivals += 1;
        self.insert(
            Some(key),
            owner,
            path,
            Followed::Admitted { candidate, trusts_pid, taken_ids },
            now,
        );
    }

    pub fn add_foreign(&mut self, run: ForeignRun, now: Instant) {
        self.insert(None, run.owner, run.path.clone(), Followed::Foreign(Box::new(run)), now);
    }

    /// Keeps a file for the next step of another program's run. Returns whether there is such a run.
    pub fn offer_foreign(&mut self, path: &Path, owner: u32, file: &SafePath) -> bool {
        let is_meant =
            |slot: &&mut Slot| slot.key.is_none() && slot.path == path && slot.owner == owner;
        let Some(slot) = self.slots.values_mut().find(is_meant) else { return false };
        slot.sighted.retain(|earlier| earlier.path() != file.path());
        slot.sighted.push(file.clone());
        true
    }

    fn insert(
        &mut self,
        key: Option<RunKey>,
        owner: u32,
        path: PathBuf,
        run: Followed,
        now: Instant,
    ) {
        let slot = Slot {
            key,
            owner,
            path,
            run: Some(run),
            offers: Vec::new(),
            sighted: Vec::new(),
            need: Need::Decoding,
            due: now,
            view: None,
            stalled_view: None,
            foreign_view: None,
            view_due: now,
            grew_at: now,
            available_bytes: 0,
            memory_bytes: 0,
        };
        self.last_number += 1;
        self.slots.insert(self.last_number, slot);
    }

    /// A run that has ended and only waits, of this owner or of any.
    pub fn evictable(&self, owner: Option<u32>) -> Option<u64> {
        let may_go = |(_, slot): &(&u64, &Slot)| {
            slot.need == Need::Time && owner.is_none_or(|owner| slot.owner == owner)
        };
        self.slots.iter().find(may_go).map(|(&number, _)| number)
    }

    /// Gives up on a run. What is returned holds open files, and closing those can stall.
    pub fn remove(&mut self, number: u64) -> impl Send + use<> {
        self.slots.remove(&number)
    }

    /// Makes every run due, for a change of mode.
    pub fn hurry(&mut self, now: Instant) {
        self.slots.values_mut().for_each(|slot| slot.due = now);
    }

    /// When the next step is due.
    pub fn due(&self) -> Option<Instant> {
        self.slots.values().filter(|slot| slot.awaits_step()).map(|slot| slot.due).min()
    }

    /// The steps that are due, by their runs' numbers. The runs share `memory` bytes.
    pub fn take_due(&mut self, now: Instant, mode: Mode, memory: usize) -> Vec<(u64, RunStep)> {
        if self.due().is_none_or(|due| due > now) {
            return Vec::new();
        }
        let memory_share =
            memory_share(self.slots.values().map(|it| it.memory_bytes).collect(), memory);
        let busy_runs = self.slots.values().filter(|slot| slot.need == Need::Decoding).count();
        let slice = ROUND / busy_runs.max(1) as u32;
        let due = self.slots.iter_mut().filter(|(_, slot)| slot.awaits_step() && slot.due <= now);
        let step = |(&number, slot): (&u64, &mut Slot)| {
            let run = slot.run.take()?;
            let offers = std::mem::take(&mut slot.offers);
            let wants_view = now >= slot.view_due;
            let expects_records = slot.is_live() && now < slot.view_due + TICK;
            let step = RunStep {
                run,
                offers,
                sighted: std::mem::take(&mut slot.sighted),
                mode,
                memory_share,
                slice,
                wants_view,
                expects_records,
            };
            Some((number, step))
        };
        due.filter_map(step).collect()
    }

    pub fn put_back(&mut self, number: u64, stepped: Stepped, now: Instant) -> Returned {
        let mut returned = Returned { candidates: stepped.disowned, ..Returned::default() };
        let runs = self.slots.len();
        let Some(slot) = self.slots.get_mut(&number) else {
            return Returned { released: Some(stepped.run), ..returned };
        };
        slot.need = stepped.need;
        slot.memory_bytes = stepped.memory_bytes;
        if slot.available_bytes != stepped.available_bytes {
            slot.available_bytes = stepped.available_bytes;
            slot.grew_at = now;
        }
        returned.has_new_view = slot.stalled_view.take().is_some();
        match &stepped.run {
            Followed::Starpu(run) => run.reader.place.path().clone_into(&mut slot.path),
            Followed::Foreign(run) => {
                returned.has_new_view |= slot.foreign_view != run.view;
                slot.foreign_view.clone_from(&run.view);
            }
            Followed::Admitted { .. } => {}
        }
        let is_new = |view: &Arc<_>| slot.view.as_ref().is_none_or(|old| !Arc::ptr_eq(old, view));
        if let Some(view) = stepped.view.filter(is_new) {
            let rest = if slot.need == Need::Decoding { TICK } else { TICK / 2 };
            slot.view_due = now + rest.max(stepped.view_cost * WAIT_PER_VIEW_COST * runs as u32);
            returned.has_new_view = true;
            returned.new_id =
                slot.view.as_ref().is_none_or(|old| old.id != view.id).then(|| view.id.clone());
            slot.view = Some(view);
        }
        if slot.need == Need::Nothing {
            returned.candidates.append(&mut slot.offers);
            returned.released = Some(stepped.run);
            self.slots.remove(&number);
            return returned;
        }
        if self.tick <= now {
            self.tick = now + TICK;
        }
        let copied_for = slot.is_live().then(|| now.saturating_duration_since(slot.grew_at));
        slot.due =
            step::wait_after(slot.need, copied_for, runs).map_or(self.tick, |wait| now + wait);
        slot.run = Some(stepped.run);
        returned
    }

    /// Shows a run as stale from `unix_time` on, until its step comes back.
    pub fn mark_stalled(&mut self, number: u64, sentence: String, unix_time: f64) {
        let Some(slot) = self.slots.get_mut(&number) else { return };
        let Some(view) = slot.view.as_deref().filter(|view| !view.status.has_ended()) else {
            return;
        };
        let mut view = view.clone();
        view.status = Status::Stale;
        view.live = false;
        view.stale_at = Some(unix_time);
        view.stalled = Some(sentence);
        view.snapshot.diagnoses.retain(|diagnosis| !diagnosis.critical);
        slot.stalled_view = Some(Arc::new(view));
    }

    pub fn foreign_views(&self) -> Vec<Arc<OtherRun>> {
        let mut views: Vec<_> =
            self.slots.values().filter_map(|slot| slot.foreign_view.clone()).collect();
        views.sort_by(|a, b| (&a.path, a.owner).cmp(&(&b.path, b.owner)));
        views
    }

    /// Whether every StarPU run has figures.
    pub fn has_all_views(&self) -> bool {
        self.slots.values().all(|slot| slot.key.is_none() || slot.view.is_some())
    }

    /// The latest figures of each StarPU run, with its number.
    pub fn views(&self) -> impl Iterator<Item = (u64, Arc<board::Run>)> {
        let view = |slot: &Slot| slot.stalled_view.clone().or_else(|| slot.view.clone());
        self.slots.iter().filter_map(move |(&number, slot)| Some((number, view(slot)?)))
    }
}

impl Slot {
    fn is_live(&self) -> bool {
        self.view.as_ref().is_some_and(|view| view.live)
    }

    fn is_parked(&self) -> bool {
        self.run.is_some() && self.need == Need::NextDaemon && self.offers.is_empty()
    }

    fn awaits_step(&self) -> bool {
        self.run.is_some() && !self.is_parked()
    }
}

/// The most that any one run may take. It is what the largest could grow to, if the runs above
/// that size were cut down to it and the others stayed as they are.
fn memory_share(mut sizes: Vec<usize>, budget: usize) -> usize {
    if let Some(largest) = sizes.iter_mut().max() {
        *largest = usize::MAX;
    }
    fair_share(&sizes, budget)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_runs_share_the_memory_that_small_ones_leave() {
        assert_eq!(memory_share(vec![10], 1000), 1000);
        assert_eq!(memory_share(vec![10, 20, 30], 1000), 970);
        assert_eq!(memory_share(vec![10, 990, 600], 1000), 495);
        assert_eq!(memory_share(vec![300; 4], 1000), 250);
    }
}
