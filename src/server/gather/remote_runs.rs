//! The latest that a job's other processes have reported.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Link;
use crate::api::board::{Run, Status};
use crate::api::entry::RunEntry;

/// Further runs are left out, and their ranks show as missing.
const MAX_RUNS: usize = 16_384;

#[derive(Clone)]
pub struct RemoteRun {
    pub entry: Arc<RunEntry>,
    pub link: Arc<Link>,
}

#[derive(Default)]
pub struct RemoteRuns(Mutex<State>);

#[derive(Default)]
struct State {
    by_id: BTreeMap<String, RemoteRun>,
    revision: u64,
}

impl RemoteRuns {
    pub fn all(&self) -> Vec<RemoteRun> {
        self.state().by_id.values().cloned().collect()
    }

    /// Rises with every change, from 0.
    pub fn revision(&self) -> u64 {
        self.state().revision
    }

    pub(super) fn update(&self, entry: RunEntry, link: &Arc<Link>) {
        let mut state = self.state();
        state.revision += 1;
        let run = RemoteRun { entry: Arc::new(entry), link: link.clone() };
        if let Some(known) = state.by_id.get_mut(&run.entry.run.id) {
            *known = run;
        } else if state.by_id.len() < MAX_RUNS {
            state.by_id.insert(run.entry.run.id.clone(), run);
        }
    }

    pub(super) fn remove(&self, id: &str) {
        let mut state = self.state();
        state.revision += 1;
        state.by_id.remove(id);
    }

    /// The runs that came over this link keep their last figures, and those that had not ended
    /// turn stale until their process is back.
    pub(super) fn lose(&self, link: &Arc<Link>) {
        let mut state = self.state();
        state.revision += 1;
        for remote in state.by_id.values_mut() {
            if !Arc::ptr_eq(&remote.link, link) || remote.entry.run.status.has_ended() {
                continue;
            }
            let mut run = Run::clone(&remote.entry.run);
            run.status = Status::Stale;
            run.live = false;
            run.stalled = Some(format!(
                "Stale: the fxtail that follows it on {} no longer reports.",
                run.host
            ));
            run.snapshot.diagnoses.retain(|diagnosis| !diagnosis.critical);
            let strip = remote.entry.strip.clone();
            remote.entry = Arc::new(RunEntry { strip, ..RunEntry::of(&Arc::new(run)) });
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
