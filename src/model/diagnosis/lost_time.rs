//! One rule for each cause of idle time.

use serde::{Deserialize, Serialize};

use super::gain::Cure;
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
/// With fewer tasks for each worker, no order of taking locks would keep all busy.
const FEW_TASKS: f64 = 10.0;
/// The most that the records between a task's start and its end take, in nanoseconds.
const RECORDS_IN_TASK: f64 = 3000.0;
const OVERLAP_MESSAGES: &str =
    "Split the data into more blocks, so that a rank has other tasks to run while it waits.";
const MORE_BLOCKS: &str = "Split the data into more blocks, so that more tasks can run at once.";
const SERIAL_PHASE: &str = "Turn what the application does meanwhile into tasks.";
const LARGER_TASKS: &str = "Use larger tasks, of a millisecond or more.";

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

pub(super) const TRACING: Rule = Rule::new(IdleReason::Tracing.name(), Judges::Span, |evidence| {
    judge(evidence, IdleReason::Tracing, evidence.thresholds().tracing, tracing)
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
    let threshold = if evidence.is_lenient { lenient(threshold.0) } else { threshold.0 };
    if share < threshold || blocked {
        return None;
    }
    let culprit = long_task(model, sums, reason);
    let (cause, advice) = culprit.unwrap_or_else(|| explain(model, sums));
    let message = format!("{} lost {} of their time {cause}.", sums.subject(), percent(share));
    let finding = Finding::new(message, advice).costing(share);
    Some(match reason {
        // Fewer tasks cure every loss that comes with each of them.
        _ if advice == LARGER_TASKS => {
            let in_tasks = sums.share(sums.tasks * RECORDS_IN_TASK);
            finding.costing_up_to(1.0).cured_by(Cure::ShortensTasks(in_tasks))
        }
        // The trace cannot tell how much faster a GPU would be at the tasks that it did not get.
        IdleReason::Imbalance if sums.of_gpus => Finding { most_lost: None, ..finding },
        IdleReason::Tracing => {
            let flushes = sums.share(sums.details.flushes);
            finding.costing_up_to(share.max(flushes)).cured_by(Cure::ShortensTasks(flushes))
        }
        IdleReason::LowParallelism | IdleReason::MpiWait | IdleReason::DataLocks => {
            finding.cured_by(Cure::ChangesGraph)
        }
        _ => finding,
    })
}

/// For a loss that recurs, or where workers are mostly idle: 25% becomes 15%.
fn lenient(threshold: f64) -> f64 {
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
            SERIAL_PHASE,
        );
    }
    if has_no_work && model.queue.waiting() == 0 {
        return (
            "to a serial phase, in which the application gave them next to no work".into(),
            SERIAL_PHASE,
        );
    }
    let advice = match sums.has_short_tasks() {
        true => LARGER_TASKS,
        false => "Submit further ahead: do the application's own work afterwards, or in tasks.",
    };
    ("waiting for the application to submit tasks".into(), advice)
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
        "Take the waits for tasks out of the loop, and let the data dependencies order the tasks.",
    )
}

fn imbalance(_: &Model, sums: &Sums) -> (String, &'static str) {
    let advice = if sums.of_gpus {
        "Let the GPUs take those tasks: they need a GPU implementation, and a scheduler that knows \
         its speed (STARPU_SCHED=dmdas)."
    } else {
        "Let any worker take those tasks: bind none to a worker or a context. If none is bound, the \
         workers may lack cores."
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
    // Splitting these would lose more than it gains.
    let advice = match sums.has_short_tasks() {
        true => "Run on fewer workers: these tasks are too short to be split.",
        false => MORE_BLOCKS,
    };
    let behind = mostly_behind(model, sums, IdleReason::LowParallelism);
    (format!("to dependencies{behind}: none of the submitted tasks was ready"), advice)
}

fn data_locks(_: &Model, sums: &Sums) -> (String, &'static str) {
    let advice = match sums.tasks < FEW_TASKS * f64::from(sums.workers) {
        true => MORE_BLOCKS,
        false => {
            "Assign that data to an arbiter (starpu_data_assign_arbiter), so that a task takes all \
             its locks at once."
        }
    };
    let cause = "while tasks with STARPU_COMMUTE, whose dependencies were done, waited for locks on \
                 their data";
    (cause.into(), advice)
}

fn mpi_wait(_: &Model, _: &Sums) -> (String, &'static str) {
    ("waiting for data from other ranks".into(), OVERLAP_MESSAGES)
}

fn transfers(_: &Model, _: &Sums) -> (String, &'static str) {
    (
        "waiting for their tasks' input to be transferred".into(),
        "Move less data for each task: keep the data on the memory node where they are used.",
    )
}

fn around_tasks(sums: &Sums) -> String {
    let mean = sums.mean_task().map(|mean| duration(mean / 1e9));
    mean.map(|mean| format!(", around tasks of {mean} on average")).unwrap_or_default()
}

fn overhead(model: &Model, sums: &Sums) -> (String, &'static str) {
    if sums.share(sums.details.callbacks) < sums.lost_to(IdleReason::Overhead) * MOST_OF_A_LOSS {
        return (format!("in the runtime{}", around_tasks(sums)), LARGER_TASKS);
    }
    let advice = match model.has_peers() {
        _ if sums.has_short_tasks() => LARGER_TASKS,
        true => {
            "Move the callbacks' work into tasks. If they have none, give MPI's thread a core of its \
             own: StarPU-MPI's callbacks wait for it."
        }
        false => "Move the callbacks' work into tasks.",
    };
    (format!("in callbacks{}", around_tasks(sums)), advice)
}

fn tracing(_: &Model, sums: &Sums) -> (String, &'static str) {
    let lost = sums.lost_to(IdleReason::Tracing);
    if sums.share(sums.details.held_by_flushes) >= lost * MOST_OF_A_LOSS {
        let advice = "Raise STARPU_TRACE_BUFFER_SIZE until the whole trace fits in it.";
        return ("to tracing itself, mostly while FxT wrote the trace".into(), advice);
    }
    let is_most = 2.0 * lost >= 1.0 - sums.share(sums.busy);
    let remark = if is_most { ": the measurement is most of the loss" } else { "" };
    (format!("to the cost of the trace's own records{}{remark}", around_tasks(sums)), LARGER_TASKS)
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
