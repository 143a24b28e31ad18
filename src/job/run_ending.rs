//! How one process ended, from the facts that are stored with its run.

use super::words::{list_of, work_done};
use crate::api::board::{Run, Status};
use crate::api::exit::{Ending, EndingKind, Exit};
use crate::model::diagnosis::frames_that_matter;
use crate::model::graph::quoted;
use crate::model::vocabulary::Phase;
use crate::text::duration;

/// The signals by which a program's own fault ends it.
const FAULTS: [&str; 7] = ["SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE", "SIGILL", "SIGTRAP", "SIGSYS"];
/// A silence before the end is told if it is this long, and this many times the longest task.
const TELLING_SILENCE_SECONDS: f64 = 2.0;
const TELLING_SILENCE_FACTOR: f64 = 3.0;
const MOST_TASKS: usize = 64;

/// `None` while it runs, or while its `run` has yet to tell.
pub fn ending_of(run: &Run) -> Option<Ending> {
    let exit = run.exit.clone().unwrap_or_default();
    if !run.status.has_ended() || (run.awaits_command && run.exit.is_none() && has_shut_down(run)) {
        return None;
    }
    let work = work_done(&run.snapshot);
    let is_clean = !exit.is_failure() && has_shut_down(run);
    let hang = run.snapshot.hang().filter(|_| !is_clean);
    let (faulting, others) = running_tasks(run);
    let beside = if is_clean { String::new() } else { while_running(&others, faulting.is_some()) };
    let (kind, sentence) = match (hang, kind_of(&exit, run.hpc_job.is_some())) {
        _ if is_clean => (EndingKind::Clean, format!("Finished after {work}.")),
        (Some(hang), _) => {
            (EndingKind::Hung, format!("Hung after {work}. {}{}", hang.message, after_hang(&exit)))
        }
        (None, Some(kind)) => {
            let how = match request_clause(&exit, kind) {
                // A launcher ends the other ranks when one dies, so one rank cannot speak for its job.
                Some(request) if run.snapshot.ranks > Some(1) => format!("this rank {request}"),
                Some(request) => format!("the job {request}"),
                None => format!("the process {}{}", exit.clause(), place_of_failure(run)),
            };
            (kind, format!("{} after {work}: {how}{beside}.{}", lead(kind), silence(run)))
        }
        (None, None) if exit.code == Some(0) => (
            EndingKind::Clean,
            format!("Ended without a clean shutdown after {work}: the process {}.", exit.clause()),
        ),
        (None, None) if run.is_lost => (
            EndingKind::Lost,
            format!(
                "Lost after {work}: nothing more was heard of it, and it left no word of its end.{}",
                silence(run)
            ),
        ),
        (None, None) => (
            EndingKind::Lost,
            format!("Ended without a clean shutdown after {work}{beside}.{}", silence(run)),
        ),
    };
    let tasks = faulting.into_iter().chain(others).take(MOST_TASKS).map(String::from);
    let tasks = if is_clean { Vec::new() } else { tasks.collect() };
    Some(Ending { kind, sentence, tasks, frames: exit.fault.unwrap_or_default().frames })
}

fn has_shut_down(run: &Run) -> bool {
    run.status == Status::Finished
}

/// `None` if it has neither failed nor been told to end, as far as is known.
pub(super) fn kind_of(exit: &Exit, is_batch_job: bool) -> Option<EndingKind> {
    Some(match (exit.requested_by.as_deref(), exit.is_at_limit, exit.signal.as_deref()) {
        (Some(_), Some(true), _) => EndingKind::TimeLimit,
        // A batch system sends this signal both at its limit and on a user's wish.
        (Some("SIGTERM"), None, _) if is_batch_job => EndingKind::Killed,
        (Some(_), ..) => EndingKind::Cancelled,
        (None, _, Some(signal)) if FAULTS.contains(&signal) => EndingKind::Crashed,
        (None, _, Some(_)) => EndingKind::Killed,
        (None, _, None) if exit.is_failure() => EndingKind::Failed,
        (None, _, None) => return None,
    })
}

/// The first words of a sentence about such an ending.
pub(super) fn lead(kind: EndingKind) -> &'static str {
    match kind {
        EndingKind::Clean => "Finished",
        EndingKind::Failed => "Failed",
        EndingKind::Crashed => "Crashed",
        EndingKind::Killed => "Killed",
        EndingKind::TimeLimit => "Out of time",
        EndingKind::Cancelled => "Cancelled",
        EndingKind::Hung => "Hung",
        EndingKind::Lost => "Lost",
    }
}

/// "was told to end with SIGTERM, at its time limit"
pub(super) fn request_clause(exit: &Exit, kind: EndingKind) -> Option<String> {
    let reason = match kind {
        EndingKind::TimeLimit => ", at its time limit",
        EndingKind::Killed => ", as a time limit and scancel do",
        _ => "",
    };
    Some(format!("was told to end with {}{reason}", exit.requested_by.as_ref()?))
}

/// The sentence that follows a hang's, if it is known what ended the hang.
pub(super) fn after_hang(exit: &Exit) -> String {
    let kind = kind_of(exit, false).unwrap_or(EndingKind::Lost);
    match request_clause(exit, kind) {
        Some(request) => format!(" Then it {request}."),
        None if exit.is_failure() => format!(" Then it {}.", exit.clause()),
        None => String::new(),
    }
}

/// " in task "gemm", at kernel (solver.c:42)", or as much of that as is known.
pub(super) fn place_of_failure(run: &Run) -> String {
    let Some(fault) = run.exit.as_ref().and_then(|exit| exit.fault.as_ref()) else {
        return if has_shut_down(run) { ", after StarPU's shutdown" } else { "" }.into();
    };
    let task = match running_tasks(run).0 {
        Some(name) => format!(" in task {}", quoted(name)),
        None if fault.worker.is_none() => " outside any task".into(),
        None => String::new(),
    };
    match frames_that_matter(&fault.frames) {
        frames if frames.is_empty() => task,
        frames => format!("{task}, at {frames}"),
    }
}

/// The task on the faulting thread, and the others with the youngest first.
fn running_tasks(run: &Run) -> (Option<&str>, Vec<&str>) {
    let faulting_worker = run.exit.as_ref().and_then(|exit| exit.fault.as_ref()?.worker);
    let workers = run.snapshot.worker_details.iter();
    let mut tasks: Vec<_> =
        workers.flat_map(|worker| worker.running.iter().map(|task| (worker.id, task))).collect();
    tasks.sort_by(|a, b| b.1.since_seconds.total_cmp(&a.1.since_seconds));
    // A GPU worker's thread was launching its latest task.
    let faulting = tasks.iter().position(|(worker, _)| Some(*worker) == faulting_worker);
    let faulting = faulting.map(|at| &*tasks.remove(at).1.name);
    (faulting, tasks.into_iter().map(|(_, task)| &*task.name).collect())
}

fn while_running(tasks: &[&str], is_beside_another: bool) -> String {
    let mut names = Vec::new();
    for name in tasks.iter().take(MOST_TASKS).map(|name| quoted(name)) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let too = if is_beside_another { " too" } else { "" };
    match (tasks.len(), list_of(names)) {
        (0, _) => String::new(),
        (1, name) => format!(", while task {name} was running{too}"),
        (count, names) => format!(", while {count} tasks were running{too}: {names}"),
    }
}

/// For how long no task had ended when the run did, if that is far beyond its tasks' lengths.
pub(super) fn silent_seconds(run: &Run) -> Option<f64> {
    let figures = &run.snapshot;
    let longest = figures.task_details.iter().filter_map(|task| task.max_seconds);
    let usual = longest.fold(0.0, f64::max) * TELLING_SILENCE_FACTOR;
    let silence = figures.elapsed_seconds - figures.last_task_seconds?;
    (figures.phase == Phase::Running && silence >= usual.max(TELLING_SILENCE_SECONDS))
        .then_some(silence)
}

pub(super) fn silence_sentence(seconds: Option<f64>) -> String {
    let sentence = |seconds| format!(" No task had ended in the last {}.", duration(seconds));
    seconds.map(sentence).unwrap_or_default()
}

fn silence(run: &Run) -> String {
    silence_sentence(silent_seconds(run))
}
