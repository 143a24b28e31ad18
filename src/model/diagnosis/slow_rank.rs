//! The rank that holds the others up: they wait, and it is busier than they are or started later.

use super::rank::RankFacts;
use super::{Diagnosis, FASTER_BY_CHANCE};
use crate::model::graph::quoted;
use crate::model::vocabulary::Phase;
use crate::text::duration;

pub(super) const NAME: &str = "slow_rank";
/// The others must wait for this share of their time, and the culprit for clearly less of it.
const LEAST_WAIT: f64 = 0.15;
const CULPRITS_WAIT: f64 = 0.75;
/// A rank that is less busy than this holds nobody up with its tasks.
const LEAST_BUSY: f64 = 0.1;
/// A start is late from this many seconds after the others', and this share of the time since.
const LEAST_DELAY: f64 = 1.0;
const LEAST_DELAY_SHARE: f64 = 0.2;
/// Tasks are longer, or more, from this many times the others'.
const NOTABLE_RATIO: f64 = 1.15;

const LONGER_TASKS: &str = "See what differs on that rank's node: shared or throttled cores, its \
                            binding, or a slower device. If nothing does, its tasks have more to do.";
const MORE_WORK: &str =
    "Distribute the data so that each rank gets work in proportion to its workers.";
const LATE_START: &str = "See what that rank does before its first task, such as reading input, and \
                          share that among the ranks.";

pub(super) fn find(ranks: &[RankFacts]) -> Option<(u32, Diagnosis)> {
    let judged: Vec<_> =
        ranks.iter().copied().filter(|rank| rank.pace.judged_seconds > 0.0).collect();
    // While one rank is late, those far from it get further than those beside it, and look busier.
    latest(&judged).or_else(|| busiest(&judged))
}

/// Splits off the rank with the highest value.
fn single_out<'a>(
    ranks: &[RankFacts<'a>],
    value: impl Fn(&RankFacts) -> f64,
) -> Option<(RankFacts<'a>, Vec<RankFacts<'a>>)> {
    let highest =
        (0..ranks.len()).max_by(|&a, &b| value(&ranks[a]).total_cmp(&value(&ranks[b])))?;
    let mut others = ranks.to_vec();
    let culprit = others.remove(highest);
    (!others.is_empty()).then_some((culprit, others))
}

fn median(ranks: &[RankFacts], value: impl Fn(&RankFacts) -> f64) -> f64 {
    let mut values: Vec<_> = ranks.iter().map(value).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn busiest(ranks: &[RankFacts]) -> Option<(u32, Diagnosis)> {
    let busy = |rank: &RankFacts| rank.pace.busy_share;
    let (culprit, others) = single_out(ranks, busy)?;
    let usual = median(&others, busy);
    let wait = median(&others, |rank| rank.pace.wait_share);
    let limit = usual * culprit.pace.slow_rank_factor;
    if busy(&culprit) <= limit.max(LEAST_BUSY)
        || wait < LEAST_WAIT.max(culprit.pace.wait_share / CULPRITS_WAIT)
    {
        return None;
    }
    let (evidence, advice) = match longer_tasks(&culprit, &others) {
        Some(evidence) => (evidence, LONGER_TASKS),
        None => ("it has more work".into(), MORE_WORK),
    };
    let is_alike =
        |rank: &&RankFacts| busy(rank) > limit && busy(rank) * NOTABLE_RATIO > busy(&culprit);
    let alike = match others.iter().filter(is_alike).count() {
        0 => String::new(),
        1 => "; 1 more rank is about as busy".into(),
        more => format!("; {more} more ranks are about as busy"),
    };
    let executed = |rank: &RankFacts| rank.pace.busy_share * rank.pace.judged_seconds;
    let is_over = judged_to_the_end(ranks);
    let evidence = format!(
        "{evidence}, so {}a worker executes for {} there and {} on the others{alike}",
        if is_over {
            String::new()
        } else {
            format!("in {} ", duration(culprit.pace.judged_seconds))
        },
        duration(executed(&culprit)),
        duration(median(&others, executed)),
    );
    let share = (1.0 - usual / busy(&culprit)).min(wait);
    let mut found = diagnosis(&culprit, &evidence, advice, Some(share));
    // Cured, no rank needs less time than the least busy one has executed for.
    let least = ranks.iter().map(executed).fold(f64::INFINITY, f64::min);
    found.gain_seconds = computation(ranks).filter(|_| is_over).map(|time| (time - least).max(0.0));
    Some((culprit.number, found))
}

fn judged_to_the_end(ranks: &[RankFacts]) -> bool {
    ranks.iter().all(|rank| rank.snapshot.phase == Phase::Finished)
}

/// The job's, as in its account.
fn computation(ranks: &[RankFacts]) -> Option<f64> {
    let accounts = ranks.iter().filter_map(|rank| rank.snapshot.account.as_ref());
    accounts.map(|account| account.computation_seconds).reduce(f64::max)
}

/// Compares tasks of one name over the whole run, or else all tasks in the judged span, which
/// shows a node that has lately become slow.
fn longer_tasks(culprit: &RankFacts, others: &[RankFacts]) -> Option<String> {
    let mut tasks: Vec<_> =
        culprit.snapshot.task_details.iter().filter(|own| own.timed > 0).collect();
    tasks.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let own = tasks.first()?;
    let all = others.iter().flat_map(|rank| &rank.snapshot.task_details);
    let same = all.filter(|other| other.name == own.name && other.kind == own.kind);
    let usual = same.clone().map(|other| other.seconds).sum::<f64>()
        / same.map(|other| other.timed as f64).sum::<f64>();
    let mean = own.seconds / own.timed as f64;
    if mean >= usual * NOTABLE_RATIO {
        let name = quoted(&own.name);
        return Some(format!(
            "its {name} tasks take {} against {}",
            duration(mean),
            duration(usual)
        ));
    }
    let recent_mean = |rank: &RankFacts| {
        rank.pace.busy_share * rank.pace.judged_seconds / rank.pace.tasks_per_worker
    };
    let mean = recent_mean(culprit);
    let usual = median(others, recent_mean);
    let has_more = culprit.pace.tasks_per_worker
        >= median(others, |rank| rank.pace.tasks_per_worker) * NOTABLE_RATIO;
    (mean.is_finite() && mean >= usual * NOTABLE_RATIO && !has_more).then(|| {
        format!("its tasks take {} on average against {}", duration(mean), duration(usual))
    })
}

fn latest(ranks: &[RankFacts]) -> Option<(u32, Diagnosis)> {
    let start = |rank: &RankFacts| {
        rank.since_barrier(
            rank.pace.first_submission_seconds.unwrap_or(rank.snapshot.elapsed_seconds),
        )
    };
    let (culprit, others) = single_out(ranks, start)?;
    let delay = start(&culprit) - median(&others, start);
    let elapsed = culprit.since_barrier(culprit.snapshot.elapsed_seconds);
    let wait = median(&others, |rank| rank.pace.wait_share);
    if delay < LEAST_DELAY.max(elapsed * LEAST_DELAY_SHARE) || wait < LEAST_WAIT {
        return None;
    }
    let evidence = match culprit.pace.first_submission_seconds {
        Some(_) => format!("it submitted its first task {} after them", duration(delay)),
        // A rank may never have tasks, and is to blame only while the others can run none.
        None if others.iter().all(|rank| rank.snapshot.running == Some(0))
            && others.iter().any(|rank| rank.snapshot.submitted.is_some_and(|tasks| tasks > 0)) =>
        {
            format!("it has submitted no task, {} after they did", duration(delay))
        }
        None => return None,
    };
    let evidence = format!("it started late, as {evidence}");
    let mut found = diagnosis(&culprit, &evidence, LATE_START, Some((delay / elapsed).min(wait)));
    let earliest = others.iter().map(start).fold(f64::INFINITY, f64::min);
    found.gain_seconds =
        judged_to_the_end(ranks).then(|| (start(&culprit) - earliest) / FASTER_BY_CHANCE);
    Some((culprit.number, found))
}

/// For the busiest of the ranks that still work, while others have long waited for other ranks.
pub(super) fn still_working(ranks: &[RankFacts], waiting: usize) -> Option<(u32, Diagnosis)> {
    let working = ranks.iter().filter(|rank| rank.pace.working && rank.snapshot.hang().is_none());
    let busiest = working.clone().max_by(|a, b| a.pace.busy_share.total_cmp(&b.pace.busy_share))?;
    let company = match working.count() - 1 {
        0 => String::new(),
        1 => ", as is 1 more rank".into(),
        more => format!(", as are {more} more ranks"),
    };
    let waiting = if waiting == 1 { "1 rank has".into() } else { format!("{waiting} ranks have") };
    let evidence = format!("it is still at work{company}, while {waiting} stopped to wait");
    let advice = "Look at what that rank does meanwhile, and share that work among the ranks.";
    Some((busiest.number, diagnosis(busiest, &evidence, advice, None)))
}

fn diagnosis(
    culprit: &RankFacts,
    evidence: &str,
    advice: &'static str,
    share: Option<f64>,
) -> Diagnosis {
    Diagnosis {
        name: NAME.into(),
        share,
        message: format!("Rank {} holds the others up: {evidence}.", culprit.number),
        advice: advice.into(),
        ..Diagnosis::default()
    }
}
