//! What the forecast and the diagnoses have gathered.

use serde::{Deserialize, Serialize};

use super::{List, Pairs, Word};

#[derive(Serialize, Deserialize)]
pub struct Forecast {
    pub expected: Option<Expected>,
    pub iterations: Iterations,
    pub progress: Thinned<ProgressPoint>,
    /// Those within the first, until a second is submitted.
    #[serde(default)]
    pub inner: Option<Iterations>,
}

/// What `--iterations` or `--like` has said of the whole run.
#[derive(Serialize, Deserialize)]
pub enum Expected {
    Iterations(u64),
    Like { span_seconds: f64, progress: List<u64> },
}

#[derive(Serialize, Deserialize)]
pub struct Iterations {
    pub submitting: Option<i64>,
    pub submitted: u64,
    /// The first job and the index of each that has yet to begin.
    pub ahead: List<(u64, u64)>,
    pub starts: Thinned<IterationStart>,
    #[serde(default)]
    pub regularity: Option<Regularity>,
}

/// Whether iterations follow one another, and are alike.
#[derive(Serialize, Deserialize)]
pub struct Regularity {
    pub first_job_begun: u64,
    pub started: u64,
    pub started_late: u64,
    pub latest_start: u64,
    pub tasks_submitted: u64,
    /// The fewest and the most tasks of an iteration.
    pub sizes: Option<(u64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct IterationStart {
    pub index: u64,
    pub time: u64,
}

/// Every `stride`th of `pushed` items, and the last.
#[derive(Serialize, Deserialize)]
pub struct Thinned<T> {
    pub items: List<T>,
    pub pushed: u64,
    pub stride: u64,
}

#[derive(Serialize, Deserialize)]
pub struct ProgressPoint {
    pub time: u64,
    pub tasks: u64,
    pub cost: u64,
    pub occupied: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Evidence {
    pub threads: ThreadFacts,
    pub progress: HangFacts,
    pub speeds: Speeds,
    pub trends: Trends,
    pub evictions: Evictions,
    pub bottlenecks: Bottlenecks,
    pub computation: Computation,
    pub at_barrier: Sums,
    pub history: RecentSums,
    pub rounds: Rounds,
    pub log: DiagnosisLog,
    #[serde(default)]
    pub locks: Option<Locks>,
    /// The start and the own sums of each part of the computation that has ended, and the run's
    /// sums at the end of the latest.
    #[serde(default)]
    pub phases: Option<(List<(u64, Sums)>, Sums)>,
}

#[derive(Serialize, Deserialize)]
pub struct Locks {
    pub kinds: List<LockedSleep>,
    pub looked_at: u64,
}

/// Each array has the sleep of low parallelism, synchronisation, throttling and submission.
#[derive(Serialize, Deserialize)]
pub struct LockedSleep {
    pub kind: Word,
    pub seen: [u64; 4],
    pub claimed: [u64; 4],
    /// With the start and the end of each span.
    pub unclaimed: List<(u64, u64, [u64; 4])>,
}

#[derive(Serialize, Deserialize)]
pub struct ThreadFacts {
    pub latest: Option<ThreadsSample>,
    pub waits: CoreWaits,
    pub earlier_waits: List<CoreWaits>,
}

/// Its times are on the recorder's clock.
#[derive(Serialize, Deserialize)]
pub struct ThreadsSample {
    pub taken_at: u64,
    pub allowed_cpus: u32,
    pub threads: List<ThreadSample>,
    pub left_out: u32,
}

#[derive(Serialize, Deserialize)]
pub struct ThreadSample {
    pub tid: u32,
    pub is_main: bool,
    pub doing: Word,
    pub active_at: Option<u64>,
    pub waited_for_core: u64,
}

/// By worker: for how long it had waited for a core, and had not executed.
#[derive(Serialize, Deserialize)]
pub struct CoreWaits {
    pub time: u64,
    pub workers: List<Option<(u64, u64)>>,
}

#[derive(Serialize, Deserialize)]
pub struct HangFacts {
    pub unblocked: u64,
    pub damaged_bytes: u64,
    pub whole_since: u64,
}

/// A task's name, and the footprint of its data.
pub type Work = (u32, u32);

#[derive(Serialize, Deserialize)]
pub struct Speeds {
    /// Each list is by worker.
    pub cells: Pairs<Work, List<WorkerTimes>>,
    pub current_since: u64,
    pub previous_since: u64,
    /// That of each worker's latest task.
    pub footprints: List<u32>,
    pub misplaced: f64,
    pub last_tick: u64,
}

/// The count, the total time and the longest time of some tasks, in three periods.
#[derive(Serialize, Deserialize)]
pub struct WorkerTimes {
    pub older: [u64; 3],
    pub previous: [u64; 3],
    pub current: [u64; 3],
    /// The time of the latest task.
    #[serde(default)]
    pub latest: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Trends {
    /// By work and kind of worker.
    pub trends: Pairs<(Work, Word), Trend>,
    pub read_at: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Trend {
    pub count: u64,
    pub total: u64,
    pub read_at: u64,
    pub first_means: List<u64>,
    #[serde(default)]
    pub steady_count: u64,
    #[serde(default)]
    pub steady_total: u64,
    pub slow: Option<SlowSpell>,
}

#[derive(Serialize, Deserialize)]
pub struct SlowSpell {
    pub since: u64,
    pub batches: u32,
    pub count: u64,
    pub total: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Evictions {
    pub nodes: List<NodeTraffic>,
    /// For each handle, a bit for each node that has evicted it.
    pub evicted: Pairs<u64, u64>,
}

#[derive(Serialize, Deserialize)]
pub struct NodeTraffic {
    pub evictions: f64,
    pub inbound: f64,
    pub fetched_again: f64,
}

/// The time that was lost for an idle reason, while the oldest running task had a name.
pub type Bottleneck = (Word, u32, f64);

#[derive(Serialize, Deserialize)]
pub struct Bottlenecks {
    pub lost: List<Bottleneck>,
    /// By idle reason.
    pub idle_at_tick: List<f64>,
}

/// The sums at the first submission, and at the last task's end. The number in `end` is unused.
#[derive(Serialize, Deserialize)]
pub struct Computation {
    pub start: Option<Sums>,
    pub end: Option<(u64, Sums)>,
    /// The same two by kind of worker.
    #[serde(default)]
    pub moments: Option<(Moment, Option<Moment>, Option<LastWait>)>,
}

/// How many tasks were submitted before the application's latest wait, and each kind's sleep in the
/// earlier ones.
#[derive(Serialize, Deserialize)]
pub struct LastWait {
    pub submitted: u64,
    pub earlier: List<(Word, u64)>,
    /// Whether a phase has ended since, and each kind's sleep in the last waits of all phases.
    #[serde(default)]
    pub has_ended_phase: bool,
    #[serde(default)]
    pub in_last_waits: List<(Word, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Moment {
    pub traced: u64,
    pub kinds: List<super::KindTotals>,
}

/// The sums of the judged workers from the run's start until `time`.
#[derive(Serialize, Deserialize)]
pub struct Sums {
    pub time: u64,
    pub workers: u32,
    pub of_gpus: bool,
    pub observed: f64,
    pub busy: f64,
    pub tasks: f64,
    /// By idle reason.
    pub idle: List<f64>,
    pub message_wait: f64,
    pub knows_message_wait: bool,
    pub bottlenecks: List<Bottleneck>,
    pub misplaced: f64,
    pub nodes: List<NodeTraffic>,
    /// The time in callbacks, blocking copies, allocations, waits for flushes, and flushes.
    #[serde(default)]
    pub details: [f64; 5],
}

#[derive(Serialize, Deserialize)]
pub struct RecentSums {
    pub samples: List<Sums>,
}

/// A round is an iteration, or the time from one lull to the next.
#[derive(Serialize, Deserialize)]
pub struct Rounds {
    pub start: Option<Sums>,
    pub looked: Sums,
    pub in_lull: bool,
    pub has_had_lull: bool,
    pub iterations: u64,
    pub recent: List<Round>,
    pub count: u64,
    /// In how many rounds each diagnosis was found.
    pub counts: Pairs<Word, u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Round {
    pub length: u64,
    pub found: List<Finding>,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub name: Word,
    pub share: Option<f64>,
    pub message: String,
    pub advice: String,
}

#[derive(Serialize, Deserialize)]
pub struct DiagnosisLog {
    pub spells: List<Spell>,
    pub looked_at: u64,
}

/// A time during which a diagnosis held.
#[derive(Serialize, Deserialize)]
pub struct Spell {
    pub name: Word,
    pub critical: bool,
    pub start_seconds: f64,
    pub end_seconds: Option<f64>,
    pub message: String,
}
