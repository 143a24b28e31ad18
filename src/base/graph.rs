//! The part of the task graph that later tasks can still depend on, and its figures so far.

use serde::{Deserialize, Serialize};

use super::{List, Pairs, Word};

/// A `source` is a place in `sources`, counted from 1; 0 is none.
#[derive(Serialize, Deserialize)]
pub struct Graph {
    pub jobs: Jobs,
    pub tags: Tags,
    /// The deepest level of any task, and the level of the task that ended last.
    pub levels: (u32, u32),
    pub chain: Chain,
    pub outliers: List<OutlierGroup>,
    /// The line and the file of each place that submits tasks.
    pub sources: List<(i32, List<u8>)>,
    pub acquisitions: Acquisitions,
    /// By worker.
    pub workers: List<WorkerNotes>,
    pub progress: GraphProgress,
}

#[derive(Serialize, Deserialize)]
pub struct GraphProgress {
    pub work: u64,
    pub critical_path: u64,
    pub began: Option<u64>,
    #[serde(default)]
    pub counted_from: u64,
    pub counting: bool,
    pub awaited_link: u64,
    pub message_wait: u64,
    pub message_wait_until: u64,
    pub last_step: u64,
    /// Its name and source.
    pub last_task: Option<(u32, u16)>,
    pub has_gaps: bool,
    #[serde(default)]
    pub flushed_at: Option<u64>,
    /// `work` without pauses of tracing, and counted on each worker of a parallel task.
    #[serde(default)]
    pub worker_time: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Jobs {
    /// For how many later ids a job that is done is remembered.
    pub remembered: u32,
    pub recent: List<Job>,
    /// Jobs from before those, which others still need.
    pub older: List<Job>,
    /// At this many older jobs, those that are not needed any more are forgotten.
    pub most_older: u32,
    /// A job, and the id of one that it waits for less its own. The oldest come first.
    pub dependencies: List<(u64, i32)>,
    /// The ids and path lengths of some forgotten jobs.
    pub old_lengths: List<(u64, u64)>,
    pub forgotten_below: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub job: u64,
    pub path: Path,
    pub level: u32,
    pub source: u16,
    /// 0: only mentioned; 1: submitted; 2: it has run; 3: done.
    pub stage: u8,
    pub is_pending_task: bool,
    pub has_tag: bool,
    pub acquires: bool,
    pub releases: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Path {
    /// The time of the heaviest chain of tasks that ends here.
    pub length: u64,
    /// The number in [`Chain`] of the last task that it waited for; 0 for none.
    pub link: u64,
    /// When the application let it through. The lowest bit is set if a message did.
    pub gate: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Tags {
    pub tags: Pairs<u64, Tag>,
    pub of_jobs: Pairs<u64, u64>,
    pub done: List<u64>,
    pub has_forgotten: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Tag {
    pub carrier: Option<u64>,
    pub waits_for: List<u64>,
    pub path: Option<Path>,
}

/// Tasks are numbered from 1 as they end. `log` has those after the first `dropped`.
#[derive(Serialize, Deserialize)]
pub struct Chain {
    pub log: List<ChainLink>,
    pub dropped: u64,
    pub settled_until: u64,
    pub settled: ChainTotals,
    pub steps: List<ChainStep>,
    pub shortest_step: u64,
}

#[derive(Serialize, Deserialize)]
pub struct ChainLink {
    pub previous: u64,
    pub gate: u64,
    pub fetching: u64,
    pub start: u64,
    pub end: u64,
    pub name: u32,
    pub worker: u32,
}

#[derive(Serialize, Deserialize)]
pub struct ChainTotals {
    /// Names and times.
    pub tasks: List<(u32, u64)>,
    /// By chain wait.
    pub waits: List<u64>,
}

/// Here and in a link, `worker` is the worker's id.
#[derive(Serialize, Deserialize)]
pub struct ChainStep {
    pub start: u64,
    pub end: u64,
    pub wait: u64,
    pub waited_for: Word,
    pub name: u32,
    pub worker: u32,
}

#[derive(Serialize, Deserialize)]
pub struct OutlierGroup {
    pub name: u32,
    pub kind: Word,
    pub count: u64,
    pub next_check: u64,
    /// Those of the latest 4,096 tasks, each at its count modulo that.
    pub times: List<f32>,
    pub quartiles: Quartiles,
    pub longest: LongestTask,
    /// Of its tasks' data. A group of 0.2.0 has tasks of all sizes.
    #[serde(default)]
    pub footprint: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct Quartiles {
    pub median: f32,
    pub limit: f32,
    pub outliers: u64,
}

#[derive(Serialize, Deserialize)]
pub struct LongestTask {
    pub job: u64,
    pub start: u64,
    pub time: u64,
    pub worker: u32,
    pub iteration: i64,
    pub tag: u64,
    pub source: u16,
}

#[derive(Serialize, Deserialize)]
pub struct Acquisitions {
    pub latest: Option<(u64, u64)>,
    pub granted_at: Option<u64>,
    /// Handles, by the job that will release them.
    pub held: Pairs<u64, u64>,
}

#[derive(Serialize, Deserialize)]
pub struct WorkerNotes {
    pub fetched: u64,
    pub tag: u64,
}
