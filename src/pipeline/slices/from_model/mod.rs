//! A StarPU run as slices: tasks by worker, transfers in lanes, counters, events and dependencies.
//!
//! [`ModelSlices`] is a pipeline's sink. Messages between ranks are known only when all ranks have
//! been read; whoever merges them draws them between the ranks' `message_track`s.

mod dependencies;
mod lanes;
mod memory;
mod tasks;
mod threads;

use serde::{Deserialize, Serialize};

use self::dependencies::Dependencies;
use self::memory::Memory;
use self::tasks::WorkerTracks;
use super::{SliceSink, SliceTrack, Slices, TrackId, TrackKind};
use crate::model::{Change, Model, QueueSums, Sink};
use crate::pipeline::merge::Clock;
use crate::starpu::{Activity, Classes, Step, TaskFact};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelSlicesOptions {
    /// Also draw what StarPU's threads do between tasks. That makes many times as many slices.
    pub runtime_states: bool,
    pub no_events: bool,
    pub no_counters: bool,
    pub no_transfers: bool,
    /// How many ended tasks an arrow can still start from. With 0, no dependency is drawn.
    pub remembered_tasks: usize,
    pub host: Option<String>,
    pub program: Option<String>,
    /// The rank among those that are merged.
    pub rank: Option<u32>,
    pub clock: Clock,
}

#[derive(Serialize, Deserialize)]
pub struct ModelSlices<S> {
    drawer: Drawer,
    pub slices: Slices<S>,
}

/// All of [`ModelSlices`] that does not depend on the writer, so that it is compiled once.
#[derive(Default, Serialize, Deserialize)]
struct Drawer {
    options: ModelSlicesOptions,
    /// The tracks that exist at most once. Each is added when it is first needed.
    fixed: [Option<TrackId>; FIXED_TRACKS],
    /// The tracks of the threads that are not a worker's own, by the model's index.
    threads: Vec<Option<TrackId>>,
    workers: Vec<WorkerTracks>,
    dependencies: Dependencies,
    memory: Memory,
    /// The ready and submitted counts that were last drawn.
    counts: [Option<i64>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fixed {
    Host,
    Process,
    Workers,
    Threads,
    Transfers,
    Events,
    Mpi,
    Ready,
    Submitted,
}
const FIXED_TRACKS: usize = Fixed::Submitted as usize + 1;

impl<S: SliceSink + 'static> ModelSlices<S> {
    pub fn new(options: ModelSlicesOptions, slices: Slices<S>) -> Self {
        ModelSlices { drawer: Drawer { options, ..Drawer::default() }, slices }
    }

    pub fn options(&self) -> &ModelSlicesOptions {
        &self.drawer.options
    }

    /// Takes over the pending tasks' dependencies, which may have been declared segments ago.
    pub fn follow(&mut self, earlier: &mut Self) {
        self.drawer.dependencies.take_waiting_of(&mut earlier.drawer.dependencies);
    }

    /// The track of the MPI thread, if the run has one.
    pub fn message_track(&self) -> Option<TrackId> {
        self.drawer.fixed[Fixed::Mpi as usize]
    }

    /// How many dependencies were on a task that had been forgotten.
    pub fn lost_dependencies(&self) -> u64 {
        self.drawer.dependencies.lost
    }
}

impl<S: SliceSink + 'static> Sink for ModelSlices<S> {
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        self.drawer.apply(&mut self.slices, model, time, change);
    }

    fn memory_bytes(&self) -> usize {
        self.drawer.dependencies.memory_bytes() + self.drawer.memory.memory_bytes()
    }

    fn shed(&mut self, _: &Model, keep_bytes: usize) -> u64 {
        self.drawer.dependencies.shed(keep_bytes)
    }
}

impl Drawer {
    #[inline(never)]
    fn apply(&mut self, out: &mut Slices, model: &Model, time: u64, change: Change) {
        let time = self.options.clock.at(time);
        match change {
            Change::ThreadActivity { thread, step, activity, .. } => {
                self.thread_state(out, model, time, thread, step, activity);
            }
            Change::WorkerFetching { worker, started } => {
                let activity = if started { Activity::FetchingInput } else { Activity::Overhead };
                self.worker_state(out, model, time, worker, Step::Set, activity);
            }
            Change::WorkerReady { worker } => {
                self.worker_state(out, model, time, worker, Step::Set, Activity::Idle);
            }
            Change::WorkerAdded { worker } => self.add_worker(out, model, time, worker),
            Change::ThreadEnded { thread } => self.end_thread(out, model, time, thread),
            Change::Mpi(event) => self.mpi(out, time, event),

            Change::TaskStarted { worker, execution, .. } => {
                self.start_task(out, model, worker, execution);
            }
            Change::TaskFact(TaskFact::Parameter { worker, description }) => {
                if let Some(worker) = model.find_worker(worker) {
                    self.workers[worker].add_parameter(description.bytes());
                }
            }
            Change::TaskDetailed { worker, details, .. } => {
                self.draw_started_task(out, model, worker, Some(&details));
            }
            Change::TaskEnded { worker, job, .. } => self.end_task(out, model, time, worker, job),
            Change::TaskFact(TaskFact::Dependency { before, after, .. })
                if self.options.remembered_tasks > 0 =>
            {
                self.dependencies.add(before, after);
            }
            Change::TaskDone { job } => self.dependencies.drop_waiting(job),
            Change::Queue { .. } => self.draw_counts(out, model, time),

            Change::MemoryUsed { node, bytes } => self.memory_used(out, time, node, bytes),
            Change::TransferStarted(transfer) => self.start_transfer(out, model, time, transfer),
            Change::TransferEnded(transfer) => self.memory.end_transfer(out, time, transfer.id),

            Change::Note { note, thread } => self.note(out, model, time, note, thread),
            Change::Flush { started: true } => self.event(out, time, "trace flush", &[]),
            Change::Tick(_) => {
                self.draw_started_tasks(out, model);
                self.draw_counts(out, model, time);
            }
            Change::Settled => {
                self.draw_counts(out, model, time);
                self.end_all(out, model, time);
            }
            Change::Resumed => self.dependencies.drop_all_waiting(),
            Change::Ended => out.finish(),
            _ => {}
        }
    }

    /// Tracing is paused or over, so nothing more is known of what is under way.
    fn end_all(&mut self, out: &mut Slices, model: &Model, time: u64) {
        self.draw_started_tasks(out, model);
        self.workers.iter_mut().for_each(|worker| worker.end_all(out, time));
        self.memory.end_all(out, time);
        for &track in self.threads.iter().chain(&self.fixed).flatten() {
            out.end_all(track, time);
        }
    }

    fn draw_counts(&mut self, out: &mut Slices, model: &Model, time: u64) {
        if self.options.no_counters || !model.classes().has(Classes::SCHEDULER) {
            return;
        }
        let QueueSums { ready, submitted } = QueueSums::present(model);
        let submitted = model.classes().has(Classes::TASK).then_some(submitted);
        let counts = [(Fixed::Ready, Some(ready)), (Fixed::Submitted, submitted)];
        for (index, (which, count)) in counts.into_iter().enumerate() {
            if let Some(value) = count
                && self.counts[index] != count
            {
                self.counts[index] = count;
                let track = self.fixed(out, time, which);
                out.counter(track, time, value as f64);
            }
        }
    }

    #[inline]
    fn fixed(&mut self, out: &mut Slices, time: u64, which: Fixed) -> TrackId {
        self.fixed[which as usize].unwrap_or_else(|| self.add_fixed(out, time, which))
    }

    #[cold]
    fn add_fixed(&mut self, out: &mut Slices, time: u64, which: Fixed) -> TrackId {
        let parent = match which {
            Fixed::Host => None,
            Fixed::Process => Some(self.fixed(out, time, Fixed::Host)),
            _ => Some(self.fixed(out, time, Fixed::Process)),
        };
        let ModelSlicesOptions { host, program, rank, .. } = &self.options;
        let process = match rank {
            Some(rank) => format!("rank {rank}"),
            None => program.as_deref().unwrap_or("StarPU").to_owned(),
        };
        let (name, kind, class) = match which {
            Fixed::Host => (host.as_deref().unwrap_or("host"), TrackKind::Group, "node"),
            Fixed::Process => (&*process, TrackKind::Process, "process"),
            Fixed::Workers => ("Workers", TrackKind::Group, "group"),
            Fixed::Threads => ("Other threads", TrackKind::Group, "group"),
            Fixed::Transfers => ("Transfers", TrackKind::Group, "group"),
            Fixed::Events => ("Events", TrackKind::Thread, "thread"),
            Fixed::Mpi => ("MPI", TrackKind::Thread, "thread"),
            Fixed::Ready => ("Ready tasks", TrackKind::Counter, "tasks"),
            Fixed::Submitted => ("Submitted tasks", TrackKind::Counter, "tasks"),
        };
        let track = out.add_track(time, &SliceTrack { parent, name, kind, class });
        *self.fixed[which as usize].insert(track)
    }
}

fn add_thread_track(out: &mut Slices, time: u64, parent: TrackId, name: &str) -> TrackId {
    let track = SliceTrack { parent: Some(parent), name, kind: TrackKind::Thread, class: "thread" };
    out.add_track(time, &track)
}
