//! Which data the application holds. No record says so, but StarPU notes the data's new state right
//! after it has granted them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::{self, Pairs, copy_fields};
use crate::model::Model;
use crate::model::Validator;
use crate::model::vocabulary::WorkerState;

const MOST_HELD: usize = 1024;

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Acquisitions {
    /// The first and the second job of the latest acquisition.
    pub latest: Option<(u64, u64)>,
    /// The count of records when that one may have been granted.
    granted_at: Option<u64>,
    /// Handles, by the job that will release them.
    held: BTreeMap<u64, u64>,
}

impl Acquisitions {
    /// An acquisition is granted at once, or else when its first job is done.
    pub fn may_be_granted(&mut self, model: &Model) {
        self.granted_at = Some(model.events());
    }

    pub fn has_to_wait(&mut self) {
        self.granted_at = None;
    }

    #[inline(always)]
    pub fn note_state(&mut self, model: &Model, handle: u64) {
        if self.granted_at.is_some() {
            self.identify(model, handle);
        }
    }

    /// The record might be a worker's, unless it is the very next one or no worker has a task.
    #[cold]
    fn identify(&mut self, model: &Model, handle: u64) {
        let is_next = self.granted_at.take().is_some_and(|events| model.events() <= events + 1);
        let has_task = |state| matches!(state, WorkerState::Executing | WorkerState::Fetching);
        if let Some((_, release)) = self.latest
            && self.held.len() < MOST_HELD
            && (is_next || !model.workers().iter().any(|worker| has_task(worker.state)))
        {
            self.held.insert(release, handle);
        }
    }

    pub fn release(&mut self, job: u64) {
        self.held.remove(&job);
    }

    pub fn handle_of(&self, job: u64) -> Option<u64> {
        self.held.get(&job).copied()
    }
}

impl Acquisitions {
    pub fn to_base(&self) -> base::Acquisitions {
        copy_fields!(self, base::Acquisitions { latest, granted_at, held: Pairs::of(&self.held) })
    }

    pub fn from_base(saved: base::Acquisitions, valid: &Validator) -> base::Result<Acquisitions> {
        valid.counts(saved.granted_at)?;
        Ok(copy_fields!(
            saved,
            Acquisitions { latest, granted_at, held: saved.held.at_most(MOST_HELD)? }
        ))
    }
}
