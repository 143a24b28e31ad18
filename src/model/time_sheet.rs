//! The time that a worker or a device spends in each state, and what the records prove of the time
//! in which it is awake without a task.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Validator;
use super::vocabulary::WorkerState;
use crate::base::{self, List, copy_fields, ensure, member, word};

/// StarPU's own steps between two states take microseconds. A thread that records no change for
/// longer than this has lost its core, or waits for something that the trace does not show.
const LONGEST_STEP: u64 = 200_000;
/// StarPU itself warns of an asynchronous copy whose submission takes longer.
const LONGEST_COPY_SUBMISSION: u64 = 300_000;

/// Work beside the tasks, of which both ends are recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Errand {
    Callback,
    /// Allocating or freeing a buffer on a device.
    Allocation,
    /// Handing an asynchronous copy to a device.
    Copy,
}

/// Nanoseconds outside tasks, unless said otherwise.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Causes {
    pub transfers: u64,
    pub callbacks: u64,
    /// In copies that should have been asynchronous, and in allocations. Both include the time
    /// within a task whose end they kept the device's driver from seeing.
    pub blocking_copies: u64,
    pub allocation: u64,
    pub flushes: u64,
    pub flushes_in_tasks: u64,
    pub unexplained: u64,
}

impl Causes {
    pub fn add(&mut self, other: &Causes) {
        let add = |sum: &mut u64, time: u64| *sum = sum.saturating_add(time);
        add(&mut self.transfers, other.transfers);
        add(&mut self.blocking_copies, other.blocking_copies);
        add(&mut self.callbacks, other.callbacks);
        add(&mut self.allocation, other.allocation);
        add(&mut self.flushes, other.flushes);
        add(&mut self.flushes_in_tasks, other.flushes_in_tasks);
        add(&mut self.unexplained, other.unexplained);
    }
}

/// What else has been going on in the process.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Surroundings {
    /// FxT's latest flush, which holds up every thread that records.
    pub flush: Range<u64>,
    /// When the latest transfer ended, or `u64::MAX` while one is under way.
    pub transfers_until: u64,
}

/// How much of some times lies in a flush.
pub(super) fn overlap(times: Range<u64>, flush: &Range<u64>) -> u64 {
    times.end.min(flush.end).saturating_sub(times.start.max(flush.start))
}

/// A stretch is the time from one change of the state or of the errand to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct TimeSheet {
    /// When the open stretch began. The sums reach until then.
    since: u64,
    spent: [u64; WorkerState::ALL.len()],
    causes: Causes,
    pub errand: Option<Errand>,
    /// The latest errands within a task, one right after the other: their end, and their time in
    /// blocking copies and in allocations.
    errands_in_task: (u64, u64, u64),
    /// When the task that ran during the latest flush should have ended. Only the flush's time after
    /// that counts as lost.
    pub task_overdue_at: u64,
}

impl TimeSheet {
    /// Ends the open stretch, which was spent in this state.
    #[inline(always)]
    pub fn book(&mut self, state: WorkerState, now: u64, around: &Surroundings) {
        if self.may_have_causes(state, now, around) {
            self.book_causes(state, now, around);
        }
        self.spent[state as usize] += now - self.since;
        self.since = now;
    }

    #[inline(always)]
    fn may_have_causes(&self, state: WorkerState, until: u64, around: &Surroundings) -> bool {
        until.saturating_sub(self.since) > LONGEST_STEP
            || self.errand.is_some()
            || (around.transfers_until > self.since && state == WorkerState::Fetching)
    }

    #[inline(never)]
    fn book_causes(&mut self, state: WorkerState, now: u64, around: &Surroundings) {
        self.causes = self.causes(state, now, around);
        let time = now - self.since;
        let (copies, allocation) = match self.errand.filter(|_| state == WorkerState::Executing) {
            Some(Errand::Copy) => (time.saturating_sub(LONGEST_COPY_SUBMISSION), 0),
            Some(Errand::Allocation) => (0, time),
            _ => return,
        };
        let earlier = self.take_errands_in_task(self.since);
        self.errands_in_task = (now, earlier.0 + copies, earlier.1 + allocation);
    }

    /// Those that lasted until about this time.
    fn take_errands_in_task(&mut self, time: u64) -> (u64, u64) {
        let (end, copies, allocation) = std::mem::take(&mut self.errands_in_task);
        if time.saturating_sub(end) <= LONGEST_STEP { (copies, allocation) } else { (0, 0) }
    }

    /// A device's task that ends right after an errand has probably ended during it.
    pub fn note_task_end(&mut self, now: u64) {
        let (copies, allocation) = self.take_errands_in_task(now);
        self.causes.blocking_copies += copies;
        self.causes.allocation += allocation;
    }

    /// Nanoseconds in each of `WorkerState::ALL`, if the open stretch is in this state.
    pub fn by_state(&self, state: WorkerState, until: u64) -> [u64; WorkerState::ALL.len()] {
        let mut spent = self.spent;
        spent[state as usize] += until.saturating_sub(self.since);
        spent
    }

    /// The time in transfers, up to the open stretch.
    pub fn transfer_time(&self) -> u64 {
        self.causes.transfers
    }

    /// With those of the open stretch, which is in this state.
    pub fn causes(&self, state: WorkerState, until: u64, around: &Surroundings) -> Causes {
        use WorkerState::*;
        let mut causes = self.causes;
        if !self.may_have_causes(state, until, around) {
            return causes;
        }
        if state == Executing {
            let overdue = self.since.max(self.task_overdue_at)..until;
            causes.flushes_in_tasks += overlap(overdue, &around.flush);
        }
        if !matches!(state, Fetching | Scheduling | Overhead) {
            return causes;
        }

        let flushed = overlap(self.since..until, &around.flush);
        causes.flushes += flushed;
        let mut time = until.saturating_sub(self.since) - flushed;
        match self.errand {
            Some(Errand::Callback) => causes.callbacks += time,
            Some(Errand::Allocation) => causes.allocation += time,
            Some(Errand::Copy) => {
                causes.transfers += time;
                causes.blocking_copies += time.saturating_sub(LONGEST_COPY_SUBMISSION);
            }
            None if state == Scheduling => {}
            None => {
                if state == Fetching {
                    let moving = time.min(around.transfers_until.saturating_sub(self.since));
                    causes.transfers += moving;
                    time -= moving;
                }
                causes.unexplained += time.saturating_sub(LONGEST_STEP);
            }
        }
        causes
    }

    /// Starts the sums afresh.
    pub fn reset(&mut self, now: u64) {
        *self =
            TimeSheet { since: now, spent: Default::default(), causes: Causes::default(), ..*self };
    }
}

impl TimeSheet {
    pub fn to_base(&self) -> (u64, List<u64>, base::Causes) {
        let causes = copy_fields!(
            self.causes,
            base::Causes {
                transfers,
                blocking_copies,
                callbacks,
                allocation,
                flushes,
                flushes_in_tasks,
                unexplained,
                errand: self.errand.map(word),
                errands_in_task: self.errands_in_task,
                task_overdue_at: self.task_overdue_at
            }
        );
        (self.since, List::of(&self.spent), causes)
    }

    /// A base of 0.2.0 has no causes, and takes all fetching for transfers.
    pub fn from_base(
        since: u64,
        spent: &[u64],
        causes: Option<base::Causes>,
        valid: &Validator,
    ) -> base::Result<TimeSheet> {
        let spent = valid.by_worker_state(spent)?;
        ensure(
            spent.into_iter().fold(0, u64::saturating_add) <= since,
            "a worker has spent more time than there was",
        )?;
        valid.times([since])?;
        let transfers = spent[WorkerState::Fetching as usize];
        let saved = causes.unwrap_or(base::Causes { transfers, ..Default::default() });
        valid.times([
            saved.transfers,
            saved.blocking_copies,
            saved.callbacks,
            saved.allocation,
            saved.flushes,
            saved.flushes_in_tasks,
            saved.unexplained,
            saved.errands_in_task.1,
            saved.errands_in_task.2,
        ])?;
        let causes = copy_fields!(
            saved,
            Causes {
                transfers,
                blocking_copies,
                callbacks,
                allocation,
                flushes,
                flushes_in_tasks,
                unexplained
            }
        );
        let errand = saved.errand.map(|errand| member(&errand)).transpose()?;
        let base::Causes { errands_in_task, task_overdue_at, .. } = saved;
        Ok(TimeSheet { since, spent, causes, errand, errands_in_task, task_overdue_at })
    }
}
