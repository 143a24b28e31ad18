//! When the run will end, and how long its iterations take.
//!
//! The diagnoser tells the `Forecaster` of each submission, start and tick, and asks
//! `Forecaster::forecast` for the time left. The trace shows only what is submitted; `Expected` tells of the rest.

mod figures;
mod iterations;
mod progress;
mod thinned;

use serde::{Deserialize, Serialize};

use super::graph::Graph;
use super::{Model, Snapshot, Totals, seconds};
use crate::base::{self, List};
use crate::model::Validator;
use crate::text::duration;
pub use figures::*;

/// The range reaches this far below and above the estimates, for what none of them foresees.
const LOW_MARGIN: f64 = 0.8;
const HIGH_MARGIN: f64 = 1.25;
/// The pace is taken from at least this many tasks for each worker, if there have been as many.
const PACE_TASKS: u64 = 8;

/// How much work the job will do in all.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Expected {
    Iterations(u64),
    /// An earlier run's `GraphFigures::span_seconds` and `GraphFigures::progress`.
    Like {
        span_seconds: f64,
        progress: Vec<u64>,
    },
}

impl Expected {
    /// As much as an earlier run did. `None` if that one has not ended, or ran no task.
    pub fn like(earlier: &Snapshot) -> Option<Expected> {
        let graph = earlier.graph.as_ref().filter(|graph| graph.progress.len() >= 2)?;
        Some(Expected::Like { span_seconds: graph.span_seconds, progress: graph.progress.clone() })
    }
}

/// The rank that is expected to end last.
pub fn of_job<'a>(ranks: &[&'a Snapshot]) -> Option<&'a Snapshot> {
    let known = ranks.iter().filter_map(|&rank| Some((rank.remaining_seconds?, rank)));
    known.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, rank)| rank)
}

#[derive(Default, Deserialize, Serialize)]
pub struct Forecaster {
    expected: Option<Expected>,
    /// The outer level, and the one within it.
    iterations: iterations::Iterations,
    inner: iterations::Iterations,
    progress: progress::Progress,
}

/// Seconds left: the likeliest, and the least and the most by any way of reckoning.
#[derive(Clone, Copy)]
struct Estimate {
    likeliest: f64,
    least: f64,
    most: f64,
}

impl Estimate {
    fn among(likeliest: f64, others: &[f64]) -> Estimate {
        let least = others.iter().copied().fold(likeliest, f64::min);
        let most = others.iter().copied().fold(likeliest, f64::max);
        Estimate { likeliest, least, most }
    }
}

impl Forecaster {
    pub fn expect(&mut self, expected: Expected) {
        self.expected = Some(expected);
    }

    #[inline(always)]
    pub fn submit(&mut self, job: u64, [outer, inner]: [i64; 2]) {
        self.iterations.submit(job, outer);
        if inner >= 0 && self.iterations.submitted <= 1 {
            self.inner.submit(job, inner);
        } else if self.inner.submitted > 0 && self.iterations.submitted > 1 {
            self.inner = Default::default();
        }
    }

    #[inline(always)]
    pub fn start_task(&mut self, job: u64, time: u64) {
        self.iterations.start_task(job, time);
        if self.is_nested() {
            self.inner.start_task(job, time);
        }
    }

    /// Whether the program has one outer iteration so far, and several within it, as an epoch has
    /// batches. The inner ones are then the only ones that can be timed.
    #[inline(always)]
    fn is_nested(&self) -> bool {
        self.inner.submitted > 0
    }

    fn counted(&self) -> &iterations::Iterations {
        if self.is_nested() { &self.inner } else { &self.iterations }
    }

    /// To be called at the first submission, and at each tick from then on.
    pub fn tick(&mut self, model: &Model, totals: &Totals) {
        self.progress.tick(model, totals);
    }

    /// The model's sums have started afresh.
    pub fn start_range(&mut self) {
        self.iterations.forget_times();
        self.inner.forget_times();
        self.progress = Default::default();
    }

    pub fn iterations_begun(&self) -> u64 {
        self.counted().begun().0
    }

    pub fn iteration_figures(&self) -> Option<IterationFigures> {
        let total = match self.expected {
            Some(Expected::Iterations(total)) => Some(total),
            _ => None,
        };
        let mut figures = self.counted().figures(total)?;
        figures.is_inner = self.is_nested();
        if figures.is_inner {
            figures.total = total.filter(|&total| total >= self.inner.submitted);
            figures.sentence = figures.sentence.replacen("An iteration", "An inner iteration", 1);
        }
        Some(figures)
    }

    pub fn progress_curve(&self, model: &Model, began: u64) -> Vec<u64> {
        self.progress.curve(model, began)
    }

    pub fn memory_bytes(&self) -> usize {
        self.iterations.memory_bytes() + self.inner.memory_bytes()
    }

    /// The seconds left and their range. `None` if nothing is pending, or the pace is not known yet.
    pub fn forecast(
        &self,
        model: &Model,
        graph: &Graph,
        totals: &Totals,
    ) -> Option<(f64, Forecast)> {
        let elapsed = seconds(totals.time.saturating_sub(graph.began()?));
        let submitted = self.for_submitted(model, graph, totals);
        let whole = match &self.expected {
            Some(Expected::Iterations(total)) => self
                .for_iterations(*total, totals.time, submitted)
                .map(|estimate| (estimate, ForecastBasis::Iterations)),
            Some(Expected::Like { span_seconds, progress }) => {
                like(*span_seconds, progress, model.executed.total, elapsed)
                    .map(|estimate| (estimate, ForecastBasis::Like))
            }
            None => None,
        };
        let (estimate, basis) =
            whole.or(submitted.map(|estimate| (estimate, ForecastBasis::Submitted)))?;
        let left = estimate.likeliest;
        let low_seconds = estimate.least * LOW_MARGIN;
        let high_seconds = estimate.most * HIGH_MARGIN;
        let rests_on = match basis {
            ForecastBasis::Submitted => {
                "for the tasks that are submitted; the program may submit more"
            }
            ForecastBasis::Iterations if self.is_nested() => {
                "if --iterations counts the inner ones, and there is one outer iteration"
            }
            ForecastBasis::Iterations => "by the count of iterations",
            ForecastBasis::Like => "by the earlier run",
        };
        let forecast = Forecast {
            low_seconds,
            high_seconds,
            basis,
            covers_whole_run: basis != ForecastBasis::Submitted,
            progress: elapsed / (elapsed + left).max(f64::MIN_POSITIVE),
            sentence: format!(
                "About {} left ({} to {}) {rests_on}.",
                duration(left),
                duration(low_seconds),
                duration(high_seconds),
            ),
        };
        Some((left, forecast))
    }

    /// The rate so far misses a narrow tail, and the graph's shape misses the waits for messages.
    /// So the larger of the two is the likelier, though alone the rate may be that of a narrow start.
    fn for_submitted(&self, model: &Model, graph: &Graph, totals: &Totals) -> Option<Estimate> {
        let workers = model.workers().len();
        let pending = model.unfinished_tasks();
        let now = self.progress.point(model, totals);
        // The pace is taken from as far back as the forecast looks ahead, but not from the start.
        let back = pending.min(now.tasks / 2).max(PACE_TASKS * workers as u64);
        let then = self.progress.at_tasks(now.tasks.saturating_sub(back))?;
        let ended = now.tasks.saturating_sub(then.tasks) as f64;
        if pending == 0 || ended == 0.0 {
            return None;
        }
        let task = seconds(now.cost.saturating_sub(then.cost)) / ended;
        let by_rate = seconds(now.occupied.saturating_sub(then.occupied)) / ended * pending as f64;
        let steps = graph.steps_left(pending, workers);
        let by_shape = steps.fewest * task;
        let larger = by_shape.max(by_rate);
        let likeliest = if model.rank().is_some() { larger } else { (by_shape + larger) / 2.0 };
        // A task that has run for far longer than the others may well take as long again.
        let running = model.workers().iter().flat_map(|worker| model.running_on(worker));
        let oldest = running.map(|task| totals.time.saturating_sub(task.start)).max().unwrap_or(0);
        let most = (steps.most * task).max(seconds(oldest));
        Some(Estimate::among(likeliest, &[by_shape, by_rate, most]))
    }

    fn for_iterations(
        &self,
        total: u64,
        until: u64,
        submitted: Option<Estimate>,
    ) -> Option<Estimate> {
        let iterations = self.counted();
        let (begun, since) = iterations.begun();
        if iterations.submitted > total {
            return None;
        }
        // Iterations that are submitted far ahead may overlap, and need not be alike.
        if iterations.submitted == total && total - begun >= 2 {
            return submitted;
        }
        let times = iterations.times()?;
        let age = seconds(until.saturating_sub(since));
        let at = |time: f64| (total - begun) as f64 * time + (time - age).max(0.0);
        let at_least = submitted.map_or(0.0, |estimate| estimate.least);
        let likeliest = at((times.recent + times.mean) / 2.0).max(at_least);
        let most = submitted.map_or(likeliest, |estimate| estimate.most.max(likeliest));
        Some(Estimate::among(likeliest, &[at(times.recent), at(times.mean), most]))
    }
}

/// Finds where the earlier run had ended as many tasks, and takes its rest at this run's pace.
/// `None` once this run has done all that the earlier one did.
fn like(span: f64, progress: &[u64], tasks: u64, elapsed: f64) -> Option<Estimate> {
    let next = progress.partition_point(|&ended| ended <= tasks).max(1);
    let &[before, after] = progress.get(next - 1..)?.first_chunk()?;
    let step = span / (progress.len() - 1) as f64;
    let within = tasks.saturating_sub(before) as f64 / after.saturating_sub(before).max(1) as f64;
    let then = ((next - 1) as f64 + within) * step;
    // The first few tasks say little of the pace, so the earlier run's own counts for a step.
    let pace = (elapsed + step) / (then + step);
    let left = span - then;
    (pace.is_finite() && left > 0.0).then(|| Estimate::among(left * pace, &[left * pace.sqrt()]))
}

impl Forecaster {
    pub fn to_base(&self) -> base::Forecast {
        let expected = self.expected.clone().map(|expected| match expected {
            Expected::Iterations(total) => base::Expected::Iterations(total),
            Expected::Like { span_seconds, progress } => {
                base::Expected::Like { span_seconds, progress: List(progress) }
            }
        });
        base::Forecast {
            expected,
            iterations: self.iterations.to_base(),
            inner: self.is_nested().then(|| self.inner.to_base()),
            progress: self.progress.to_base(),
        }
    }

    pub fn from_base(saved: base::Forecast, valid: &Validator) -> base::Result<Forecaster> {
        let expected = match saved.expected {
            None => None,
            Some(base::Expected::Iterations(total)) => Some(Expected::Iterations(total)),
            Some(base::Expected::Like { span_seconds, progress }) => {
                valid.sums([span_seconds])?;
                Some(Expected::Like { span_seconds, progress: progress.at_most(u16::MAX.into())? })
            }
        };
        let inner = saved.inner.map(|inner| iterations::Iterations::from_base(inner, valid));
        Ok(Forecaster {
            inner: inner.transpose()?.unwrap_or_default(),
            expected,
            iterations: iterations::Iterations::from_base(saved.iterations, valid)?,
            progress: progress::Progress::from_base(saved.progress, valid)?,
        })
    }
}
