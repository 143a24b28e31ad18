//! What a snapshot says of the task graph. Times are seconds.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::starpu::WorkerKind;
use crate::text::named::named_enum;

/// How fast the tasks that have ended could have run, and what held them up.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct GraphFigures {
    /// The sum of the tasks' times. A parallel task counts once.
    pub work_seconds: f64,
    /// The heaviest chain of task times along data, task and tag dependencies.
    pub critical_path_seconds: f64,
    /// The least time in which these workers could do the work, were there no dependencies. Each
    /// name is shared among the kinds of worker that ran it, at its mean time on each.
    pub area_bound_seconds: f64,
    /// From the first task's submission to the last one's end, without the time that was not traced.
    pub span_seconds: f64,
    /// Part of the graph is unknown, so the true critical path may be longer.
    pub partial: bool,
    /// How far the run is from the larger bound.
    pub sentence: String,
    pub chain: ChainFigures,
    /// How many tasks took longer than Q3 + 1.5 (Q3 - Q1) of their name, data footprint and kind of
    /// worker.
    pub outlier_tasks: u64,
    /// The five names with the costliest outliers, worst first.
    pub outliers: Vec<OutlierFigures>,
    /// Names an outlier that took three medians and 1% of the span.
    pub outlier_sentence: Option<String>,
    /// How many tasks had ended at each fiftieth of the time from the first submission to the last
    /// end. Empty until the run is over. A later run's `--like` reads it.
    pub progress: Vec<u64>,
    /// In a job's graph, if a worker has waited for a message.
    pub messages: Option<MessageFigures>,
}

/// The time for which workers had no task until a message gave them one.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct MessageFigures {
    /// Until the message was sent. A sender is not blamed for the time in which it waited itself.
    pub late_sender_seconds: f64,
    /// After that. It includes the delay of the receiver's MPI thread.
    pub network_seconds: f64,
    /// Within the larger of the two.
    pub costliest: LateMessage,
}

/// The messages that one rank sent after tasks of one name, and the longest wait for one of them.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LateMessage {
    pub sender: u32,
    /// `None` if the data had waited for the application, or for another message.
    pub task: Option<Arc<str>>,
    pub total_seconds: f64,
    pub receiver: u32,
    /// Their name, their coordinates, or else their MPI tag, as part of a sentence.
    pub data: String,
    pub seconds: f64,
}

/// The chain that held the run up: the last task, what released it, and so on back to the first.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct ChainFigures {
    /// The time of the chain's own tasks, largest first.
    pub tasks: Vec<ChainTasks>,
    /// Ready, and waiting for a worker or in the runtime. In a job that keeps all workers busy,
    /// this is most of the chain.
    pub worker_wait_seconds: f64,
    /// Waiting for its input on a worker.
    pub transfer_seconds: f64,
    /// Waiting for the application to submit a task or to release data.
    pub submission_seconds: f64,
    /// Waiting for an MPI message. In a job's chain, only from when it was sent and its receive had
    /// begun.
    pub message_seconds: f64,
    /// In a job's chain: data were ready to be sent, and MPI's thread had not sent them yet.
    pub sending_seconds: f64,
    /// Empty where the chain does not explain a gap between the run and its bounds.
    pub sentence: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ChainTasks {
    pub name: Arc<str>,
    pub seconds: f64,
}

/// A part of that chain, for the timeline. From `start` to `end` it ran a task on a worker.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ChainStep {
    pub start_seconds: f64,
    pub end_seconds: f64,
    /// The worker's id.
    pub worker: u32,
    pub name: Arc<str>,
    /// For how long the chain waited just before, and what took most of that time.
    #[serde(default)]
    pub wait_seconds: f64,
    pub waited_for: ChainWait,
}

named_enum! {
    pub enum ChainWait {
        Worker = "worker",
        Transfer = "transfer",
        Submission = "submission",
        Message = "message",
    }
}

/// The outliers of one task name on one kind of worker.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct OutlierFigures {
    pub name: Arc<str>,
    pub kind: WorkerKind,
    pub count: u64,
    /// The count rests on the quartiles of a part of the tasks.
    pub estimated: bool,
    pub median_seconds: f64,
    /// A longer task is an outlier.
    pub limit_seconds: f64,
    pub longest: OutlierTask,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct OutlierTask {
    pub job: u64,
    pub seconds: f64,
    pub start_seconds: f64,
    /// As in the Paje file: "CPU3".
    pub worker: Arc<str>,
    pub iteration: Option<i64>,
    /// Like "0x600".
    pub tag: Option<String>,
    /// Where it was submitted, like "solver.c:42".
    pub source: Option<String>,
}
