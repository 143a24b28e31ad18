//! A job's severity, its sentence and its culprit.
//!
//! A cause is told before its effects: how it ended, then a rank that is stopped or out of reach, then
//! a hang from where it began, then the rank that holds the others up. With none of these, the job is
//! judged as one run would be that had all its workers.

use std::collections::BTreeMap;

use super::ending::{EndOfJob, SAME_END_SECONDS};
use super::losses::{self, WholeJob};
use super::run_headline;
use super::shape::{Shape, part_name};
use super::words::{names_of, rank_list, work_done};
use super::{Attendance, graph, tasks_executed};
use crate::api::board::{Run, Status};
use crate::api::entry::RunEntry;
use crate::api::exit::{Ending, EndingKind};
use crate::api::severity::Severity;
use crate::model::Snapshot;
use crate::model::account::Account;
use crate::model::diagnosis::{
    Diagnosis, JOB_DIAGNOSIS_NAMES, JobFindings, WaitsFor, diagnose_job, merge_stacks,
};
use crate::model::snapshot::KindFigures;
use crate::text::as_clause;

pub struct Judgement<'a> {
    pub severity: Severity,
    pub headline: String,
    pub ending: Option<Ending>,
    pub diagnoses: Vec<Diagnosis>,
    /// The id of the run that is to blame.
    pub culprit: Option<&'a str>,
}

/// `members` are in the order of their ranks.
pub fn judge<'a>(
    members: &[&'a RunEntry],
    attendance: &Attendance,
    shape: &Shape,
    account: Option<&Account>,
) -> Judgement<'a> {
    let mut judgement = match members {
        [only] if attendance.ranks == 1 => judge_single(only),
        _ => judge_several(members, attendance, shape, account),
    };
    if judgement.severity == Severity::Aborted {
        judgement.diagnoses.iter_mut().for_each(Diagnosis::drop_tuning_advice);
    }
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

/// The job is its one run, unless its command has failed after that had ended well.
fn judge_single(only: &RunEntry) -> Judgement<'_> {
    let mut judgement = Judgement {
        severity: only.severity,
        headline: only.headline.clone(),
        ending: only.ending.clone(),
        diagnoses: only.run.snapshot.diagnoses.clone(),
        culprit: None,
    };
    if only.ending.as_ref().is_some_and(|ending| ending.kind == EndingKind::Clean) {
        let work = work_done(&only.run.snapshot);
        match (EndOfJob { members: &[only], work, hang: None, has_all_ranks: true }).judge() {
            Some((ending, _)) if ending.kind != EndingKind::Clean => judgement.end_badly(ending),
            Some(_) => {}
            None => judgement.ending = None,
        }
    }
    judgement
}

impl Judgement<'_> {
    fn end_badly(&mut self, ending: Ending) {
        self.severity = Severity::Aborted;
        self.headline.clone_from(&ending.sentence);
        self.ending = Some(ending);
    }
}

fn judge_several<'a>(
    members: &[&'a RunEntry],
    attendance: &Attendance,
    shape: &Shape,
    account: Option<&Account>,
) -> Judgement<'a> {
    let (mut diagnoses, blamed) = diagnose(members, account);
    if let Some(hang) = diagnoses.first_mut().filter(|worst| worst.critical) {
        hang.stacks =
            merge_stacks(members.iter().flat_map(|it| it.run.stacks.iter().flatten().cloned()));
    }
    let mut whole = as_one_run(members, shape);
    whole.snapshot.account = account.cloned();
    whole.snapshot.diagnoses = diagnoses;
    let (severity, headline) = run_headline::judge(&whole, None);
    let work = work_done(&whole.snapshot);
    let diagnoses = whole.snapshot.diagnoses;
    let hang = diagnoses.first().filter(|worst| worst.critical).map(|hang| (hang, blamed));
    let end =
        EndOfJob { members, work, hang, has_all_ranks: attendance.missing.is_empty() }.judge();
    let culprit = blamed.map(|run| run.id.as_str());
    let mut judgement = Judgement { severity, headline, ending: None, diagnoses, culprit };
    let aborted = members.iter().find(|entry| entry.severity == Severity::Aborted);
    match end {
        Some((ending, culprit)) if ending.kind != EndingKind::Clean => {
            // What the others did after a death is its effect.
            if ending.kind != EndingKind::Hung {
                judgement
                    .diagnoses
                    .retain(|it| !it.critical && !JOB_DIAGNOSIS_NAMES.contains(&&*it.name));
            }
            judgement.culprit = culprit.map(|run| run.id.as_str());
            judgement.end_badly(ending);
        }
        Some((clean, _)) if aborted.is_none() => judgement.ending = Some(clean),
        end => {
            if !judgement.tell_of_silence(members)
                && let Some(aborted) = aborted
            {
                judgement.tell_of_aborted_part(aborted, members, end.map(|(ending, _)| ending));
            }
        }
    }
    judgement
}

impl<'a> Judgement<'a> {
    /// Returns whether some of the members are stopped or stale.
    fn tell_of_silence(&mut self, members: &[&'a RunEntry]) -> bool {
        let those = |is: fn(&RunEntry) -> bool| -> Vec<&'a Run> {
            members.iter().filter(|entry| is(entry)).map(|entry| &*entry.run).collect()
        };
        let stopped = those(|entry| entry.run.is_stopped && entry.run.stalled.is_none());
        if !stopped.is_empty() {
            self.headline =
                format!("Stopped: a signal or a debugger has stopped {}.", names_of(&stopped));
            self.blame_the_silent(&stopped);
            return true;
        }
        let stale = those(|entry| entry.severity == Severity::Stale);
        if stale.is_empty() || stale.len() == members.len() {
            return false;
        }
        let lead = format!("Stale: nothing new is known of {}.", names_of(&stale));
        // Without a copier, a rank is stale between its flushes, and nobody waits for it.
        if stale.iter().any(|run| run.stalled.is_some()) && !has_own_cause(self) {
            self.headline = lead;
            self.blame_the_silent(&stale);
        } else if self.severity > Severity::Stale {
            self.headline = format!("{lead} The rest: {}", as_clause(&self.headline));
            self.severity = Severity::Stale;
        }
        true
    }

    /// A step has failed and the next goes on, or a program has left without its shutdown.
    fn tell_of_aborted_part(
        &mut self,
        part: &RunEntry,
        members: &[&RunEntry],
        end: Option<Ending>,
    ) {
        if self.severity > Severity::Aborted {
            let name = part_name(&part.run, members.iter().map(|entry| &*entry.run));
            let own = part.ending.as_ref().map_or("", |ending| &ending.sentence);
            self.headline = format!("Aborted in {name}. {own}");
            self.severity = Severity::Aborted;
        }
        self.ending = end.map(|ending| Ending { sentence: self.headline.clone(), ..ending });
    }

    /// The others wait for these, so nothing that they show is a finding.
    fn blame_the_silent(&mut self, silent: &[&'a Run]) {
        self.severity = Severity::Stale;
        self.diagnoses.clear();
        self.culprit = Some(silent[0].id.as_str()).filter(|_| silent.len() == 1);
    }
}

/// Whether the job hangs for a reason within a rank that can be seen.
fn has_own_cause(judgement: &Judgement) -> bool {
    let root = judgement.diagnoses.first().and_then(|worst| worst.waits_for.as_ref());
    root.is_some_and(WaitsFor::is_own_cause)
}

/// The job's diagnoses, worst first, and the run that the first of them blames.
fn diagnose<'a>(
    members: &[&'a RunEntry],
    account: Option<&Account>,
) -> (Vec<Diagnosis>, Option<&'a Run>) {
    // What a run that is stale or still being read showed earlier may no longer hold.
    // But its hang still counts, unless a task has ended on some rank since: when `run` must end at
    // once, that may be all it has.
    let task_ends = members
        .iter()
        .filter_map(|it| Some(it.run.start_time + it.run.snapshot.last_task_seconds?));
    let last_task_end = task_ends.fold(0.0, f64::max);
    let is_current = |entry: &&&RunEntry| {
        let run = &entry.run;
        let still_hangs =
            run.snapshot.hang().is_some() && last_task_end <= run.known_until + SAME_END_SECONDS;
        run.caught_up && (entry.severity != Severity::Stale || still_hangs)
    };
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
fn as_one_run(members: &[&RunEntry], shape: &Shape) -> Run {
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
    // The workers of steps that ran in turn do not add up.
    let are_at_once = status == Status::Running || !shape.has_steps;
    for kind in working().filter(|_| are_at_once).flat_map(|run| &run.snapshot.kinds) {
        kinds.entry(kind.kind.gpus_first()).or_default().push(kind);
    }
    let snapshot = Snapshot {
        elapsed_seconds: shape.elapsed_seconds,
        tasks_executed: tasks_executed(members),
        running: working().filter_map(|run| run.snapshot.running).reduce(u64::saturating_add),
        kinds: kinds.values().map(|parts| sum_of(parts)).collect(),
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
