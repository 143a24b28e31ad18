//! Changes to Paje text, under the names of starpu_fxt_tool 1.4.7.
//!
//! The output grows by whole lines, with both ends of a link together, so that `pj_dump` reads it
//! unsorted at any time.
//!
//! Make a [`PajeWriter`], give it to a pipeline as its sink, and take its `output` between feeds.
//! The `segments` module starts a new file in the middle of a run. For several ranks, each has a
//! writer of its own, [`PajeDefinitions`] joins their texts, and a [`MessageWriter`] ends the file.
//! [`SlicePaje`] writes the traces of other programs.

mod counts;
mod definitions;
mod events;
mod from_slices;
mod header;
mod hold_back;
mod lines;
mod memory;
mod messages;
mod palette;
mod segments;
mod tasks;
mod threads;

pub use definitions::PajeDefinitions;
pub use from_slices::SlicePaje;
pub use header::comments;
pub use messages::{MessageWriter, RankEnd};

use serde::{Deserialize, Serialize};

use crate::export::buffer::{Buffer, Piece};
use crate::export::style::Switches;
use crate::model::vocabulary::Phase;
use crate::model::{Change, Model, Sink, TICK};
use crate::pipeline::merge::MergedRank;
use crate::starpu::{Activity, Step};
use lines::Lines;
use palette::Palette;

/// About what a container costs, with its lane and its line.
const CONTAINER_BYTES: usize = 192;

/// The default is what the daemon writes: one trace, with starpu_fxt_tool's defaults.
#[derive(Default)]
pub struct Options {
    pub switches: Switches,
    pub place: MergedRank,
}

#[derive(Serialize, Deserialize)]
pub struct PajeWriter {
    lines: Lines,
    switches: Switches,
    prefix: String,
    prefix_piece: Piece,
    /// Messages between ranks will follow, so the MPI thread's container must stay.
    merged: bool,
    /// Nothing may follow for long, so nothing is held back.
    settled: bool,
    palette: Palette,
    counts: counts::Counts,
    events: events::Events,
    threads: threads::Threads,
    tasks: tasks::Tasks,
    memory: memory::Memory,
}

impl PajeWriter {
    pub fn new(options: Options) -> PajeWriter {
        let Options { switches, place } = options;
        let mut lines = Lines::default();
        let prefix = &place.prefix;
        if place.position == 0 {
            header::write(&mut lines.out, &switches, 0);
        }
        let program = format!("{prefix}p");
        let scheduler = format!("{prefix}sched");
        lines.create(0, &program, "P", "MPIroot", &format!("{prefix}program"));
        if !(switches.no_counter && switches.no_flops) {
            lines.create(0, &scheduler, "Sc", &program, &format!("{prefix}scheduler"));
        }
        let counts = counts::Counts::new(&program, &scheduler, &switches, &mut lines);
        let tasks = tasks::Tasks::new(&scheduler, &switches, &mut lines);
        lines.clock = place.clock;
        PajeWriter {
            lines,
            counts,
            tasks,
            switches,
            prefix_piece: Piece::new(&place.prefix),
            merged: place.rank.is_some(),
            prefix: place.prefix,
            settled: false,
            palette: Palette::new(place.rank.is_some()),
            events: Default::default(),
            threads: Default::default(),
            memory: Default::default(),
        }
    }

    /// The lines so far. The caller takes them away.
    pub fn output(&mut self) -> &mut Buffer {
        &mut self.lines.out
    }

    /// Whether the output may hold definitions, since this was last asked.
    pub fn take_has_defined(&mut self) -> bool {
        std::mem::take(&mut self.palette.has_defined)
    }

    /// What the messages between ranks need.
    pub fn into_end(self) -> RankEnd {
        RankEnd { prefix: self.prefix, mpi_thread: self.threads.mpi.map(|mpi| mpi.stopped) }
    }

    #[inline(always)]
    fn hold_depth(&self) -> usize {
        if self.settled { 0 } else { hold_back::depth_for(self.threads.count()) }
    }

    #[inline(never)]
    fn release(&mut self, model: &Model, certain: u64) {
        self.release_counts(model, certain);
        self.release_events(certain);
        self.release_memory_steps(certain);
        self.release_flops(model);
        self.release_bandwidth(model);
    }

    /// Writes all that is held back, although more may follow.
    fn release_all(&mut self, model: &Model) {
        let was_settled = std::mem::replace(&mut self.settled, true);
        self.release(model, u64::MAX);
        self.settled = was_settled;
    }

    #[cold]
    fn settle(&mut self, model: &Model) {
        let was_settled = std::mem::replace(&mut self.settled, true);
        self.end_flops();
        self.forget_accesses();
        self.release(model, u64::MAX);
        // `pj_dump` ends open states at the time of the last line.
        if !was_settled {
            self.repeat_counts(model);
        }
    }

    /// Without the counts, no line would show how long a job hung before it was killed.
    #[cold]
    fn end(&mut self, model: &Model) {
        if self.switches.no_counter && !self.merged && model.phase() == Phase::Running {
            self.lines.destroy(model.now(), "MPIroot", "MPIP");
        }
    }
}

impl Sink for PajeWriter {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        match change {
            Change::ThreadActivity { thread, step, activity, job } => {
                self.thread_activity(model, time, thread, step, activity, job);
            }
            Change::WorkerFetching { worker, started } => {
                let activity = if started { Activity::FetchingInput } else { Activity::Overhead };
                self.worker_activity(model, time, worker, Step::Set, activity);
            }
            Change::WorkerReady { worker } => {
                self.worker_activity(model, time, worker, Step::Set, Activity::Idle)
            }
            Change::ThreadAdded { thread } => self.add_thread(model, time, thread),
            Change::WorkerAdded { worker } => self.add_worker(model, time, worker),
            Change::ThreadEnded { thread } => self.end_thread(model, time, thread),
            Change::Mpi(event) => self.mpi(model, time, event),

            Change::Queue { step, job, .. } => self.queue(model, time, step, job),
            Change::TaskStarted { worker, execution, context, .. } => {
                self.start_task(model, worker, execution, context)
            }
            Change::TaskDetailed { worker, execution, details } => {
                self.detail_task(model, worker, execution, &details)
            }
            Change::TaskEnded { worker, job, execution, .. } => {
                self.end_task(model, time, worker, job, execution)
            }
            Change::TaskSubmitted(submit) if self.switches.paje_priority => {
                *self.tasks.priorities.entry(submit.job) = submit.priority;
            }
            Change::TaskDone { job } if self.switches.paje_priority => {
                self.tasks.priorities.remove(job);
            }
            Change::TaskFact(fact) => self.task_fact(model, fact),

            Change::NodeAdded { node } => self.add_node(time, node),
            Change::MemoryUsed { node, bytes } => self.memory_used(time, node, bytes),
            Change::TransferStarted(transfer) => self.start_transfer(transfer),
            Change::TransferEnded(transfer) => self.end_transfer(model, time, transfer),
            Change::DataFact(fact) => self.data_fact(model, time, fact),
            Change::Registered { handle } => self.registration(time, "register", handle),
            Change::Unregistered { handle, .. } => self.registration(time, "unregister", handle),

            Change::Note { note, thread } => self.note(model, time, note, thread),
            Change::Flush { started } => {
                self.program_event(time, crate::export::style::flush_text(started));
                // The trace file ends here until the next flush, which may never come.
                self.release(model, model.now());
            }
            // A record is dated late by a few milliseconds when its thread is preempted.
            Change::Tick(_) => self.release(model, time.saturating_sub(TICK)),
            Change::Settled => self.settle(model),
            Change::Ended => self.end(model),
            Change::Resumed => {
                self.settled = false;
                self.restart_counts(model);
            }
            Change::InputSize { .. }
            | Change::Woken { .. }
            | Change::TaskSubmitted(_)
            | Change::TaskNamed { .. }
            | Change::TaskColored { .. }
            | Change::TaskDone { .. }
            | Change::Unlocked { .. }
            | Change::PhaseMarked => {}
        }
    }

    fn join(&mut self, model: &Model) {
        self.join_run(model);
    }

    fn memory_bytes(&self) -> usize {
        self.tasks.memory_bytes()
            + self.memory.memory_bytes()
            + self.palette.memory_bytes()
            + self.lines.container_count() * CONTAINER_BYTES
    }

    /// Writes the rates that are held back. One that began earlier is then drawn over less time.
    fn shed(&mut self, model: &Model, keep_bytes: usize) -> u64 {
        if self.memory_bytes() > keep_bytes {
            self.release_all(model);
            self.forget_accesses();
        }
        0
    }
}
