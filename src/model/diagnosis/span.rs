//! The computation: the part of the run from the first task's submission to the last one's end.
//! Every program has a start-up and an ending, which would be the main finding of a short run. So
//! the rules judge only this part, and the account's shares are of it.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::last_wait::LastWait;
use super::sums::Sums;
use crate::base::{self};
use crate::model::account::{Account, KindAccount};
use crate::model::vocabulary::{IdleReason, Phase};
use crate::model::{KindTotals, Model, Totals, Validator, seconds};
use crate::starpu::{Classes, WorkerKind};

/// Some jobs have no task running after each of a million tasks. So the sums at the end are taken
/// anew only once the computation has grown by one part in this many.
const END_PRECISION: u64 = 2000;

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Computation {
    /// The run's sums at the first submission.
    pub start: Option<Sums>,
    /// The run's sums at the last end after which no task ran.
    end: Option<Sums>,
    /// The same two moments by kind of worker. A base of 0.2.0 lacks the first.
    first: Option<Moment>,
    last: Option<Moment>,
    pub last_wait: LastWait,
}

#[derive(Deserialize, Serialize)]
struct Moment {
    /// The time so far without the pauses of tracing.
    traced: u64,
    kinds: SmallVec<[KindTotals; 2]>,
}

impl Moment {
    fn of(totals: &Totals) -> Moment {
        Moment { traced: totals.traced, kinds: totals.kinds.clone() }
    }
}

impl Computation {
    pub fn begin(&mut self, totals: &Totals, run: Sums) {
        self.start = Some(run);
        self.first = Some(Moment::of(totals));
    }

    /// For when a task has ended: whether `note_end` should be called.
    #[inline]
    pub fn may_have_ended(&self, model: &Model) -> bool {
        model.executed.running == 0 && self.start.is_some() && !self.is_end_near(model.now())
    }

    pub fn note_end(&mut self, totals: &Totals, run: Sums) {
        self.end = Some(run);
        self.last = Some(Moment::of(totals));
    }

    fn is_end_near(&self, time: u64) -> bool {
        let (Some(start), Some(end)) = (&self.start, &self.end) else { return false };
        time.saturating_sub(end.time) <= end.time.saturating_sub(start.time) / END_PRECISION
    }

    /// Whether the computation is over, as far as is known. Tasks that never ran do not prolong that
    /// of a run which has shut down.
    fn has_ended(&self, model: &Model) -> bool {
        model.executed.running == 0
            && (model.queue.waiting() == 0 || model.phase() == Phase::Finished)
            && model.executed.last_end.is_some_and(|time| self.is_end_near(time))
    }

    /// The run's sums at the computation's end, given those of the whole run.
    pub fn end(&self, model: &Model, run: &Sums) -> Sums {
        let mut end = self.end.as_ref().filter(|_| self.has_ended(model)).unwrap_or(run).clone();
        // The last few may have ended after the sums were taken.
        end.tasks = run.tasks;
        let is_judged = |kind: WorkerKind| kind.is_gpu() == run.of_gpus;
        self.discount_last_wait(model, is_judged, &mut end.idle);
        end
    }

    /// The sums of the computation, given those of the whole run.
    pub fn of(&self, model: &Model, run: &Sums) -> Option<Sums> {
        Some(Sums { time: run.time, ..self.end(model, run).since(self.start.as_ref()?) })
    }

    /// `idle` is by `IdleReason::ALL`, from the start of the run.
    fn discount_last_wait(
        &self,
        model: &Model,
        is_meant: impl Fn(WorkerKind) -> bool,
        idle: &mut [f64],
    ) {
        if let Some(held_back) = self.last_wait.held_back(model, is_meant) {
            let in_last = (idle[IdleReason::Synchronisation as usize] - held_back).max(0.0);
            idle[IdleReason::Synchronisation as usize] -= in_last;
            idle[IdleReason::LowParallelism as usize] += in_last;
        }
    }

    /// `totals` are those of the whole run, which has lasted `elapsed`, and `sums` the computation's.
    pub fn account(
        &self,
        model: &Model,
        totals: &Totals,
        sums: Option<&Sums>,
        elapsed: u64,
    ) -> Option<Account> {
        let traced = totals.traced.min(elapsed);
        let mut account = Account {
            start_up_seconds: seconds(traced),
            untraced_seconds: seconds(elapsed - traced),
            ..Account::default()
        };
        let Some(sums) = sums else {
            return (model.is_untraced() || model.has_recorded(Classes::TASK)).then_some(account);
        };
        let first = self.first.as_ref()?;
        let now = Moment::of(totals);
        let last = self.last.as_ref().filter(|_| self.has_ended(model)).unwrap_or(&now);
        let ended = last.traced.min(traced);
        let began = first.traced.min(ended);
        account.start_up_seconds = seconds(began);
        account.computation_seconds = seconds(ended - began);
        account.ending_seconds = seconds(traced - ended);
        let before = Totals { kinds: first.kinds.clone(), ..Totals::default() };
        for whole in last.kinds.iter().filter(|_| ended > began) {
            let kind = whole.since(&before);
            let mut idle = whole.idle.map(|time| time as f64);
            self.discount_last_wait(model, |other| other == kind.kind, &mut idle);
            let earlier = before.kind(kind.kind).map(|earlier| earlier.idle).unwrap_or_default();
            for (time, earlier) in idle.iter_mut().zip(earlier) {
                *time = (*time - earlier as f64).max(0.0);
            }
            let misread = sums.misread_mpi_wait(idle[IdleReason::MpiWait as usize], kind.workers);
            idle[IdleReason::MpiWait as usize] -= misread;
            idle[IdleReason::LowParallelism as usize] += misread;
            account.kinds.push(KindAccount::of_run(
                kind.kind,
                model.workers_of(kind.kind),
                account.computation_seconds * f64::from(kind.workers),
                seconds(kind.busy),
                idle.map(|time| time / 1e9),
            ));
        }
        Some(account)
    }
}

impl Computation {
    pub fn to_base(&self) -> base::Computation {
        let moment = |moment: &Moment| base::Moment {
            traced: moment.traced,
            kinds: moment.kinds.iter().copied().map(KindTotals::to_base).collect(),
        };
        base::Computation {
            start: self.start.as_ref().map(Sums::to_base),
            end: self.end.as_ref().map(|sums| (0, sums.to_base())),
            moments: self.first.as_ref().map(|first| {
                (moment(first), self.last.as_ref().map(moment), self.last_wait.to_base())
            }),
        }
    }

    pub fn from_base(saved: base::Computation, valid: &Validator) -> base::Result<Computation> {
        let start = saved.start.map(|sums| Sums::from_base(sums, valid));
        let end = saved.end.map(|(_, sums)| Sums::from_base(sums, valid));
        let moment = |saved: base::Moment| {
            Ok(Moment {
                traced: saved.traced,
                kinds: KindTotals::all_from_base(saved.kinds, valid)?,
            })
        };
        let (first, last, last_wait) = match saved.moments {
            Some((first, last, last_wait)) => (Some(first), last, last_wait),
            None => (None, None, None),
        };
        Ok(Computation {
            start: start.transpose()?,
            end: end.transpose()?,
            first: first.map(moment).transpose()?,
            last: last.map(moment).transpose()?,
            last_wait: LastWait::from_base(last_wait, valid)?,
        })
    }
}
