//! One rule for each cause of idle time.

use serde::{Deserialize, Serialize};

use super::rule::{Evidence, Finding, Judges, Rule};
use super::sums::Sums;
use super::thresholds::Share;
use super::{Thresholds, quoted};
use crate::model::vocabulary::IdleReason;
use crate::model::{Model, seconds};
use crate::text::{duration, percent};

/// Below this mean task time, in nanoseconds, StarPU's own cost per task shows.
const SHORT_TASK: f64 = 200_000.0;
/// A task that alone has held up the job for this long is worth naming.
const LONG_TASK: u64 = 5_000_000_000;
/// Workers that are busy for less than this share have as good as no task.
const HARDLY_BUSY: f64 = 0.001;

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
    use IdleReason::{LowParallelism, Submission, Synchronisation, Throttled};
    let Evidence { model, sums, .. } = *evidence;
    let share = sums.lost_to(reason);
    // With no task at all, the graph is blocked rather than narrow: a stall, if it lasts.
    let blocked = reason == LowParallelism && model.executed.running == 0 && sums.tasks < 1.0;
    let excused = if reason == Submission { sums.excused } else { 0.0 };
    if share - sums.share(excused) < threshold.0 || blocked {
        return None;
    }
    let culprit = match reason {
        LowParallelism | Synchronisation | Throttled => long_task(model, sums.time),
        _ => None,
    };
    let (cause, advice) = culprit.unwrap_or_else(|| explain(model, sums));
    let message = format!("{} lost {} of their time {cause}.", sums.subject(), percent(share));
    Some(Finding::new(message, advice).costing(share))
}

/// The time without submissions before the first task and after the last. Every program has some,
/// and it would be the main finding of every short run.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct StartAndShutdown {
    before_first_task: f64,
    /// The count of ended tasks at the latest tick, and the time lost when it last changed.
    latest: (u64, f64),
}

impl StartAndShutdown {
    pub fn tick(&mut self, model: &Model, sums: &Sums) {
        let executed = &model.executed;
        let lost = sums.idle[IdleReason::Submission as usize];
        if executed.total + executed.running == 0 {
            self.before_first_task = lost;
        } else if executed.total != self.latest.0 || executed.running > 0 {
            self.latest = (executed.total, lost);
        }
    }

    /// At most the warm-up time at each end of the whole run.
    pub fn excused(&self, model: &Model, run: &Sums, thresholds: &Thresholds) -> f64 {
        let (tasks, lost_then) = self.latest;
        let after_last_task = if tasks > 0 && tasks == model.executed.total {
            run.idle[IdleReason::Submission as usize] - lost_then
        } else {
            0.0
        };
        let most = thresholds.warm_up.0 as f64 * f64::from(run.workers);
        self.before_first_task.min(most) + after_last_task.min(most)
    }
}

fn submission(model: &Model, sums: &Sums) -> (String, &'static str) {
    if sums.share(sums.busy) < HARDLY_BUSY && model.queue.waiting() == 0 {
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

fn synchronisation(_: &Model, _: &Sums) -> (String, &'static str) {
    (
        "without tasks while the application waited for earlier ones".into(),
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
fn long_task(model: &Model, time: u64) -> Option<(String, &'static str)> {
    let running = model.workers().iter().flat_map(|worker| model.running_on(worker));
    let task = running.min_by_key(|task| task.start)?;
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

fn low_parallelism(_: &Model, _: &Sums) -> (String, &'static str) {
    (
        "to dependencies: enough tasks were submitted, but none was ready".into(),
        "Split the data into more blocks, give the critical path priority, use STARPU_COMMUTE or \
         STARPU_REDUX for accumulations, or run on fewer workers.",
    )
}

fn mpi_wait(_: &Model, _: &Sums) -> (String, &'static str) {
    (
        "waiting for data from other ranks".into(),
        "Compare busy shares and task times across ranks: the one that holds up the others looks \
         the healthiest. Then check the data distribution and the network.",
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
    let advice = if mean.is_some_and(|mean| mean < SHORT_TASK) {
        "Use larger tasks, of a millisecond or more. Tracing adds to the cost of each."
    } else {
        "Look for slow callbacks, a costly scheduler, more threads than cores, or frequent flushes \
         of the trace (STARPU_TRACE_BUFFER_SIZE)."
    };
    (format!("in the runtime{}", tasks.unwrap_or_default()), advice)
}
