//! One rule for each cause of idle time.

use super::sums::Sums;
use super::thresholds::Share;
use super::{Diagnosis, Thresholds, quoted};
use crate::model::vocabulary::IdleReason;
use crate::model::{Model, seconds};
use crate::text::{duration, percent};

/// Below this mean task time, in nanoseconds, StarPU's own cost per task shows.
const SHORT_TASK: f64 = 200_000.0;
/// A task that alone has held up the job for this long is worth naming.
const LONG_TASK: u64 = 5_000_000_000;
/// Workers that are busy for less than this share have as good as no task.
const HARDLY_BUSY: f64 = 0.001;

pub(super) struct Rule {
    reason: IdleReason,
    threshold: fn(&Thresholds) -> Share,
    /// What follows "Workers lost 40% of their time", and what to try.
    explain: fn(&Model, &Sums) -> (String, &'static str),
}

pub(super) const RULES: [Rule; 8] = [
    Rule { reason: IdleReason::Submission, threshold: |t| t.submission, explain: submission },
    Rule { reason: IdleReason::Throttled, threshold: |t| t.throttled, explain: throttled },
    Rule {
        reason: IdleReason::Synchronisation,
        threshold: |t| t.synchronisation,
        explain: synchronisation,
    },
    Rule { reason: IdleReason::Imbalance, threshold: |t| t.imbalance, explain: imbalance },
    Rule {
        reason: IdleReason::LowParallelism,
        threshold: |t| t.low_parallelism,
        explain: low_parallelism,
    },
    Rule { reason: IdleReason::MpiWait, threshold: |t| t.mpi_wait, explain: mpi_wait },
    Rule { reason: IdleReason::Transfers, threshold: |t| t.transfers, explain: transfers },
    Rule { reason: IdleReason::Overhead, threshold: |t| t.overhead, explain: overhead },
];

impl Rule {
    pub fn judge(&self, model: &Model, sums: &Sums, thresholds: &Thresholds) -> Option<Diagnosis> {
        let share = sums.lost_to(self.reason);
        // With no task at all, the graph is blocked rather than narrow: a stall, if it lasts.
        let blocked = self.reason == IdleReason::LowParallelism
            && model.executed.running == 0
            && sums.tasks < 1.0;
        let excused = if self.reason == IdleReason::Submission { sums.excused } else { 0.0 };
        (share - sums.share(excused) >= (self.threshold)(thresholds).0 && !blocked).then(|| {
            use IdleReason::{LowParallelism, Synchronisation, Throttled};
            let waits_for_tasks =
                matches!(self.reason, LowParallelism | Synchronisation | Throttled);
            let culprit = long_task(model, sums.time).filter(|_| waits_for_tasks);
            let (evidence, advice) = culprit.unwrap_or_else(|| (self.explain)(model, sums));
            let message =
                format!("{} lost {} of their time {evidence}.", sums.subject(), percent(share));
            Diagnosis {
                name: self.reason.name(),
                critical: false,
                share: Some(share),
                message,
                advice,
            }
        })
    }
}

/// The time without submissions before the first task and after the last. Every program has some,
/// and it would be the main finding of every short run.
#[derive(Default)]
pub(super) struct Fringes {
    before_first_task: f64,
    /// The count of ended tasks at the latest tick, and the time lost when it last changed.
    latest: (u64, f64),
}

impl Fringes {
    pub fn tick(&mut self, model: &Model, sums: &Sums) {
        let (executed, lost) = (&model.executed, sums.idle[IdleReason::Submission as usize]);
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
        let (name, age) = (quoted(model, task.name), duration(seconds(time - task.start)));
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
