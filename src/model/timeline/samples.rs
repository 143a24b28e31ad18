//! The run's running sums over time, for the charts. Dropping a sample loses detail, never a sum.

use std::sync::Arc;

use crate::model::{KindTotals, Model, TICK, Totals};

const MAX_SAMPLES: usize = 1024;
/// Thinning leaves room for the next few seconds.
const THINNED_SAMPLES: usize = 896;
/// Ticks are too rare for a young run, which is also sampled each time it grows by this fraction.
const YOUNG_FRACTION: u64 = 48;
const MIN_PERIOD: u64 = 200_000;

#[derive(Clone, Debug)]
pub struct Sample {
    pub time: u64,
    /// The most tasks that were ready, and submitted, since the previous sample.
    pub peaks: [Option<u64>; 2],
    pub sums: Arc<Sums>,
}

#[derive(Debug, Default)]
pub struct Sums {
    pub kinds: Box<[KindTotals]>,
    /// Bytes, by the link's lane.
    pub links: Box<[u64]>,
    pub mpi_sent_bytes: u64,
    /// Bytes in use, by memory node.
    pub memory: Box<[(u32, u64)]>,
}

impl Sample {
    /// Makes this sample stand for the time of an earlier one too.
    pub fn cover(&mut self, earlier: &Sample) {
        self.peaks = [0, 1].map(|queue| self.peaks[queue].max(earlier.peaks[queue]));
    }
}

#[derive(Default)]
pub struct Samples {
    taken: Arc<Vec<Sample>>,
    peaks: [u64; 2],
    due: u64,
}

/// The samples of a view, oldest first.
#[derive(Clone, Debug, Default)]
pub struct SamplesView {
    taken: Arc<Vec<Sample>>,
    /// Up to the time of the view, which the model has not reached.
    latest: Vec<Sample>,
}

impl SamplesView {
    pub fn iter(&self) -> impl Iterator<Item = &Sample> {
        self.taken.iter().chain(&self.latest)
    }
}

impl Samples {
    #[inline]
    pub fn note_queue(&mut self, model: &Model, links: &[(u32, u32)]) {
        self.take_if_due(model, links);
        let [ready, submitted] = levels(model);
        self.peaks = [ready.max(self.peaks[0]), submitted.max(self.peaks[1])];
    }

    #[inline]
    pub fn take_if_due(&mut self, model: &Model, links: &[(u32, u32)]) {
        if model.now() >= self.due {
            self.take(model, &model.totals(model.now()), links);
        }
    }

    #[cold]
    pub fn take(&mut self, model: &Model, totals: &Totals, links: &[(u32, u32)]) {
        let sample = sample(model, totals, self.peaks, links);
        self.peaks = levels(model);
        let period = (totals.time / YOUNG_FRACTION).max(MIN_PERIOD);
        self.due = if period < TICK { totals.time + period } else { u64::MAX };
        let taken = Arc::make_mut(&mut self.taken);
        taken.push(sample);
        if taken.len() >= MAX_SAMPLES {
            thin(taken, totals.time);
        }
    }

    pub fn view(&self, model: &Model, until: u64, links: &[(u32, u32)]) -> SamplesView {
        let at = |time, peaks| sample(model, &model.totals(time), peaks, links);
        // The tick that is due keeps what happened last from being spread over the silence since.
        let latest = if until > model.next_tick {
            vec![at(model.next_tick, self.peaks), at(until, levels(model))]
        } else {
            vec![at(until, self.peaks)]
        };
        SamplesView { taken: self.taken.clone(), latest }
    }
}

#[inline]
fn levels(model: &Model) -> [u64; 2] {
    [model.queue.ready, model.queue.waiting()]
}

fn sample(
    model: &Model,
    totals: &Totals,
    [ready, submitted]: [u64; 2],
    links: &[(u32, u32)],
) -> Sample {
    let sums = Sums {
        kinds: totals.kinds.as_slice().into(),
        links: links.iter().map(|&link| totals.link(link)).collect(),
        mpi_sent_bytes: totals.mpi_sent_bytes,
        memory: model.memory_used().iter().map(|(&node, &bytes)| (node, bytes)).collect(),
    };
    let peaks = [totals.ready.and(Some(ready)), totals.submitted.and(Some(submitted))];
    Sample { time: totals.time, peaks, sums: Arc::new(sums) }
}

/// Drops the samples whose neighbours are closest for their age, but never two in a row.
fn thin(samples: &mut Vec<Sample>, now: u64) {
    let cost = |index: usize| {
        let (from, to) = (samples[index - 1].time, samples[index + 1].time);
        // Beyond a third of the run, age no longer counts: a view of the whole run needs it all.
        (to - from) as f64 / ((now - to).min(now / 3) as f64 + 1.0)
    };
    let mut candidates: Vec<_> = (1..samples.len() - 1).map(|index| (cost(index), index)).collect();
    candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut dropped = vec![false; samples.len()];
    let mut excess = samples.len() - THINNED_SAMPLES;
    for (_, index) in candidates {
        if excess > 0 && !dropped[index - 1] && !dropped[index + 1] {
            let earlier = samples[index].clone();
            samples[index + 1].cover(&earlier);
            (dropped[index], excess) = (true, excess - 1);
        }
    }
    let mut dropped = dropped.into_iter();
    samples.retain(|_| dropped.next() == Some(false));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hours_of_ticks_keep_a_peak_the_latest_ticks_and_an_even_cover_of_the_run() {
        let (mut samples, sums) = (Vec::new(), Arc::new(Sums::default()));
        let ticks = 3 * 3600 * 20;
        for tick in 1..=ticks {
            let peaks = [Some(if tick == 777 { 5000 } else { 1 }), None];
            samples.push(Sample { time: tick * TICK, peaks, sums: sums.clone() });
            if samples.len() >= MAX_SAMPLES {
                thin(&mut samples, tick * TICK);
            }
        }
        let gaps: Vec<_> = samples.windows(2).map(|pair| pair[1].time - pair[0].time).collect();
        assert!(gaps.iter().all(|&gap| gap < ticks * TICK / 100));
        assert!(gaps.iter().rev().take(40).all(|&gap| gap == TICK));
        assert_eq!(samples.iter().filter(|sample| sample.peaks[0] == Some(5000)).count(), 1);
    }
}
