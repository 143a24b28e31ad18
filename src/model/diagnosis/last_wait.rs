//! The application's last wait for its tasks, in the run or in a phase that it traces. Nothing is
//! submitted after it, so it holds nothing back: workers that sleep meanwhile lack tasks because of
//! the graph.

use serde::{Deserialize, Serialize};

use super::locks::Locks;
use crate::base::{self, List, word};
use crate::model::vocabulary::{IdleReason, Phase};
use crate::model::{Correction, Model, Validator};
use crate::starpu::WorkerKind;

const WAITING: IdleReason = IdleReason::Synchronisation;

type ByKind = Vec<(WorkerKind, u64)>;

#[derive(Default, Deserialize, Serialize)]
pub(super) struct LastWait {
    /// How many tasks were submitted before the latest wait.
    submitted: u64,
    /// The sleep during all earlier waits that held tasks back. Empty before the first wait.
    earlier: ByKind,
    /// A phase has ended with the latest wait.
    has_ended_phase: bool,
    /// The sleep during the last waits of all phases that have ended.
    in_last_waits: ByKind,
}

fn of_kind(times: &ByKind, kind: WorkerKind) -> u64 {
    times.iter().find(|time| time.0 == kind).map_or(0, |time| time.1)
}

/// The sleep during all waits, without that which was due to locks.
fn slept(model: &Model, locks: &Locks, kind: WorkerKind) -> u64 {
    let claim = locks.corrections().find(|claim| (claim.kind, claim.from) == (kind, WAITING));
    model.idle.slept(kind)[WAITING as usize].saturating_sub(claim.map_or(0, |claim| claim.time))
}

impl LastWait {
    fn is_latest_step(&self, model: &Model) -> bool {
        self.submitted == model.queue.submitted_total && !self.earlier.is_empty()
    }

    /// The application begins to wait.
    pub fn note(&mut self, model: &Model, locks: &Locks) {
        if self.is_latest_step(model) {
            return;
        }
        self.submitted = model.queue.submitted_total;
        self.has_ended_phase = false;
        self.earlier.clear();
        for &kind in &model.workers.kinds {
            let time = slept(model, locks, kind).saturating_sub(of_kind(&self.in_last_waits, kind));
            self.earlier.push((kind, time));
        }
    }

    /// A phase has ended, or the workers have.
    pub fn end_phase(&mut self, model: &Model, locks: &Locks) {
        if self.is_latest_step(model) {
            let last = |&(kind, earlier)| (kind, slept(model, locks, kind).saturating_sub(earlier));
            self.in_last_waits = self.earlier.iter().map(last).collect();
            self.has_ended_phase = true;
        }
    }

    pub fn corrections(&self) -> impl Iterator<Item = Correction> {
        let to = IdleReason::LowParallelism;
        self.in_last_waits.iter().map(move |&(kind, time)| Correction {
            kind,
            from: WAITING,
            to,
            time,
        })
    }

    /// The sleep of these kinds during the waits that tasks have followed. It is known only if the
    /// latest wait has proved to be a last one.
    pub fn held_back(&self, model: &Model, is_meant: impl Fn(WorkerKind) -> bool) -> Option<f64> {
        let is_last = self.has_ended_phase || model.phase() == Phase::Finished;
        let meant = self.earlier.iter().filter(|(kind, _)| is_meant(*kind));
        (is_last && self.is_latest_step(model)).then(|| meant.map(|&(_, slept)| slept as f64).sum())
    }

    pub fn to_base(&self) -> Option<base::LastWait> {
        let list = |times: &ByKind| times.iter().map(|&(kind, time)| (word(kind), time)).collect();
        (!self.earlier.is_empty()).then(|| base::LastWait {
            submitted: self.submitted,
            earlier: list(&self.earlier),
            has_ended_phase: self.has_ended_phase,
            in_last_waits: list(&self.in_last_waits),
        })
    }

    pub fn from_base(saved: Option<base::LastWait>, valid: &Validator) -> base::Result<LastWait> {
        let Some(saved) = saved else { return Ok(LastWait::default()) };
        let by_kind = |times: List<(base::Word, u64)>| {
            times.convert(WorkerKind::ALL.len(), |(kind, time)| Ok((valid.kind(&kind)?, time)))
        };
        Ok(LastWait {
            submitted: saved.submitted,
            earlier: by_kind(saved.earlier)?,
            has_ended_phase: saved.has_ended_phase,
            in_last_waits: by_kind(saved.in_last_waits)?,
        })
    }
}
