//! Gives each second that a worker sleeps one cause.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Model;
use super::time_sheet::overlap;
use super::vocabulary::{IdleReason, WorkerState};
use crate::base::{self, List, copy_fields, word};
use crate::model::Validator;
use crate::starpu::{Classes, WorkerKind};

/// Whether a rank waited for a message shows only when its next task becomes ready. Until then
/// that time has no cause, but not for longer than this.
const LONGEST_OPEN_WAIT: u64 = 2_000_000_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Idle {
    since: u64,
    asleep: u32,
    kinds: [Sleepers; WorkerKind::ALL.len()],
    /// For how long time has gone into `Sleepers::open_wait`.
    open_for: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sleepers {
    count: u32,
    slept: [u64; IdleReason::ALL.len()],
    open_wait: u64,
}

impl Idle {
    /// Nanoseconds by `IdleReason::ALL`.
    pub fn slept(&self, kind: WorkerKind) -> [u64; IdleReason::ALL.len()] {
        self.kinds[kind as usize].slept
    }

    /// Starts the sums afresh.
    pub fn reset(&mut self) {
        self.open_for = 0;
        for kind in &mut self.kinds {
            *kind = Sleepers { count: kind.count, ..Sleepers::default() };
        }
    }

    #[inline]
    pub fn resolve_wait(&mut self, by_mpi: bool) {
        if std::mem::take(&mut self.open_for) > 0 {
            let reason = if by_mpi { IdleReason::MpiWait } else { IdleReason::LowParallelism };
            for kind in &mut self.kinds {
                add(&mut kind.slept[reason as usize], 1, std::mem::take(&mut kind.open_wait));
            }
        }
    }

    fn advance(&mut self, until: u64, situation: Situation, kinds: &[WorkerKind]) {
        let since = std::mem::replace(&mut self.since, until);
        let flushed = overlap(since..until, &situation.flush);
        let span = until - since - flushed;
        let open = situation.is_mpi && situation.reason == IdleReason::LowParallelism;
        let mut ready = situation.ready;
        for &kind in kinds {
            let sleepers = &mut self.kinds[kind as usize];
            add(&mut sleepers.slept[IdleReason::Tracing as usize], sleepers.count.into(), flushed);
            // A ready task could have kept only one worker busy.
            let passed_over = ready.min(sleepers.count.into());
            ready -= passed_over;
            add(&mut sleepers.slept[IdleReason::Imbalance as usize], passed_over, span);
            let cause = if open {
                &mut sleepers.open_wait
            } else {
                &mut sleepers.slept[situation.reason as usize]
            };
            add(cause, u64::from(sleepers.count) - passed_over, span);
        }
        if open {
            self.open_for = self.open_for.saturating_add(span);
        }
        if self.open_for > LONGEST_OPEN_WAIT {
            // With nothing running, only a message can release a task.
            self.resolve_wait(situation.nothing_runs);
        }
    }
}

fn add(total: &mut u64, workers: u64, span: u64) {
    *total = total.saturating_add(workers.saturating_mul(span));
}

struct Situation {
    flush: Range<u64>,
    ready: u64,
    /// For the sleepers that no ready task accounts for.
    reason: IdleReason,
    is_mpi: bool,
    nothing_runs: bool,
}

impl Model {
    /// Books the time since the last call. To be called before anything changes that it depends on.
    #[inline(always)]
    pub(super) fn settle_idle(&mut self) {
        if self.idle.asleep == 0 {
            self.idle.since = self.now;
        } else {
            self.idle.advance(self.now, self.situation(), &self.workers.kinds);
        }
    }

    pub(super) fn note_sleep(&mut self, kind: WorkerKind, falls_asleep: bool) {
        self.settle_idle();
        let change = if falls_asleep { 1 } else { -1 };
        self.idle.asleep = self.idle.asleep.saturating_add_signed(change);
        let count = &mut self.idle.kinds[kind as usize].count;
        *count = count.saturating_add_signed(change);
    }

    pub(super) fn idle_until(&self, until: u64) -> Idle {
        let mut idle = self.idle.clone();
        if idle.asleep > 0 {
            idle.advance(until, self.situation(), &self.workers.kinds);
        }
        idle
    }

    fn situation(&self) -> Situation {
        let has_counts = self.classes().has(Classes::SCHEDULER.with(Classes::TASK));
        let is_halted = self.workers.halts > 0;
        let reason = if is_halted {
            IdleReason::StarpuPause
        } else if !has_counts {
            IdleReason::Unknown
        } else if self.queue.waiting() >= self.workers.units {
            IdleReason::LowParallelism
        } else if self.threads.throttled > 0 {
            IdleReason::Throttled
        } else if self.threads.waiting > 0 {
            IdleReason::Synchronisation
        } else if self.classes().has(Classes::TASK_VERBOSE) {
            IdleReason::Submission
        } else {
            IdleReason::Unknown
        };
        Situation {
            flush: self.surroundings.flush.clone(),
            ready: if has_counts && !is_halted { self.queue.ready } else { 0 },
            reason,
            is_mpi: self.mpi.rank.is_some(),
            nothing_runs: self.executed.running == 0,
        }
    }
}

impl Idle {
    pub fn to_base(&self, kinds: &[WorkerKind]) -> base::Sleep {
        let by_kind = kinds.iter().map(|&kind| {
            let Sleepers { slept, open_wait, .. } = self.kinds[kind as usize];
            (word(kind), base::KindSleep { slept: List::of(&slept), open_wait })
        });
        base::Sleep { since: self.since, open_for: self.open_for, by_kind: by_kind.collect() }
    }

    pub fn from_base(saved: base::Sleep, model: &Model, valid: &Validator) -> base::Result<Idle> {
        valid.times([saved.since])?;
        let mut idle = copy_fields!(saved, Idle { since, open_for, ..Idle::default() });
        for (kind, sleep) in saved.by_kind.0.iter() {
            let sleepers = &mut idle.kinds[valid.kind(kind)? as usize];
            add(&mut sleepers.open_wait, 1, sleep.open_wait);
            for (sum, time) in sleepers.slept.iter_mut().zip(valid.by_idle_reason(&sleep.slept)?) {
                add(sum, 1, time);
            }
        }
        for unit in model.units().filter(|unit| unit.state == WorkerState::Sleeping) {
            idle.asleep += 1;
            idle.kinds[unit.kind as usize].count += 1;
        }
        Ok(idle)
    }
}
