//! What the events of tasks do to the pending ones, and to the ready and submitted counts.

use super::anomaly::Anomaly;
use super::{Change, Model, QueueStep, Sink};
use crate::starpu::{Activity, Classes, TaskEvent};

impl Model {
    /// Tasks that are submitted and not done, StarPU's own among them.
    pub fn pending_tasks(&self) -> u64 {
        self.queue.pending()
    }

    #[inline(always)]
    pub(super) fn on_task(&mut self, time: u64, event: TaskEvent, sink: &mut impl Sink) {
        // Each arm tells the sink itself: joining them first would cost a second dispatch.
        match event {
            TaskEvent::Counted { thread } => {
                self.settle_idle();
                self.record_cost.counted_at = time;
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
                if queue.counting.take().is_some() {
                    self.record_cost.time_record(time);
                }
                sink.apply(self, time, Change::TaskSubmitted(submit));
            }
            TaskEvent::Push { job, priority, thread } => {
                self.push(job, thread);
                if let Some((job, worker)) = job.zip(self.worker_letting_go(thread)) {
                    sink.apply(self, time, Change::Unlocked { job, worker });
                }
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
                let (name, has_coordinates) = self.task_name(name);
                let tasks = &mut self.queue.tasks;
                let task = if may_be_late { tasks.get_mut(job) } else { Some(tasks.entry(job)) };
                if let Some(task) = task {
                    task.name = name;
                    task.has_coordinates = has_coordinates;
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

    /// StarPU releases a task's data first, and only then the tasks that depend on it.
    #[inline(always)]
    fn worker_letting_go(&mut self, thread: u64) -> Option<usize> {
        let index = self.threads.find(thread)?;
        let thread = &self.threads.list[index];
        thread.workers.first().copied().filter(|_| thread.activity == Activity::PushingOutput)
    }

    /// The job, if its records can be tied to one another.
    #[inline(always)]
    fn followed(&self, job: Option<u64>) -> Option<u64> {
        if self.classes().has(Classes::TASK) { job } else { None }
    }

    #[inline]
    fn push(&mut self, job: Option<u64>, thread: u64) {
        self.settle_idle();
        self.idle.resolve_wait(self.mpi.thread == Some(thread));
        let job = self.followed(job);
        let queue = &mut self.queue;
        let was_ready = job.is_some_and(|job| queue.make_ready(job, thread));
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
        let (ready, submitted) = match self.followed(job) {
            Some(job) => self.queue.take(job),
            None => (true, self.classes().has(Classes::TASK)),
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
