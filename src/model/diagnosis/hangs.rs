//! A job that makes no progress: a task that does not end, or tasks that do not start.

use serde::{Deserialize, Serialize};

use super::rule::{Evidence, Finding, Judges, Rule};
use super::threads::Application;
use super::waits_for::fetching;
use super::{Scope, WaitKind, WaitsFor, quoted, untraced, waits_for};
use crate::base::{self, copy_fields};
use crate::model::anomaly::Anomaly;
use crate::model::vocabulary::Phase;
use crate::model::{Execution, Model, Worker, seconds};
use crate::starpu::Classes;
use crate::text::duration;

#[derive(Default, Deserialize, Serialize)]
pub(super) struct LastProgress {
    /// The latest time at which the job is not known to have been blocked.
    unblocked: u64,
    damaged_bytes: u64,
    /// A task that began earlier may have ended in a damaged part of the trace.
    whole_since: u64,
}

impl LastProgress {
    pub fn tick(&mut self, model: &Model, time: u64) {
        if !is_idle(model) || pending(model) == 0 {
            self.note(time);
        }
        let damaged_bytes = model.anomalies().get(Anomaly::DamagedBytes);
        if damaged_bytes != self.damaged_bytes {
            self.damaged_bytes = damaged_bytes;
            self.whole_since = time;
        }
    }

    pub fn note(&mut self, time: u64) {
        self.unblocked = time;
    }

    /// Whether the trace can show a hang at all.
    fn can_tell(&self, model: &Model) -> bool {
        let new_damage = model.anomalies().get(Anomaly::DamagedBytes) != self.damaged_bytes;
        model.phase() == Phase::Running && model.classes().has(Classes::TASK) && !new_damage
    }
}

pub(super) const STUCK_TASK: Rule = Rule::new("stuck_task", Judges::Progress, stuck_task);
pub(super) const STALLED: Rule = Rule::new("stalled", Judges::Progress, stalled);

fn stuck_task(evidence: &Evidence) -> Option<Finding> {
    let Evidence { diagnoser, model, until, scope, .. } = *evidence;
    let thresholds = evidence.thresholds();
    if !diagnoser.progress.can_tell(model) {
        return None;
    }
    let is_working = |worker: &Worker| {
        diagnoser.threads.is_working(model, worker, until, thresholds.stuck_after.0 / 2)
    };
    let overdue = |worker: &Worker, task: &Execution| {
        let age = until.saturating_sub(task.start);
        if task.start < diagnoser.progress.whole_since || age < thresholds.stuck_after.0 {
            return false;
        }
        match model.longest_task(task.name, worker.kind) {
            Some(usual) => age as f64 >= usual as f64 * thresholds.stuck_factor.0,
            None => age >= thresholds.working_after.0 || !is_working(worker),
        }
    };
    // On a GPU, the later tasks only wait behind the first.
    let running = model
        .workers()
        .iter()
        .filter_map(|worker| model.running_on(worker).first().map(|task| (worker, task)));
    let stuck: Vec<_> = running.filter(|&(worker, task)| overdue(worker, task)).collect();
    let &(worker, task) = stuck.iter().min_by_key(|(_, task)| task.start)?;
    let (opening, has) = match scope {
        Scope::Now => ("Task", "has"),
        Scope::LatestRecords => ("At the latest record, task", "had"),
        Scope::WholeRun => ("When the trace ends, task", "has"),
    };
    let usual = match model.longest_task(task.name, worker.kind) {
        Some(time) => format!("the longest before it took {}", duration(seconds(time))),
        None => format!("none of that name {has} ever ended"),
    };
    let source = diagnoser.graph.source_of(task.job);
    let place = source.as_ref().map(|source| format!("; it was submitted at {source}"));
    let others = match stuck.len() - 1 {
        0 => String::new(),
        1 => "; 1 more worker is stuck".into(),
        more => format!("; {more} more workers are stuck"),
    };
    let message = format!(
        "{opening} {} {has} been running on {} for {}, and {usual}{}{others}.",
        quoted(model, task.name),
        worker.name,
        duration(seconds(until - task.start)),
        place.unwrap_or_default(),
    );
    let advice = match scope {
        Scope::WholeRun => {
            "Look for what that task can wait for. If it is meant to be this long, raise stuck_after."
        }
        _ => {
            "Look at the stack of that worker's thread, which `fxtail run` takes. If the task is \
             meant to be this long, raise stuck_after."
        }
    };
    Some(Finding::new(message, advice).waiting_for(WaitsFor {
        jobs: vec![task.job],
        task: Some(model.name(task.name).to_string()),
        source,
        since_seconds: seconds(task.start),
        ..WaitsFor::default()
    }))
}

fn stalled(evidence: &Evidence) -> Option<Finding> {
    let Evidence { diagnoser, model, until, scope, .. } = *evidence;
    let thresholds = evidence.thresholds();
    if model.phase() == Phase::Paused {
        return untraced::deadlock(evidence);
    }
    let progress = &diagnoser.progress;
    // Damage may hide the ends of the tasks that seem to be pending.
    let trusted = scope != Scope::LatestRecords && progress.damaged_bytes == 0;
    if !trusted || !progress.can_tell(model) || !is_idle(model) {
        return None;
    }
    let pending = pending(model);
    // With no task pending, messages and acquisitions are progress too.
    let moved = if pending > 0 { progress.unblocked } else { diagnoser.graph.last_step() };
    let since = moved.max(model.executed.last_end.unwrap_or(0));
    let blocked_for = until.saturating_sub(since);
    if blocked_for < thresholds.stalled_after.0 {
        return None;
    }
    let application = diagnoser.threads.application(model, until, thresholds.stalled_after.0);
    let is_busy = matches!(application, Application::Working | Application::Elsewhere);
    // Without a task, a busy application is starting up, however long that takes.
    if is_busy && (blocked_for < thresholds.working_after.0 || diagnoser.graph.began().is_none()) {
        return None;
    }
    let mut cause = waits_for::explain(evidence, pending, application);
    if pending == 0 && cause.root.kind == WaitKind::Unknown {
        // In the trace alone this is a serial phase, and on a rank it may be a wait at a barrier.
        let may_wait_for_ranks = model.rank().is_some() && blocked_for < thresholds.working_after.0;
        if application == Application::Unknown || may_wait_for_ranks {
            return None;
        }
    }
    cause.root.since_seconds = seconds(since);
    let pending = match pending {
        0 => "none is".into(),
        1 => "1 is".into(),
        count => format!("{count} are"),
    };
    let opening = if scope == Scope::Now { "No" } else { "When the trace ends, no" };
    let span = duration(seconds(blocked_for));
    let message =
        format!("{opening} task has run for {span}, and {pending} pending{}.", cause.clause);
    Some(Finding::new(message, cause.advice).waiting_for(cause.root))
}

/// No task runs, not even one that began before a pause.
fn is_idle(model: &Model) -> bool {
    model.executed.running == 0 && model.workers().iter().all(|worker| worker.suspended.is_empty())
}

fn pending(model: &Model) -> u64 {
    model.queue.waiting() + fetching(model)
}

impl LastProgress {
    pub fn to_base(&self) -> base::HangFacts {
        copy_fields!(self, base::HangFacts { unblocked, damaged_bytes, whole_since })
    }

    pub fn from_base(saved: base::HangFacts) -> LastProgress {
        copy_fields!(saved, LastProgress { unblocked, damaged_bytes, whole_since })
    }
}
