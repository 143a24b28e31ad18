//! The conclusion of a comparison, as JSON and as text.

use std::fmt::Write;

use serde::Serialize;

use super::changes::{
    ASSUMED_NOISE, Change, ChangeKind, Pair, SetupDifference, Span, TASK_TIMES, noise,
};
use super::side::{Mean, Side};
use crate::text::named::named_enum;
use crate::text::{count_of, duration, percent, printable};

/// A change that stands for less than this share of the run is not worth a line.
const LEAST_SHARE: f64 = 0.01;
/// A change is named as the reason only if it stands for this share of the difference.
const TELLING_SHARE: f64 = 0.3;
/// Task names whose slowdowns are within this factor of one another have slowed alike.
const ALIKE: f64 = 1.15;
const MAX_LINES: usize = 12;

named_enum! {
    pub enum Outcome {
        Slower = "slower",
        Faster = "faster",
        /// The difference is within the noise.
        Same = "same",
        /// One of them is not a whole run.
        Unknown = "unknown",
    }
}

/// `compare --json` of two PATHs.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Comparison {
    before: SideFigures,
    after: SideFigures,
    /// How AFTER stands to BEFORE.
    pub(super) verdict: Outcome,
    headline: String,
    /// "tasks" for the time from the first task to the last, or "run" for all of it.
    compared: &'static str,
    /// By which share of BEFORE's time AFTER's is longer.
    change: Option<f64>,
    /// How much of that may be chance.
    noise: Option<f64>,
    /// Whether repeats have shown the noise. Otherwise it is assumed.
    noise_is_measured: bool,
    /// The settings that differ.
    setup: Vec<SetupDifference>,
    /// Whether both sides have kept their command and variables.
    setup_is_known: bool,
    changes: Vec<Change>,
    tolerance: Option<f64>,
    /// Whether `change` is within `tolerance`, if that was given.
    pub passed: Option<bool>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct SideFigures {
    path: String,
    jobs: Vec<String>,
    seconds: f64,
}

impl SideFigures {
    fn of(side: &Side, time: Mean) -> SideFigures {
        let jobs = side.repeats.iter().map(|repeat| repeat.job.clone()).collect();
        SideFigures { path: side.path.clone(), jobs, seconds: time.value }
    }
}

impl Comparison {
    pub fn of(before: &Side, after: &Side, tolerance: Option<f64>) -> Comparison {
        Comparison::of_pair(
            &Pair { before, after, span: Span::for_all([before, after].into_iter()) },
            tolerance,
        )
    }

    pub(super) fn of_pair(pair: &Pair, tolerance: Option<f64>) -> Comparison {
        let Pair { before, after, span } = *pair;
        let [was, is] = [before, after].map(|side| span.of_side(side));
        let shortfall = [("AFTER", after), ("BEFORE", before)]
            .into_iter()
            .find_map(|(name, side)| Some(format!("{name} {}", side.shortfall()?)))
            .or((was.value <= 0.0).then(|| "BEFORE took no time".into()));
        let is_known = shortfall.is_none();
        let difference = is.value - was.value;
        let change = is_known.then(|| difference / was.value);
        let mut comparison = Comparison {
            before: SideFigures::of(before, was),
            after: SideFigures::of(after, is),
            verdict: match difference {
                _ if !is_known => Outcome::Unknown,
                _ if difference.abs() <= noise(was, is) => Outcome::Same,
                ..0.0 => Outcome::Faster,
                _ => Outcome::Slower,
            },
            headline: String::new(),
            compared: span.name(),
            change,
            noise: is_known.then(|| noise(was, is) / was.value),
            noise_is_measured: was.variance.or(is.variance).is_some(),
            setup: pair.setup(),
            setup_is_known: [before, after].iter().all(|side| side.repeats[0].invocation.is_some()),
            changes: pair.changes(LEAST_SHARE * was.value),
            tolerance,
            passed: tolerance.map(|tolerance| change.is_some_and(|change| change <= tolerance)),
        };
        if comparison.verdict == Outcome::Same {
            // From run to run, the same idle time falls to one cause or another.
            let idle =
                comparison.changes.iter_mut().filter(|change| change.kind == ChangeKind::Idle);
            idle.for_each(|change| change.is_noise = true);
        }
        comparison.headline = match shortfall {
            Some(why) => format!("It cannot be said which is faster: {why}."),
            None => comparison.conclude(),
        };
        comparison
    }

    fn conclude(&self) -> String {
        let [was, is] = [&self.before, &self.after].map(|side| duration(side.seconds));
        let share = self.change.unwrap_or(0.0).abs();
        let how_much = match self.verdict {
            Outcome::Slower => format!("slower: it takes {} more time", percent(share)),
            Outcome::Faster => format!("faster: it takes {} less time", percent(share)),
            _ => return format!("AFTER is as fast as BEFORE, within the noise: {is}, from {was}."),
        };
        let mut text = format!("AFTER is {how_much}, {is} from {was}. {}", self.reason());
        if let [only] = &self.setup[..]
            && only.name != "command"
        {
            let _ = write!(text, " The set-up differs in {}.", describe_difference(only));
        } else if let Some(scheduler) = self.setup.iter().find(|it| it.name == "STARPU_SCHED") {
            let _ = write!(text, " The scheduler differs: {}.", describe_difference(scheduler));
        }
        text
    }

    pub(super) fn reason(&self) -> String {
        let difference = self.after.seconds - self.before.seconds;
        let share_of = |change: &Change| change.effect_seconds.unwrap_or(0.0) / difference;
        let tasks: Vec<_> = self.changes.iter().filter(|it| it.kind == ChangeKind::Task).collect();
        let ratios = || tasks.iter().map(|task| task.after / task.before);
        let least = ratios().fold(f64::INFINITY, f64::min);
        let most = ratios().fold(0.0, f64::max);
        let matches_change =
            |ratio: f64| (ratio - 1.0) * self.before.seconds / difference >= TELLING_SHARE;
        if tasks.len() > 1 && most < least * ALIKE && matches_change(least) && matches_change(most)
        {
            return format!(
                "The tasks of every name take {least:.2} to {most:.2} times as long in all."
            );
        }
        // Idle time follows from slower tasks or other workers, so it is the reason only without those.
        let telling =
            || self.changes.iter().filter(|it| !it.is_noise && share_of(it) >= TELLING_SHARE);
        match (telling().find(|it| it.kind != ChangeKind::Idle), telling().next()) {
            (Some(cause), _) => cause.sentence.clone(),
            (None, Some(idle)) => {
                format!("The tasks' own times do not explain it. {}", idle.sentence)
            }
            (None, None) => "No single change explains it.".into(),
        }
    }

    pub fn describe(&self) -> String {
        let mut lines = vec![self.headline.clone()];
        if let Some(noise) = self.noise {
            let [was, is] =
                [&self.before, &self.after].map(|side| count_of(side.jobs.len() as u64, "run"));
            lines.push(match self.noise_is_measured {
                true => format!(
                    "Over {was} before and {is} after, chance accounts for up to {:.1}%.",
                    noise * 100.0
                ),
                false => format!(
                    "One run of each does not show the noise; under {} is taken for it.",
                    percent(ASSUMED_NOISE)
                ),
            });
        }
        if self.compared == "tasks" {
            lines.push(TASK_TIMES.into());
        }

        lines.extend([String::new(), "Set-up".into()]);
        lines.extend(self.setup.iter().map(|it| format!("  {}", describe_difference(it))));
        match (self.setup_is_known, self.setup.is_empty()) {
            (false, _) => {
                lines.push("  The command and variables are known only from a run's folder.".into())
            }
            (true, true) => lines
                .push("  The command, the STARPU_* variables and the workers are the same.".into()),
            (true, false) => {}
        }

        lines.extend([String::new(), "Changes, with about what each adds to the run".into()]);
        let real: Vec<_> = self.changes.iter().filter(|change| !change.is_noise).collect();
        let timed = real.iter().filter_map(|change| Some((change.effect_seconds?, change)));
        for (effect, change) in timed.take(MAX_LINES) {
            let sign = if effect < 0.0 { '-' } else { '+' };
            lines.push(format!(
                "  {:>12}  {}",
                format!("{sign}{}", duration(effect.abs())),
                change.sentence
            ));
        }
        let others = real.iter().filter(|change| change.effect_seconds.is_none());
        lines.extend(others.map(|change| format!("  {:>12}  {}", "", change.sentence)));
        let quiet = self.changes.len() - real.len();
        lines.push(format!(
            "  {} within the noise; --json has all.",
            count_of(quiet as u64, "other figure")
        ));

        if let (Some(tolerance), Some(passed)) = (self.tolerance, self.passed) {
            let outcome = if passed { "passes" } else { "fails" };
            lines.extend([
                String::new(),
                format!("AFTER {outcome} the tolerance of {}%.", (tolerance * 1e4).round() / 100.0),
            ]);
        }
        lines.iter().map(|line| format!("{}\n", printable(line))).collect()
    }
}

fn describe_difference(difference: &SetupDifference) -> String {
    let [was, is] =
        [&difference.before, &difference.after].map(|value| value.as_deref().unwrap_or("none"));
    format!("{}: {is}, from {was}", difference.name)
}
