//! What the daemon publishes: an immutable view of every run. Serving reads nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::model::Snapshot;
use crate::text::named::named_enum;

/// The receiving end of the daemon's publications.
pub type BoardFeed = tokio::sync::watch::Receiver<Arc<Board>>;

#[derive(Clone, Debug, Default)]
pub struct Board {
    /// In the order of their arrival; after a rerun, two have the same path.
    /// A run that has not changed keeps its `Arc` from one board to the next.
    pub runs: Vec<Arc<Run>>,
    /// While nothing has appeared: why that may be, a sentence each.
    pub hints: Vec<String>,
    pub health: Health,
}

/// The daemon's own state.
#[derive(Clone, Debug, Default)]
pub struct Health {
    /// A job that has ended is being converted, or waits for that.
    pub is_converting: bool,
    /// Unix time of the decoding loop's latest turn.
    pub heartbeat: f64,
    pub runs_started: u64,
    /// Files that were not followed, by reason.
    pub refused: BTreeMap<&'static str, u64>,
    /// Free and total bytes of the output folder's file system.
    pub disk: Option<(u64, u64)>,
}

/// One traced process. Times are Unix seconds.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    /// Unique and stable: the name of the run's output folder.
    pub id: String,
    /// The trace file's name, and its path. It need not exist yet.
    pub file: String,
    pub path: String,
    pub host: String,
    pub pid: u32,
    pub program: Option<String>,
    pub user: Option<String>,
    pub hpc_job: Option<String>,
    pub status: Status,
    /// The time of the first record, which is the snapshot's time 0.
    pub start_time: f64,
    /// The time up to which the figures are known.
    pub known_until: f64,
    /// A copier delivers the job's unflushed records, so silence means that nothing happens.
    pub live: bool,
    /// False while a replay is under way; the job's series wait for it.
    pub caught_up: bool,
    pub backlog_bytes: u64,
    /// The tail file, while it has records that the trace lacks.
    pub tail: Option<String>,
    /// How often the trace file differed from what had been copied.
    pub tail_mismatches: u64,
    pub output: Output,
    /// The latest few, a sentence each.
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub snapshot: Snapshot,
}

named_enum! {
    pub enum Status {
        /// No worker is up yet.
        Starting = "starting",
        Running = "running",
        /// The program has switched tracing off.
        Paused = "paused",
        /// The job may be alive, but nothing new is known of it.
        Stale = "stale",
        /// StarPU shut down cleanly.
        Finished = "finished",
        /// The process or its trace went away without a clean shutdown.
        Aborted = "aborted",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Output {
    pub folder: Option<String>,
    pub state: OutputState,
    pub paje_bytes: u64,
}

named_enum! {
    /// Whether the Paje file grows, and if not, why.
    pub enum OutputState {
        Writing = "writing",
        Complete = "complete",
        Off = "off",
        SizeCap = "size_cap",
        DiskFull = "disk_full",
        Failed = "failed",
    }
}
