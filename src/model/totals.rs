//! The run's running sums at one time. The difference of two gives a rate or a share.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::time_sheet::Causes;
use super::vocabulary::{IdleReason, WorkerState};
use super::{Model, TICK};
use crate::base::{self, List, copy_fields, ensure, word};
use crate::model::Validator;
use crate::starpu::{Classes, WorkerKind};

/// The span of trace time that the snapshot's rates cover.
const RATE_WINDOW: u64 = 5_000_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub time: u64,
    /// `time` without the pauses of tracing. A rate is an amount over this.
    pub traced: u64,
    /// GPUs first.
    pub kinds: SmallVec<[KindTotals; 2]>,
    /// Bytes by source and destination, in that order.
    pub links: Vec<((u32, u32), u64)>,
    pub mpi_sent_bytes: u64,
    pub mpi_received_bytes: u64,
    /// These two are levels, not sums.
    pub ready: Option<u64>,
    pub submitted: Option<u64>,
}

/// Times are nanoseconds, summed over the kind's workers. A GPU counts as one, whatever its streams.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KindTotals {
    pub kind: WorkerKind,
    pub workers: u32,
    pub busy: u64,
    /// By `IdleReason::ALL`.
    pub idle: [u64; IdleReason::ALL.len()],
    /// The time during which it is known whether a worker executes.
    pub observed: u64,
    pub tasks: u64,
    pub kiloflops: u64,
}

impl KindTotals {
    /// What was added since an earlier time.
    pub fn since(&self, earlier: &Totals) -> KindTotals {
        let Some(earlier) = earlier.kind(self.kind) else { return *self };
        KindTotals {
            busy: self.busy.saturating_sub(earlier.busy),
            idle: std::array::from_fn(|reason| {
                self.idle[reason].saturating_sub(earlier.idle[reason])
            }),
            observed: self.observed.saturating_sub(earlier.observed),
            tasks: self.tasks.saturating_sub(earlier.tasks),
            kiloflops: self.kiloflops.saturating_sub(earlier.kiloflops),
            ..*self
        }
    }

    pub fn busy_share(&self) -> Option<f64> {
        (self.observed > 0).then(|| (self.busy as f64 / self.observed as f64).min(1.0))
    }
}

impl Totals {
    pub fn kind(&self, kind: WorkerKind) -> Option<&KindTotals> {
        self.kinds.iter().find(|totals| totals.kind == kind)
    }

    pub fn link(&self, link: (u32, u32)) -> u64 {
        self.links
            .binary_search_by_key(&link, |&(link, _)| link)
            .map_or(0, |found| self.links[found].1)
    }
}

/// The totals at the ticks of the latest window, and at the one before it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct RecentTotals(VecDeque<Totals>);

impl RecentTotals {
    /// As when the window is full, so that the figure is known before the memory is taken.
    pub fn memory_bytes(&self) -> usize {
        let links = self.0.back().map_or(0, |totals| size_of_val(&*totals.links));
        (RATE_WINDOW / TICK) as usize * (size_of::<Totals>() + links)
    }

    pub fn push(&mut self, totals: Totals) {
        while self.0.get(1).is_some_and(|next| totals.time - next.time >= RATE_WINDOW) {
            self.0.pop_front();
        }
        self.0.push_back(totals);
    }
}

impl Model {
    /// `until` is `now` or later, with no event in between.
    pub fn totals(&self, until: u64) -> Totals {
        let mut kinds = self.booked_totals(until);
        for correction in self.record_cost.corrections(self, &kinds) {
            correction.apply(&mut kinds);
        }
        Totals {
            time: until,
            traced: self.recording.traced.total(until),
            kinds,
            links: self.data.links.iter().map(|(&link, &(_, bytes))| (link, bytes)).collect(),
            mpi_sent_bytes: self.mpi.sent.total,
            mpi_received_bytes: self.mpi.received.total,
            ready: self.knows(Classes::SCHEDULER).then_some(self.queue.ready),
            submitted: self
                .knows(Classes::SCHEDULER.with(Classes::TASK))
                .then_some(self.queue.waiting()),
        }
    }

    /// Each kind's, with the cost of the records still among the other causes.
    pub(super) fn booked_totals(&self, until: u64) -> SmallVec<[KindTotals; 2]> {
        let sleep = self.idle_until(until);
        let of_kind = |&kind| self.kind_totals(kind, sleep.slept(kind), until);
        self.workers.kinds.iter().map(of_kind).collect()
    }

    /// What the records prove of the time in which these workers were awake.
    pub(super) fn causes(&self, kind: WorkerKind, until: u64) -> Causes {
        let mut causes = Causes::default();
        for unit in self.units().filter(|unit| unit.kind == kind) {
            causes.add(&unit.sheet.causes(unit.state, until, &self.surroundings));
        }
        causes
    }

    fn kind_totals(
        &self,
        kind: WorkerKind,
        mut idle: [u64; IdleReason::ALL.len()],
        until: u64,
    ) -> KindTotals {
        let mut workers = 0;
        let mut spent = [0u64; WorkerState::ALL.len()];
        for unit in self.units().filter(|unit| unit.kind == kind) {
            workers += 1;
            for (sum, time) in spent.iter_mut().zip(unit.sheet.by_state(unit.state, until)) {
                *sum = sum.saturating_add(time);
            }
        }
        let sum = |states: &[WorkerState]| {
            states.iter().fold(0u64, |sum, &state| sum.saturating_add(spent[state as usize]))
        };

        use WorkerState::*;
        let mut observed = sum(&[Executing, Fetching, Scheduling, Overhead, Sleeping]);
        let causes = self.causes(kind, until);
        let mut overhead = sum(&[Fetching, Scheduling, Overhead]);
        let mut busy = sum(&[Executing]);
        let mut take = |whole: &mut u64, reason: IdleReason, time: u64| {
            let time = time.min(*whole);
            *whole -= time;
            idle[reason as usize] = idle[reason as usize].saturating_add(time);
        };
        take(&mut overhead, IdleReason::Transfers, causes.transfers);
        take(&mut overhead, IdleReason::Tracing, causes.flushes);
        take(&mut overhead, IdleReason::Unknown, causes.unexplained);
        take(&mut busy, IdleReason::Tracing, causes.flushes_in_tasks);
        idle[IdleReason::Overhead as usize] = overhead;

        if !self.has_recorded(Classes::TASK) {
            observed = 0;
            idle = Default::default();
        } else if !self.has_recorded(Classes::WORKER) {
            let unexplained = sum(&[Unknown])
                .saturating_sub(self.recording.paused.total(until).saturating_mul(workers.into()));
            idle[IdleReason::Unknown as usize] = unexplained;
            observed = observed.saturating_add(unexplained);
        }
        let (tasks, kiloflops) = self.executed.by_kind[kind as usize];
        KindTotals { kind, workers, busy, idle, observed, tasks, kiloflops }
    }

    /// The totals at which the window begins that ends at `until`.
    pub(super) fn window_start(&self, until: u64) -> Totals {
        let Some(start) = until.checked_sub(RATE_WINDOW) else { return Totals::default() };
        if start >= self.now {
            return self.totals(start);
        }
        let ticks = &self.history.0;
        let after = ticks.partition_point(|totals| totals.time <= start);
        let Some(before) = after.checked_sub(1).map(|index| &ticks[index]) else {
            return Totals::default();
        };
        match ticks.get(after) {
            Some(next) if next.time - before.time > TICK => interpolated(before, next, start),
            _ => before.clone(),
        }
    }
}

/// The totals at a time within a silence, during which times grow evenly and counts do not.
fn interpolated(before: &Totals, after: &Totals, time: u64) -> Totals {
    let part = (time - before.time) as f64 / (after.time - before.time) as f64;
    let between = |from: &mut u64, to: u64| {
        *from = from.saturating_add((to.saturating_sub(*from) as f64 * part) as u64)
    };
    let mut totals = Totals { time, ..before.clone() };
    between(&mut totals.traced, after.traced);
    for kind in &mut totals.kinds {
        if let Some(later) = after.kind(kind.kind) {
            between(&mut kind.busy, later.busy);
            between(&mut kind.observed, later.observed);
        }
    }
    totals
}

impl KindTotals {
    pub(super) fn to_base(self) -> base::KindTotals {
        copy_fields!(
            self,
            base::KindTotals {
                kind: word(self.kind),
                idle: List::of(&self.idle),
                workers,
                busy,
                observed,
                tasks,
                kiloflops
            }
        )
    }

    pub(super) fn all_from_base<C: FromIterator<KindTotals>>(
        saved: List<base::KindTotals>,
        valid: &Validator,
    ) -> base::Result<C> {
        saved.convert(WorkerKind::ALL.len(), |saved| {
            Ok(copy_fields!(
                saved,
                KindTotals {
                    kind: valid.kind(&saved.kind)?,
                    idle: valid.by_idle_reason(&saved.idle)?,
                    workers,
                    busy,
                    observed,
                    tasks,
                    kiloflops
                }
            ))
        })
    }
}

impl RecentTotals {
    pub fn to_base(&self) -> List<base::Totals> {
        let ticks = self.0.iter().map(|totals| {
            copy_fields!(
                totals,
                base::Totals {
                    time,
                    traced,
                    mpi_sent_bytes,
                    mpi_received_bytes,
                    ready,
                    submitted,
                    kinds: totals.kinds.iter().copied().map(KindTotals::to_base).collect(),
                    links: List::of(&totals.links)
                }
            )
        });
        ticks.collect()
    }

    pub fn from_base(saved: List<base::Totals>, valid: &Validator) -> base::Result<RecentTotals> {
        valid.times(saved.iter().map(|totals| totals.time))?;
        ensure(saved.is_sorted_by_key(|totals| totals.time), "its totals are out of order")?;
        let ticks = saved.convert(2 * (RATE_WINDOW / TICK) as usize, |saved| {
            Ok(copy_fields!(
                saved,
                Totals {
                    time,
                    traced,
                    mpi_sent_bytes,
                    mpi_received_bytes,
                    ready,
                    submitted,
                    kinds: KindTotals::all_from_base(saved.kinds, valid)?,
                    links: saved.links.at_most(super::data::MAX_LINKS)?
                }
            ))
        });
        ticks.map(RecentTotals)
    }
}
