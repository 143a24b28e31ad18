//! The run's totals, and what is under way: workers, pending tasks, data and messages.

use serde::{Deserialize, Serialize};

use super::{List, Pairs, Word};

#[derive(Serialize, Deserialize)]
pub struct Run {
    /// The first record's time on the recorder's clock.
    pub origin: Option<u64>,
    pub now: u64,
    pub events: u64,
    pub recording: Recording,
    /// Task names. The first two stand for an unknown name, and for all beyond the limit.
    pub names: List<String>,
    pub threads: List<Thread>,
    pub workers: List<Worker>,
    /// How many calls of `starpu_pause` are unanswered, and when the first came.
    pub halts: (u32, u64),
    pub sleep: Sleep,
    pub queue: Queue,
    pub executed: Executed,
    pub data: Data,
    pub mpi: Mpi,
    /// The totals at each tick of the last few seconds.
    pub recent: List<Totals>,
    pub anomalies: Pairs<Word, u64>,
    pub unknown_codes: Pairs<u32, u64>,
    pub has_lost_detail: bool,
    /// The GPUs, in the order of their first workers.
    #[serde(default)]
    pub devices: List<Device>,
    /// The start and the end of the latest flush, and until when transfers were under way.
    #[serde(default)]
    pub surroundings: Option<(u64, u64, u64)>,
    #[serde(default)]
    pub record_cost: Option<RecordCost>,
}

/// `classes` and `ever` are StarPU's bits for what is recorded now, and ever was.
#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub has_setup: bool,
    pub classes: u32,
    pub ever: u32,
    pub was_paused: bool,
    pub paused: Stopwatch,
    pub traced: Stopwatch,
    pub writer_in_doubt: bool,
    pub other_writer: bool,
    pub flush_start: Option<u64>,
    pub flushes: u64,
    pub flush_time: u64,
    #[serde(default)]
    pub phases: Option<Phases>,
}

/// The spans that the program has asked to trace.
#[derive(Serialize, Deserialize)]
pub struct Phases {
    pub ended: List<(PhaseMark, PhaseMark)>,
    pub left_out: u64,
    pub open: Option<PhaseMark>,
}

/// A time, and how many tasks had ended by then.
#[derive(Serialize, Deserialize)]
pub struct PhaseMark {
    pub time: u64,
    pub tasks: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Stopwatch {
    pub earlier: u64,
    pub since: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub id: u64,
    /// "Worker", "Driver", "Application" or "Mpi".
    pub role: Word,
    pub activity: Word,
    pub ended: bool,
    pub waiting: bool,
    pub throttled: bool,
    /// It has no task for its devices, whatever its activity says.
    #[serde(default)]
    pub is_driver_asleep: bool,
    /// How many callbacks it is in.
    #[serde(default)]
    pub callbacks: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Worker {
    pub id: u32,
    pub kind: Word,
    pub device: i32,
    pub core: i32,
    pub node: u32,
    /// An index into [`Run::threads`].
    pub thread: u32,
    pub state: Word,
    pub since: u64,
    /// By worker state, up to `since`.
    pub spent: List<u64>,
    pub running: List<Execution>,
    /// What was running when tracing was paused.
    pub suspended: List<Execution>,
    pub fetching: bool,
    pub executed: u64,
    /// The start and end of its latest task.
    pub previous: Option<(u64, u64)>,
    #[serde(default)]
    pub causes: Option<Causes>,
}

/// The times of a GPU's streams together, as in [`Worker`].
#[derive(Serialize, Deserialize)]
pub struct Device {
    pub since: u64,
    pub spent: List<u64>,
    pub causes: Causes,
}

/// What the records prove of the time in which a worker was awake, up to its `since`.
#[derive(Default, Serialize, Deserialize)]
pub struct Causes {
    pub transfers: u64,
    pub blocking_copies: u64,
    pub callbacks: u64,
    pub allocation: u64,
    pub flushes: u64,
    pub flushes_in_tasks: u64,
    pub unexplained: u64,
    /// "Callback", "Allocation" or "Copy".
    pub errand: Option<Word>,
    /// The end of the latest errands within a task, and their time in copies and in allocations.
    pub errands_in_task: (u64, u64, u64),
    pub task_overdue_at: u64,
}

/// The time that a record takes, and the counts, totals and costs at the latest tick.
#[derive(Serialize, Deserialize)]
pub struct RecordCost {
    pub counted_at: u64,
    pub distance: u64,
    pub events: u64,
    pub steps: u64,
    pub kinds: List<KindTotals>,
    /// For each of those kinds, what was hidden in overhead and in waits for submissions.
    pub costs: List<[u64; 2]>,
}

#[derive(Serialize, Deserialize)]
pub struct Execution {
    pub job: u64,
    pub name: u32,
    pub start: u64,
    pub smoothed_start: u64,
    pub kiloflops: u64,
    pub order: u64,
    pub iterations: [i64; 2],
    pub color: u32,
}

/// Why workers have slept, up to `since`. For the last `open_for`, the cause is not known yet.
#[derive(Serialize, Deserialize)]
pub struct Sleep {
    pub since: u64,
    pub open_for: u64,
    pub by_kind: Pairs<Word, KindSleep>,
}

#[derive(Serialize, Deserialize)]
pub struct KindSleep {
    /// By idle reason.
    pub slept: List<u64>,
    pub open_wait: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Queue {
    /// By job, in rising order.
    pub tasks: List<(u64, Task)>,
    /// The job, order and iterations of tasks that may run again.
    pub recently_done: List<(u64, u64, [i64; 2])>,
    pub forgotten: Forgotten,
    pub ready: u64,
    pub ready_peak: u64,
    pub submitted: u64,
    pub submitted_peak: u64,
    pub submitted_total: u64,
    pub untaken: u64,
    /// The thread that has counted a task, and not yet said which.
    pub counting: Option<u64>,
    pub has_parallel_tasks: bool,
    pub lacks_ids: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub order: u64,
    pub iterations: [i64; 2],
    pub name: u32,
    pub color: u32,
    pub submitted: bool,
    pub ready: bool,
    pub started: bool,
    pub open_runs: u8,
    pub executed: bool,
    pub has_coordinates: bool,
}

/// Submitted tasks that are only counted.
#[derive(Serialize, Deserialize)]
pub struct Forgotten {
    pub last_job: u64,
    pub unready: u64,
    pub ready: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Executed {
    pub groups: List<TaskGroup>,
    pub last_end: Option<u64>,
    pub iteration: Option<i64>,
    pub iteration_job: u64,
}

/// The ended tasks of one name on one kind of worker.
#[derive(Serialize, Deserialize)]
pub struct TaskGroup {
    pub name: u32,
    pub kind: Word,
    pub count: u64,
    pub kiloflops: u64,
    pub durations: Durations,
}

#[derive(Serialize, Deserialize)]
pub struct Durations {
    pub count: u64,
    pub total: u64,
    pub min: u64,
    pub max: u64,
    /// Eight to each power of two, from `first_bin` on.
    pub bins: List<u64>,
    pub first_bin: u16,
    /// Up to 10 µs, up to 100 µs, and so on to 100 s, and above.
    pub coarse: [u64; 9],
}

#[derive(Serialize, Deserialize)]
pub struct Data {
    pub nodes: List<u32>,
    /// Bytes, by memory node.
    pub used: Pairs<u32, u64>,
    /// By address.
    pub handles: Pairs<u64, Handle>,
    pub open_transfers: List<Transfer>,
    /// The highest transfer id, and a bit for each id below it that has been seen.
    pub transfer_ids: (u64, u128),
    /// Ended transfers and their bytes, by source and destination.
    pub links: Pairs<(u32, u32), (u64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Handle {
    pub size: u64,
    pub max_size: i64,
    pub home_node: i32,
    pub parent: Option<u64>,
    pub name: Option<String>,
    pub description: Option<String>,
    pub coordinates: List<u64>,
    pub owner: Option<i32>,
    pub mpi_tag: Option<i64>,
    /// How many handles came before it.
    pub number: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Transfer {
    pub id: u64,
    pub src: u32,
    pub dst: u32,
    pub bytes: u64,
    pub handle: u64,
    pub urgency: Word,
    pub start: u64,
    pub is_repeat: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Mpi {
    pub rank: Option<u32>,
    pub ranks: Option<u32>,
    pub key: Option<u64>,
    pub barriers: List<u64>,
    pub thread: Option<u64>,
    pub sent: Traffic,
    pub received: Traffic,
    pub lacks_received_sizes: bool,
    /// The peer and the time.
    pub last_received: Option<(i32, u64)>,
    pub is_own_peer: bool,
}

/// Bytes.
#[derive(Serialize, Deserialize)]
pub struct Traffic {
    pub by_peer: Pairs<i32, u64>,
    pub with_others: u64,
    pub total: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Totals {
    pub time: u64,
    pub traced: u64,
    pub kinds: List<KindTotals>,
    pub links: List<((u32, u32), u64)>,
    pub mpi_sent_bytes: u64,
    pub mpi_received_bytes: u64,
    pub ready: Option<u64>,
    pub submitted: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct KindTotals {
    pub kind: Word,
    pub workers: u32,
    pub busy: u64,
    /// By idle reason.
    pub idle: List<u64>,
    pub observed: u64,
    pub tasks: u64,
    pub kiloflops: u64,
}
