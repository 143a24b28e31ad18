//! One rule for each cause of idle time.

use serde::{Deserialize, Serialize};

use super::quoted;
use super::rule::{Evidence, Finding, Judges, Rule};
use super::sums::Bottleneck;
use super::sums::MOST_BOTTLENECKS;
use super::sums::Sums;
use super::sums::{bottlenecks_from_base, bottlenecks_to_base};
use super::thresholds::Share;
use crate::base::{self, List};
use crate::model::Validator;
use crate::model::vocabulary::IdleReason;
use crate::model::{Execution, Model, NameId, seconds};
use crate::text::{duration, percent};

/// A task that alone has held up the job for this long is worth naming.
const LONG_TASK: u64 = 5_000_000_000;
/// Workers that are busy for less than this share have as good as no task.
const HARDLY_BUSY: f64 = 0.001;
const MOST_OF_A_LOSS: f64 = 0.6;

/// Gives what follows "Workers lost 40% of their time", and what to try.
type Explain = fn(&Model, &Sums) -> (String, &'static str);

pub(super) const SUBMISSION: Rule =
    Rule::new(IdleReason::Submission.name(), Judges::Span, |evidence| {
        judge(evidence, IdleReason::Submission, evidence.thresholds().submission, submission)
    });

pub(super) const THROTTLED: Rule =
    Rule::new(IdleReason::Throttled.name(), Judges::Span, |evidence| {
        judge(evidence, IdleReason::Throttled, evidence.thresholds().throttled, throttled)
    });

pub(super) const SYNCHRONISATION: Rule =
    Rule::new(IdleReason::Synchronisation.name(), Judges::Span, |evidence| {
        judge(
            evidence,
            IdleReason::Synchronisation,
            evidence.thresholds().synchronisation,
            synchronisation,
        )
    });

pub(super) const IMBALANCE: Rule =
    Rule::new(IdleReason::Imbalance.name(), Judges::Span, |evidence| {
        judge(evidence, IdleReason::Imbalance, evidence.thresholds().imbalance, imbalance)
    });

pub(super) const LOW_PARALLELISM: Rule =
    Rule::new(IdleReason::LowParallelism.name(), Judges::Span, |evidence| {
        judge(
            evidence,
            IdleReason::LowParallelism,
            evidence.thresholds().low_parallelism,
            low_parallelism,
        )
    });

pub(super) const MPI_WAIT: Rule = Rule::new(IdleReason::MpiWait.name(), Judges::Span, |evidence| {
    judge(evidence, IdleReason::MpiWait, evidence.thresholds().mpi_wait, mpi_wait)
});

pub(super) const DATA_LOCKS: Rule =
    Rule::new(IdleReason::DataLocks.name(), Judges::Span, |evidence| {
        judge(evidence, IdleReason::DataLocks, evidence.thresholds().data_locks, data_locks)
    });

pub(super) const TRANSFERS: Rule =
    Rule::new(IdleReason::Transfers.name(), Judges::Span, |evidence| {
        judge(evidence, IdleReason::Transfers, evidence.thresholds().transfers, transfers)
    });

pub(super) const OVERHEAD: Rule =
    Rule::new(IdleReason::Overhead.name(), Judges::Span, |evidence| {
        judge(evidence, IdleReason::Overhead, evidence.thresholds().overhead, overhead)
    });

fn judge(
    evidence: &Evidence,
    reason: IdleReason,
    threshold: Share,
    explain: Explain,
) -> Option<Finding> {
    let Evidence { model, sums, .. } = *evidence;
    let share = sums.lost_to(reason);
    // With no task at all, the graph is blocked rather than narrow: a stall, if it lasts.
    let blocked =
        reason == IdleReason::LowParallelism && model.executed.running == 0 && sums.tasks < 1.0;
    let threshold = if evidence.recurs { for_recurring(threshold.0) } else { threshold.0 };
    if share < threshold || blocked {
        return None;
    }
    let culprit = long_task(model, sums, reason);
    let (cause, advice) = culprit.unwrap_or_else(|| explain(model, sums));
    let message = format!("{} lost {} of their time {cause}.", sums.subject(), percent(share));
    Some(Finding::new(message, advice).costing(share))
}

/// The threshold for a loss that returns as a lull in every iteration: 15% in place of 25%.
fn for_recurring(threshold: f64) -> f64 {
    (threshold - 0.1).max(threshold * 0.6)
}

/// Which tasks ran while the other workers waited for tasks. It is sampled at each tick.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Bottlenecks {
    /// In order of appearance, so that an index means the same in all of a run's sums.
    lost: Vec<Bottleneck>,
    idle_at_tick: [f64; IdleReason::ALL.len()],
}

impl Bottlenecks {
    pub fn until(&self, model: &Model, run: &Sums) -> Vec<Bottleneck> {
        let mut lost = self.lost.clone();
        let Some(task) = oldest_task(model) else { return lost };
        for reason in
            [IdleReason::LowParallelism, IdleReason::Synchronisation, IdleReason::Throttled]
        {
            let time = run.idle[reason as usize] - self.idle_at_tick[reason as usize];
            let has_room = lost.len() < MOST_BOTTLENECKS;
            match lost.iter_mut().find(|known| (known.0, known.1) == (reason, task.name)) {
                Some(known) => known.2 += time,
                None if has_room && time > 0.0 => lost.push((reason, task.name, time)),
                None => {}
            }
        }
        lost
    }

    pub fn tick(&mut self, run: &Sums) {
        self.lost.clone_from(&run.bottlenecks);
        self.idle_at_tick = run.idle;
    }
}

fn oldest_task(model: &Model) -> Option<&Execution> {
    let running = model.workers().iter().flat_map(|worker| model.running_on(worker));
    running.min_by_key(|task| task.start)
}

/// The name of the tasks that ran during most of a loss, if those of one name did.
fn bottleneck(sums: &Sums, reason: IdleReason) -> Option<NameId> {
    let most = sums.lost_to(reason) * sums.observed * MOST_OF_A_LOSS;
    let found = sums.bottlenecks.iter().find(|known| known.0 == reason && known.2 >= most);
    found.map(|&(_, name, _)| name)
}

fn mostly_behind(model: &Model, sums: &Sums, reason: IdleReason) -> String {
    match bottleneck(sums, reason) {
        None | Some(NameId::UNKNOWN | NameId::OTHER) => String::new(),
        Some(name) => format!(", mostly behind {} tasks", quoted(model, name)),
    }
}

fn submission(model: &Model, sums: &Sums) -> (String, &'static str) {
    let has_no_work = sums.share(sums.busy) < HARDLY_BUSY;
    if has_no_work && model.queue.waiting() > 0 && model.queue.ready == 0 {
        return (
            "to a serial phase, in which the pending tasks wait for the application".into(),
            "If it holds data by starpu_data_acquire, copy that and release it, or turn the work \
             into a task.",
        );
    }
    if has_no_work && model.queue.waiting() == 0 {
        return (
            "to a serial phase, in which the application gave them next to no work".into(),
            "If it lasts, see what the main thread does (input, output, an MPI call), and turn that \
             into tasks.",
        );
    }
    (
        "waiting for the application to submit tasks".into(),
        "Submit further ahead: move serial work and starpu_data_acquire out of the submission loop, \
         give its thread a core (STARPU_MAIN_THREAD_BIND=1), or use larger tasks.",
    )
}

fn throttled(_: &Model, _: &Sums) -> (String, &'static str) {
    (
        "without tasks while StarPU throttled the application's submissions".into(),
        "Raise STARPU_LIMIT_MIN_SUBMITTED_TASKS and STARPU_LIMIT_MAX_SUBMITTED_TASKS well above the \
         number of workers.",
    )
}

fn synchronisation(model: &Model, sums: &Sums) -> (String, &'static str) {
    (
        format!(
            "without tasks while the application waited for earlier ones{}",
            mostly_behind(model, sums, IdleReason::Synchronisation)
        ),
        "Take starpu_task_wait_for_all, starpu_task_wait and synchronous tasks out of the loop, and \
         let the data dependencies order the tasks.",
    )
}

fn imbalance(_: &Model, sums: &Sums) -> (String, &'static str) {
    let advice = if sums.of_gpus {
        "Check that the codelets have a GPU implementation and a calibrated performance model, and \
         try STARPU_SCHED=dmdas."
    } else {
        "Check for tasks that are bound to a worker or a context, and for more threads than cores; \
         try a scheduler that steals work (STARPU_SCHED=lws)."
    };
    ("asleep while tasks were ready".into(), advice)
}

/// The task that has lately been all that happens: a hang, too young to be called stuck.
fn long_task(model: &Model, sums: &Sums, reason: IdleReason) -> Option<(String, &'static str)> {
    let time = sums.time;
    let task = oldest_task(model).filter(|task| bottleneck(sums, reason) == Some(task.name))?;
    let quiet_since = task.start.max(model.executed.last_end.unwrap_or(0));
    (time.saturating_sub(quiet_since) >= LONG_TASK).then(|| {
        let name = quoted(model, task.name);
        let age = duration(seconds(time - task.start));
        (
            format!("without tasks, and now wait for task {name}, which has run for {age}"),
            "If that task should have ended, it may be stuck. If not, split it into smaller ones.",
        )
    })
}

fn low_parallelism(model: &Model, sums: &Sums) -> (String, &'static str) {
    let commutes = sums.lost_to(IdleReason::DataLocks) > 0.0;
    let advice = if commutes {
        "Split the data into more blocks, or run on fewer workers."
    } else {
        "Split the data into more blocks, give the critical path priority, use STARPU_COMMUTE or \
         STARPU_REDUX for accumulations, or run on fewer workers."
    };
    let behind = mostly_behind(model, sums, IdleReason::LowParallelism);
    (format!("to dependencies{behind}: none of the submitted tasks was ready"), advice)
}

fn data_locks(_: &Model, _: &Sums) -> (String, &'static str) {
    (
        "while tasks with STARPU_COMMUTE, whose dependencies were done, waited for locks on their data"
            .into(),
        "Assign that data to an arbiter (starpu_data_assign_arbiter), so that a task takes all its \
         locks at once. If many tasks need the same data, split it into more blocks.",
    )
}

fn mpi_wait(_: &Model, _: &Sums) -> (String, &'static str) {
    (
        "waiting for data from other ranks".into(),
        "See whether the job's own diagnosis names a slow rank, which alone looks the healthiest. \
         If not, check the data distribution and the network.",
    )
}

fn transfers(_: &Model, _: &Sums) -> (String, &'static str) {
    (
        "waiting for their tasks' input to be transferred".into(),
        "Try a scheduler that prefetches and keeps data local (STARPU_SCHED=dmdar), pinned memory \
         (starpu_malloc), or more work per byte.",
    )
}

fn overhead(_: &Model, sums: &Sums) -> (String, &'static str) {
    let mean = (sums.tasks >= 1.0).then(|| sums.busy / sums.tasks);
    let tasks = mean.map(|mean| format!(", around tasks of {} on average", duration(mean / 1e9)));
    let advice = if sums.has_short_tasks() {
        "Use larger tasks, of a millisecond or more. Tracing adds to the cost of each."
    } else {
        "Look for slow callbacks, a costly scheduler, more threads than cores, or frequent flushes \
         of the trace (STARPU_TRACE_BUFFER_SIZE)."
    };
    (format!("in the runtime{}", tasks.unwrap_or_default()), advice)
}

impl Bottlenecks {
    pub fn to_base(&self) -> base::Bottlenecks {
        base::Bottlenecks {
            lost: bottlenecks_to_base(&self.lost),
            idle_at_tick: List::of(&self.idle_at_tick),
        }
    }

    pub fn from_base(saved: base::Bottlenecks, valid: &Validator) -> base::Result<Bottlenecks> {
        valid.sums(saved.idle_at_tick.iter().copied())?;
        Ok(Bottlenecks {
            lost: bottlenecks_from_base(saved.lost, valid)?,
            idle_at_tick: valid.by_idle_reason(&saved.idle_at_tick)?,
        })
    }
}
