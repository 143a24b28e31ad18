//! The phases of a computation that differ, such as a factorisation and the solve that follows it.
//! One set of shares for both would be true of neither.
//!
//! A phase can end only where the program has let all its tasks end: at a wait, at a pause of
//! tracing, or at a phase that it marks. Neighbours that are alike are then taken together.

use serde::{Deserialize, Serialize};

use super::sums::Sums;
use crate::base::{self, List};
use crate::model::Validator;

/// Beyond this many parts, the two that are most alike become one.
const MOST_PARTS: usize = 16;
/// A program may wait a million times, so a part is at least this fraction of the time so far.
const SHORTEST_PART: u64 = 64;
/// A phase has this share of the computation, and this many tasks for each worker.
const SHORTEST_PHASE: f64 = 0.1;
const FEWEST_TASKS: f64 = 2.0;
/// Phases differ by this factor in their mean task, or by this much in their busy share.
const OTHER_TASK_FACTOR: f64 = 3.0;
const OTHER_BUSY_SHARE: f64 = 0.2;

/// A part of the computation: when it began, and its own sums.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Part {
    pub start: u64,
    pub sums: Sums,
}

impl Part {
    /// From 1 on, the two differ.
    fn difference(&self, other: &Part) -> f64 {
        let [a, b] = [&self.sums, &other.sums];
        let by_busy = (a.share(a.busy) - b.share(b.busy)).abs() / OTHER_BUSY_SHARE;
        let by_tasks =
            a.mean_task().zip(b.mean_task()).map(|(a, b)| (a / b).log(OTHER_TASK_FACTOR).abs());
        by_busy.max(by_tasks.filter(|it| it.is_finite()).unwrap_or(0.0))
    }
}

/// Makes one part of the two neighbours with the lowest cost, of those that have one.
fn join_cheapest(parts: &mut Vec<Part>, cost: impl Fn(&Part, &Part) -> Option<f64>) -> bool {
    let costs = parts.windows(2).enumerate();
    let costs = costs.filter_map(|(index, pair)| Some((index, cost(&pair[0], &pair[1])?)));
    let Some((index, _)) = costs.min_by(|a, b| a.1.total_cmp(&b.1)) else { return false };
    let later = parts.remove(index + 1);
    parts[index].sums = later.sums.with(&parts[index].sums);
    true
}

/// How much is blurred by joining two parts.
fn blur(a: &Part, b: &Part) -> f64 {
    a.difference(b) * a.sums.observed.min(b.sums.observed)
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Phases {
    ended: Vec<Part>,
    /// The run's sums at the end of the latest.
    latest_end: Option<Sums>,
}

impl Phases {
    /// Whether a part whose last task has ended at `end` is long enough. `began` is the computation's start.
    #[inline]
    pub fn is_due(&self, began: u64, end: u64) -> bool {
        let latest = self.latest_end.as_ref().map_or(began, |end| end.time);
        end.saturating_sub(latest) > end.saturating_sub(began) / SHORTEST_PART
    }

    /// `start` and `run` are the run's sums at the computation's start, and at the part's end.
    pub fn end_part(&mut self, start: &Sums, run: Sums) {
        self.ended.extend(part_between(self.latest_end.as_ref().unwrap_or(start), &run));
        self.latest_end = Some(run);
        if self.ended.len() > MOST_PARTS {
            join_cheapest(&mut self.ended, |a, b| Some(blur(a, b)));
        }
    }

    /// Two or more, or none. `end` has the run's sums at the computation's end.
    pub fn that_differ(&self, start: &Sums, end: &Sums) -> Vec<Part> {
        let mut parts = self.ended.clone();
        parts.extend(part_between(self.latest_end.as_ref().unwrap_or(start), end));
        let whole = end.since(start).observed;
        let is_small = |part: &Part| {
            part.sums.observed < whole * SHORTEST_PHASE
                || part.sums.tasks < FEWEST_TASKS * f64::from(part.sums.workers)
        };
        let cost = |a: &Part, b: &Part| {
            (is_small(a) || is_small(b) || a.difference(b) < 1.0).then(|| blur(a, b))
        };
        while join_cheapest(&mut parts, cost) {}
        if parts.len() < 2 {
            parts.clear();
        }
        parts
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&*self.ended)
    }
}

/// A pause of tracing before the part is left out of it.
fn part_between(from: &Sums, to: &Sums) -> Option<Part> {
    let sums = to.since(from);
    let start = to.time.saturating_sub(sums.length() as u64);
    (sums.observed > 0.0).then_some(Part { start, sums })
}

impl Phases {
    pub fn to_base(&self) -> Option<(List<(u64, base::Sums)>, base::Sums)> {
        let ended = self.ended.iter().map(|part| (part.start, part.sums.to_base()));
        Some((ended.collect(), self.latest_end.as_ref()?.to_base()))
    }

    pub fn from_base(
        saved: Option<(List<(u64, base::Sums)>, base::Sums)>,
        valid: &Validator,
    ) -> base::Result<Phases> {
        let Some((ended, latest_end)) = saved else { return Ok(Phases::default()) };
        let part = |(start, sums)| Ok(Part { start, sums: Sums::from_base(sums, valid)? });
        Ok(Phases {
            ended: ended.convert(MOST_PARTS, part)?,
            latest_end: Some(Sums::from_base(latest_end, valid)?),
        })
    }
}
