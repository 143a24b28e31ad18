//! Tasks that take longer than the same tasks did earlier in the run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::gain::Cure;
use super::rule::{Evidence, Finding, Judges, Rule};
use super::speeds::{Speeds, Work};
use super::{Scope, Thresholds, quoted};
use crate::base::{self, List, copy_fields, ensure, word};
use crate::model::Validator;
use crate::model::{Model, seconds};
use crate::starpu::WorkerKind;
use crate::text::duration;

const READINGS_PER_WINDOW: u64 = 15;
/// The time at first is the median of this many first batches, and as many slow ones in a row are a
/// slowdown. So neither a warm-up nor one outlier decides.
const BATCHES: usize = 3;
/// A slowdown must cost this share of worker time while it lasts.
const LEAST_SHARE: f64 = 0.1;

/// One piece of work on one kind of worker. A batch is the tasks between two readings.
#[derive(Default, Deserialize, Serialize)]
struct Trend {
    /// The count and the time of all tasks at the end of the latest batch, and when that was.
    count: u64,
    total: u64,
    read_at: u64,
    /// The mean times of the first batches, in order of size.
    first_means: Vec<u64>,
    /// The count and the time of the tasks in later batches that were not slow.
    steady_count: u64,
    steady_total: u64,
    slow: Option<SlowSpell>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
struct SlowSpell {
    since: u64,
    batches: usize,
    count: u64,
    total: u64,
}

impl Trend {
    /// The first batches alone would hide a slowdown after a slow start, and the later ones alone
    /// would hide one that creeps.
    fn usual(&self) -> u64 {
        let first = self.first_means.get(BATCHES / 2).copied().unwrap_or(0);
        self.steady_total.checked_div(self.steady_count).map_or(first, |later| later.min(first))
    }

    fn add_batch(&mut self, count: u64, total: u64, since: u64, factor: f64) {
        let mean = total / count;
        if self.first_means.len() < BATCHES {
            self.first_means.push(mean);
            self.first_means.sort_unstable();
            return;
        }
        // A spell ends only well below the threshold, so that it does not come and go.
        let factor = if self.slow.is_some() { (1.0 + factor) / 2.0 } else { factor };
        if (mean as f64) < self.usual() as f64 * factor {
            self.slow = None;
            self.steady_count += count;
            self.steady_total = self.steady_total.saturating_add(total);
            return;
        }
        let spell = self.slow.get_or_insert(SlowSpell { since, ..SlowSpell::default() });
        spell.batches += 1;
        spell.count += count;
        spell.total = spell.total.saturating_add(total);
    }
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Trends {
    trends: BTreeMap<(Work, WorkerKind), Trend>,
    read_at: u64,
}

impl Trends {
    /// Reads the tallies that `Speeds` keeps anyway, so a task costs nothing here.
    pub fn tick(&mut self, model: &Model, time: u64, speeds: &Speeds, thresholds: &Thresholds) {
        if time.saturating_sub(self.read_at) < thresholds.window.0 / READINGS_PER_WINDOW {
            return;
        }
        let since = std::mem::replace(&mut self.read_at, time);
        self.trends.retain(|(work, _), _| speeds.follows(*work));
        for (work, cells) in speeds.by_work() {
            for &kind in &model.workers.kinds {
                let own =
                    cells.iter().zip(model.workers()).filter(|(_, worker)| worker.kind == kind);
                let tally =
                    own.map(|(cell, _)| cell.tally(true)).reduce(|sum, tally| sum.with(tally));
                let Some(tally) = tally.filter(|tally| tally.count > 0) else { continue };
                let trend = self.trends.entry((work, kind)).or_default();
                let count = tally.count.saturating_sub(trend.count);
                if count >= thresholds.slow_worker_samples.get() {
                    let total = tally.total.saturating_sub(trend.total);
                    trend.add_batch(count, total, since, thresholds.slowdown.0);
                    trend.count = tally.count;
                    trend.total = tally.total;
                    trend.read_at = time;
                }
            }
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.trends.len() * 2 * size_of::<Trend>()
    }
}

pub(super) const SLOWDOWN: Rule = Rule::new("slowdown", Judges::OwnHistory, slowdown);

fn slowdown(evidence: &Evidence) -> Option<Finding> {
    let Evidence { model, until, scope, .. } = *evidence;
    let thresholds = evidence.thresholds();
    let began = evidence.diagnoser.graph.began()?;
    let reach = thresholds.window.0.saturating_add(thresholds.hold.0);
    let mut slow = Vec::new();
    for (&((name, _), kind), trend) in &evidence.diagnoser.trends.trends {
        let Some(spell) = trend.slow.filter(|spell| spell.batches >= BATCHES) else { continue };
        let lasted = trend.read_at.saturating_sub(spell.since);
        let is_recent = scope == Scope::WholeRun || until.saturating_sub(trend.read_at) <= reach;
        let excess = spell.total.saturating_sub(trend.usual().saturating_mul(spell.count));
        let workers = model.workers_of(kind);
        if is_recent && lasted >= thresholds.window.0.min(spell.since.saturating_sub(began)) / 2 {
            slow.push((excess as f64 / workers as f64, name, trend, spell));
        }
    }
    let &(_, name, trend, spell) = slow.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let excess: f64 = slow.iter().map(|entry| entry.0).sum();
    let share_since =
        |time: u64| (excess / trend.read_at.saturating_sub(time).max(1) as f64).min(1.0);
    if share_since(spell.since) < LEAST_SHARE {
        return None;
    }
    let mean = spell.total / spell.count;
    let message = format!(
        "Since {} into the run, {} tasks take {:.1} times as long as before: {} against {}.",
        duration(seconds(spell.since)),
        quoted(model, name),
        mean as f64 / trend.usual().max(1) as f64,
        duration(seconds(mean)),
        duration(seconds(trend.usual())),
    );
    let advice = "Unless those tasks now do more, see what changed on the node then: another process, \
                  throttling, swapping, or denormal numbers in the data.";
    let share = share_since(if scope == Scope::WholeRun { began } else { spell.since });
    // The batch before the first slow one was slow in part, and the last is not read yet.
    let batch = trend.read_at.saturating_sub(spell.since) / spell.batches as u64;
    let lasted = until.saturating_sub(spell.since.saturating_sub(batch)) as f64;
    let most = share_since(spell.since) * lasted / evidence.sums.length().max(1.0);
    let finding = Finding::new(message, advice).costing(share).costing_up_to(most);
    Some(finding.cured_by(Cure::ShortensTasks(most)))
}

impl Trends {
    pub fn to_base(&self) -> base::Trends {
        let trends = self.trends.iter().map(|(&((name, footprint), kind), trend)| {
            let slow = trend.slow.map(|spell| {
                copy_fields!(
                    spell,
                    base::SlowSpell { since, batches: spell.batches as u32, count, total }
                )
            });
            let trend = copy_fields!(
                trend,
                base::Trend {
                    count,
                    total,
                    read_at,
                    steady_count,
                    steady_total,
                    first_means: List::of(&trend.first_means),
                    slow: slow
                }
            );
            (((name.0, footprint), word(kind)), trend)
        });
        base::Trends { trends: trends.collect(), read_at: self.read_at }
    }

    pub fn from_base(saved: base::Trends, valid: &Validator) -> base::Result<Trends> {
        let most = super::speeds::MAX_CELLS * WorkerKind::ALL.len();
        let trends = saved.trends.0.convert(most, |(((name, footprint), kind), trend)| {
            let slow = trend.slow.map(|spell| {
                copy_fields!(
                    spell,
                    SlowSpell { since, batches: spell.batches as usize, count, total }
                )
            });
            ensure(slow.is_none_or(|spell| spell.count > 0), "a slowdown has no tasks")?;
            valid.counts(slow.map(|spell| spell.count).into_iter().chain([trend.steady_count]))?;
            let trend = copy_fields!(
                trend,
                Trend {
                    count,
                    total,
                    read_at,
                    steady_count,
                    steady_total,
                    first_means: trend.first_means.at_most(BATCHES)?,
                    slow: slow
                }
            );
            Ok((((valid.name(name)?, footprint), valid.kind(&kind)?), trend))
        })?;
        Ok(Trends { trends, read_at: saved.read_at })
    }
}
