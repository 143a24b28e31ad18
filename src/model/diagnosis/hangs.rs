//! A job that makes no progress: a task that does not end, or tasks that do not start.

use serde::{Deserialize, Serialize};

use super::rule::{Evidence, Finding, Judges, Rule};
use super::{Scope, quoted};
use crate::model::anomaly::Anomaly;
use crate::model::vocabulary::{Phase, WorkerState};
use crate::model::{Execution, Model, NameId, Worker, seconds};
use crate::starpu::{Classes, WorkerKind};
use crate::text::duration;

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Progress {
    /// The latest time at which the job is not known to have been blocked.
    unblocked: u64,
    damaged_bytes: u64,
    /// A task that began earlier may have ended in a damaged part of the trace.
    whole_since: u64,
}

impl Progress {
    pub fn tick(&mut self, model: &Model, time: u64) {
        if !is_blocked(model) {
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
    let Evidence { model, until, scope, .. } = *evidence;
    let progress = &evidence.diagnoser.progress;
    let thresholds = evidence.thresholds();
    if !progress.can_tell(model) {
        return None;
    }
    let overdue = |worker: &Worker, task: &Execution| {
        let age = until.saturating_sub(task.start);
        let usual = || longest(model, task.name, worker.kind).unwrap_or(0) as f64;
        task.start >= progress.whole_since
            && age >= thresholds.stuck_after.0
            && age as f64 >= usual() * thresholds.stuck_factor.0
    };
    // On a GPU, the later tasks only wait behind the first.
    let running = model
        .workers()
        .iter()
        .filter_map(|worker| model.running_on(worker).first().map(|task| (worker, task)));
    let stuck: Vec<_> = running.filter(|(worker, task)| overdue(worker, task)).collect();
    let (worker, task) = stuck.iter().min_by_key(|(_, task)| task.start)?;
    let (opening, has) = match scope {
        Scope::Now => ("Task", "has"),
        Scope::LatestRecords => ("At the latest record, task", "had"),
        Scope::WholeRun => ("When the trace ends, task", "has"),
    };
    let usual = match longest(model, task.name, worker.kind) {
        Some(time) => format!("the longest before it took {}", duration(seconds(time))),
        None => format!("none of that name {has} ever ended"),
    };
    let others = match stuck.len() - 1 {
        0 => String::new(),
        1 => "; 1 more worker is stuck".into(),
        more => format!("; {more} more workers are stuck"),
    };
    Some(Finding::new(
        format!(
            "{opening} {} {has} been running on {} for {}, and {usual}{others}.",
            quoted(model, task.name),
            worker.name,
            duration(seconds(until - task.start)),
        ),
        "See where that worker's thread is (gdb -p PID -batch -ex 'thread apply all bt'). If \
             the task is meant to be this long, raise stuck_after.",
    ))
}

fn stalled(evidence: &Evidence) -> Option<Finding> {
    let Evidence { model, until, scope, .. } = *evidence;
    let progress = &evidence.diagnoser.progress;
    let thresholds = evidence.thresholds();
    if !progress.can_tell(model) {
        return None;
    }
    let since = progress.unblocked.max(model.executed.last_end.unwrap_or(0));
    let blocked_for = until.saturating_sub(since);
    // Damage may hide the ends of the tasks that seem to be pending.
    let trusted = scope != Scope::LatestRecords && progress.damaged_bytes == 0;
    if !trusted || blocked_for < thresholds.stalled_after.0 || !is_blocked(model) {
        return None;
    }
    let (cause, advice) = if fetching(model) > 0 {
        (
            ": workers wait for their input",
            "Check the disk or the device that holds the data, and that a task's data fit in \
                 memory.",
        )
    } else if model.queue.ready > 0 {
        (
            ", some of them ready",
            "Check for starpu_pause without starpu_resume, and for tasks that no worker of \
                 their context can run.",
        )
    } else if model.rank().is_some() {
        (
            ", perhaps held up by another rank",
            "Look for a rank that is stuck or dead, and for a receive that no rank sends to.",
        )
    } else {
        (
            ", none of them ready",
            "Look for data that are acquired and never released, a tag that is never notified, \
                 or a dependency on a task that was never submitted.",
        )
    };
    let pending = match model.queue.waiting() + fetching(model) {
        1 => "1 is".into(),
        count => format!("{count} are"),
    };
    let opening = if scope == Scope::Now { "No" } else { "When the trace ends, no" };
    let span = duration(seconds(blocked_for));
    let message = format!("{opening} task has run for {span}, and {pending} pending{cause}.");
    Some(Finding::new(message, advice))
}

/// Tasks are pending and none runs, not even one that began before a pause.
fn is_blocked(model: &Model) -> bool {
    model.executed.running == 0
        && model.queue.waiting() + fetching(model) > 0
        && model.workers().iter().all(|worker| worker.suspended.is_empty())
}

fn fetching(model: &Model) -> u64 {
    model.workers().iter().filter(|worker| worker.state == WorkerState::Fetching).count() as u64
}

/// The longest ended task of this name on this kind of worker, or else on any. A name beyond the
/// label limit is compared with the others that are.
fn longest(model: &Model, name: NameId, kind: WorkerKind) -> Option<u64> {
    let of = |name, kind: Option<WorkerKind>| {
        let groups = model.executed.groups.iter().filter(|group| {
            group.name == name
                && group.durations.count > 0
                && kind.is_none_or(|kind| group.kind == kind)
        });
        groups.map(|group| group.durations.max).max()
    };
    of(name, Some(kind)).or_else(|| of(name, None)).or_else(|| of(NameId::OTHER, None))
}
