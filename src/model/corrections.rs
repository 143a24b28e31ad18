//! Idle time whose true cause shows only after it has been booked under another.

use smallvec::SmallVec;

use super::snapshot::KindFigures;
use super::vocabulary::IdleReason;
use super::{KindTotals, seconds};
use crate::starpu::WorkerKind;

/// So many nanoseconds, since the run's start, belong to another cause.
#[derive(Clone, Copy)]
pub struct Correction {
    pub kind: WorkerKind,
    pub from: IdleReason,
    pub to: IdleReason,
    pub time: u64,
}

pub type Corrections = SmallVec<[Correction; 4]>;

impl Correction {
    pub fn apply(&self, kinds: &mut [KindTotals]) {
        for kind in kinds.iter_mut().filter(|totals| totals.kind == self.kind) {
            let time = self.time.min(kind.idle[self.from as usize]);
            kind.idle[self.from as usize] -= time;
            kind.idle[self.to as usize] = kind.idle[self.to as usize].saturating_add(time);
        }
    }

    pub fn apply_to_figures(&self, kinds: &mut [KindFigures]) {
        for kind in kinds.iter_mut().filter(|figures| figures.kind == self.kind && self.time > 0) {
            let booked = kind.idle_seconds.entry(self.from).or_default();
            let time = seconds(self.time).min(*booked);
            *booked -= time;
            *kind.idle_seconds.entry(self.to).or_default() += time;
        }
    }
}
