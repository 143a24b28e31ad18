//! The runs that are followed, as the engine knows them between their steps.
//!
//! `add` admits a run. `take_due` hands it out for a step, and `put_back` takes it in again, until
//! it retires. Nothing here makes a system call.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::admission::probe::Candidate;
use super::run::FollowedRun;
use super::step::{self, Mode, Stage, Step, StepState, Stepped, TICK};
use crate::api::board::{self, Status};
use crate::input::reader::RunKey;
use crate::model::memory::fair_share;

/// The runs that have bytes waiting share this much time, before the others get their turn.
const ROUND: Duration = Duration::from_millis(20);
/// Making figures takes at most one part in this many of the time.
const WAIT_PER_VIEW_COST: u32 = 5;

pub struct RunTable {
    /// By their numbers, which count arrivals.
    slots: BTreeMap<u64, Slot>,
    arrivals: u64,
    /// Idle runs are stepped together on each tick, so that the daemon wakes seldom.
    tick: Instant,
}

struct Slot {
    key: RunKey,
    owner: u32,
    path: PathBuf,
    /// `None` while it is away for a step.
    stage: Option<Stage>,
    offers: Vec<Candidate>,
    state: StepState,
    due: Instant,
    view: Option<Arc<board::Run>>,
    /// What is shown in its place while its step is stalled.
    stalled_view: Option<Arc<board::Run>>,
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
    pub released: Option<Box<FollowedRun>>,
    /// Files that must be considered again.
    pub candidates: Vec<Candidate>,
}

impl RunTable {
    pub fn new(now: Instant) -> RunTable {
        RunTable { slots: BTreeMap::new(), arrivals: 0, tick: now }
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
        self.slots.values().all(|slot| slot.stage.is_none() || slot.is_parked())
    }

    pub fn is_saved(&self) -> bool {
        self.slots.values().all(Slot::is_parked)
    }

    pub fn is_all_away(&self) -> bool {
        self.slots.values().all(|slot| slot.stage.is_none())
    }

    /// The first run with the file's key that has not disowned it.
    pub fn claimant_of(&self, candidate: &Candidate) -> Option<u64> {
        let may_claim = |(number, slot): &(&u64, &Slot)| {
            slot.key == candidate.stream.key && !candidate.disowned_by.contains(number)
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
        let stream = &candidate.stream;
        let copies = self.slots.values().filter(|slot| slot.key == stream.key);
        taken_ids.extend(copies.filter_map(|slot| Some(slot.view.as_ref()?.id.clone())));
        let slot = Slot {
            key: stream.key.clone(),
            owner: stream.owner,
            path: stream.place.path().into(),
            stage: Some(Stage::Admitted { candidate, trusts_pid, taken_ids }),
            offers: Vec::new(),
            state: StepState::Busy,
            due: now,
            view: None,
            stalled_view: None,
            view_due: now,
            grew_at: now,
            available_bytes: 0,
            memory_bytes: 0,
        };
        self.arrivals += 1;
        self.slots.insert(self.arrivals, slot);
    }

    /// A run that has ended and only waits for room on the disk, of this owner or of any.
    pub fn evictable(&self, owner: Option<u32>) -> Option<u64> {
        let may_go = |(_, slot): &(&u64, &Slot)| {
            slot.state == StepState::WaitsForDisk && owner.is_none_or(|owner| slot.owner == owner)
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
    pub fn take_due(&mut self, now: Instant, mode: Mode, memory: usize) -> Vec<(u64, Step)> {
        if self.due().is_none_or(|due| due > now) {
            return Vec::new();
        }
        let memory_share =
            memory_share(self.slots.values().map(|it| it.memory_bytes).collect(), memory);
        let busy_runs = self.slots.values().filter(|slot| slot.state == StepState::Busy).count();
        let slice = ROUND / busy_runs.max(1) as u32;
        let due = self.slots.iter_mut().filter(|(_, slot)| slot.awaits_step() && slot.due <= now);
        let step = |(&number, slot): (&u64, &mut Slot)| {
            let stage = slot.stage.take()?;
            let offers = std::mem::take(&mut slot.offers);
            let wants_view = now >= slot.view_due;
            let expects_records = slot.is_live() && now < slot.view_due + TICK;
            let step =
                Step { stage, offers, mode, memory_share, slice, wants_view, expects_records };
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
        slot.state = stepped.state;
        slot.memory_bytes = stepped.memory_bytes;
        stepped.run.stream.place.path().clone_into(&mut slot.path);
        if slot.available_bytes != stepped.extent.copied_until {
            slot.available_bytes = stepped.extent.copied_until;
            slot.grew_at = now;
        }
        returned.has_new_view = slot.stalled_view.take().is_some();
        let is_new = |view: &Arc<_>| slot.view.as_ref().is_none_or(|old| !Arc::ptr_eq(old, view));
        if let Some(view) = stepped.view.filter(is_new) {
            let rest = if slot.state == StepState::Busy { TICK } else { TICK / 2 };
            slot.view_due = now + rest.max(stepped.view_cost * WAIT_PER_VIEW_COST * runs as u32);
            returned.has_new_view = true;
            returned.new_id =
                slot.view.as_ref().is_none_or(|old| old.id != view.id).then(|| view.id.clone());
            slot.view = Some(view);
        }
        if slot.state == StepState::Retired {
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
            step::wait_after(slot.state, copied_for, runs).map_or(self.tick, |wait| now + wait);
        slot.stage = Some(Stage::Followed(stepped.run));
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

    /// The latest figures of each run, with its number.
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
        self.stage.is_some() && self.state == StepState::Saved && self.offers.is_empty()
    }

    fn awaits_step(&self) -> bool {
        self.stage.is_some() && !self.is_parked()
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
