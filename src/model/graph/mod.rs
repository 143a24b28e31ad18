//! The task graph: its critical path, the chain that held the run up, and the root of a hang.
//!
//! The diagnoser hands every change to `Graph::apply`. `Graph::figures`, `Graph::root` and
//! `Graph::steps_left` may be asked at any moment. Only what is pending or lately done is kept.

mod acquisitions;
mod bounds;
mod chain;
mod dependencies;
mod figures;
mod journal;
mod late_messages;
mod levels;
mod node;
mod nodes;
mod outliers;
mod ranks;
mod rebuilding;
mod root;
mod sources;
mod tags;

use std::cell::RefCell;

use serde::{Deserialize, Serialize};
use tracing::debug;

use super::{Change, Execution, Model, NameId, QueueStep, seconds};
use crate::starpu::{Activity, Classes, DataFact, MpiEvent, Step, TaskFact};
use crate::text::{printable, shortened};
use chain::ChainLink;
pub use figures::*;
use journal::Entry;
pub use journal::{Batch, JournalReader};
pub use levels::StepsLeft;
use node::{Gate, Path};
pub use ranks::{RankGraph, join};
pub use root::{Root, Waiter};

const LONGEST_QUOTED_NAME: usize = 60;

#[derive(Default, Deserialize, Serialize)]
pub struct Graph {
    nodes: nodes::Nodes,
    tags: tags::Tags,
    levels: levels::Levels,
    chain: chain::Chain,
    outliers: outliers::Outliers,
    sources: sources::Sources,
    acquisitions: acquisitions::Acquisitions,
    workers: Vec<WorkerNotes>,
    work: u64,
    /// The same without pauses of tracing, and on each worker of a parallel task.
    worker_time: u64,
    critical_path: u64,
    /// When the first task was submitted. What comes before is start-up.
    began: Option<u64>,
    /// The start of a range, or the end of a pause. A task that was under way counts from there.
    counted_from: u64,
    /// When FxT's latest flush ended.
    flushed_at: u64,
    /// StarPU has counted a task of the application's, whose submission is the next.
    counting: bool,
    /// The task that had ended last when the application last ended a wait.
    awaited_link: u64,
    /// For how long a task has waited for nothing but a message, and until when that is counted.
    message_wait: u64,
    message_wait_until: u64,
    /// When a job was last done, or a message last went or came.
    last_step: u64,
    last_task: Option<(NameId, u16)>,
    /// Part of the graph was dropped to save memory, or was submitted while tracing was paused.
    has_gaps: bool,
    #[serde(skip)]
    wants_journal: bool,
    #[serde(skip)]
    journal: Option<Batch>,
    #[serde(skip)]
    known_root: RefCell<Option<(u64, Option<Root>)>>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
struct WorkerNotes {
    /// For how long it had fetched input, in all, when its latest task ended.
    fetched: u64,
    /// The tag of the task that it started last.
    tag: u64,
}

impl Graph {
    #[inline(always)]
    pub fn apply(&mut self, model: &Model, time: u64, change: Change) {
        match change {
            Change::Queue { step: QueueStep::Submit, .. } => self.counting = true,
            Change::TaskSubmitted(submit) => self.submit(model, time, submit.job, submit.thread),
            Change::TaskFact(TaskFact::Dependency { before, after, role, .. }) => {
                self.depend(before, after);
                if role.is_acquisition() {
                    self.note_acquisition(model, time, before, after);
                }
            }
            Change::TaskFact(TaskFact::Line { job, line, file }) => {
                self.note_source(job, line, file.bytes())
            }
            Change::TaskFact(TaskFact::Tag { tag, job }) => self.carry_tag(tag, job),
            Change::TaskFact(TaskFact::TagDependency { before, after }) => {
                self.tags.depend(before, after)
            }
            Change::TaskFact(TaskFact::TagDone { tag, .. }) => self.finish_tag(time, tag),
            Change::TaskDetailed { worker, details, .. } => self.workers[worker].tag = details.tag,
            Change::TaskEnded { worker, execution: Some(task), footprint, is_counted, .. } => {
                self.worker_time = self.worker_time.saturating_add(self.traced_length(task, time));
                if is_counted {
                    self.end_task(model, time, worker, task, footprint)
                }
            }
            Change::Flush { started: false } => self.flushed_at = time,
            Change::TaskDone { job } => self.mark_done(model, time, job),
            Change::DataFact(DataFact::Coherency { handle, .. }) => {
                self.acquisitions.note_state(model, handle)
            }
            Change::ThreadActivity {
                step: Step::Pop,
                activity: Activity::WaitingForTask | Activity::WaitingForAll | Activity::Throttling,
                ..
            } => self.awaited_link = self.chain.latest(),
            Change::Mpi(event) => self.on_mpi(model, time, event),
            Change::WorkerAdded { .. } => {
                self.workers.push(WorkerNotes::default());
                self.outliers.add_worker();
            }
            Change::Resumed => {
                self.has_gaps |= self.began.is_some();
                self.counted_from = time;
                self.forget_pending();
                self.chain.begin_at(time);
                self.note(|| Entry::Resumed { time });
                self.last_step = time;
            }
            _ => {}
        }
    }

    /// Ends the start-up, unless a submission already has.
    #[cold]
    pub fn begin(&mut self, time: u64) {
        if self.began.is_none() {
            self.began = Some(time);
            self.chain.begin_at(time);
        }
    }

    /// All figures start afresh. What is pending stays.
    pub fn start_range(&mut self, time: u64) {
        self.nodes.forget_lengths();
        self.tags.forget_lengths();
        self.chain.restart_at(time);
        self.outliers.clear();
        self.work = 0;
        self.worker_time = 0;
        self.critical_path = 0;
        self.message_wait = 0;
        self.last_task = None;
        self.counted_from = time;
        self.began = self.began.map(|_| time);
    }

    fn note_source(&mut self, job: u64, line: i32, file: &[u8]) {
        if let Some(node) = self.nodes.get_mut(job) {
            node.source = self.sources.number(line, file);
        }
    }

    #[inline(never)]
    fn on_mpi(&mut self, model: &Model, time: u64, event: MpiEvent) {
        match event {
            // The tasks' numbers must be the same in the journal.
            MpiEvent::Start { .. }
                if self.wants_journal && model.has_peers() && self.chain.latest() == 0 =>
            {
                self.journal.get_or_insert_default();
            }
            MpiEvent::Sent(send) => {
                self.last_step = time;
                self.note_send(model, time, send);
            }
            MpiEvent::Received { job, peer, tag, .. } => {
                self.last_step = time;
                self.note_receive(time, job, peer, tag);
                if let Some(node) = job.and_then(|job| self.nodes.get_mut(job)) {
                    node.path.join(Path { gate: Gate::new(time, true), ..Path::default() });
                }
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn traced_length(&self, task: &Execution, end: u64) -> u64 {
        end.saturating_sub(task.start.max(self.counted_from))
    }

    fn end_task(
        &mut self,
        model: &Model,
        end: u64,
        worker: usize,
        task: &Execution,
        footprint: u32,
    ) {
        let time = self.traced_length(task, end);
        let start = task.start.max(model.range.began_at().unwrap_or(0));
        self.work = self.work.saturating_add(end.saturating_sub(start));
        let Some((before, source)) = self.end_job(task.job) else { return };
        let notes = &mut self.workers[worker];
        let state = &model.workers()[worker];
        let fetched = state.sheet.transfer_time();
        let fetching = fetched.saturating_sub(notes.fetched);
        notes.fetched = fetched;
        // A flush holds up whatever runs, and a pause of tracing hides a part of it.
        if task.start >= self.flushed_at.max(self.counted_from) || self.outliers.takes_all() {
            self.outliers.add(model, worker, task, (time, footprint), (notes.tag, source));
        }
        self.last_task = Some((task.name, source));
        if before.gate.by_message() {
            let since = self.chain.end_of(before.link).max(self.message_wait_until);
            self.message_wait += before.gate.time().saturating_sub(since);
            self.message_wait_until = before.gate.time().max(self.message_wait_until);
        }
        let link = ChainLink {
            previous: before.link,
            gate: before.gate,
            fetching,
            start: task.start,
            end,
            name: task.name,
            worker: state.id,
        };
        self.note(|| Entry::Task { job: task.job, length: time, link });
        let link = self.chain.push(link);
        let length = before.length.saturating_add(time);
        self.critical_path = self.critical_path.max(length);
        self.hand_on(task.job, Path { length, link, gate: Gate::default() });
    }

    fn forget_pending(&mut self) {
        self.nodes = self.nodes.emptied();
        self.tags = self.tags.emptied();
        self.levels = Default::default();
        self.acquisitions = Default::default();
        self.known_root.take();
    }

    /// Whether dependencies may be missing. Those on jobs that are done need a class of their own.
    pub fn is_partial(&self, model: &Model) -> bool {
        self.has_gaps || model.is_damaged() || !model.has_recorded(Classes::TASK_VERBOSE)
    }

    /// The figures and the chain's steps, once a task has ended.
    pub fn figures(&self, model: &Model, is_over: bool) -> Option<(GraphFigures, Vec<ChainStep>)> {
        self.last_task?;
        let (chain, steps) = self.chain.figures(model);
        let mut graph = GraphFigures {
            work_seconds: seconds(self.work),
            critical_path_seconds: seconds(self.critical_path),
            area_bound_seconds: bounds::area_bound_of(model, self.worker_time),
            span_seconds: chain.total_seconds(),
            partial: self.is_partial(model),
            chain,
            ..GraphFigures::default()
        };
        graph.describe();
        self.outliers.report(model, &self.sources, is_over, &mut graph);
        Some((graph, steps))
    }

    /// When the first task was submitted.
    #[inline(always)]
    pub fn began(&self) -> Option<u64> {
        self.began
    }

    /// When anything last moved: a job of any sort, or a message.
    pub fn last_step(&self) -> u64 {
        self.last_step
    }

    /// The name of the task that ended last, and where it was submitted.
    pub fn last_task(&self) -> Option<(NameId, Option<String>)> {
        self.last_task.map(|(name, source)| (name, self.sources.text(source)))
    }

    /// Where a task that has started was submitted.
    pub fn source_of(&self, job: u64) -> Option<String> {
        self.sources.text(self.nodes.get(job)?.source)
    }

    /// For how long, in all, some task has waited for nothing but a message. A rank that has tasks
    /// and can run none is taken to be in such a wait.
    pub fn message_wait(&self, model: &Model, until: u64) -> u64 {
        let is_starved =
            model.executed.running == 0 && model.queue.ready == 0 && model.queue.waiting() > 0;
        if model.rank().is_none() || !is_starved {
            return self.message_wait;
        }
        let since = self.chain.end_of(self.chain.latest()).max(self.message_wait_until);
        self.message_wait.saturating_add(until.saturating_sub(since))
    }

    /// Whether older tags are forgotten, so that an unknown one may have been done long ago.
    pub fn has_forgotten_tags(&self) -> bool {
        self.tags.has_forgotten
    }

    pub fn steps_left(&self, tasks: u64, workers: usize) -> StepsLeft {
        self.levels.steps_left(tasks, workers)
    }

    pub fn memory_bytes(&self) -> usize {
        self.pending_bytes() + self.chain.memory_bytes() + self.outliers.memory_bytes()
    }

    /// The part of `memory_bytes` that `shed` frees.
    pub fn pending_bytes(&self) -> usize {
        self.nodes.memory_bytes() + self.tags.memory_bytes()
    }

    /// Drops the pending graph, and returns how many jobs it had. Work, the area bound and outliers
    /// stay exact, and the critical path becomes a lower bound.
    pub fn shed(&mut self) -> u64 {
        let jobs = self.nodes.needed().count() as u64;
        debug!(jobs, "the pending graph is dropped, since the run has passed its share of memory");
        self.forget_pending();
        self.has_gaps = true;
        jobs
    }
}

/// A name from the trace as part of a sentence.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", printable(&shortened(name, LONGEST_QUOTED_NAME)))
}
