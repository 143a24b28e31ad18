//! The application's last wait for its tasks. Nothing is submitted after it, so it holds nothing
//! back: workers that sleep meanwhile lack tasks because of the graph.

use serde::{Deserialize, Serialize};

use super::locks::Locks;
use crate::base::{self, word};
use crate::model::vocabulary::{IdleReason, Phase};
use crate::model::{Model, Validator};
use crate::starpu::WorkerKind;

#[derive(Default, Deserialize, Serialize)]
pub(super) struct LastWait {
    /// How many tasks were submitted before it.
    submitted: u64,
    /// The sleep of each kind of worker during all earlier waits. Empty before the first.
    earlier: Vec<(WorkerKind, u64)>,
}

impl LastWait {
    /// The application begins to wait.
    pub fn note(&mut self, model: &Model, locks: &Locks) {
        if self.submitted == model.queue.submitted_total && !self.earlier.is_empty() {
            return;
        }
        self.submitted = model.queue.submitted_total;
        self.earlier.clear();
        for &kind in &model.workers.kinds {
            let reason = IdleReason::Synchronisation;
            let slept = model.idle.slept(kind)[reason as usize];
            self.earlier.push((kind, slept.saturating_sub(locks.claimed_from(kind, reason))));
        }
    }

    /// The sleep of these kinds during the waits that tasks have followed. It is known only once the
    /// run has shut down.
    pub fn held_back(&self, model: &Model, is_meant: impl Fn(WorkerKind) -> bool) -> Option<f64> {
        let is_known = model.phase() == Phase::Finished
            && self.submitted == model.queue.submitted_total
            && !self.earlier.is_empty();
        let meant = self.earlier.iter().filter(|(kind, _)| is_meant(*kind));
        is_known.then(|| meant.map(|&(_, slept)| slept as f64).sum())
    }

    pub fn to_base(&self) -> Option<base::LastWait> {
        let earlier = self.earlier.iter().map(|&(kind, slept)| (word(kind), slept)).collect();
        (!self.earlier.is_empty()).then_some(base::LastWait { submitted: self.submitted, earlier })
    }

    pub fn from_base(saved: Option<base::LastWait>, valid: &Validator) -> base::Result<LastWait> {
        let Some(base::LastWait { submitted, earlier }) = saved else {
            return Ok(LastWait::default());
        };
        let earlier = earlier
            .convert(WorkerKind::ALL.len(), |(kind, slept)| Ok((valid.kind(&kind)?, slept)))?;
        Ok(LastWait { submitted, earlier })
    }
}
