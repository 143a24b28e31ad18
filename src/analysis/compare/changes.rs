//! What differs between two sides, and how much of the run's time each difference stands for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::side::{Mean, Repeat, Side};
use crate::model::vocabulary::IdleReason;
use crate::starpu::WorkerKind;
use crate::text::named::named_enum;
use crate::text::{bytes, duration};

pub const TASK_TIMES: &str = "Times run from the first task's submission to the last one's end.";
/// One run of each shows nothing of their noise, so a figure is taken to vary by this share.
pub const ASSUMED_NOISE: f64 = 0.03;
/// Repeats that happen to agree closely do not show that a figure never varies.
const LEAST_NOISE: f64 = 0.005;
/// A difference within this many standard errors is noise. Few repeats make for wide tails.
const STANDARD_ERRORS: f64 = 3.0;
const START_UP_NOISE_SECONDS: f64 = 0.5;
/// A name's total that changes by this share of itself has changed, however its tasks' times spread.
const LARGE_CHANGE: f64 = 0.2;

named_enum! {
    pub enum ChangeKind {
        Task = "task",
        Workers = "workers",
        Idle = "idle",
        OutsideTasks = "outside_tasks",
        Transfers = "transfers",
        Bound = "bound",
    }
}

/// `before` and `after` are seconds, but bytes for transfers and a count for workers.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Change {
    pub kind: ChangeKind,
    pub name: String,
    pub before: f64,
    pub after: f64,
    /// About how much longer it makes the run. Absent where it has no time of its own.
    pub effect_seconds: Option<f64>,
    pub is_noise: bool,
    pub sentence: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SetupDifference {
    pub name: String,
    /// `None` means that it was not set.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// By how much two means may differ by chance.
pub fn noise(before: Mean, after: Mean) -> f64 {
    let scale = before.value.abs().max(after.value.abs());
    // A side that ran once is taken to vary as the other does.
    let Some(either) = before.variance.or(after.variance) else { return ASSUMED_NOISE * scale };
    let of_mean = |mean: Mean| mean.variance.unwrap_or(either) / mean.repeats;
    (STANDARD_ERRORS * (of_mean(before) + of_mean(after)).sqrt()).max(LEAST_NOISE * scale)
}

/// Which time of a run is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Span {
    /// From the first task to the last. StarPU's start-up varies by more than a short run's tolerance.
    Tasks,
    Run,
}

impl Span {
    /// That of the tasks, unless what lies outside them really differs.
    pub fn for_all<'a>(sides: impl Iterator<Item = &'a Side>) -> Span {
        let outside =
            |it: &Repeat| Some(it.elapsed_seconds - it.span_seconds.filter(|&span| span > 0.0)?);
        let means: Option<Vec<f64>> = sides.map(|side| Some(side.mean(outside)?.value)).collect();
        let Some(means) = means else { return Span::Run };
        let least = means.iter().copied().fold(f64::INFINITY, f64::min);
        if means.iter().all(|mean| mean - least < START_UP_NOISE_SECONDS) {
            Span::Tasks
        } else {
            Span::Run
        }
    }

    pub fn name(self) -> &'static str {
        if self == Span::Tasks { "tasks" } else { "run" }
    }

    pub fn of(self, repeat: &Repeat) -> f64 {
        repeat.span_seconds.filter(|_| self == Span::Tasks).unwrap_or(repeat.elapsed_seconds)
    }

    pub fn of_side(self, side: &Side) -> Mean {
        side.mean(|repeat| Some(self.of(repeat))).expect("every repeat has a time")
    }
}

pub struct Pair<'a> {
    pub before: &'a Side,
    pub after: &'a Side,
    pub span: Span,
}

impl Pair<'_> {
    pub fn means(&self, figure: impl Fn(&Repeat) -> Option<f64>) -> Option<(Mean, Mean)> {
        self.before.mean(&figure).zip(self.after.mean(&figure))
    }

    fn keys<K: Ord + Clone, V>(&self, table: impl Fn(&Repeat) -> &BTreeMap<K, V>) -> BTreeSet<K> {
        let repeats = self.before.repeats.iter().chain(&self.after.repeats);
        repeats.flat_map(|repeat| table(repeat).keys().cloned()).collect()
    }

    /// The command and the variables count only if both sides have kept them.
    pub fn setup(&self) -> Vec<SetupDifference> {
        let [before, after] = [self.before, self.after].map(|side| &side.repeats[0]);
        let invocations = before.invocation.as_ref().zip(after.invocation.as_ref());
        let mut differences = Vec::new();
        for (before, after) in invocations
            .into_iter()
            .chain([(&before.labels, &after.labels), (&before.machine, &after.machine)])
        {
            let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
            for name in names.into_iter().filter(|&name| before.get(name) != after.get(name)) {
                differences.push(SetupDifference {
                    name: name.clone(),
                    before: before.get(name).cloned(),
                    after: after.get(name).cloned(),
                });
            }
        }
        differences
    }

    /// The largest first. A change of less than `least_effect` seconds counts as noise.
    pub fn changes(&self, least_effect: f64) -> Vec<Change> {
        let mut changes = Vec::new();
        changes.extend(self.keys(|it| &it.tasks).iter().filter_map(|key| self.task(key)));
        changes
            .extend(self.keys(|it| &it.workers).into_iter().filter_map(|kind| self.workers(kind)));
        changes
            .extend(self.keys(|it| &it.idle_seconds).into_iter().filter_map(|key| self.idle(key)));
        changes.extend(self.outside_tasks());
        for change in &mut changes {
            // Divided among many workers, even a large change in a name's total has little effect.
            let least_large = least_effect.max(change.before.max(change.after) * LARGE_CHANGE);
            let is_large = change.kind == ChangeKind::Task
                && (change.after - change.before).abs() >= least_large;
            change.is_noise |= !is_large
                && change.effect_seconds.is_some_and(|effect| effect.abs() < least_effect);
        }
        let size = |change: &Change| change.effect_seconds.map_or(0.0, f64::abs);
        changes.sort_by(|a, b| a.is_noise.cmp(&b.is_noise).then(size(b).total_cmp(&size(a))));
        changes.extend(self.traffic("Transfers between memory nodes", |it| it.transfer_bytes));
        changes.extend(self.traffic("MPI messages", |it| it.message_bytes));
        changes.extend(self.bounds());
        changes
    }

    /// How many workers of this kind the later side has, or else the earlier.
    fn worker_count(&self, kind: WorkerKind) -> f64 {
        let count = |side: &Side| side.repeats[0].workers.get(&kind).copied();
        count(self.after).or(count(self.before)).unwrap_or(1).max(1).into()
    }

    /// " on CUDA workers", where there is more than one kind.
    fn on_kind(&self, kind: WorkerKind) -> String {
        match self.keys(|it| &it.workers).len() {
            0 | 1 => String::new(),
            _ => format!(" on {} workers", kind.title()),
        }
    }

    fn task(&self, key: &(Arc<str>, WorkerKind)) -> Option<Change> {
        let (name, kind) = key;
        let sum = |repeat: &Repeat| repeat.tasks.get(key).copied().unwrap_or_default();
        let (before, after) = self.means(|it| Some(sum(it).seconds))?;
        let counts = self.means(|it| Some(sum(it).count)).map(|(a, b)| [a.value, b.value])?;
        let variances = self.means(|it| Some(sum(it).variance))?;
        let by_chance = STANDARD_ERRORS * (variances.0.value + variances.1.value).sqrt();
        let mut effect = (after.value - before.value) / self.worker_count(*kind);
        let subject = format!("Tasks \"{name}\"{}", self.on_kind(*kind));
        let sentence = if counts[0] == counts[1] && before.value > 0.0 {
            let ratio = after.value / before.value;
            // Tasks that the others wait for cost more than their share of the workers' time.
            let chain =
                self.means(|it| Some(it.chain_seconds.get(name).copied().unwrap_or(0.0)))?;
            let on_chain = if ratio > 1.0 {
                chain.1.value * (1.0 - 1.0 / ratio)
            } else {
                chain.0.value * (ratio - 1.0)
            };
            if on_chain.abs() > effect.abs() {
                effect = on_chain;
            }
            let [was, is] = [before, after].map(|sum| duration(sum.value / counts[0]));
            format!("{subject} take {ratio:.2} times as long: {is} each, from {was}.")
        } else {
            let [was, is] = [before, after].map(|sum| duration(sum.value));
            format!(
                "{subject} number {:.0}, from {:.0}, and take {is} in all, from {was}.",
                counts[1], counts[0]
            )
        };
        // A few tasks of very different sizes have a wide spread, which is no noise between runs.
        let by_chance = by_chance.min(before.value.max(after.value) * LARGE_CHANGE);
        Some(Change {
            kind: ChangeKind::Task,
            name: name.to_string(),
            before: before.value,
            after: after.value,
            effect_seconds: Some(effect),
            is_noise: (after.value - before.value).abs() <= noise(before, after).max(by_chance),
            sentence,
        })
    }

    fn workers(&self, kind: WorkerKind) -> Option<Change> {
        let (before, after) =
            self.means(|it| Some(it.workers.get(&kind).copied().unwrap_or(0).into()))?;
        let work = self.before.mean(|repeat| {
            Some(
                repeat
                    .tasks
                    .iter()
                    .filter(|(key, _)| key.1 == kind)
                    .map(|(_, sum)| sum.seconds)
                    .sum(),
            )
        })?;
        let has_both = before.value > 0.0 && after.value > 0.0;
        (before.value != after.value).then(|| Change {
            kind: ChangeKind::Workers,
            name: kind.name().into(),
            before: before.value,
            after: after.value,
            effect_seconds: has_both.then(|| work.value / after.value - work.value / before.value),
            is_noise: false,
            sentence: format!(
                "{} workers number {}, from {}.",
                kind.title(),
                after.value,
                before.value
            ),
        })
    }

    fn idle(&self, key: (IdleReason, WorkerKind)) -> Option<Change> {
        let (reason, kind) = key;
        // A reason that one side's trace cannot show is not known to be zero.
        let for_each_worker = |it: &Repeat| {
            Some(it.idle_seconds.get(&key)? / f64::from(*it.workers.get(&kind)?).max(1.0))
        };
        let (before, after) = self.means(for_each_worker)?;
        let [was, is] = [before, after].map(|mean| duration(mean.value));
        let sentence = format!(
            "Each worker loses {is} to {}{}, from {was}.",
            reason.description(),
            self.on_kind(kind)
        );
        Some(timed(ChangeKind::Idle, reason.name(), before, after, sentence))
    }

    fn outside_tasks(&self) -> Option<Change> {
        let (before, after) =
            self.means(|it| Some((it.elapsed_seconds - it.span_seconds?).max(0.0)))?;
        let [was, is] = [before, after].map(|mean| duration(mean.value));
        let sentence =
            format!("The time before the first task and after the last is {is}, from {was}.");
        let mut change =
            timed(ChangeKind::OutsideTasks, "start-up and shutdown", before, after, sentence);
        change.is_noise |= self.span == Span::Tasks;
        Some(change)
    }

    fn traffic(&self, what: &str, figure: fn(&Repeat) -> Option<f64>) -> Option<Change> {
        let (before, after) = self.means(figure)?;
        let [was, is] = [before, after].map(|mean| bytes(mean.value as u64));
        let change = timed(
            ChangeKind::Transfers,
            what,
            before,
            after,
            format!("{what} carry {is}, from {was}."),
        );
        (before.value + after.value > 0.0).then_some(Change { effect_seconds: None, ..change })
    }

    fn bounds(&self) -> Option<Change> {
        let bound = |it: &Repeat| {
            Some(it.critical_path_seconds?.max(it.area_bound_seconds?)).filter(|&bound| bound > 0.0)
        };
        let (before, after) = self.means(|it| Some(it.span_seconds? - bound(it)?))?;
        let [was, is] = [self.before, self.after].map(|side| {
            let value = |figure: &dyn Fn(&Repeat) -> Option<f64>| {
                side.mean(figure).map_or(0.0, |mean| mean.value)
            };
            let is_path =
                value(&|it| it.critical_path_seconds) > value(&|it| it.area_bound_seconds);
            format!(
                "{:.2} times its {} of {}",
                value(&|it| it.span_seconds) / value(&bound),
                if is_path { "critical path" } else { "area bound" },
                duration(value(&bound))
            )
        });
        let sentence = format!("AFTER takes {is}; BEFORE took {was}.");
        let change =
            timed(ChangeKind::Bound, "distance from the larger bound", before, after, sentence);
        Some(Change { effect_seconds: None, is_noise: false, ..change })
    }
}

fn timed(kind: ChangeKind, name: &str, before: Mean, after: Mean, sentence: String) -> Change {
    let difference = after.value - before.value;
    Change {
        kind,
        name: name.into(),
        before: before.value,
        after: after.value,
        effect_seconds: Some(difference),
        is_noise: difference.abs() <= noise(before, after),
        sentence,
    }
}
