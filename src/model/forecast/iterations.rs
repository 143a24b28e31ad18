//! The iterations that the program marks, and how long they take.
//!
//! A program may submit far ahead, so an iteration begins when its first task starts.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::IterationFigures;
use super::thinned::Thinned;
use crate::base::{self, copy_fields, ensure};
use crate::model::Validator;
use crate::model::seconds;
use crate::text::{duration, percent};

/// Of the iterations that are submitted and have not begun, this many are told apart.
const MOST_AHEAD: usize = 4096;
const FEWEST_FOR_DRIFT: u64 = 8;
/// A smaller drift is not worth a word.
const NOTABLE_DRIFT: f64 = 0.05;
/// Iterations overlap, or differ, if more than one task in this many does.
const IRREGULAR_PART: u64 = 10;

/// The program's own numbers may skip or start again, so iterations are counted apart from them.
#[derive(Clone, Copy, Deserialize, Serialize)]
struct Start {
    /// How many iterations came before.
    index: u64,
    time: u64,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Iterations {
    /// The number of the latest submitted task's iteration.
    submitting: Option<i64>,
    pub submitted: u64,
    /// The first job and the index of each that has yet to begin.
    ahead: VecDeque<(u64, u64)>,
    starts: Thinned<Start, 256>,
    regularity: Regularity,
}

/// Whether iterations follow one another, and are alike. Only then does the time from one start to
/// the next belong to one of them.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
struct Regularity {
    /// That of the latest iteration to begin.
    first_job_begun: u64,
    /// The tasks that have started since the first iteration began, and those of them that did so
    /// after a later iteration than their own had begun.
    started: u64,
    started_late: u64,
    latest_start: u64,
    /// In the iteration that is being submitted.
    tasks_submitted: u64,
    /// The fewest and the most tasks of an iteration, apart from the first.
    sizes: Option<(u64, u64)>,
}

impl Regularity {
    fn do_overlap(&self) -> bool {
        self.started_late > self.started / IRREGULAR_PART
    }

    fn are_alike(&self) -> bool {
        self.sizes.is_none_or(|(fewest, most)| most.saturating_sub(fewest) <= most / IRREGULAR_PART)
    }
}

/// Seconds for each iteration.
#[derive(Clone, Copy)]
pub(super) struct IterationTimes {
    pub mean: f64,
    pub earliest: f64,
    pub recent: f64,
}

impl Iterations {
    #[inline(always)]
    pub fn submit(&mut self, job: u64, number: i64) {
        if number >= 0 && self.submitting != Some(number) {
            self.submit_next(job, number);
        }
        let submitted = &mut self.regularity.tasks_submitted;
        *submitted = submitted.saturating_add((number >= 0).into());
    }

    #[cold]
    fn submit_next(&mut self, job: u64, number: i64) {
        if self.ahead.len() >= MOST_AHEAD {
            self.ahead.pop_back();
        }
        let size = std::mem::take(&mut self.regularity.tasks_submitted);
        if self.submitted >= 2 {
            let (fewest, most) = self.regularity.sizes.unwrap_or((size, size));
            self.regularity.sizes = Some((fewest.min(size), most.max(size)));
        }
        self.ahead.push_back((job, self.submitted));
        self.submitting = Some(number);
        self.submitted += 1;
    }

    #[inline(always)]
    pub fn start_task(&mut self, job: u64, time: u64) {
        while let Some(&(first_job, index)) = self.ahead.front()
            && job >= first_job
        {
            self.ahead.pop_front();
            self.starts.push(Start { index, time });
            self.regularity.first_job_begun = first_job;
        }
        let regularity = &mut self.regularity;
        if regularity.first_job_begun > 0 {
            let is_late = job < regularity.first_job_begun;
            regularity.started = regularity.started.saturating_add(1);
            regularity.started_late = regularity.started_late.saturating_add(is_late.into());
            regularity.latest_start = time;
        }
    }

    /// How many have begun, and when the latest did.
    pub fn begun(&self) -> (u64, u64) {
        self.starts.items().last().map_or((0, 0), |start| (start.index + 1, start.time))
    }

    pub fn forget_times(&mut self) {
        self.starts = Thinned::default();
    }

    /// `None` until one has been followed by another.
    pub fn times(&self) -> Option<IterationTimes> {
        let starts = self.starts.items();
        let last = starts.len().checked_sub(1).filter(|&last| last > 0)?;
        let mean = |from: usize, to: usize| {
            seconds(starts[to].time.saturating_sub(starts[from].time))
                / (starts[to].index - starts[from].index) as f64
        };
        let quarter = last.div_ceil(4);
        // The first iteration allocates and calibrates, which the others need not do.
        let first = usize::from(last as u64 >= FEWEST_FOR_DRIFT);
        Some(IterationTimes {
            mean: mean(0, last),
            earliest: mean(first, first + quarter),
            recent: mean(last - quarter.max(3).min(last), last),
        })
    }

    pub fn figures(&self, total: Option<u64>) -> Option<IterationFigures> {
        let mut times = self.times()?;
        let completed = self.begun().0 - 1;
        let do_overlap = self.regularity.do_overlap();
        if do_overlap {
            let first = self.starts.items().first()?;
            let span = self.regularity.latest_start.saturating_sub(first.time);
            times.mean = seconds(span) / (completed + 1 - first.index) as f64;
            times.recent = times.mean;
        }
        let is_regular = !do_overlap && self.regularity.are_alike();
        let has_drift = is_regular && completed >= FEWEST_FOR_DRIFT && times.earliest > 0.0;
        let drift = has_drift.then(|| times.recent / times.earliest - 1.0);
        let trend = match drift.filter(|drift| drift.abs() >= NOTABLE_DRIFT) {
            Some(drift) => format!(
                ", and the latest take {}, {} {} than the earliest",
                duration(times.recent),
                percent(drift.abs()),
                if drift > 0.0 { "more" } else { "less" },
            ),
            None => String::new(),
        };
        Some(IterationFigures {
            completed,
            total,
            mean_seconds: times.mean,
            recent_seconds: times.recent,
            drift,
            is_inner: false,
            sentence: match is_regular {
                true => format!("An iteration takes {} on average{trend}.", duration(times.mean)),
                false => String::new(),
            },
        })
    }

    pub fn memory_bytes(&self) -> usize {
        (self.ahead.len() + self.starts.items().len()) * size_of::<Start>()
    }
}

impl Iterations {
    pub fn to_base(&self) -> base::Iterations {
        let regularity = copy_fields!(
            self.regularity,
            base::Regularity {
                first_job_begun,
                started,
                started_late,
                latest_start,
                tasks_submitted,
                sizes
            }
        );
        let starts =
            self.starts.to_base(|start| copy_fields!(start, base::IterationStart { index, time }));
        copy_fields!(
            self,
            base::Iterations {
                submitting,
                submitted,
                ahead: self.ahead.iter().copied().collect(),
                regularity: (self.regularity != Regularity::default()).then_some(regularity),
                starts: starts
            }
        )
    }

    pub fn from_base(saved: base::Iterations, valid: &Validator) -> base::Result<Iterations> {
        valid.counts([saved.submitted])?;
        let begun = saved.starts.items.iter().map(|start| start.index);
        let indexes = begun.chain(saved.ahead.iter().map(|ahead| ahead.1)).chain([saved.submitted]);
        ensure(indexes.is_sorted_by(|a, b| a < b), "its iterations are out of order")?;
        let starts = Thinned::from_base(saved.starts, valid, |start| {
            Ok(copy_fields!(start, Start { index, time }))
        })?;
        Ok(copy_fields!(
            saved,
            Iterations {
                submitting,
                submitted,
                ahead: saved.ahead.at_most(MOST_AHEAD)?.into(),
                regularity: saved.regularity.map_or_else(Regularity::default, |saved| {
                    copy_fields!(
                        saved,
                        Regularity {
                            first_job_begun,
                            started,
                            started_late,
                            latest_start,
                            tasks_submitted,
                            sizes
                        }
                    )
                }),
                starts: starts
            }
        ))
    }
}
