//! The curves of a range of time, from the differences between samples.
//!
//! A share is time over the workers' observed time, and a rate is an amount over the traced time, as
//! in a snapshot. Both denominators come with the curves, so a mean that is weighted by them is the
//! same figure as the snapshot's.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::TimelineView;
use super::fine_charts::FineCharts;
use super::samples::Sample;
use crate::model::vocabulary::IdleReason;
use crate::model::{KindTotals, seconds};
use crate::starpu::WorkerKind;

/// With fewer samples than this, the charts of a range are taken from its tasks too.
const ENOUGH_SAMPLES: usize = 24;

/// One value for each interval between two of `Charts::time`; `None` if the trace cannot tell.
type Curve = Vec<Option<f32>>;

/// Each curve has one value for each interval between two times.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Charts {
    time: Vec<f64>,
    /// The weight of each interval in the mean of a rate.
    traced_seconds: Vec<f32>,
    /// The interval's peak, as is `submitted`.
    ready: Curve,
    submitted: Curve,
    kinds: Vec<KindCurves>,
    transfer_bytes_per_second: BTreeMap<String, Curve>,
    memory_used_bytes: BTreeMap<u32, Curve>,
    mpi_sent_bytes_per_second: Curve,
    mpi_received_bytes_per_second: Curve,
    /// In a deep zoom, curves from single tasks.
    fine: Option<FineCharts>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct KindCurves {
    kind: WorkerKind,
    /// The weight of each interval in the mean of a share.
    observed_seconds: Vec<f32>,
    busy_share: Curve,
    /// Only the reasons that have occurred.
    idle_share: BTreeMap<IdleReason, Curve>,
    tasks_per_second: Curve,
    flops_per_second: Curve,
}

/// The busy share of all workers together, over the whole run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Overview {
    time: Vec<f64>,
    busy_share: Curve,
}

impl TimelineView {
    pub fn overview(&self, points: u64) -> Overview {
        let samples = Intervals(self.pick(0..self.until, points));
        Overview { time: samples.time(), busy_share: samples.share(None, |totals| totals.busy) }
    }

    /// At most about `points` intervals, which together cover as much of `times` as is known.
    pub fn charts(&self, times: Range<u64>, points: u64) -> Charts {
        let samples = Intervals(self.pick(times.clone(), points));
        let sums =
            self.samples.iter().next_back().map(|last| last.sums.clone()).unwrap_or_default();
        // Single tasks are known by stream, and the samples' shares are those of whole devices.
        let judged: usize = sums.kinds.iter().map(|kind| kind.workers as usize).sum();
        let wants_fine = samples.0.len() < ENOUGH_SAMPLES
            && samples.observes_all(&sums.kinds)
            && judged == self.kinds.len();
        let known = times.start..times.end.min(self.until);
        let link = |(lane, (src, dst)): (usize, &(u32, u32))| {
            let bytes = |sample: &Sample| sample.sums.links.get(lane).copied().unwrap_or(0);
            (format!("{src}>{dst}"), samples.rate(bytes))
        };
        let memory = |&(node, _): &(u32, u64)| {
            let used = |sample: &Sample| Some(sample.sums.memory.iter().find(|of| of.0 == node)?.1);
            (node, samples.level(used))
        };
        Charts {
            time: samples.time(),
            traced_seconds: samples.weights(traced),
            ready: samples.level(|sample| sample.peaks[0]),
            submitted: samples.level(|sample| sample.peaks[1]),
            kinds: sums.kinds.iter().map(|whole_run| samples.kind(whole_run)).collect(),
            transfer_bytes_per_second: self.links.iter().enumerate().map(link).collect(),
            memory_used_bytes: sums.memory.iter().map(memory).collect(),
            mpi_sent_bytes_per_second: samples.rate(|sample| sample.sums.mpi_sent_bytes),
            // Before StarPU 1.4 a trace does not tell what arrives, on a rank that does send.
            mpi_received_bytes_per_second: match (sums.mpi_sent_bytes, sums.mpi_received_bytes) {
                (1.., 0) => samples.curve(|_, _| None),
                _ => samples.rate(|sample| sample.sums.mpi_received_bytes),
            },
            fine: if wants_fine { self.fine_charts(known, points, &sums.kinds) } else { None },
        }
    }

    /// Whether the samples are too few to give these times their own figures.
    pub(super) fn lacks_samples(&self, times: Range<u64>) -> bool {
        self.samples.iter().filter(|sample| times.contains(&sample.time)).count() < ENOUGH_SAMPLES
    }

    /// The last sample in each cell of a fixed grid, so that curves do not shiver as they scroll.
    /// The sample that ends a long interval stays too, or a burst would be spread over the silence
    /// before it.
    fn pick(&self, times: Range<u64>, points: u64) -> Vec<Sample> {
        let step = (times.end.saturating_sub(times.start) / points).max(1);
        let cell = |sample: &Sample| sample.time.div_ceil(step);
        let is_long = |from: &Sample, to: &Sample| to.time.saturating_sub(from.time) / 2 > step;
        let mut picked = vec![Sample::default()];
        for sample in self.samples.iter() {
            match &mut picked[..] {
                [.., last] if last.time >= times.end => break,
                [first] if sample.time <= times.start => *first = sample.clone(),
                [.., before, last]
                    if sample.time <= last.time
                        || (cell(last) == cell(sample) && !is_long(before, last)) =>
                {
                    let earlier = std::mem::replace(last, sample.clone());
                    last.cover(&earlier);
                }
                _ => picked.push(sample.clone()),
            }
        }
        // A rate over a sliver of time is noise.
        if let [.., earlier, before, last] = &mut picked[..]
            && last.time.saturating_sub(before.time) < step / 2
            && !is_long(earlier, before)
        {
            last.cover(before);
            picked.swap_remove(picked.len() - 2);
        }
        picked
    }
}

/// The causes that show only when a wait ends.
const LATE_CAUSES: [IdleReason; 3] =
    [IdleReason::MpiWait, IdleReason::DataLocks, IdleReason::LowParallelism];

/// Samples in order; each two neighbours are an interval.
struct Intervals(Vec<Sample>);

impl Intervals {
    fn time(&self) -> Vec<f64> {
        self.0.iter().map(|sample| seconds(sample.time)).collect()
    }

    fn curve(&self, value: impl Fn(&Sample, &Sample) -> Option<f64>) -> Curve {
        self.0.windows(2).map(|pair| value(&pair[0], &pair[1]).map(|value| value as f32)).collect()
    }

    fn weights(&self, time: impl Fn(&Sample, &Sample) -> Option<u64>) -> Vec<f32> {
        let weight = |pair: &[Sample]| seconds(time(&pair[0], &pair[1]).unwrap_or(0)) as f32;
        self.0.windows(2).map(weight).collect()
    }

    /// Whether every worker was up and traced from the first sample to the last.
    fn observes_all(&self, kinds: &[KindTotals]) -> bool {
        let [from, .., to] = &self.0[..] else { return false };
        kinds.iter().all(|totals| {
            let all = to.time.saturating_sub(from.time).saturating_mul(totals.workers.into());
            observed(from, to, Some(totals.kind)).is_some_and(|time| time >= all - all / 1000)
        })
    }

    fn level(&self, level: impl Fn(&Sample) -> Option<u64>) -> Curve {
        self.curve(|_, to| level(to).map(|level| level as f64))
    }

    fn rate(&self, sum: impl Fn(&Sample) -> u64) -> Curve {
        self.curve(|from, to| {
            Some(sum(to).saturating_sub(sum(from)) as f64 / seconds(traced(from, to)?))
        })
    }

    /// Of the time during which the workers of a kind, or of all kinds, were observed.
    fn share(&self, kind: Option<WorkerKind>, time: impl Fn(&KindTotals) -> u64) -> Curve {
        self.curve(|from, to| {
            Some(share_of(added(from, to, kind, &time), observed(from, to, kind)?))
        })
    }

    /// By `IdleReason::ALL`. Some time gets its cause, or another one, only later. So what an
    /// interval has too much of goes back to the earlier ones that lack a cause.
    fn idle_shares(&self, kind: Option<WorkerKind>) -> [Curve; IdleReason::ALL.len()] {
        let mut curves = IdleReason::ALL.map(|_| self.curve(|_, _| None));
        let mut owed = LATE_CAUSES.map(|why| (why, 0u64));
        let idle_at = |sample| {
            IdleReason::ALL.map(|why| total(sample, kind, |totals| totals.idle[why as usize]))
        };
        // A sum that has fallen is taken to have been no higher before.
        let mut at_end = self.0.last().map(idle_at).unwrap_or_default();
        for (index, pair) in self.0.windows(2).enumerate().rev() {
            let (from, to) = (&pair[0], &pair[1]);
            let mut idle = idle_at(from);
            for (time, later) in idle.iter_mut().zip(&mut at_end) {
                *time = later.saturating_sub(*time);
                *later -= *time;
            }
            let Some(observed) = observed(from, to, kind) else { continue };
            for (why, time) in &mut owed {
                *time = time.saturating_add(std::mem::take(&mut idle[*why as usize]));
            }
            let not_busy = observed.saturating_sub(added(from, to, kind, |totals| totals.busy));
            let mut room = idle.into_iter().fold(not_busy, u64::saturating_sub);
            for (why, time) in &mut owed {
                let paid = room.min(*time);
                idle[*why as usize] = paid;
                *time -= paid;
                room -= paid;
            }
            for (curve, time) in curves.iter_mut().zip(idle) {
                curve[index] = Some(share_of(time, observed) as f32);
            }
        }
        curves
    }

    fn kind(&self, whole_run: &KindTotals) -> KindCurves {
        let kind = Some(whole_run.kind);
        let rate = |sum: fn(&KindTotals) -> u64, unit: Option<f64>| {
            self.curve(|from, to| {
                Some(added(from, to, kind, sum) as f64 * unit? / seconds(traced(from, to)?))
            })
        };
        let idle = IdleReason::ALL.into_iter().zip(self.idle_shares(kind));
        KindCurves {
            kind: whole_run.kind,
            observed_seconds: self.weights(|from, to| observed(from, to, kind)),
            busy_share: self.share(kind, |totals| totals.busy),
            idle_share: idle.filter(|&(why, _)| whole_run.idle[why as usize] > 0).collect(),
            tasks_per_second: rate(|of| of.tasks, (whole_run.observed > 0).then_some(1.0)),
            flops_per_second: rate(|of| of.kiloflops, (whole_run.kiloflops > 0).then_some(1e3)),
        }
    }
}

fn added(
    from: &Sample,
    to: &Sample,
    kind: Option<WorkerKind>,
    sum: impl Fn(&KindTotals) -> u64,
) -> u64 {
    total(to, kind, &sum).saturating_sub(total(from, kind, &sum))
}

fn total(sample: &Sample, kind: Option<WorkerKind>, sum: impl Fn(&KindTotals) -> u64) -> u64 {
    let kinds = sample.sums.kinds.iter().filter(|of| kind.is_none_or(|kind| of.kind == kind));
    kinds.map(sum).fold(0, u64::saturating_add)
}

fn observed(from: &Sample, to: &Sample, kind: Option<WorkerKind>) -> Option<u64> {
    Some(added(from, to, kind, |totals| totals.observed)).filter(|&time| time > 0)
}

fn traced(from: &Sample, to: &Sample) -> Option<u64> {
    Some(to.sums.traced.saturating_sub(from.sums.traced)).filter(|&time| time > 0)
}

/// Four decimals are more than a chart shows, and keep the message short.
fn share_of(part: u64, whole: u64) -> f64 {
    ((part as f64 / whole as f64).min(1.0) * 1e4).round() / 1e4
}
