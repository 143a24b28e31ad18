//! Workers, and the time that each spends in each state.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::anomaly::Anomaly;
use super::devices::Device;
use super::memory::text_bytes;
use super::threads::state_in;
use super::time_sheet::TimeSheet;
use super::vocabulary::WorkerState;
use super::{Change, Execution, Model, Sink, ThreadRole};
use crate::base::{self, copy_fields, ensure, member, word};
use crate::model::Validator;
use crate::starpu::{Activity, Classes, Step, WorkerEvent, WorkerKind, WorkerStart};

/// StarPU numbers its workers from 0, and is built for a few hundred at most.
const MAX_WORKER_ID: u64 = 1 << 16;

#[derive(Serialize, Deserialize)]
pub struct Worker {
    /// As in the trace.
    pub id: u32,
    /// "CPU3", "CUDA0_1".
    pub name: Arc<str>,
    pub kind: WorkerKind,
    pub device: i32,
    pub core: i32,
    pub node: u32,
    pub thread: usize,
    pub state: WorkerState,
    /// Oldest first. Ask `Model::running_on`, which knows of pauses.
    pub(super) running: Vec<Execution>,
    /// What was running when tracing was paused, and may have ended unseen.
    pub(super) suspended: Vec<Execution>,
    pub(super) fetching: bool,
    pub(super) executed: u64,
    /// The start and end of its latest execution.
    pub(super) previous: Option<(u64, u64)>,
    /// The index of its device, if that is a GPU. Its time is then judged as the device's.
    pub(super) gpu: Option<usize>,
    pub(super) sheet: TimeSheet,
}

impl Worker {
    /// Nanoseconds in each of `WorkerState::ALL`. They sum to `until`.
    pub fn time_by_state(&self, until: u64) -> [u64; WorkerState::ALL.len()] {
        self.sheet.by_state(self.state, until)
    }

    pub fn time_executing(&self, until: u64) -> u64 {
        self.time_by_state(until)[WorkerState::Executing as usize]
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Workers {
    pub list: Vec<Worker>,
    by_id: Vec<Option<u32>>,
    pub gpus: Vec<Device>,
    /// How many GPUs and other workers there are.
    pub units: u64,
    /// The kinds that the job has, GPUs first.
    pub kinds: Vec<WorkerKind>,
    /// The calls of `starpu_pause` that no `starpu_resume` has answered, and when the first came.
    pub halts: u32,
    pub halted_at: u64,
}

impl Model {
    /// In order of appearance, which is not always that of their ids.
    pub fn workers(&self) -> &[Worker] {
        &self.workers.list
    }

    pub fn workers_of(&self, kind: WorkerKind) -> u32 {
        self.workers.list.iter().filter(|worker| worker.kind == kind).count() as u32
    }

    #[inline]
    pub fn find_worker(&self, id: u64) -> Option<usize> {
        Some((*self.workers.by_id.get(usize::try_from(id).ok()?)?)? as usize)
    }

    /// By `starpu_pause`.
    pub fn is_halted(&self) -> bool {
        self.workers.halts > 0
    }

    pub(super) fn note_halt(&mut self, begins: bool) {
        self.settle_idle();
        if self.workers.halts == 0 {
            self.workers.halted_at = self.now;
        }
        self.workers.halts = self.workers.halts.saturating_add_signed(if begins { 1 } else { -1 });
        self.refresh_all_states();
    }

    pub(super) fn refresh_all_states(&mut self) {
        for worker in 0..self.workers.list.len() {
            self.refresh_state(worker);
        }
    }

    /// A device is idle after a task, whatever its thread does.
    pub fn activity_after_task(&self, worker: usize) -> Activity {
        let role = self.threads.list[self.workers.list[worker].thread].role;
        if role == ThreadRole::Driver { Activity::Idle } else { Activity::Overhead }
    }

    /// What the worker is known to execute, oldest first.
    pub fn running_on<'a>(&self, worker: &'a Worker) -> &'a [Execution] {
        if worker.state == WorkerState::Executing { &worker.running } else { &[] }
    }

    #[inline(always)]
    pub(super) fn expect_worker(&mut self, id: u64) -> Option<usize> {
        let worker = self.find_worker(id);
        if worker.is_none() {
            self.count(Anomaly::OrphanRecords);
        }
        worker
    }

    #[inline(always)]
    pub(super) fn on_worker(&mut self, time: u64, event: WorkerEvent, sink: &mut impl Sink) {
        match event {
            WorkerEvent::Executing { thread, job, entered } => {
                // For a synchronous worker, the task's start and end say the same.
                if let Some(thread) = self.threads.find(thread)
                    && self.threads.list[thread].role == ThreadRole::Driver
                {
                    let activity = if entered { Activity::Executing } else { Activity::Overhead };
                    self.set_activity(thread, activity);
                    let job = if entered { job } else { None };
                    sink.apply(
                        self,
                        time,
                        Change::ThreadActivity { thread, step: Step::Set, activity, job },
                    );
                }
            }
            WorkerEvent::Woken { thread } => {
                if let Some(index) = self.threads.find(thread) {
                    self.threads.list[index].is_driver_asleep = false;
                }
                self.on_activity(time, thread, Step::Set, Activity::Overhead, sink);
                if let Some(worker) = self.find_worker_of_thread(thread) {
                    sink.apply(self, time, Change::Woken { worker });
                }
            }
            WorkerEvent::InputFetched { thread } => {
                // With several workers, only the task's start tells whose input it was.
                if let Some(index) = self.threads.find(thread)
                    && let [worker] = self.threads.list[index].workers[..]
                {
                    self.workers.list[worker].fetching = false;
                    self.refresh_state(worker);
                }
                self.on_activity(time, thread, Step::Set, Activity::Overhead, sink);
            }
            WorkerEvent::Fetching { worker, started } => {
                if let Some(worker) = self.expect_worker(worker) {
                    self.workers.list[worker].fetching = started;
                    self.refresh_state(worker);
                    sink.apply(self, time, Change::WorkerFetching { worker, started });
                }
            }
            WorkerEvent::InputSize { worker, bytes } => {
                if let Some(worker) = self.find_worker(worker) {
                    sink.apply(self, time, Change::InputSize { worker, bytes });
                }
            }
            WorkerEvent::Start(start) => self.add_worker(time, start, sink),
            WorkerEvent::Ready { thread, worker } => self.on_ready(time, thread, worker, sink),
            WorkerEvent::ThreadEnd { thread } => self.end_thread(time, thread, sink),
        }
    }

    #[cold]
    fn add_worker(&mut self, time: u64, start: WorkerStart, sink: &mut impl Sink) {
        let worker = self.workers.list.len();
        if worker >= self.limits.workers || start.worker >= MAX_WORKER_ID {
            return self.count(Anomaly::WorkersOverLimit);
        }
        let (Some(node), None) =
            (self.meet_node(time, start.node, sink), self.find_worker(start.worker))
        else {
            return self.count(Anomaly::OrphanRecords);
        };
        let known = self.threads.find(start.thread).filter(|&thread| {
            let thread = &self.threads.list[thread];
            !thread.workers.is_empty() && !thread.ended
        });
        let role = if start.synchronous { ThreadRole::Worker(worker) } else { ThreadRole::Driver };
        let Some(thread) = known.or_else(|| self.add_thread(start.thread, role)) else { return };
        self.threads.list[thread].workers.push(worker);
        self.workers.add(start.worker as usize, start.kind, start.device, start.core, node, thread);
        if known.is_none() {
            self.threads.live_worker_threads += 1;
            sink.apply(self, time, Change::ThreadAdded { thread });
        }
        sink.apply(self, time, Change::WorkerAdded { worker });
        if worker == 0 {
            self.queue.lacks_ids = !start.tasks_have_ids;
            if self.queue.lacks_ids {
                // The mask promised classes that so old a StarPU does not have.
                self.recording.ever = start.classes;
            }
            self.set_classes(time, start.classes, sink);
        }
        self.on_activity(time, start.thread, Step::Set, Activity::Initializing, sink);
    }

    #[cold]
    fn on_ready(&mut self, time: u64, thread: u64, worker: Option<u64>, sink: &mut impl Sink) {
        self.on_activity(time, thread, Step::Set, Activity::Overhead, sink);
        match worker.map_or(self.worker_of_thread(thread), |id| self.find_worker(id)) {
            Some(worker) => sink.apply(self, time, Change::WorkerReady { worker }),
            None => self.count(Anomaly::OrphanRecords),
        }
    }

    #[cold]
    fn end_thread(&mut self, time: u64, id: u64, sink: &mut impl Sink) {
        // The main thread ends the worker that the MPI thread has driven.
        let Some(worker) =
            self.worker_of_thread(id).or_else(|| self.worker_of_thread(self.mpi.thread?))
        else {
            return self.count(Anomaly::OrphanRecords);
        };
        let thread = self.workers.list[worker].thread;
        if self.threads.list[thread].ended {
            return;
        }
        self.threads.list[thread].ended = true;
        self.set_activity(thread, Activity::Deinitializing);
        self.threads.live_worker_threads -= 1;
        sink.apply(self, time, Change::ThreadEnded { thread });
        if self.threads.live_worker_threads == 0 {
            self.idle.resolve_wait(false);
            sink.apply(self, time, Change::Settled);
        }
    }

    #[inline]
    pub(super) fn refresh_state(&mut self, index: usize) {
        let worker = &self.workers.list[index];
        let state = self.state_of(worker);
        if state == worker.state {
            return;
        }
        let gpu = worker.gpu;
        if (state == WorkerState::Sleeping || worker.state == WorkerState::Sleeping)
            && gpu.is_none()
        {
            self.note_sleep(worker.kind, state == WorkerState::Sleeping);
        }
        let worker = &mut self.workers.list[index];
        worker.sheet.book(worker.state, self.now, &self.surroundings);
        worker.state = state;
        if let Some(gpu) = gpu {
            self.refresh_gpu(gpu);
        }
    }

    #[inline(always)]
    fn state_of(&self, worker: &Worker) -> WorkerState {
        let thread = &self.threads.list[worker.thread];
        let classes = self.recording.classes;
        match state_in(thread.activity) {
            _ if thread.ended => WorkerState::Inactive,
            WorkerState::Inactive => WorkerState::Inactive,
            _ if !worker.running.is_empty() && classes.has(Classes::TASK) => WorkerState::Executing,
            _ if !classes.has(Classes::WORKER) => WorkerState::Unknown,
            // A halted worker records no sleep, and would seem to stay in its last activity.
            _ if self.workers.halts > 0 => WorkerState::Sleeping,
            _ if worker.fetching => WorkerState::Fetching,
            // The task that it had when tracing was paused may still be running.
            WorkerState::Sleeping if !worker.suspended.is_empty() => WorkerState::Unknown,
            WorkerState::Sleeping => WorkerState::Sleeping,
            WorkerState::Overhead if thread.is_driver_asleep => WorkerState::Sleeping,
            _ if !classes.has(Classes::TASK) => WorkerState::Unknown,
            state => state,
        }
    }
}

impl Workers {
    pub fn memory_bytes(&self) -> usize {
        // A list of executions starts with room for four.
        let each = size_of::<Worker>() + 4 * size_of::<Execution>() + text_bytes(8);
        self.list.len() * each + size_of_val(&*self.by_id) + size_of_val(&*self.gpus)
    }

    /// Starts all sums afresh.
    pub fn reset(&mut self, now: u64) {
        for worker in &mut self.list {
            worker.sheet.reset(now);
            worker.executed = 0;
        }
        self.gpus.iter_mut().for_each(|gpu| gpu.sheet.reset(now));
    }

    /// Adds the next worker to its GPU, and returns the index of that.
    fn add_stream(&mut self, kind: WorkerKind, device: i32) -> usize {
        let sibling = self.list.iter().find(|other| (other.kind, other.device) == (kind, device));
        let gpu = sibling.and_then(|sibling| sibling.gpu).unwrap_or(self.gpus.len());
        if gpu == self.gpus.len() {
            let (streams, sheet) = Default::default();
            self.gpus.push(Device { streams, state: WorkerState::Inactive, sheet });
        }
        self.gpus[gpu].streams.push(self.list.len());
        gpu
    }

    fn add(
        &mut self,
        id: usize,
        kind: WorkerKind,
        device: i32,
        core: i32,
        node: u32,
        thread: usize,
    ) {
        let gpu = kind.is_gpu().then(|| self.add_stream(kind, device));
        let stream = gpu.map_or(0, |gpu| self.gpus[gpu].streams.len() - 1);
        self.units += u64::from(stream == 0);
        let name = match kind {
            WorkerKind::Cuda => format!("{}{device}_{stream}", kind.title()),
            _ => format!("{}{device}", kind.title()),
        };
        self.by_id.resize(self.by_id.len().max(id + 1), None);
        self.by_id[id] = Some(self.list.len() as u32);
        if !self.kinds.contains(&kind) {
            self.kinds.push(kind);
            self.kinds.sort_by_key(|kind| kind.gpus_first());
        }
        self.list.push(Worker {
            id: id as u32,
            name: name.into(),
            kind,
            device,
            core,
            node,
            thread,
            state: WorkerState::Inactive,
            running: Vec::new(),
            suspended: Vec::new(),
            fetching: false,
            executed: 0,
            previous: None,
            gpu,
            sheet: TimeSheet::default(),
        });
    }
}

impl Worker {
    pub(super) fn to_base(&self) -> base::Worker {
        let (since, spent, causes) = self.sheet.to_base();
        copy_fields!(
            self,
            base::Worker {
                id,
                kind: word(self.kind),
                device,
                core,
                node,
                thread: self.thread as u32,
                state: word(self.state),
                since: since,
                spent: spent,
                causes: Some(causes),
                running: self.running.iter().copied().map(Execution::to_base).collect(),
                suspended: self.suspended.iter().copied().map(Execution::to_base).collect(),
                fetching,
                executed,
                previous
            }
        )
    }
}

impl Model {
    pub(super) fn add_worker_from_base(
        &mut self,
        saved: base::Worker,
        valid: &Validator,
    ) -> base::Result<()> {
        let id = u64::from(saved.id);
        let thread = saved.thread as usize;
        ensure(id < MAX_WORKER_ID && self.find_worker(id).is_none(), "an impossible worker id")?;
        ensure(thread < self.threads.list.len(), "it refers to a thread that it lacks")?;
        ensure(
            self.find_node(saved.node.into()).is_some(),
            "it refers to a memory node that it lacks",
        )?;
        let sheet = TimeSheet::from_base(saved.since, &saved.spent, saved.causes, valid)?;
        valid.times(saved.previous.into_iter().flat_map(<[u64; 2]>::from))?;
        valid.counts([saved.executed])?;

        let index = self.workers.list.len();
        self.threads.list[thread].workers.push(index);
        self.workers.add(
            id as usize,
            valid.kind(&saved.kind)?,
            saved.device,
            saved.core,
            saved.node,
            thread,
        );
        let worker = &mut self.workers.list[index];
        worker.state = member(&saved.state)?;
        worker.sheet = sheet;
        worker.running = Execution::all_from_base(saved.running, valid)?;
        worker.suspended = Execution::all_from_base(saved.suspended, valid)?;
        worker.fetching = saved.fetching;
        worker.executed = saved.executed;
        worker.previous = saved.previous;
        self.executed.running += worker.running.len() as u64;
        Ok(())
    }
}
