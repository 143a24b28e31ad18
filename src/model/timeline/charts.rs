//! The curves of a range of time, from the differences between samples.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::TimelineView;
use super::samples::Sample;
use crate::model::vocabulary::IdleReason;
use crate::model::{KindTotals, seconds};
use crate::starpu::WorkerKind;

/// One value for each interval between two of `Charts::time`; `None` if the trace cannot tell.
type Curve = Vec<Option<f32>>;

#[derive(Serialize)]
pub struct Charts {
    time: Vec<f64>,
    ready: Curve,
    submitted: Curve,
    kinds: Vec<KindCurves>,
    transfer_bytes_per_second: BTreeMap<String, Curve>,
    memory_used_bytes: BTreeMap<u32, Curve>,
    mpi_sent_bytes_per_second: Curve,
}

#[derive(Serialize)]
struct KindCurves {
    kind: WorkerKind,
    busy_share: Curve,
    /// Only the reasons that have occurred.
    idle_share: BTreeMap<IdleReason, Curve>,
    tasks_per_second: Curve,
    flops_per_second: Curve,
}

/// The busy share of all workers together, over the whole run.
#[derive(Serialize)]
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
        let samples = Intervals(self.pick(times, points));
        let sums = self.samples.iter().last().map(|last| last.sums.clone()).unwrap_or_default();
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
            ready: samples.level(|sample| sample.peaks[0]),
            submitted: samples.level(|sample| sample.peaks[1]),
            kinds: sums.kinds.iter().map(|whole_run| samples.kind(whole_run)).collect(),
            transfer_bytes_per_second: self.links.iter().enumerate().map(link).collect(),
            memory_used_bytes: sums.memory.iter().map(memory).collect(),
            mpi_sent_bytes_per_second: samples.rate(|sample| sample.sums.mpi_sent_bytes),
        }
    }

    /// The last sample in each cell of a fixed grid, so that curves do not shiver as they scroll.
    fn pick(&self, times: Range<u64>, points: u64) -> Vec<Sample> {
        let step = (times.end.saturating_sub(times.start) / points).max(1);
        let cell = |sample: &Sample| sample.time.div_ceil(step);
        let mut picked = vec![Sample { time: 0, peaks: [None; 2], sums: Arc::default() }];
        for sample in self.samples.iter() {
            match &mut picked[..] {
                [.., last] if last.time >= times.end => break,
                [first] if sample.time <= times.start => *first = sample.clone(),
                [_, .., last] if cell(last) == cell(sample) => {
                    let earlier = std::mem::replace(last, sample.clone());
                    last.cover(&earlier);
                }
                _ => picked.push(sample.clone()),
            }
        }
        // A rate over a sliver of time is noise.
        if let [_, .., before, last] = &mut picked[..]
            && last.time - before.time < step / 2
        {
            last.cover(before);
            picked.swap_remove(picked.len() - 2);
        }
        picked
    }
}

struct Intervals(Vec<Sample>);

impl Intervals {
    fn time(&self) -> Vec<f64> {
        self.0.iter().map(|sample| seconds(sample.time)).collect()
    }

    fn curve(&self, value: impl Fn(&Sample, &Sample) -> Option<f64>) -> Curve {
        self.0.windows(2).map(|pair| value(&pair[0], &pair[1]).map(|value| value as f32)).collect()
    }

    fn level(&self, level: impl Fn(&Sample) -> Option<u64>) -> Curve {
        self.curve(|_, to| level(to).map(|level| level as f64))
    }

    fn rate(&self, sum: impl Fn(&Sample) -> u64) -> Curve {
        self.curve(|from, to| {
            Some(sum(to).saturating_sub(sum(from)) as f64 / seconds(to.time - from.time))
        })
    }

    /// Of the time during which the workers of a kind, or of all kinds, were observed.
    fn share(&self, kind: Option<WorkerKind>, time: impl Fn(&KindTotals) -> u64) -> Curve {
        self.curve(|from, to| {
            Some(share_of(added(from, to, kind, &time), observed(from, to, kind)?))
        })
    }

    /// By `IdleReason::ALL`. A rank's wait gets its cause only when it ends, so what an interval has
    /// too much of goes back to the earlier ones that lack a cause.
    fn idle_shares(&self, kind: Option<WorkerKind>) -> [Curve; IdleReason::ALL.len()] {
        let mut curves = IdleReason::ALL.map(|_| self.curve(|_, _| None));
        let mut owed = [(IdleReason::MpiWait, 0u64), (IdleReason::LowParallelism, 0)];
        for (index, pair) in self.0.windows(2).enumerate().rev() {
            let (from, to) = (&pair[0], &pair[1]);
            let Some(observed) = observed(from, to, kind) else { continue };
            let mut idle = IdleReason::ALL
                .map(|why| added(from, to, kind, |totals| totals.idle[why as usize]));
            for (why, time) in &mut owed {
                *time = time.saturating_add(std::mem::take(&mut idle[*why as usize]));
            }
            let not_busy = observed.saturating_sub(added(from, to, kind, |totals| totals.busy));
            let mut room = idle.into_iter().fold(not_busy, u64::saturating_sub);
            for (why, time) in &mut owed {
                let paid = room.min(*time);
                (idle[*why as usize], *time, room) = (paid, *time - paid, room - paid);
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
                observed(from, to, kind)?;
                Some(added(from, to, kind, sum) as f64 * unit? / seconds(to.time - from.time))
            })
        };
        let idle = IdleReason::ALL.into_iter().zip(self.idle_shares(kind));
        KindCurves {
            kind: whole_run.kind,
            busy_share: self.share(kind, |totals| totals.busy),
            idle_share: idle.filter(|&(why, _)| whole_run.idle[why as usize] > 0).collect(),
            tasks_per_second: rate(|totals| totals.tasks, Some(1.0)),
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
    let total = |sample: &Sample| {
        let kinds = sample.sums.kinds.iter().filter(|of| kind.is_none_or(|kind| of.kind == kind));
        kinds.map(&sum).fold(0, u64::saturating_add)
    };
    total(to).saturating_sub(total(from))
}

fn observed(from: &Sample, to: &Sample, kind: Option<WorkerKind>) -> Option<u64> {
    Some(added(from, to, kind, |totals| totals.observed)).filter(|&time| time > 0)
}

/// Three decimals are more than a chart shows, and keep the message short.
fn share_of(part: u64, whole: u64) -> f64 {
    ((part as f64 / whole as f64).min(1.0) * 1e3).round() / 1e3
}
