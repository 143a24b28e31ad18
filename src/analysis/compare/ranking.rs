//! Ranks any number of jobs. Those with the same set-up and work are repeats, and share a row.

use std::collections::{BTreeMap, BTreeSet};

use super::changes::{Pair, Span};
use super::side::{Repeat, Side};
use super::verdict::{Comparison, Outcome};
use crate::api::sweep::{RankedRun, Sweep};
use crate::store::result::RunResult;
use crate::text::{exact_duration, percent};

/// With more rows than this, the page gets only the comparisons with the best.
const MOST_ROWS_FOR_ALL_PAIRS: usize = 24;
const MOST_COMPARISONS: usize = 300;

pub struct Ranking {
    /// Fastest first.
    sides: Vec<Side>,
    span: Span,
    pub sweep: Sweep,
}

impl Ranking {
    pub fn of(results: &[RunResult]) -> Ranking {
        let mut sides: Vec<Side> = Vec::new();
        for repeat in Repeat::all_of(results) {
            let is_repeat =
                |first: &Repeat| first.is_like(&repeat) && first.shortfall == repeat.shortfall;
            match sides.iter_mut().find(|side| is_repeat(&side.repeats[0])) {
                Some(side) => side.repeats.push(repeat),
                None => sides.push(Side { path: repeat.job.clone(), repeats: vec![repeat] }),
            }
        }
        let span = Span::for_all(sides.iter().filter(|side| side.shortfall().is_none()));
        let key = |side: &Side| (side.shortfall().is_some(), span.of_side(side).value);
        sides.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));

        let (settings, setups) = differing_settings(&sides);
        let runs = sides.iter().zip(setups).map(|(side, setup)| row(side, span, setup)).collect();
        let sweep = Sweep { compared: span.name().into(), settings, runs, ..Sweep::default() };
        let mut ranking = Ranking { sides, span, sweep };
        ranking.sweep.headline = ranking.headline();
        ranking
    }

    pub fn with_comparisons(self) -> Sweep {
        let count = self.sides.len();
        let firsts = if count <= MOST_ROWS_FOR_ALL_PAIRS { count } else { 1 };
        let pairs =
            (0..firsts).flat_map(|first| (first + 1..count).map(move |second| (first, second)));
        let describe = |(first, second)| (first, second, self.comparison(first, second).describe());
        let comparisons = pairs.take(MOST_COMPARISONS).map(describe).collect();
        Sweep { comparisons, ..self.sweep }
    }

    fn comparison(&self, first: usize, second: usize) -> Comparison {
        let pair = Pair { before: &self.sides[first], after: &self.sides[second], span: self.span };
        Comparison::of_pair(&pair, None)
    }

    fn headline(&self) -> String {
        let ranked: Vec<_> = self.sweep.runs.iter().filter(|run| run.shortfall.is_none()).collect();
        let name = |run: &RankedRun| {
            let settings = run.setup.iter().map(|(name, value)| {
                let joint = if name.contains(' ') || name.starts_with('-') { ' ' } else { '=' };
                format!("{name}{joint}{value}")
            });
            Some(settings.collect::<Vec<_>>().join(", "))
                .filter(|it| !it.is_empty())
                .unwrap_or_else(|| format!("job {}", run.id))
        };
        let (best, second) = match ranked[..] {
            [] => return "None of these jobs is a whole run, so none is ranked.".into(),
            [only] if self.sweep.runs.len() == 1 => {
                return format!(
                    "All these jobs are repeats of one, which takes {}.",
                    exact_duration(only.seconds)
                );
            }
            [only] => return format!("Only one is a whole run: {}.", name(only)),
            [best, second, ..] => (best, second),
        };
        let lead = format!("Best: {}, in {}.", name(best), exact_duration(best.seconds));
        let comparison = self.comparison(0, 1);
        let how = match comparison.verdict {
            Outcome::Slower => {
                let more = percent(second.seconds / best.seconds - 1.0);
                format!("takes {more} more time. {}", comparison.reason())
            }
            _ => "is as fast, within the noise.".into(),
        };
        format!("{lead} The runner-up ({}) {how}", name(second))
    }
}

type Settings = BTreeMap<String, String>;

/// The names of those that differ, and each side's values. What the trace tells of the machine and the
/// work is added only where the user's own settings do not tell two sides apart.
fn differing_settings(sides: &[Side]) -> (Vec<String>, Vec<Settings>) {
    let firsts = || sides.iter().map(|side| &side.repeats[0]);
    let mut setups: Vec<Settings> = firsts().map(|first| first.settings.clone()).collect();
    let facts: Vec<Settings> = firsts().map(Repeat::facts).collect();
    let count_of = |setups: &[Settings]| BTreeSet::from_iter(setups).len();
    for name in BTreeSet::from_iter(facts.iter().flat_map(Settings::keys)) {
        let mut with_it = setups.clone();
        // A run that was cut short has fewer tasks, and that is no setting.
        for ((setup, facts), side) in with_it.iter_mut().zip(&facts).zip(sides) {
            let value = facts.get(name).filter(|_| side.shortfall().is_none());
            setup.extend(value.map(|value| (name.clone(), value.clone())));
        }
        let whole = sides.iter().take_while(|side| side.shortfall().is_none()).count();
        if count_of(&with_it[..whole]) > count_of(&setups[..whole]) {
            setups = with_it;
        }
    }
    let mut names = BTreeSet::from_iter(setups.iter().flat_map(Settings::keys).cloned());
    names.retain(|name| setups.iter().any(|setup| setup.get(name) != setups[0].get(name)));
    setups.iter_mut().for_each(|setup| setup.retain(|name, _| names.contains(name)));
    (names.into_iter().collect(), setups)
}

fn row(side: &Side, span: Span, setup: Settings) -> RankedRun {
    let times = || side.repeats.iter().map(|repeat| span.of(repeat));
    let mean = |figure: &dyn Fn(&Repeat) -> Option<f64>| side.mean(figure).map(|mean| mean.value);
    let losses = side.repeats[0].account.iter().flat_map(|account| account.losses());
    let losses = losses.filter_map(|(name, _)| {
        Some((name, mean(&|it| it.account.as_ref()?.shares.get(name).copied())?))
    });
    let leading = losses.max_by(|a, b| a.1.total_cmp(&b.1));
    RankedRun {
        id: side.repeats[0].job.clone(),
        jobs: side.repeats.iter().map(|repeat| repeat.job.clone()).collect(),
        seconds: span.of_side(side).value,
        least_seconds: times().fold(f64::INFINITY, f64::min),
        most_seconds: times().fold(0.0, f64::max),
        flops_per_second: mean(&|it| it.flops_per_second),
        efficiency: mean(&|it| Some(it.account.as_ref()?.executing())),
        leading_loss: leading.map(|(name, _)| name.into()),
        leading_loss_share: leading.map(|(_, share)| share),
        setup,
        shortfall: side.shortfall().map(String::from),
    }
}
