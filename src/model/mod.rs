//! The state of one run, kept up to date from its events.
//!
//! Give each record to `Model::apply_routine`, and to `Model::apply` if that declines it. Both tell
//! a `Sink` of every change. `Model::snapshot` gives the figures at any moment and changes nothing.
//! `Model::end` comes last.
//!
//! Times are nanoseconds since the run's first record. The model reads no clock.

pub mod account;
pub mod anomaly;
mod change;
mod corrections;
mod data;
mod devices;
pub mod diagnosis;
mod durations;
mod execution;
mod executions;
mod figures;
pub mod forecast;
pub mod graph;
mod handles;
mod idle;
mod intake;
mod job_table;
pub mod memory;
mod mpi;
mod names;
mod pending;
pub mod phases;
mod queue;
mod queue_sums;
mod range;
mod rebuilding;
mod record_cost;
mod recording;
pub mod saving;
pub mod snapshot;
mod threads;
mod time_sheet;
pub mod timeline;
mod totals;
mod transfer;
mod validator;
pub mod vocabulary;
mod workers;

pub use change::{Change, QueueStep, Sink};
pub use corrections::Correction;
pub use execution::Execution;
pub use handles::Handle;
pub use job_table::JobTable;
pub use mpi::peers_are_in_doubt;
pub use names::NameId;
pub use queue_sums::QueueSums;
pub use snapshot::Snapshot;
pub use threads::ThreadRole;
pub use totals::{KindTotals, Totals};
pub use transfer::Transfer;
pub use validator::{Validator, legend};
pub use workers::Worker;

use serde::{Deserialize, Serialize};

use anomaly::Anomalies;
pub use anomaly::Anomaly;

/// The period, in trace time, of `Change::Tick`.
pub const TICK: u64 = 50_000_000;

pub fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// What bounds the model's tables. What lies beyond is counted as an anomaly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub workers: usize,
    /// Task names with figures of their own; the rest are summed as one.
    pub task_labels: usize,
    /// Task names that are told apart at all, as in the Paje file.
    pub task_names: usize,
    /// MPI peers with figures of their own; the rest are summed as one.
    pub peers: usize,
    pub threads: usize,
}

impl Limits {
    /// For a daemon, which runs for months.
    pub const LIVE: Limits = Limits {
        workers: 1024,
        task_labels: 256,
        task_names: 65_536,
        peers: 256,
        ..Limits::OFFLINE
    };
    /// For reading a finished trace: nothing that StarPU can record is dropped.
    pub const OFFLINE: Limits = Limits {
        workers: 16_384,
        task_labels: 10_000,
        task_names: 1 << 31,
        peers: 1 << 31,
        threads: 1 << 22,
    };
}

#[derive(Serialize, Deserialize)]
pub struct Model {
    limits: Limits,
    /// The first record's time on the recorder's clock.
    origin: Option<u64>,
    /// The latest time seen. Records of different threads may be dated before it.
    now: u64,
    /// Set at the end of the trace, when `now` may move on past the last record.
    last_record: Option<u64>,
    next_tick: u64,
    #[serde(skip)]
    routine: intake::Routine,
    #[serde(skip)]
    range: range::Stage,
    /// Names that carry coordinates are replaced by their codelet's.
    groups_names: bool,
    events: u64,
    recording: recording::RecordingState,
    threads: threads::Threads,
    workers: workers::Workers,
    surroundings: time_sheet::Surroundings,
    idle: idle::Idle,
    record_cost: record_cost::RecordCost,
    queue: pending::PendingQueue,
    names: names::Names,
    executed: executions::Executed,
    data: data::Data,
    mpi: mpi::Mpi,
    history: totals::RecentTotals,
    anomalies: Anomalies,
    shortage: memory::Shortage,
}

impl Model {
    pub fn new(limits: Limits) -> Model {
        Model {
            limits,
            origin: None,
            now: 0,
            last_record: None,
            next_tick: TICK,
            routine: Default::default(),
            range: Default::default(),
            groups_names: false,
            events: 0,
            recording: Default::default(),
            threads: Default::default(),
            workers: Default::default(),
            surroundings: Default::default(),
            idle: Default::default(),
            record_cost: Default::default(),
            queue: Default::default(),
            names: Default::default(),
            executed: Default::default(),
            data: Default::default(),
            mpi: Default::default(),
            history: Default::default(),
            anomalies: Default::default(),
            shortage: Default::default(),
        }
    }

    fn advance_to(&mut self, time: u64, sink: &mut impl Sink) {
        if time >= self.next_tick {
            self.tick_until(time, sink);
        }
        self.now = self.now.max(time);
    }

    /// Nothing changes during a silence, so a tick at each end of it tells all.
    #[cold]
    fn tick_until(&mut self, time: u64, sink: &mut impl Sink) {
        let first = self.next_tick;
        let last = time - time % TICK;
        for tick in [first, last].into_iter().take(if first == last { 1 } else { 2 }) {
            self.now = self.now.max(tick);
            self.settle_idle();
            self.settle_record_cost();
            let totals = self.totals(self.now);
            sink.apply(self, self.now, Change::Tick(&totals));
            self.history.push(totals);
        }
        self.next_tick = last.saturating_add(TICK);
    }

    /// For a restored model. What it holds beyond the new limits stays.
    pub fn set_limits(&mut self, limits: Limits) {
        if limits != self.limits {
            self.limits = limits;
            self.limit_lasting_bytes(usize::MAX);
        }
    }

    #[cold]
    pub fn count(&mut self, anomaly: Anomaly) {
        self.anomalies.add(anomaly, 1);
    }

    /// The first record's time on the recorder's clock.
    pub fn origin(&self) -> Option<u64> {
        self.origin
    }

    /// The time of the latest record.
    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn events(&self) -> u64 {
        self.events
    }

    /// Those that are submitted, and wait or run.
    pub fn unfinished_tasks(&self) -> u64 {
        self.queue.waiting().saturating_add(self.executed.running)
    }

    pub fn is_damaged(&self) -> bool {
        self.anomalies().get(Anomaly::DamagedBytes) > 0
    }

    pub fn anomalies(&self) -> &Anomalies {
        &self.anomalies
    }
}
