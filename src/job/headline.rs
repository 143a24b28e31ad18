//! A job's severity, its sentence and its culprit.
//!
//! A cause is told before its effects: a rank's death, then a hang from where it began, then the
//! rank that holds the others up. With none of these, the job is judged as one run would be that
//! had all its workers.

use std::collections::BTreeMap;

use super::losses::{self, WholeJob};
use super::run_headline::{self, work_done};
use super::{Attendance, graph, tasks_executed};
use crate::api::board::{Run, Status};
use crate::api::entry::RunEntry;
use crate::api::exit::Exit;
use crate::api::severity::Severity;
use crate::model::Snapshot;
use crate::model::account::Account;
use crate::model::diagnosis::{Diagnosis, JobFindings, diagnose_job};
use crate::model::snapshot::KindFigures;
use crate::text::as_clause;

/// A sentence lists at most this many ranges of ranks.
const MAX_RANGES: usize = 6;

pub struct Judgement<'a> {
    pub severity: Severity,
    pub headline: String,
    pub diagnoses: Vec<Diagnosis>,
    /// The id of the run that is to blame.
    pub culprit: Option<&'a str>,
}

/// `members` are in the order of their ranks.
pub fn judge<'a>(
    members: &[&'a RunEntry],
    attendance: &Attendance,
    account: Option<&Account>,
) -> Judgement<'a> {
    let mut judgement = match members {
        [only] if attendance.ranks == 1 => judge_single(only),
        _ => judge_several(members, account),
    };
    if !attendance.missing.is_empty() {
        let verb = if attendance.ranks - attendance.seen == 1 { "is" } else { "are" };
        judgement.headline += &format!(
            " Seen: {} of {} ranks; {} {verb} missing.",
            attendance.seen,
            attendance.ranks,
            rank_list(&attendance.missing)
        );
    }
    judgement
}

fn judge_single(only: &RunEntry) -> Judgement<'_> {
    Judgement {
        severity: only.severity,
        headline: only.headline.clone(),
        diagnoses: only.run.snapshot.diagnoses.clone(),
        culprit: None,
    }
}

fn judge_several<'a>(members: &[&'a RunEntry], account: Option<&Account>) -> Judgement<'a> {
    let (diagnoses, blamed) = diagnose(members, account);
    let mut whole = as_one_run(members);
    whole.snapshot.account = account.cloned();
    whole.snapshot.diagnoses = diagnoses;
    let (mut severity, mut headline) = run_headline::judge(&whole);
    let mut culprit = blamed.map(|run| run.id.as_str());

    let with = |severity| members.iter().filter(move |entry| entry.severity == severity);
    if let Some(dead) = first_dead(members) {
        let how = match &dead.exit {
            Some(Exit { signal: Some(signal), .. }) => format!("died first, of {signal}"),
            Some(Exit { code: Some(code @ 1..), .. }) => {
                format!("failed first, with status {code}")
            }
            _ => "ended first, without a clean shutdown".to_owned(),
        };
        let work = work_done(&whole.snapshot);
        headline = format!("Aborted after {work}: {} {how}.", dead.name_in_job());
        severity = severity.min(Severity::Aborted);
        culprit = Some(&dead.id);
    } else if let Some(stale) = with(Severity::Stale).next()
        && severity > Severity::Stale
    {
        let ranks: Vec<_> = with(Severity::Stale).filter_map(|it| it.run.rank_in_job()).collect();
        let who = if ranks.is_empty() { stale.run.name_in_job() } else { rank_list(&ranks) };
        headline =
            format!("Stale: nothing new is known of {who}. The rest: {}", as_clause(&headline));
        severity = Severity::Stale;
    } else if with(Severity::Aborted).next().is_some() && severity > Severity::Aborted {
        let ranks: Vec<_> = with(Severity::Aborted).filter_map(|it| it.run.rank_in_job()).collect();
        let who = if ranks.is_empty() { "some processes".to_owned() } else { rank_list(&ranks) };
        headline = format!("Aborted: {who} ended without a clean shutdown, and others have not.");
        severity = Severity::Aborted;
    }
    Judgement { severity, headline, diagnoses: whole.snapshot.diagnoses, culprit }
}

/// The one whose `run` says so, or else the only one that has aborted. Clocks cannot tell: each
/// host has its own.
fn first_dead<'a>(members: &[&'a RunEntry]) -> Option<&'a Run> {
    let runs = || members.iter().map(|entry| &*entry.run);
    let is_first = |run: &&Run| run.exit.as_ref().is_some_and(|exit| exit.is_first_failure);
    if let Some(first) = runs().rfind(is_first) {
        return Some(first);
    }
    let was_told = |run: &Run| run.exit.as_ref().is_some_and(|exit| exit.requested_by.is_some());
    let mut aborted = runs().filter(|run| run.status == Status::Aborted);
    match (aborted.next(), aborted.next()) {
        (Some(only), None) if members.len() > 1 && !was_told(only) => Some(only),
        _ => None,
    }
}

/// The job's diagnoses, worst first, and the run that the first of them blames.
fn diagnose<'a>(
    members: &[&'a RunEntry],
    account: Option<&Account>,
) -> (Vec<Diagnosis>, Option<&'a Run>) {
    // What a run that is stale or still being read showed earlier may no longer hold.
    let is_current = |entry: &&&RunEntry| entry.severity != Severity::Stale && entry.run.caught_up;
    let runs: Vec<&Run> = members.iter().filter(is_current).map(|entry| &*entry.run).collect();
    let snapshots: Vec<&Snapshot> = runs.iter().map(|run| &run.snapshot).collect();

    let account = account.filter(|_| runs.iter().all(|run| run.status.has_ended()));
    let mut found = losses::of_job(&WholeJob { runs: &runs, account, graph: graph(members) });

    let JobFindings { diagnoses: causes, culprit_rank } = diagnose_job(&snapshots);
    if causes.is_empty() {
        return (found, None);
    }
    // Where a cause is known, the hangs of the other ranks are its effects.
    found.retain(|other| !other.critical && causes.iter().all(|cause| cause.name != other.name));
    found.splice(..0, causes);
    let is_culprit = |run: &&Run| culprit_rank.is_some() && run.snapshot.rank == culprit_rank;
    (found, runs.into_iter().rfind(is_culprit))
}

/// A run that has the workers and the tasks of all members, and is as far as the slowest.
fn as_one_run(members: &[&RunEntry]) -> Run {
    let runs = || members.iter().map(|entry| &*entry.run);
    let order = [
        Status::Running,
        Status::Starting,
        Status::Paused,
        Status::Stale,
        Status::Aborted,
        Status::Finished,
    ];
    let status = order.into_iter().find(|&status| runs().any(|run| run.status == status));
    let status = status.unwrap_or(Status::Finished);
    // Ranks that have ended have no part in how busy the job is now.
    let working = || runs().filter(|run| status != Status::Running || run.status == status);
    let mut kinds = BTreeMap::<_, Vec<&KindFigures>>::new();
    let mut order_of_kinds = Vec::new();
    for kind in working().flat_map(|run| &run.snapshot.kinds) {
        let of_kind = kinds.entry(kind.kind).or_default();
        if of_kind.is_empty() {
            order_of_kinds.push(kind.kind);
        }
        of_kind.push(kind);
    }
    let snapshot = Snapshot {
        elapsed_seconds: runs().map(|run| run.snapshot.elapsed_seconds).fold(0.0, f64::max),
        tasks_executed: tasks_executed(members),
        running: working().filter_map(|run| run.snapshot.running).reduce(u64::saturating_add),
        kinds: order_of_kinds.iter().map(|kind| sum_of(&kinds[kind])).collect(),
        ..Snapshot::default()
    };
    Run {
        status,
        caught_up: runs().all(|run| run.caught_up),
        backlog_bytes: runs().map(|run| run.backlog_bytes).fold(0, u64::saturating_add),
        snapshot,
        ..Run::default()
    }
}

/// The figures that a headline uses, for the workers of one kind on all ranks.
fn sum_of(parts: &[&KindFigures]) -> KindFigures {
    let mean = |share: fn(&KindFigures) -> Option<f64>| {
        let known =
            || parts.iter().filter_map(|part| Some((share(part)?, f64::from(part.workers))));
        let workers: f64 = known().map(|(_, workers)| workers).sum();
        let busy: f64 = known().map(|(share, workers)| share * workers).sum();
        (workers > 0.0).then(|| busy / workers)
    };
    let rates = parts.iter().filter_map(|part| part.recent_tasks_per_second);
    KindFigures {
        workers: parts.iter().map(|part| part.workers).fold(0, u32::saturating_add),
        devices: parts.iter().filter_map(|part| part.devices).reduce(u32::saturating_add),
        busy_share: mean(|part| part.busy_share),
        recent_busy_share: mean(|part| part.recent_busy_share),
        recent_tasks_per_second: rates.reduce(|a, b| a + b),
        ..parts[0].clone()
    }
}

/// "rank 2", or "ranks 0, 4-7 and 9". `ranks` are in rising order.
pub fn rank_list(ranks: &[u32]) -> String {
    let ranges: Vec<_> = ranks.chunk_by(|a, b| b.saturating_sub(*a) <= 1).collect();
    let words = |range: &&[u32]| match (range[0], range[range.len() - 1]) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    };
    let mut parts: Vec<_> = ranges.iter().take(MAX_RANGES).map(words).collect();
    if ranges.len() > MAX_RANGES {
        parts.push("more".to_owned());
    }
    let noun = if ranks.first() == ranks.last() { "rank" } else { "ranks" };
    match parts.split_last() {
        Some((last, [])) => format!("{noun} {last}"),
        Some((last, others)) => format!("{noun} {} and {last}", others.join(", ")),
        None => "no rank".to_owned(),
    }
}
