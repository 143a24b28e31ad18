//! The evidence that adds up over time, and its recent past.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Thresholds;
use crate::base::{self, List, copy_fields, ensure};
use crate::base::{member, word};
use crate::model::Model;
use crate::model::NameId;
use crate::model::Totals;
use crate::model::Validator;
use crate::model::vocabulary::IdleReason;

/// Below this mean task time, in nanoseconds, StarPU's own cost per task shows.
const SHORT_TASK: f64 = 200_000.0;
const SAMPLES_PER_WINDOW: u64 = 30;
const MOST_SAMPLES_PER_HOLD: u64 = 300;

/// Sums over a span of the run, for the workers that are judged: the GPUs, or else all.
/// Times are nanoseconds.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Sums {
    /// When the span ends.
    pub time: u64,
    pub workers: u32,
    pub of_gpus: bool,
    pub observed: f64,
    pub busy: f64,
    pub tasks: f64,
    pub idle: [f64; IdleReason::ALL.len()],
    /// The time during which some task waited for nothing but a message. It is not summed by worker.
    pub message_wait: f64,
    pub knows_message_wait: bool,
    pub bottlenecks: Vec<Bottleneck>,
    /// The time that GPUs slept while CPUs ran tasks that suit them.
    pub misplaced: f64,
    pub nodes: Vec<NodeTraffic>,
    pub details: Details,
}

/// What the records tell of the causes beside their names, as in `time_sheet::Causes`.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub(super) struct Details {
    pub callbacks: f64,
    pub blocking_copies: f64,
    pub allocation: f64,
    /// The part of `IdleReason::Tracing` that is not the cost of records.
    pub held_by_flushes: f64,
    /// The time of the flushes themselves, for each worker.
    pub flushes: f64,
}

impl Details {
    fn list(self) -> [f64; 5] {
        [self.callbacks, self.blocking_copies, self.allocation, self.held_by_flushes, self.flushes]
    }

    fn of([callbacks, blocking_copies, allocation, held_by_flushes, flushes]: [f64; 5]) -> Details {
        Details { callbacks, blocking_copies, allocation, held_by_flushes, flushes }
    }
}

impl Sums {
    /// From the start of the run.
    pub fn new(model: &Model, totals: &Totals) -> Sums {
        let of_gpus = totals.kinds.iter().any(|kind| kind.kind.is_gpu());
        let mut sums = Sums { time: totals.time, of_gpus, ..Sums::default() };
        let sleep = model.idle_until(totals.time);
        for kind in totals.kinds.iter().filter(|kind| kind.kind.is_gpu() == of_gpus) {
            sums.workers += kind.workers;
            sums.observed += kind.observed as f64;
            sums.busy += kind.busy as f64;
            sums.tasks += kind.tasks as f64;
            for (sum, idle) in sums.idle.iter_mut().zip(kind.idle) {
                *sum += idle as f64;
            }
            let causes = model.causes(kind.kind, totals.time);
            sums.details.callbacks += causes.callbacks as f64;
            sums.details.blocking_copies += causes.blocking_copies as f64;
            sums.details.allocation += causes.allocation as f64;
            let asleep = sleep.slept(kind.kind)[IdleReason::Tracing as usize];
            let held = [causes.flushes, causes.flushes_in_tasks, asleep];
            sums.details.held_by_flushes += held.into_iter().map(|time| time as f64).sum::<f64>();
        }
        sums.details.flushes = model.recording.flush_time as f64 * f64::from(sums.workers);
        sums
    }

    /// A time as a share of the workers' traced time.
    pub fn share(&self, time: f64) -> f64 {
        if self.observed > 0.0 { (time / self.observed).clamp(0.0, 1.0) } else { 0.0 }
    }

    /// The model books a sleep as `MpiWait` if the MPI thread ends it, even where the task had been
    /// waiting for another task all along. That is how the slowest rank sleeps. This is the part of
    /// what so many workers have `booked` that belongs to `LowParallelism`.
    pub fn misread_mpi_wait(&self, booked: f64, workers: u32) -> f64 {
        let most = self.message_wait * f64::from(workers);
        if self.knows_message_wait { (booked - most).max(0.0) } else { 0.0 }
    }

    pub fn lost_to(&self, reason: IdleReason) -> f64 {
        let misread = self.misread_mpi_wait(self.idle[IdleReason::MpiWait as usize], self.workers);
        let idle = self.idle[reason as usize];
        self.share(match reason {
            IdleReason::MpiWait => idle - misread,
            IdleReason::LowParallelism => idle + misread,
            _ => idle,
        })
    }

    /// The span's traced time.
    pub fn length(&self) -> f64 {
        self.observed / f64::from(self.workers.max(1))
    }

    pub fn mean_task(&self) -> Option<f64> {
        (self.tasks >= 1.0).then(|| self.busy / self.tasks)
    }

    pub fn has_short_tasks(&self) -> bool {
        self.mean_task().is_some_and(|mean| mean < SHORT_TASK)
    }

    /// This span together with the one before it.
    pub fn with(&self, earlier: &Sums) -> Sums {
        self.zip(earlier, |now, then| now + then)
    }

    /// What was added since an earlier time.
    pub fn since(&self, earlier: &Sums) -> Sums {
        self.zip(earlier, |now, then| (now - then).max(0.0))
    }

    /// How a sentence calls the judged workers.
    pub fn subject(&self) -> &'static str {
        if self.of_gpus { "GPUs" } else { "Workers" }
    }

    /// Combines each sum with its counterpart at an earlier time.
    fn zip(&self, earlier: &Sums, combine: impl Fn(f64, f64) -> f64) -> Sums {
        let node = |(index, node): (usize, &NodeTraffic)| {
            let earlier = earlier.nodes.get(index).copied().unwrap_or_default();
            NodeTraffic {
                evictions: combine(node.evictions, earlier.evictions),
                inbound: combine(node.inbound, earlier.inbound),
                fetched_again: combine(node.fetched_again, earlier.fetched_again),
            }
        };
        let bottleneck = |(index, &(reason, name, time)): (usize, &Bottleneck)| {
            (reason, name, combine(time, earlier.bottlenecks.get(index).map_or(0.0, |then| then.2)))
        };
        let details = [self.details.list(), earlier.details.list()];
        Sums {
            details: Details::of(std::array::from_fn(|at| combine(details[0][at], details[1][at]))),
            message_wait: combine(self.message_wait, earlier.message_wait),
            bottlenecks: self.bottlenecks.iter().enumerate().map(bottleneck).collect(),
            observed: combine(self.observed, earlier.observed),
            busy: combine(self.busy, earlier.busy),
            tasks: combine(self.tasks, earlier.tasks),
            idle: std::array::from_fn(|reason| combine(self.idle[reason], earlier.idle[reason])),
            misplaced: combine(self.misplaced, earlier.misplaced),
            nodes: self.nodes.iter().enumerate().map(node).collect(),
            ..*self
        }
    }
}

/// The run's sums at regular times, as far back as a window that ended one hold time ago.
#[derive(Deserialize, Serialize)]
pub(super) struct RecentSums {
    samples: VecDeque<Sums>,
    step: u64,
    window: u64,
    reach: u64,
    warm_up: u64,
}

impl RecentSums {
    pub fn new(thresholds: &Thresholds) -> RecentSums {
        let window = thresholds.window.0;
        let hold = thresholds.hold.0;
        RecentSums {
            samples: VecDeque::from([Sums::default()]),
            step: (window / SAMPLES_PER_WINDOW).max(hold / MOST_SAMPLES_PER_HOLD),
            window,
            reach: window.saturating_add(hold),
            warm_up: thresholds.shortest_window(),
        }
    }

    pub fn set_thresholds(&mut self, thresholds: &Thresholds) {
        let samples = std::mem::take(&mut self.samples);
        *self = RecentSums { samples, ..RecentSums::new(thresholds) };
    }

    pub fn memory_bytes(&self) -> usize {
        self.samples.len() * size_of::<Sums>()
    }

    /// Adds a sample, which replaces the latest one if that leaves no gap longer than a step. Both
    /// ends of a silence are thereby kept, so what happened before it is not spread over it.
    pub fn push(&mut self, sums: Sums) {
        let before_latest = self.samples.iter().rev().nth(1);
        if before_latest.is_some_and(|sample| sums.time.saturating_sub(sample.time) <= self.step) {
            self.samples.pop_back();
        }
        let oldest_needed = sums.time.saturating_sub(self.reach);
        while self.samples.get(1).is_some_and(|next| next.time <= oldest_needed) {
            self.samples.pop_front();
        }
        self.samples.push_back(sums);
    }

    /// The window that ended `ago` before the end of `silence`, unless too little of it was traced
    /// to judge. `silence` has the sums at the latest record, and at the snapshot's time. The window
    /// reaches back no further than `first`.
    pub fn window(&self, silence: &[Sums; 2], ago: u64, first: &Sums) -> Option<Sums> {
        let end = silence[1].time.checked_sub(ago).filter(|&end| end > first.time)?;
        let start = match end.saturating_sub(self.window) {
            start if start > first.time => &self.at(silence, start),
            _ => first,
        };
        let window = self.at(silence, end).since(start);
        (window.observed > self.warm_up as f64 * f64::from(window.workers)).then_some(window)
    }

    fn at(&self, [last_record, latest]: &[Sums; 2], time: u64) -> Sums {
        let (before, after) = if time >= last_record.time {
            (last_record, latest)
        } else {
            let next = self.samples.partition_point(|sample| sample.time <= time).max(1);
            (&self.samples[next - 1], self.samples.get(next).unwrap_or(last_record))
        };
        let gap = after.time.saturating_sub(before.time);
        let part =
            if gap == 0 { 1.0 } else { time.saturating_sub(before.time) as f64 / gap as f64 };
        after.zip(before, |after, before| before + (after - before) * part)
    }
}

impl Sums {
    pub fn to_base(&self) -> base::Sums {
        copy_fields!(
            self,
            base::Sums {
                time,
                workers,
                of_gpus,
                observed,
                busy,
                tasks,
                message_wait,
                knows_message_wait,
                misplaced,
                idle: List::of(&self.idle),
                details: self.details.list(),
                bottlenecks: bottlenecks_to_base(&self.bottlenecks),
                nodes: NodeTraffic::to_base(&self.nodes)
            }
        )
    }

    pub fn from_base(saved: base::Sums, valid: &Validator) -> base::Result<Sums> {
        valid.times([saved.time])?;
        valid.sums([
            saved.observed,
            saved.busy,
            saved.tasks,
            saved.message_wait,
            saved.misplaced,
        ])?;
        valid.sums(saved.idle.iter().copied().chain(saved.details))?;
        Ok(copy_fields!(
            saved,
            Sums {
                time,
                workers,
                of_gpus,
                observed,
                busy,
                tasks,
                message_wait,
                knows_message_wait,
                misplaced,
                idle: valid.by_idle_reason(&saved.idle)?,
                details: Details::of(saved.details),
                bottlenecks: bottlenecks_from_base(saved.bottlenecks, valid)?,
                nodes: NodeTraffic::from_base(saved.nodes, valid)?
            }
        ))
    }
}

impl RecentSums {
    pub fn to_base(&self) -> base::RecentSums {
        base::RecentSums { samples: self.samples.iter().map(Sums::to_base).collect() }
    }

    pub fn from_base(
        saved: base::RecentSums,
        thresholds: &Thresholds,
        valid: &Validator,
    ) -> base::Result<RecentSums> {
        let is_sound =
            !saved.samples.is_empty() && saved.samples.is_sorted_by_key(|sums| sums.time);
        ensure(is_sound, "its recent sums are out of order")?;
        // Two samples can lie within one step.
        let most = 4 * (SAMPLES_PER_WINDOW + MOST_SAMPLES_PER_HOLD) as usize;
        let samples = saved.samples.convert(most, |sums| Sums::from_base(sums, valid))?;
        Ok(RecentSums { samples, ..RecentSums::new(thresholds) })
    }
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub(super) struct NodeTraffic {
    pub evictions: f64,
    /// The bytes that the node received, and those of them that it had evicted before.
    pub inbound: f64,
    pub fetched_again: f64,
}

impl NodeTraffic {
    pub fn to_base(nodes: &[NodeTraffic]) -> List<base::NodeTraffic> {
        nodes
            .iter()
            .map(|node| copy_fields!(node, base::NodeTraffic { evictions, inbound, fetched_again }))
            .collect()
    }

    pub fn from_base(
        saved: List<base::NodeTraffic>,
        valid: &Validator,
    ) -> base::Result<Vec<NodeTraffic>> {
        saved.convert(MAX_EVICTING_NODES as usize, |node| {
            valid.sums([node.evictions, node.inbound, node.fetched_again])?;
            Ok(copy_fields!(node, NodeTraffic { evictions, inbound, fetched_again }))
        })
    }
}

/// Worker time that was lost for a reason while the oldest running task had a name.
pub(super) type Bottleneck = (IdleReason, NameId, f64);

pub(super) fn bottlenecks_to_base(list: &[Bottleneck]) -> List<base::Bottleneck> {
    list.iter().map(|&(reason, name, time)| (word(reason), name.0, time)).collect()
}

pub(super) fn bottlenecks_from_base(
    saved: List<base::Bottleneck>,
    valid: &Validator,
) -> base::Result<Vec<Bottleneck>> {
    valid.sums(saved.iter().map(|bottleneck| bottleneck.2))?;
    saved.convert(MOST_BOTTLENECKS, |(reason, name, time)| {
        Ok((member(&reason)?, valid.name(name)?, time))
    })
}

pub(super) const MOST_BOTTLENECKS: usize = 24;

/// Each node has one bit in a word, so evictions from nodes with higher numbers are not followed.
pub(super) const MAX_EVICTING_NODES: u32 = u64::BITS;
