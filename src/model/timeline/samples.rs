//! The run's running sums over time, for the charts. Dropping a sample loses detail, never a sum.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::{self, List, copy_fields};
use crate::model::Validator;
use crate::model::{KindTotals, Model, TICK, Totals};

const MAX_SAMPLES: usize = 1024;
/// However little memory there is, a chart has this many samples.
const MIN_SAMPLES: usize = 64;
/// How often the range of a close-up is sampled.
const CLOSE_UP_SAMPLES: u64 = 768;
/// Ticks are too rare for a young run, which is also sampled each time it grows by this fraction.
const YOUNG_FRACTION: u64 = 48;
const MIN_PERIOD: u64 = 200_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    pub time: u64,
    /// The most tasks that were ready, and submitted, since the previous sample.
    pub peaks: [Option<u64>; 2],
    pub sums: Arc<SampleSums>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SampleSums {
    /// The time outside the pauses of tracing.
    pub traced: u64,
    pub kinds: Box<[KindTotals]>,
    /// Bytes, by the link's lane.
    pub links: Box<[u64]>,
    pub mpi_sent_bytes: u64,
    pub mpi_received_bytes: u64,
    /// Bytes in use, by memory node.
    pub memory: Box<[(u32, u64)]>,
}

impl Sample {
    /// For one that nothing else holds yet.
    fn correct(&mut self, correct: &impl Fn(u64, &mut [KindTotals])) {
        if let Some(sums) = Arc::get_mut(&mut self.sums) {
            correct(self.time, &mut sums.kinds);
        }
    }

    /// Makes this sample stand for the time of an earlier one too.
    pub fn cover(&mut self, earlier: &Sample) {
        self.peaks = [0, 1].map(|queue| self.peaks[queue].max(earlier.peaks[queue]));
    }

    /// The memory that it takes, with the copy that a view holds and the allocator's overhead.
    pub fn bytes(&self) -> usize {
        let SampleSums { kinds, links, memory, .. } = &*self.sums;
        let lists = size_of_val(&**kinds) + size_of_val(&**links) + size_of_val(&**memory);
        2 * size_of::<Sample>() + size_of::<SampleSums>() + lists + 64
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Samples {
    taken: Arc<Vec<Sample>>,
    /// The most tasks that were ready, and submitted, since the latest sample.
    peaks: [u64; 2],
    /// From this time on, a change of the model is worth a sample, although no tick has come.
    pub due: u64,
    max_bytes: Option<usize>,
    /// The latest sample has yet to be corrected.
    #[serde(skip)]
    pub has_new: bool,
}

/// The samples of a view, oldest first.
#[derive(Clone, Debug, Default)]
pub struct SamplesView {
    taken: Arc<Vec<Sample>>,
    /// Up to the time of the view, which the model has not reached.
    latest: Vec<Sample>,
}

impl SamplesView {
    pub fn correct_latest(&mut self, correct: impl Fn(u64, &mut [KindTotals])) {
        self.latest.iter_mut().for_each(|sample| sample.correct(&correct));
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Sample> {
        self.taken.iter().chain(&self.latest)
    }

    pub fn reduced_to(&self, bytes: usize) -> SamplesView {
        let mut reduced = self.clone();
        fit(&mut reduced.taken, Some(bytes));
        reduced
    }
}

impl Samples {
    #[inline]
    pub fn note_queue(&mut self, model: &Model) {
        let [ready, submitted] = levels(model);
        self.peaks = [ready.max(self.peaks[0]), submitted.max(self.peaks[1])];
    }

    /// A close-up keeps the samples within its range, and one on each side.
    pub fn take(
        &mut self,
        model: &Model,
        totals: &Totals,
        links: &[(u32, u32)],
        close_up: Option<&Range<u64>>,
    ) {
        let (sample, now) = (sample(model, totals, self.peaks, links), totals.time);
        self.peaks = levels(model);
        let period = (now / YOUNG_FRACTION).max(MIN_PERIOD);
        self.due = match close_up {
            None if period < TICK => now + period,
            None => u64::MAX,
            Some(times) if now >= times.end => u64::MAX,
            Some(times) => {
                let period = times.end.saturating_sub(times.start) / CLOSE_UP_SAMPLES;
                now.saturating_add(period + 1).max(times.start)
            }
        };
        let taken = Arc::make_mut(&mut self.taken);
        match close_up {
            Some(times) if now <= times.start => taken.clear(),
            Some(times) if taken.last().is_some_and(|last| last.time >= times.end) => return,
            _ => {}
        }
        taken.push(sample);
        self.has_new = true;
        fit(&mut self.taken, self.max_bytes);
    }

    pub fn correct_latest(&mut self, correct: impl Fn(u64, &mut [KindTotals])) {
        self.has_new = false;
        if let Some(sample) = Arc::make_mut(&mut self.taken).last_mut() {
            sample.correct(&correct);
        }
    }

    pub fn bytes(&self) -> usize {
        self.taken.len() * self.taken.last().map_or(0, Sample::bytes)
    }

    pub fn limit_to(&mut self, bytes: usize) {
        self.max_bytes = Some(bytes);
        fit(&mut self.taken, self.max_bytes);
    }

    /// Forgets all but the latest sample and any memory limit, and makes the next sample due.
    pub fn start_close_up(&mut self) {
        let latest = self.taken.last().cloned();
        *self = Samples {
            taken: Arc::new(Vec::from_iter(latest)),
            peaks: self.peaks,
            ..Samples::default()
        };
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
    let sums = SampleSums {
        kinds: totals.kinds.as_slice().into(),
        links: links.iter().map(|&link| totals.link(link)).collect(),
        mpi_sent_bytes: totals.mpi_sent_bytes,
        mpi_received_bytes: totals.mpi_received_bytes,
        traced: totals.traced,
        memory: model.memory_used().iter().map(|(&node, &bytes)| (node, bytes)).collect(),
    };
    let peaks = [totals.ready.and(Some(ready)), totals.submitted.and(Some(submitted))];
    Sample { time: totals.time, peaks, sums: Arc::new(sums) }
}

/// Thins the samples if they are too many, or take more than this many bytes.
fn fit(samples: &mut Arc<Vec<Sample>>, max_bytes: Option<usize>) {
    let affordable = max_bytes.unwrap_or(usize::MAX) / samples.last().map_or(1, Sample::bytes);
    while samples.len() >= affordable.clamp(MIN_SAMPLES, MAX_SAMPLES) {
        thin(Arc::make_mut(samples));
    }
}

/// Drops an eighth of the samples: those whose neighbours are closest for their age, but never two
/// in a row.
fn thin(samples: &mut Vec<Sample>) {
    let now = samples[samples.len() - 1].time;
    let cost = |index: usize| {
        let (from, to) = (samples[index - 1].time, samples[index + 1].time);
        // Beyond a third of the run, age no longer counts: a view of the whole run needs it all.
        to.saturating_sub(from) as f64 / (now.saturating_sub(to).min(now / 3) as f64 + 1.0)
    };
    let mut candidates: Vec<_> = (1..samples.len() - 1).map(|index| (cost(index), index)).collect();
    candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut dropped = vec![false; samples.len()];
    let mut excess = samples.len() / 8;
    for (_, index) in candidates {
        if excess > 0 && !dropped[index - 1] && !dropped[index + 1] {
            let earlier = samples[index].clone();
            samples[index + 1].cover(&earlier);
            dropped[index] = true;
            excess -= 1;
        }
    }
    let mut dropped = dropped.into_iter();
    samples.retain(|_| dropped.next() == Some(false));
}

fn all_to_base(samples: &[Sample]) -> List<base::Sample> {
    let copies = samples.iter().map(|Sample { time, peaks, sums }| base::Sample {
        time: *time,
        peaks: *peaks,
        sums: copy_fields!(
            sums,
            base::SampleSums {
                traced,
                mpi_sent_bytes,
                mpi_received_bytes,
                kinds: sums.kinds.iter().copied().map(KindTotals::to_base).collect(),
                links: List::of(&sums.links),
                memory: List::of(&sums.memory)
            }
        ),
    });
    copies.collect()
}

fn all_from_base(saved: List<base::Sample>, valid: &Validator) -> base::Result<Vec<Sample>> {
    saved.convert(MAX_SAMPLES, |base::Sample { time, peaks, sums }| {
        let sums = copy_fields!(
            sums,
            SampleSums {
                traced,
                mpi_sent_bytes,
                mpi_received_bytes,
                kinds: KindTotals::all_from_base(sums.kinds, valid)?,
                links: sums.links.at_most(super::MAX_LINKS)?.into(),
                memory: sums.memory.at_most(crate::model::data::MAX_NODES as usize)?.into()
            }
        );
        Ok(Sample { time, peaks, sums: Arc::new(sums) })
    })
}

impl Samples {
    pub fn to_base(&self) -> base::Samples {
        copy_fields!(
            self,
            base::Samples {
                taken: all_to_base(&self.taken),
                peaks,
                due,
                max_bytes: self.max_bytes.map(|bytes| bytes as u64)
            }
        )
    }

    pub fn from_base(saved: base::Samples, valid: &Validator) -> base::Result<Samples> {
        Ok(copy_fields!(
            saved,
            Samples {
                taken: all_from_base(saved.taken, valid)?.into(),
                peaks,
                due,
                max_bytes: saved.max_bytes.map(|bytes| bytes as usize),
                has_new: false
            }
        ))
    }
}

impl SamplesView {
    pub fn to_base(&self) -> base::ShownSamples {
        base::ShownSamples { taken: all_to_base(&self.taken), latest: all_to_base(&self.latest) }
    }

    pub fn from_base(saved: base::ShownSamples, valid: &Validator) -> base::Result<SamplesView> {
        Ok(SamplesView {
            taken: all_from_base(saved.taken, valid)?.into(),
            latest: all_from_base(saved.latest, valid)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hours_of_ticks_keep_a_peak_the_latest_ticks_and_an_even_cover_of_the_run() {
        let (mut samples, sums) = (Vec::new(), Arc::new(SampleSums::default()));
        let ticks = 3 * 3600 * 20;
        for tick in 1..=ticks {
            let peaks = [Some(if tick == 777 { 5000 } else { 1 }), None];
            samples.push(Sample { time: tick * TICK, peaks, sums: sums.clone() });
            if samples.len() >= MAX_SAMPLES {
                thin(&mut samples);
            }
        }
        let gaps: Vec<_> = samples.windows(2).map(|pair| pair[1].time - pair[0].time).collect();
        assert!(gaps.iter().all(|&gap| gap < ticks * TICK / 100));
        assert!(gaps.iter().rev().take(40).all(|&gap| gap == TICK));
        assert_eq!(samples.iter().filter(|sample| sample.peaks[0] == Some(5000)).count(), 1);
    }
}
