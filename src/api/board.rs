//! What the daemon publishes: an immutable view of every run. Serving reads nothing else.
//!
//! The daemon sends a new `Board` whenever a run changes, and at least once a second.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::exit::Exit;
use super::job::JobDigest;
use super::other_run::OtherRun;
use super::prediction::Prediction;
use super::storage::StorageFigures;
use super::sweep::Sweep;
use crate::model::Snapshot;
use crate::model::diagnosis::StackGroup;
use crate::model::graph::GraphFigures;
use crate::os::process::Invocation;
use crate::pipeline::job_identity::Launch;
use crate::text::named::named_enum;

/// The receiving end of the daemon's publications.
pub type BoardFeed = tokio::sync::watch::Receiver<Arc<Board>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Board {
    /// The past ones, then the others in the order of their arrival; after a rerun, two have the same path.
    /// A run that has not changed keeps its `Arc` from one board to the next.
    pub runs: Vec<Arc<Run>>,
    /// The traces of other programs than StarPU.
    pub other_runs: Vec<Arc<OtherRun>>,
    /// While nothing has appeared: why that may be, a sentence each.
    pub hints: Vec<String>,
    /// The runs that could not be read, a sentence each.
    pub unreadable: Vec<String>,
    /// It was made of files that its user has named, and follows nothing.
    pub is_of_files: bool,
    /// Such a board's jobs, ranked, if it has several.
    pub sweep: Option<Arc<Sweep>>,
    #[serde(skip)]
    pub wanted: WantedJobs,
    /// How many current jobs are left out, because they are other users'.
    pub hidden_jobs: u32,
    /// What jobs' own `run`s have concluded from all their ranks, of which `runs` may have only some.
    pub whole_jobs: Vec<JobDigest>,
    pub health: Health,
}

/// The ids of runs and jobs that viewers' links have named lately. A service lists their results,
/// however old those are.
#[derive(Clone, Debug, Default)]
pub struct WantedJobs(Arc<parking_lot::Mutex<Vec<String>>>);

impl WantedJobs {
    const MOST: usize = 16;

    pub fn add(&self, id: String) {
        let mut ids = self.0.lock();
        ids.retain(|known| *known != id);
        ids.insert(0, id);
        ids.truncate(Self::MOST);
    }

    pub fn ids(&self) -> Vec<String> {
        self.0.lock().clone()
    }
}

/// The daemon's own state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Health {
    /// Unix time at which this board was made.
    pub heartbeat: f64,
    pub runs_started: u64,
    /// Files that were not followed, by reason.
    pub refused: BTreeMap<String, u64>,
    /// Free and total bytes of the output folder's file system.
    pub disk: Option<(u64, u64)>,
    /// The bytes that all outputs take, and `output.max_total`.
    pub output_total: Option<(u64, u64)>,
    /// The files and folders whose file system keeps the daemon waiting.
    pub stalled_paths: Vec<String>,
    /// `limits.memory`, and how much of it the runs take.
    pub memory_limit_bytes: u64,
    pub memory_bytes: u64,
    /// Pieces of work that were given up after a fault of fxtail's own.
    pub internal_errors: u64,
}

/// One traced process. Times are Unix seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct Run {
    /// Unique and stable: the name of the run's output folder.
    pub id: String,
    /// The trace file's name. The file need not exist yet.
    pub file: String,
    pub path: String,
    pub host: String,
    pub pid: u32,
    /// Nanoseconds on its host's clock. With the host and the pid, it tells its trace from any other.
    #[cfg_attr(test, ts(type = "number"))]
    pub first_time: u64,
    pub program: Option<String>,
    pub user: Option<String>,
    /// The id of the user who owns the trace. Unlike `user`, a job cannot choose it.
    pub owner: u32,
    /// The batch system's number for the job.
    pub hpc_job: Option<String>,
    /// The id of the job, which all its processes share.
    pub job: String,
    pub launch: Option<Launch>,
    /// Those of `run --label`.
    pub labels: BTreeMap<String, String>,
    /// The command and its STARPU_* variables, if a copier or `run` saw them. A result has it, but a
    /// client gets it only with the job.
    #[serde(skip)]
    pub setup: Option<Arc<Invocation>>,
    /// How the process ended, if a `run` or a copier has told.
    pub exit: Option<Exit>,
    /// How the command of its `run` ended, which may have run other processes too.
    pub command_exit: Option<Exit>,
    /// That command has yet to end.
    pub awaits_command: bool,
    /// By a signal or a debugger.
    pub is_stopped: bool,
    /// It went away together with the fxtail that followed it.
    pub is_lost: bool,
    /// Where its threads were at its job's hang. Empty if they could not be looked at.
    pub stacks: Option<Vec<StackGroup>>,
    /// When the batch system will end the job, if `run` has learnt that.
    pub time_limit: Option<f64>,
    pub status: Status,
    /// It ended some time ago, and is listed from its result in the output folder. It has no series.
    pub is_past: bool,
    /// The Unix time of the first record.
    pub start_time: f64,
    /// The Unix time up to which the figures are known.
    pub known_until: f64,
    /// The time on the daemon's clock after which these figures are stale, unless newer ones have
    /// come. A run that has ended has none.
    pub stale_at: Option<f64>,
    /// A sentence, while the trace's file system does not answer. The status is then `stale`.
    pub stalled: Option<String>,
    /// A copier delivers the job's unflushed records, so silence means that nothing happens.
    pub live: bool,
    /// False while a replay is under way; the job's series wait for it.
    pub caught_up: bool,
    /// Bytes that are not decoded yet.
    pub backlog_bytes: u64,
    /// The tail file, while it has records that the trace lacks.
    pub tail: Option<String>,
    /// How often the trace file differed from what had been copied.
    pub tail_mismatches: u64,
    /// What the run takes of `limits.memory`.
    pub memory_bytes: u64,
    pub storage: StorageFigures,
    pub output: Output,
    /// The latest few, a sentence each.
    pub warnings: Vec<String>,
    /// That of its whole job, where all the ranks' traces have been read.
    #[serde(skip)]
    pub job_graph: Option<Arc<GraphFigures>>,
    #[serde(skip)]
    pub job_prediction: Option<Arc<Prediction>>,
    #[serde(flatten)]
    pub snapshot: Snapshot,
}

named_enum! {
    /// A trace has no end mark, so a run's status comes from its records, its tail file and its
    /// process.
    #[derive(Default)]
    pub enum Status {
        /// No worker is up yet.
        #[default]
        Starting = "starting",
        /// Records are arriving, or a copier vouches for the silence.
        Running = "running",
        /// The program has switched tracing off.
        Paused = "paused",
        /// Nothing new is known for `stale_after`, the job is stopped, or its file system stalls.
        /// It is never called hung. Without a copier, this is the usual state between two flushes.
        Stale = "stale",
        /// StarPU shut down cleanly.
        Finished = "finished",
        /// Its process is gone without a shutdown, or another run has overwritten its trace.
        Aborted = "aborted",
    }
}

impl Status {
    pub fn has_ended(self) -> bool {
        matches!(self, Status::Finished | Status::Aborted)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Output {
    pub folder: Option<String>,
    pub state: OutputState,
    pub paje_bytes: u64,
}

named_enum! {
    /// Whether the Paje file grows, and if not, why.
    #[derive(Default)]
    pub enum OutputState {
        Writing = "writing",
        Complete = "complete",
        /// No Paje file is written.
        #[default]
        Off = "off",
        /// The file has ended at the last whole line within `max_size` or `max_total`.
        SizeCap = "size_cap",
        /// Writing waits for room: under `min_free`, or on a full disk or quota.
        DiskFull = "disk_full",
        /// Any other error, or the file was removed.
        Failed = "failed",
        /// The output disk has not answered for 3 s, and writing waits for it.
        Stalled = "stalled",
    }
}
