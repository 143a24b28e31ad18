//! Jobs: the runs of one launch, judged together.
//!
//! Whoever makes runs gives each its job's id and calls [`settle_job_ids`]. After that,
//! [`jobs_of`] is all that the server, `top`, `summary` and `run` need. Whatever it reads of a run
//! that goes on must be in `api::outline`.

mod collisions;
mod digest;
mod ending;
mod headline;
mod losses;
mod run_ending;
mod run_headline;
mod shape;
pub mod testimony;
#[cfg(test)]
mod tests;
mod words;

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::api::board::{Board, Run};
use crate::api::entry::RunEntry;
use crate::api::job::{Job, JobSetup, RankFigures};
use crate::api::message::{PROTOCOL_VERSION, Update, UpdateKind};
use crate::api::severity::Severity;
use crate::model::account::Account;
use crate::model::graph::GraphFigures;
use crate::model::snapshot::flops_per_second;
use crate::model::vocabulary::Caveat;
use crate::model::{forecast, peers_are_in_doubt};
use crate::text::as_sentence;
pub use collisions::settle_job_ids;
pub use run_ending::ending_of;
use shape::Shape;
pub use shape::part_name;
pub use words::stack_lines;

/// A trace can claim any number of ranks, so the list of missing ones has an end.
const MAX_MISSING_RANKS: usize = 4096;

/// The jobs of these runs: the worst first, then the newest.
pub fn jobs_of(runs: &[Arc<Run>]) -> Vec<Job> {
    jobs_of_entries(&runs.iter().map(RunEntry::of).collect::<Vec<_>>())
}

/// As [`jobs_of`], for runs that have been judged already.
pub fn jobs_of_entries<'a>(entries: impl IntoIterator<Item = &'a RunEntry>) -> Vec<Job> {
    let mut by_id = BTreeMap::<_, Vec<&RunEntry>>::new();
    for entry in entries {
        by_id.entry(entry.run.job_key()).or_default().push(entry);
    }
    let mut jobs: Vec<_> = by_id.into_values().map(Job::of).collect();
    jobs.sort_by(|a, b| {
        let newer = b.start_time.total_cmp(&a.start_time);
        (a.is_past, a.severity).cmp(&(b.is_past, b.severity)).then(newer)
    });
    jobs
}

impl Job {
    /// `members` is not empty.
    fn of(mut members: Vec<&RunEntry>) -> Job {
        members.sort_by(|a, b| by_rank(&a.run, &b.run));
        let runs = || members.iter().map(|entry| &*entry.run);
        let shape = Shape::of(runs());
        let attendance = Attendance::of(&members, &shape);
        let accounts = accounts(&members).unwrap_or_default();
        let account = Account::of_ranks(&accounts);
        let has_all_ranks = members.len() > 1 && attendance.missing.is_empty();
        let efficiency =
            account.as_ref().filter(|_| has_all_ranks).and_then(|it| it.efficiency(&accounts));
        let judgement = headline::judge(&members, &attendance, &shape, account.as_ref());
        let mut graph = graph(&members).cloned();
        if let Some(graph) = graph.as_mut().filter(|_| judgement.diagnoses.is_empty()) {
            graph.add_what_could_gain();
        }

        let root = judgement.diagnoses.first().and_then(|worst| worst.waits_for.as_ref());
        let culprit_only_waits =
            judgement.culprit.is_some() && root.is_some_and(|it| !it.is_own_cause());
        let mut worst_first = members.clone();
        let is_culprit = |entry: &RunEntry| judgement.culprit.is_some_and(|id| id == entry.run.id);
        worst_first.sort_by_key(|entry| (!is_culprit(entry), entry.severity));
        let culprit = members.iter().find(|entry| is_culprit(entry));
        let going_on = runs().filter(|run| !run.status.has_ended());
        let going_on: Vec<_> = going_on.map(|run| &run.snapshot).collect();
        let advances = judgement.severity > Severity::Stale;
        let last_to_end = forecast::of_job(&going_on).filter(|_| advances);
        // Only where runs differ in more than their ranks is each one compared with all others.
        let names_differ = shape.has_steps || members[0].run.rank_in_job().is_none();
        let name_of = |run| if names_differ { part_name(run, runs()) } else { run.name_in_job() };
        Job {
            id: members[0].run.job.clone(),
            owner: members[0].run.owner,
            program: runs().find_map(|run| run.program.clone()),
            user: runs().find_map(|run| run.user.clone()),
            hpc_job: runs().find_map(|run| run.hpc_job.clone()),
            labels: runs().rev().flat_map(|run| run.labels.clone()).collect(),
            setup: runs().find_map(|run| run.setup.as_ref()).map(|setup| JobSetup {
                command: setup.command.clone(),
                variables: setup.chosen_variables(),
            }),
            prediction: members[0].run.job_prediction.as_deref().cloned(),
            severity: judgement.severity,
            headline: judgement.headline,
            ending: judgement.ending,
            diagnoses: judgement.diagnoses,
            notes: notes(&members),
            is_past: runs().all(|run| run.is_past),
            ranks: attendance.ranks,
            ranks_seen: attendance.seen,
            processes: shape.processes,
            missing_ranks: attendance.missing,
            culprit_rank: culprit.and_then(|entry| entry.run.rank_in_job()),
            culprit_only_waits,
            tasks_executed: tasks_executed(&members),
            flops_per_second: flops_per_second(runs().map(|run| &run.snapshot), account.as_ref()),
            account,
            efficiency,
            graph: graph.or_else(|| {
                members[0]
                    .run
                    .snapshot
                    .graph
                    .clone()
                    .filter(|_| attendance.ranks == 1 && members.len() == 1)
            }),
            remaining_seconds: last_to_end.and_then(|figures| figures.remaining_seconds),
            forecast: last_to_end.and_then(|figures| figures.forecast.clone()),
            start_time: runs().map(|run| run.start_time).fold(f64::MAX, f64::min),
            elapsed_seconds: shape.elapsed_seconds,
            stale_at: runs().filter_map(|run| run.stale_at).reduce(f64::min),
            traces: worst_first.iter().map(|entry| entry.run.id.clone()).collect(),
            rank_figures: members
                .iter()
                .map(|entry| RankFigures::of(entry, name_of(&entry.run)))
                .collect(),
        }
    }
}

impl Update {
    /// The first message, with every entry in it however many there are.
    pub fn snapshot_of(board: &Board, time: f64) -> Update {
        let mut traces: Vec<_> = board.runs.iter().map(RunEntry::of).collect();
        traces.sort_by(RunEntry::compare);
        Update {
            kind: UpdateKind::Snapshot,
            version: PROTOCOL_VERSION,
            time,
            hints: board.hints.clone(),
            unreadable: board.unreadable.clone(),
            sweep: board.sweep.clone(),
            hidden_jobs: board.hidden_jobs,
            order: traces.iter().map(|entry| entry.run.id.clone()).collect(),
            jobs: Some(jobs_of_entries(&traces)),
            traces,
        }
    }
}

impl RankFigures {
    fn of(entry: &RunEntry, name: String) -> RankFigures {
        let run = &entry.run;
        RankFigures {
            trace: run.id.clone(),
            rank: run.rank_in_job(),
            name,
            severity: entry.severity,
            known_until: run.known_until,
            busy_share: run.main_busy_share(),
            tasks_executed: run.snapshot.tasks_executed,
            mean_task_seconds: run.mean_task_seconds(),
            strip: entry.strip.clone(),
        }
    }
}

/// Which of a job's ranks are there.
struct Attendance {
    ranks: u32,
    seen: u32,
    missing: Vec<u32>,
}

impl Attendance {
    fn of(members: &[&RunEntry], shape: &Shape) -> Attendance {
        let runs = || members.iter().map(|entry| &*entry.run);
        let in_reach = || runs().filter(|run| run.stalled.is_none());
        let Some(highest) = runs().filter_map(Run::rank_in_job).max() else {
            let ranks = shape.side_by_side;
            let seen = ranks.saturating_sub((members.len() - in_reach().count()) as u32);
            return Attendance { ranks, seen, missing: Vec::new() };
        };
        let claimed = runs().filter_map(Run::size_of_job).max().unwrap_or(0);
        let ranks = claimed.max(highest.saturating_add(1));
        let seen: BTreeSet<u32> = in_reach().filter_map(Run::rank_in_job).collect();
        let missing = (0..ranks).filter(|rank| !seen.contains(rank)).take(MAX_MISSING_RANKS);
        Attendance { ranks, seen: seen.len() as u32, missing: missing.collect() }
    }
}

/// Programs that one rank has run in turn stand in the order of their starts.
fn by_rank(a: &Run, b: &Run) -> Ordering {
    let started = a.start_time.total_cmp(&b.start_time);
    a.rank_in_job().cmp(&b.rank_in_job()).then(started).then_with(|| a.id.cmp(&b.id))
}

fn notes(members: &[&RunEntry]) -> Vec<String> {
    // Only whole runs show it, and the test is too slow to repeat while a large job runs.
    let is_over = members.iter().all(|entry| entry.run.status.has_ended());
    let figures: Vec<_> = members.iter().map(|entry| &entry.run.snapshot).collect();
    if is_over && peers_are_in_doubt(&figures) {
        return vec![as_sentence(Caveat::SubCommunicator.explanation())];
    }
    Vec::new()
}

fn tasks_executed(members: &[&RunEntry]) -> Option<u64> {
    let counts = members.iter().filter_map(|entry| entry.run.snapshot.tasks_executed);
    counts.reduce(u64::saturating_add)
}

/// `members` are in the order of their ranks. Programs that run in turn have no account together.
fn accounts<'a>(members: &[&'a RunEntry]) -> Option<Vec<&'a Account>> {
    let ranks = members.iter().map(|entry| entry.run.rank_in_job());
    let are_side_by_side = ranks.is_sorted_by(|a, b| a.is_some() && a < b);
    let accounts = members.iter().map(|entry| entry.run.snapshot.account.as_ref());
    accounts.collect::<Option<Vec<_>>>().filter(|_| are_side_by_side)
}

fn graph<'a>(members: &[&'a RunEntry]) -> Option<&'a GraphFigures> {
    members[0].run.job_graph.as_deref()
}
