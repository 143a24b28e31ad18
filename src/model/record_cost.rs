//! What the trace's own records cost the workers.
//!
//! StarPU writes two records of a submission with next to nothing between them, so their distance
//! is the cost of one on that machine. Workers pay for their own records within their overhead, and
//! for the application's by waiting for its tasks.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::corrections::{Correction, Corrections};
use super::vocabulary::IdleReason;
use super::{KindTotals, Model, Validator};
use crate::base::{self, copy_fields};

/// The causes that hide the cost, in the order in which it is taken from them.
const HIDDEN_IN: [IdleReason; 2] = [IdleReason::Overhead, IdleReason::Submission];
/// The timed record asks the kernel for its thread's id, as about two in three do. The others
/// cost little beside it.
const MEAN_OF_TIMED: f64 = 2.0 / 3.0;
/// A longer distance is not the record's own, in nanoseconds.
const LONGEST_RECORD: u64 = 750;
/// For each submission or end of a task. Further records are those of threads that poll, and hold
/// no task up.
const MOST_RECORDS_PER_STEP: u64 = 40;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct RecordCost {
    /// When the first of the two records was last written.
    pub counted_at: u64,
    /// About the median of their distances.
    distance: u64,
    /// The counts of records, and of submissions and ends, at the latest tick.
    events: u64,
    steps: u64,
    /// Each kind's totals then, without this correction, and the correction by `HIDDEN_IN`.
    kinds: SmallVec<[(KindTotals, [u64; 2]); 2]>,
}

impl RecordCost {
    /// The second of the two records has come.
    #[inline(always)]
    pub fn time_record(&mut self, time: u64) {
        let distance = time.wrapping_sub(self.counted_at).min(LONGEST_RECORD);
        // Steps of a fixed size towards each value settle at the median.
        let step = self.distance / 16 + 1;
        self.distance = distance.clamp(self.distance.saturating_sub(step), self.distance + step);
    }

    /// The model's sums have started afresh.
    pub fn reset(&mut self, events: u64) {
        *self = RecordCost { events, steps: 0, kinds: SmallVec::new(), ..*self };
    }

    /// For each of these totals, which lack it, the cost so far by `HIDDEN_IN`.
    fn until(&self, model: &Model, kinds: &[KindTotals]) -> SmallVec<[[u64; 2]; 2]> {
        let at_tick = |kind: &KindTotals| self.kinds.iter().find(|then| then.0.kind == kind.kind);
        let mut costs: SmallVec<[[u64; 2]; 2]> =
            kinds.iter().map(|kind| at_tick(kind).map_or([0; 2], |then| then.1)).collect();

        let steps = model.task_steps().saturating_sub(self.steps);
        let records = model.events.saturating_sub(self.events);
        let records = records.min(steps.saturating_mul(MOST_RECORDS_PER_STEP));
        let mut left = records as f64 * self.distance as f64 * MEAN_OF_TIMED;
        for (index, reason) in HIDDEN_IN.into_iter().enumerate() {
            let added = |kind: &KindTotals| {
                let earlier = at_tick(kind).map_or(0, |then| then.0.idle[reason as usize]);
                kind.idle[reason as usize].saturating_sub(earlier) as f64
            };
            let all: f64 = kinds.iter().map(added).sum();
            let taken = left.min(all);
            left -= taken;
            for (cost, kind) in costs.iter_mut().zip(kinds) {
                let own = added(kind) * taken / all.max(1.0);
                cost[index] = u64::saturating_add(cost[index], own as u64);
            }
        }
        costs
    }

    pub fn corrections(&self, model: &Model, kinds: &[KindTotals]) -> Corrections {
        let mut corrections = Corrections::new();
        for (totals, costs) in kinds.iter().zip(self.until(model, kinds)) {
            for (from, time) in HIDDEN_IN.into_iter().zip(costs) {
                corrections.push(Correction {
                    kind: totals.kind,
                    from,
                    to: IdleReason::Tracing,
                    time,
                });
            }
        }
        corrections
    }
}

impl Model {
    fn task_steps(&self) -> u64 {
        self.queue.submitted_total.saturating_add(self.executed.total)
    }

    /// Fixes the cost so far, so that it is taken only from the time in which it arose.
    pub(super) fn settle_record_cost(&mut self) {
        let kinds = self.booked_totals(self.now);
        let costs = self.record_cost.until(self, &kinds);
        self.record_cost.kinds = kinds.into_iter().zip(costs).collect();
        self.record_cost.events = self.events;
        self.record_cost.steps = self.task_steps();
    }
}

impl RecordCost {
    pub fn to_base(&self) -> base::RecordCost {
        copy_fields!(
            self,
            base::RecordCost {
                counted_at,
                distance,
                events,
                steps,
                kinds: self.kinds.iter().map(|kind| kind.0.to_base()).collect(),
                costs: self.kinds.iter().map(|kind| kind.1).collect()
            }
        )
    }

    pub fn from_base(saved: base::RecordCost, valid: &Validator) -> base::Result<RecordCost> {
        let kinds: Vec<_> = KindTotals::all_from_base(saved.kinds, valid)?;
        Ok(copy_fields!(
            saved,
            RecordCost {
                counted_at,
                distance: saved.distance.min(LONGEST_RECORD),
                events,
                steps,
                kinds: kinds.into_iter().zip(saved.costs.0).collect()
            }
        ))
    }
}
