//! The latest that a job's other processes have reported.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::RankLink;
use super::wire::FromGatherer;
use crate::api::board::{Run, Status};
use crate::api::entry::RunEntry;
use crate::api::outline::Outline;
use crate::server::json::raw_json;

/// Further runs are left out, and their ranks show as missing.
const MAX_RUNS: usize = 16_384;

pub struct RemoteRun {
    /// Enough to judge the job by. All else is only in [`RemoteRun::whole`].
    pub outline: Arc<RunEntry>,
    pub link: Arc<RankLink>,
    /// Once the link is closed: the same run as this daemon has decoded it, for its timeline.
    pub twin: Option<Arc<Run>>,
    /// The latest entry as it came, unless `outline` is whole.
    unread: Option<Arc<String>>,
    /// What moves the reporter's Unix times onto this host's clock.
    shift: f64,
}

impl RemoteRun {
    pub(super) fn new(
        outline: Outline,
        entry: Option<String>,
        shift: f64,
        link: &Arc<RankLink>,
    ) -> RemoteRun {
        let outline = shifted(outline.into_entry(), shift);
        let run = RemoteRun {
            outline,
            link: link.clone(),
            twin: None,
            unread: entry.map(Arc::new),
            shift,
        };
        if run.outline.run.status.has_ended() {
            RemoteRun::of_entry(run.whole(), link, None)
        } else {
            run
        }
    }

    /// For an entry that has been read, and has this host's times.
    pub fn of_entry(
        whole: Arc<RunEntry>,
        link: &Arc<RankLink>,
        twin: Option<Arc<Run>>,
    ) -> RemoteRun {
        RemoteRun { outline: whole, link: link.clone(), twin, unread: None, shift: 0.0 }
    }

    /// With its last figures, for when its process reports no more.
    pub fn as_stale(&self) -> RemoteRun {
        let last = self.whole();
        let mut run = Run::clone(&last.run);
        run.status = Status::Stale;
        run.live = false;
        run.stalled =
            Some(format!("Stale: the fxtail that follows it on {} no longer reports.", run.host));
        run.snapshot.diagnoses.retain(|diagnosis| !diagnosis.critical);
        let entry = RunEntry { strip: last.strip.clone(), ..RunEntry::of(&Arc::new(run)) };
        RemoteRun::of_entry(Arc::new(entry), &self.link, None)
    }

    /// It is read anew each time, since the next entry is due before the next scrape.
    pub fn whole(&self) -> Arc<RunEntry> {
        let read = self.unread.as_ref().and_then(|text| serde_json::from_str(text).ok());
        read.map_or_else(|| self.outline.clone(), |entry| shifted(entry, self.shift))
    }

    /// The whole entry's JSON, which is passed on as it came if its times can stay.
    pub fn json(&self) -> Box<RawValue> {
        let unchanged = if self.shift == 0.0 { self.unread.as_deref() } else { None };
        let checked = unchanged.and_then(|text| RawValue::from_string(text.clone()).ok());
        checked.unwrap_or_else(|| raw_json(&self.whole()))
    }
}

fn shifted(mut entry: RunEntry, shift: f64) -> Arc<RunEntry> {
    let run = Arc::make_mut(&mut entry.run);
    run.start_time += shift;
    run.known_until += shift;
    run.stale_at = run.stale_at.map(|time| time + shift);
    Arc::new(entry)
}

#[derive(Default)]
pub struct RemoteRuns(Mutex<RunsById>);

#[derive(Default)]
struct RunsById {
    by_id: BTreeMap<String, Arc<RemoteRun>>,
    revision: u64,
}

impl RemoteRuns {
    pub fn all(&self) -> Vec<Arc<RemoteRun>> {
        self.0.lock().by_id.values().cloned().collect()
    }

    pub fn tell_hang(&self, number: u64) {
        self.all().iter().for_each(|remote| _ = remote.link.tell(FromGatherer::Hang(number)));
    }

    /// Rises with every change, from 0.
    pub fn revision(&self) -> u64 {
        self.0.lock().revision
    }

    pub(super) fn update(&self, mut run: RemoteRun) {
        let mut state = self.0.lock();
        state.revision += 1;
        if let Some(known) = state.by_id.get_mut(&run.outline.run.id) {
            if run.unread.is_none() && !run.outline.run.status.has_ended() {
                run.unread.clone_from(&known.unread);
            }
            *known = Arc::new(run);
        } else if state.by_id.len() < MAX_RUNS {
            state.by_id.insert(run.outline.run.id.clone(), Arc::new(run));
        }
    }

    pub(super) fn remove(&self, id: &str) {
        let mut state = self.0.lock();
        state.revision += 1;
        state.by_id.remove(id);
    }

    /// The runs that came over this link keep their last figures, and those that had not ended
    /// turn stale until their process is back.
    pub(super) fn lose(&self, link: &Arc<RankLink>) {
        let mut state = self.0.lock();
        state.revision += 1;
        for remote in state.by_id.values_mut() {
            if Arc::ptr_eq(&remote.link, link) && !remote.outline.run.status.has_ended() {
                *remote = Arc::new(remote.as_stale());
            }
        }
    }
}
