//! Tasks from their submission until they are done, and the ready and submitted counts.

use serde::{Deserialize, Serialize};

use super::anomaly::Anomaly;
use super::saving::boxed_array;
use super::{Change, JobTable, Model, NameId, QueueStep, Sink};
use crate::starpu::{Classes, TaskEvent};

/// For how many done tasks the order of submission and the iterations are remembered.
const REMEMBERED: usize = 1024;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Task {
    pub order: u64,
    pub iterations: [i64; 2],
    pub name: NameId,
    pub color: u32,
    /// It is submitted, and no worker has taken it.
    submitted: bool,
    ready: bool,
    /// A worker has started it since it was last submitted or pushed.
    started: bool,
    /// Submissions that are not done. A callback may submit its task again before it is done.
    open_runs: u8,
    /// It is among the executed count, though more workers of a parallel task may yet start it.
    pub executed: bool,
}

impl Default for Task {
    fn default() -> Task {
        Task {
            order: 0,
            iterations: [-1; 2],
            name: NameId::UNKNOWN,
            color: 0,
            submitted: false,
            ready: false,
            started: false,
            open_runs: 0,
            executed: false,
        }
    }
}

/// The job, order and iterations of tasks that were done lately, by the low bits of the job.
/// A task that regenerates runs again with no new record of them.
#[derive(Serialize, Deserialize)]
struct RecentlyDone(#[serde(with = "boxed_array")] Box<[(u64, u64, [i64; 2]); REMEMBERED]>);

impl Default for RecentlyDone {
    fn default() -> RecentlyDone {
        RecentlyDone(Box::new([(0, 0, [-1; 2]); REMEMBERED]))
    }
}

impl RecentlyDone {
    #[inline]
    fn keep(&mut self, job: u64, task: &Task) {
        self.0[job as usize % REMEMBERED] = (job, task.order, task.iterations);
    }

    #[cold]
    fn restore(&self, job: u64, task: &mut Task) {
        let (kept, order, iterations) = self.0[job as usize % REMEMBERED];
        if kept == job {
            task.order = order;
            task.iterations = iterations;
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Queue {
    pub tasks: JobTable<Task>,
    recently_done: RecentlyDone,
    pub ready: u64,
    pub ready_peak: u64,
    /// StarPU's own count, which keeps for ever the tasks that run nowhere.
    pub submitted: u64,
    pub submitted_peak: u64,
    pub submitted_total: u64,
    /// Tasks with `Task::submitted`, those without a codelet among them.
    untaken: u64,
    /// The thread that has just counted a task, and not yet said which.
    counting: Option<u64>,
    /// A task was pushed or started once for each of several workers.
    pub has_parallel_tasks: bool,
}

impl Queue {
    /// Forgets what is pending.
    pub fn restart(&mut self) {
        self.submitted -= self.waiting();
        self.tasks = JobTable::default();
        self.ready = 0;
        self.untaken = 0;
    }

    #[inline]
    pub fn finish(&mut self, job: u64) {
        let Some(task) = self.tasks.remove(job) else { return };
        if task.open_runs > 1 {
            *self.tasks.entry(job) = Task { open_runs: task.open_runs - 1, ..task };
        } else {
            self.untaken -= u64::from(task.submitted);
            self.recently_done.keep(job, &task);
        }
    }

    /// What is known of a task that a worker starts.
    #[inline]
    pub fn start(&mut self, job: u64) -> Task {
        let Some(task) = self.tasks.get_mut(job) else { return Task::default() };
        self.has_parallel_tasks |= std::mem::replace(&mut task.started, true);
        *task
    }

    /// Submitted tasks that a worker has yet to take. `submitted` also counts those that ran
    /// nowhere, and `untaken` those without a codelet, so the smaller is nearer the truth.
    pub fn waiting(&self) -> u64 {
        self.submitted.min(self.untaken)
    }
}

impl Model {
    /// Tasks that are submitted and not done, StarPU's own among them.
    pub fn pending_tasks(&self) -> u64 {
        self.queue.tasks.len() as u64
    }

    #[inline(always)]
    pub(super) fn on_task(&mut self, time: u64, event: TaskEvent, sink: &mut impl Sink) {
        // Each arm tells the sink itself: joining them first would cost a second dispatch.
        match event {
            TaskEvent::Counted { thread } => {
                self.settle_idle();
                let queue = &mut self.queue;
                queue.counting = Some(thread);
                queue.submitted += 1;
                queue.submitted_total += 1;
                queue.submitted_peak = queue.submitted_peak.max(queue.submitted);
                sink.apply(
                    self,
                    time,
                    Change::Queue { step: QueueStep::Submit, job: 0, priority: 0 },
                );
            }
            TaskEvent::Submit(submit) => {
                self.settle_idle();
                let queue = &mut self.queue;
                let task = queue.tasks.entry(submit.job);
                task.order = submit.order;
                task.iterations = submit.iterations;
                task.open_runs = task.open_runs.saturating_add(1);
                task.started = false;
                task.executed = false;
                queue.untaken += u64::from(!std::mem::replace(&mut task.submitted, true));
                queue.counting = None;
                sink.apply(self, time, Change::TaskSubmitted(submit));
            }
            TaskEvent::Push { job, priority, thread } => {
                self.push(job, thread);
                sink.apply(
                    self,
                    time,
                    Change::Queue { step: QueueStep::Push, job: job.unwrap_or(0), priority },
                );
            }
            TaskEvent::Pop { job, priority } => {
                self.pop(job);
                sink.apply(
                    self,
                    time,
                    Change::Queue { step: QueueStep::Pop, job: job.unwrap_or(0), priority },
                );
            }
            TaskEvent::Name { job, thread, name, hidden, may_be_late } => {
                let name = self.names.intern(name.bytes());
                if !may_be_late {
                    self.queue.tasks.entry(job).name = name;
                } else if let Some(task) = self.queue.tasks.get_mut(job) {
                    task.name = name;
                }
                let worker = thread.and_then(|id| self.find_worker_of_thread(id));
                sink.apply(self, time, Change::TaskNamed { job, name, worker, hidden });
            }
            TaskEvent::Color { job, color } => {
                if let Some(task) = self.queue.tasks.get_mut(job) {
                    task.color = color;
                }
                sink.apply(self, time, Change::TaskColored { job, color });
            }
            TaskEvent::Done { job } => {
                self.settle_idle();
                self.queue.finish(job);
                sink.apply(self, time, Change::TaskDone { job });
            }
            TaskEvent::Start { job, context, worker, node, name } => {
                self.start_task(time, job, worker, (context, node), name, sink);
            }
            TaskEvent::Details(details) => self.detail_task(time, details, sink),
            TaskEvent::End { job, worker, size, footprint, is_done } => {
                self.end_task(time, job, worker, (size, footprint, is_done), sink);
            }
        }
    }

    /// The job, if its records can be tied to one another.
    #[inline(always)]
    fn followed(&self, job: Option<u64>) -> Option<u64> {
        job.filter(|_| self.classes().has(Classes::TASK))
    }

    #[inline]
    fn push(&mut self, job: Option<u64>, thread: u64) {
        self.settle_idle();
        self.idle.resolve_wait(self.mpi.thread == Some(thread));
        let job = self.followed(job);
        let queue = &mut self.queue;
        let was_ready = job.is_some_and(|job| {
            let task = queue.tasks.entry(job);
            if task.open_runs == 0 {
                queue.recently_done.restore(job, task);
                // A continuation, as of StarPU's OpenMP runtime, is counted again and pushed at once.
                if queue.counting.take_if(|&mut counting| counting == thread).is_some() {
                    queue.untaken += u64::from(!std::mem::replace(&mut task.submitted, true));
                }
            }
            task.started = false;
            std::mem::replace(&mut task.ready, true)
        });
        if was_ready {
            queue.has_parallel_tasks = true;
        } else {
            queue.ready += 1;
            queue.ready_peak = queue.ready_peak.max(queue.ready);
        }
    }

    /// A parallel task is popped by each of its workers, and counts once.
    #[inline]
    fn pop(&mut self, job: Option<u64>) {
        self.settle_idle();
        let (ready, submitted) = match self.followed(job).map(|job| self.queue.tasks.get_mut(job)) {
            None => (true, self.classes().has(Classes::TASK)),
            Some(None) => (false, false),
            Some(Some(task)) => {
                self.queue.untaken -= u64::from(task.submitted);
                (std::mem::take(&mut task.ready), std::mem::take(&mut task.submitted))
            }
        };
        let queue = &mut self.queue;
        let below_zero = queue.ready < ready.into() || queue.submitted < submitted.into();
        queue.ready = queue.ready.saturating_sub(ready.into());
        queue.submitted = queue.submitted.saturating_sub(submitted.into());
        if below_zero {
            self.count(Anomaly::CountsBelowZero);
        }
    }
}
