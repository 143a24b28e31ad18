//! The figures of a run as known until some time. This is also the JSON of `summary` and the API.
//!
//! `None` means that the trace cannot tell. Times are seconds since the run's first record.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::account::Account;
use super::diagnosis::{Diagnosis, PastDiagnosis, RankPace};
use super::forecast::{Forecast, IterationFigures};
use super::graph::GraphFigures;
use super::phases::PhaseFigures;
use super::timeline::TimelineView;
use super::vocabulary::DURATION_BOUNDS;
use super::vocabulary::{Caveat, IdleReason, Phase, WorkerState};
use crate::starpu::{Release, WorkerKind};
use crate::text::count_of;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Snapshot {
    pub rank: Option<u32>,
    /// How many ranks the MPI job has.
    pub ranks: Option<u32>,
    /// Shared by the ranks of one MPI job. It is only a time in seconds, so jobs can collide.
    pub mpi_key: Option<u64>,
    /// The StarPU release whose record layout the trace shows, such as "1.4".
    #[serde(deserialize_with = "release_name")]
    pub layout: Option<ReleaseName>,
    /// The job records nothing of its shutdown if tracing is paused by then, as up to StarPU 1.3.
    #[serde(skip)]
    pub ends_unseen_in_pause: bool,
    pub phase: Phase,
    pub caveats: Vec<Caveat>,
    /// How many records were decoded.
    pub events: u64,
    /// The time until which these figures are known.
    pub elapsed_seconds: f64,
    /// Where the figures begin, if they are of a range of the run.
    pub from_seconds: Option<f64>,
    /// The time that the figures cover, without the pauses of tracing. A mean rate is over this.
    #[serde(default)]
    pub traced_seconds: f64,
    /// The first 64 spans that the program has asked to trace, while `run` kept tracing on.
    #[serde(default)]
    pub phases: Vec<PhaseFigures>,
    /// How many more there are.
    #[serde(default)]
    pub phases_left_out: u64,
    pub last_record_seconds: f64,
    /// When the latest task ended.
    pub last_task_seconds: Option<f64>,
    /// That of the latest submitted task that has started.
    pub iteration: Option<i64>,

    /// Tasks that were pushed to the scheduler, and are not yet taken.
    pub ready: Option<u64>,
    pub ready_peak: Option<u64>,
    /// StarPU's own count: submitted, and not yet taken by a worker. Unlike StarPU's tools, it lets
    /// go of a task that runs nowhere (as for asynchronous partitioning) once that is done.
    pub submitted: Option<u64>,
    /// The highest value of that count as StarPU's tools give it, so with all earlier tasks that
    /// ran nowhere.
    pub submitted_peak: Option<u64>,
    /// At the last record. In a run that has died, those that were cut short; 0 if it is lost.
    pub running: Option<u64>,
    pub tasks_submitted: Option<u64>,
    /// Executions count when they end. A parallel task counts once, and a recursive task, which
    /// only submits others, not at all.
    pub tasks_executed: Option<u64>,
    /// Executions by task name. Names beyond the cap are summed as "(other)". Bytes that are not
    /// UTF-8 become U+FFFD, and an empty name is "(empty)".
    pub tasks: Option<BTreeMap<Arc<str>, u64>>,
    pub task_details: Vec<TaskFigures>,

    pub workers: BTreeMap<WorkerKind, u32>,
    pub worker_details: Vec<WorkerFigures>,
    /// Over the whole run. Of the causes that `account` corrects later, these get only `data_locks`.
    pub kinds: Vec<KindFigures>,

    /// Bytes of finished transfers, keyed by "source>destination".
    pub transfer_bytes: Option<BTreeMap<String, u64>>,
    pub transfers: Vec<TransferFigures>,
    /// By memory node.
    #[serde(deserialize_with = "by_node")]
    pub memory_used_bytes: Option<BTreeMap<u32, u64>>,
    /// By peer rank. Peers beyond the cap are summed as "other".
    pub mpi_sent_bytes: Option<BTreeMap<String, u64>>,
    /// The same for what has arrived, from StarPU 1.4 on. A message counts with the size that its
    /// data was registered with.
    pub mpi_received_bytes: Option<BTreeMap<String, u64>>,

    /// How often a thread stood still while FxT wrote its buffer.
    pub flushes: u64,
    pub flush_seconds: f64,
    /// The anomalies that occurred, by name.
    pub anomalies: BTreeMap<String, u64>,
    /// How often each of the first 64 unknown record codes occurred, keyed like "0x5abc".
    pub unknown_codes: BTreeMap<String, u64>,
    /// Where the time has gone.
    #[serde(default)]
    pub account: Option<Account>,
    /// Over the computation, if the program declares its tasks' flops.
    #[serde(default)]
    pub flops_per_second: Option<f64>,
    /// Worst first.
    pub diagnoses: Vec<Diagnosis>,
    /// Up to 32 spans in which a diagnosis held.
    #[serde(default)]
    pub past_diagnoses: Vec<PastDiagnosis>,
    pub graph: Option<GraphFigures>,
    /// The likeliest time left. `None` in a hang, in a run that is over, and while nothing is
    /// known.
    pub remaining_seconds: Option<f64>,
    /// The range of `remaining_seconds`, and what it rests on.
    pub forecast: Option<Forecast>,
    pub iterations: Option<IterationFigures>,
    pub pace: Option<RankPace>,
    #[serde(skip)]
    pub timeline: TimelineView,
}

/// That of runs whose computation this is the account of.
pub fn flops_per_second<'a>(
    runs: impl IntoIterator<Item = &'a Snapshot>,
    account: Option<&Account>,
) -> Option<f64> {
    let flops = runs.into_iter().flat_map(|run| &run.kinds).filter_map(|kind| kind.flops);
    let time = account.map(|account| account.computation_seconds).filter(|&time| time > 0.0)?;
    Some(flops.reduce(|a, b| a + b)? / time)
}

impl Snapshot {
    /// The diagnosis which says that the run makes no progress.
    pub fn hang(&self) -> Option<&Diagnosis> {
        self.diagnoses.iter().find(|diagnosis| diagnosis.critical)
    }

    /// The share of the computation in which these workers executed. Without an account, as in a
    /// result of 0.2.0, it is that of the whole run.
    pub fn busy_share(&self, kind: &KindFigures) -> Option<f64> {
        let account = self.account.as_ref().and_then(|account| account.kind(kind.kind));
        account.map(|account| account.executing()).or(kind.busy_share)
    }

    /// The seconds that these workers have lost to each cause, within the same time.
    pub fn lost_seconds(&self, kind: &KindFigures) -> BTreeMap<IdleReason, f64> {
        use IdleReason::*;
        let Some(account) = &self.account else { return kind.idle_seconds.clone() };
        let Some(own) = account.kind(kind.kind) else { return BTreeMap::new() };
        let whole = account.computation_seconds * f64::from(kind.workers);
        // These are listed only once they occur, and need no event class of their own.
        let is_rare = |reason| matches!(reason, DataLocks | Tracing | StarpuPause | Unknown);
        let has = |reason| kind.idle_seconds.contains_key(&reason);
        let known =
            IdleReason::ALL.into_iter().filter(|&it| has(it) || (is_rare(it) && has(Imbalance)));
        known.map(|reason| (reason, own.lost_to(reason) * whole)).collect()
    }
}

type ReleaseName = &'static str;

fn release_name<'de, D: Deserializer<'de>>(from: D) -> Result<Option<ReleaseName>, D::Error> {
    Ok(Option::<Release>::deserialize(from)?.map(Release::name))
}

/// JSON writes a number that is a key as text, and serde cannot undo that in a flattened struct.
fn by_node<'de, D: Deserializer<'de>>(from: D) -> Result<Option<BTreeMap<u32, u64>>, D::Error> {
    #[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
    #[serde(untagged)]
    enum Node {
        Number(u32),
        Text(String),
    }
    let parse = |(node, bytes)| match node {
        Node::Number(node) => Ok((node, bytes)),
        Node::Text(text) => text.parse().map(|node| (node, bytes)).map_err(D::Error::custom),
    };
    let used = Option::<BTreeMap<Node, u64>>::deserialize(from)?;
    used.map(|used| used.into_iter().map(parse).collect()).transpose()
}

/// The ended executions of one task name on one kind of worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TaskFigures {
    pub name: Arc<str>,
    pub kind: WorkerKind,
    pub count: u64,
    /// How many of them have a known duration: a pause can hide a start.
    pub timed: u64,
    pub seconds: f64,
    /// `None` unless the program declares them.
    pub flops: Option<f64>,
    pub min_seconds: Option<f64>,
    /// Percentiles are exact to 7%.
    pub p50_seconds: Option<f64>,
    pub p90_seconds: Option<f64>,
    pub p99_seconds: Option<f64>,
    pub max_seconds: Option<f64>,
    /// How many took at most 10 µs, 100 µs and so on up to 100 s.
    #[serde(default)]
    pub buckets: [u64; DURATION_BOUNDS.len()],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct WorkerFigures {
    pub id: u32,
    /// As in the Paje file: "CPU3", "CUDA0_1".
    pub name: Arc<str>,
    pub kind: WorkerKind,
    pub memory_node: u32,
    pub state: WorkerState,
    /// Oldest first. A GPU worker may have several.
    pub running: Vec<RunningTask>,
    pub tasks_executed: u64,
    /// Sums to `elapsed_seconds`, or to the length of the range. A state that the trace cannot show is absent.
    pub state_seconds: BTreeMap<WorkerState, f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RunningTask {
    pub name: Arc<str>,
    pub job: u64,
    pub since_seconds: f64,
}

/// The workers of one kind together.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct KindFigures {
    pub kind: WorkerKind,
    pub workers: u32,
    /// How many GPUs they drive. The times and shares are then those of the devices, each of which
    /// is busy while any of its streams is.
    #[serde(default)]
    pub devices: Option<u32>,
    /// Executing time over the time that the workers were up and traced.
    pub busy_share: Option<f64>,
    pub busy_seconds: Option<f64>,
    /// A reason that the trace cannot show is absent.
    pub idle_seconds: BTreeMap<IdleReason, f64>,
    pub flops: Option<f64>,
    /// This and the next two cover the last 5 s of trace time.
    pub recent_busy_share: Option<f64>,
    pub recent_flops_per_second: Option<f64>,
    pub recent_tasks_per_second: Option<f64>,
}

impl KindFigures {
    /// Whether several of these workers drive one device.
    pub fn has_streams(&self) -> bool {
        self.devices.is_some_and(|devices| devices < self.workers)
    }

    /// "4 CPU workers", or "1 CUDA device with 4 streams".
    pub fn title(&self) -> String {
        let kind = self.kind.title();
        match self.devices.filter(|_| self.has_streams()) {
            Some(devices) => {
                let devices = count_of(devices.into(), &format!("{kind} device"));
                format!("{devices} with {} streams", self.workers)
            }
            None => count_of(self.workers.into(), &format!("{kind} worker")),
        }
    }
}

/// The traffic from one memory node to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TransferFigures {
    pub src: u32,
    pub dst: u32,
    pub count: u64,
    pub bytes: u64,
    /// Over the last 5 s of trace time.
    pub bytes_per_second: f64,
}
