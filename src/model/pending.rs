//! Tasks from their submission until they are done.

use serde::{Deserialize, Serialize};

use super::saving::{boxed_array, saved_as_tuple};
use super::{JobTable, NameId};
use crate::base::{self, copy_fields, ensure};
use crate::model::Validator;

/// A shortage of memory spares this many tasks that workers have taken. They are about to end.
const MAX_SPARED: usize = 4096;
/// For how many done tasks the order of submission and the iterations are remembered.
const REMEMBERED: usize = 1024;
const NONE_DONE: (u64, u64, [i64; 2]) = (0, 0, [-1; 2]);

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "SavedTask", into = "SavedTask")]
pub(super) struct PendingTask {
    pub order: u64,
    pub iterations: [i64; 2],
    pub name: NameId,
    pub color: u32,
    /// It is submitted, and no worker has taken it.
    pub submitted: bool,
    pub ready: bool,
    /// A worker has started it since it was last submitted or pushed.
    pub started: bool,
    /// Submissions that are not done. A callback may submit its task again before it is done.
    pub open_runs: u8,
    /// It is among the executed count, though more workers of a parallel task may yet start it.
    pub executed: bool,
    /// Its own name carried coordinates, so that of its codelet is wanted.
    pub has_coordinates: bool,
}

saved_as_tuple! {
    PendingTask as SavedTask {
        order: u64,
        iterations: [i64; 2],
        name: NameId,
        color: u32,
        submitted: bool,
        ready: bool,
        started: bool,
        open_runs: u8,
        executed: bool,
        has_coordinates: bool,
    }
}

impl Default for PendingTask {
    fn default() -> PendingTask {
        PendingTask {
            order: 0,
            iterations: [-1; 2],
            name: NameId::UNKNOWN,
            color: 0,
            submitted: false,
            ready: false,
            started: false,
            open_runs: 0,
            executed: false,
            has_coordinates: false,
        }
    }
}

/// The job, order and iterations of tasks that were done lately, by the low bits of the job.
/// A task that regenerates runs again with no new record of them.
#[derive(Serialize, Deserialize)]
struct RecentlyDone(#[serde(with = "boxed_array")] Box<[(u64, u64, [i64; 2]); REMEMBERED]>);

impl Default for RecentlyDone {
    fn default() -> RecentlyDone {
        RecentlyDone(Box::new([NONE_DONE; REMEMBERED]))
    }
}

impl RecentlyDone {
    #[inline]
    fn keep(&mut self, job: u64, task: &PendingTask) {
        self.0[job as usize % REMEMBERED] = (job, task.order, task.iterations);
    }

    /// Returns whether the job is among them.
    fn restore(&self, job: u64, task: &mut PendingTask) -> bool {
        let (kept, order, iterations) = self.0[job as usize % REMEMBERED];
        if kept == job {
            task.order = order;
            task.iterations = iterations;
        }
        kept == job
    }
}

/// The submitted tasks that were dropped for want of memory. They stay in the counts, and a record
/// of an unknown job that is old enough is taken to be of one of them.
#[derive(Default, Serialize, Deserialize)]
struct Forgotten {
    last_job: u64,
    unready: u64,
    ready: u64,
}

impl Forgotten {
    /// Takes one from the ready or the other tasks, if the job can be one of them.
    #[cold]
    fn take(&mut self, job: u64, is_ready: bool) -> bool {
        let count = if is_ready { &mut self.ready } else { &mut self.unready };
        let is_forgotten = job <= self.last_job && *count > 0;
        *count -= u64::from(is_forgotten);
        is_forgotten
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct PendingQueue {
    pub tasks: JobTable<PendingTask>,
    recently_done: RecentlyDone,
    forgotten: Forgotten,
    pub ready: u64,
    pub ready_peak: u64,
    /// StarPU's own count, which keeps for ever the tasks that run nowhere.
    pub submitted: u64,
    pub submitted_peak: u64,
    pub submitted_total: u64,
    /// Tasks with `PendingTask::submitted`, those without a codelet among them.
    pub untaken: u64,
    /// The thread that has just counted a task, and not yet said which.
    pub counting: Option<u64>,
    /// A task was pushed or started once for each of several workers.
    pub has_parallel_tasks: bool,
    /// Submissions are only counted, so `tasks` is empty.
    pub lacks_ids: bool,
}

impl PendingQueue {
    /// Forgets what is pending.
    pub fn restart(&mut self) {
        self.submitted -= self.waiting();
        self.tasks = JobTable::default();
        self.ready = 0;
        self.untaken = 0;
        self.forgotten = Forgotten::default();
    }

    pub fn pending(&self) -> u64 {
        self.tasks.len() as u64 + self.forgotten.unready + self.forgotten.ready
    }

    pub fn lasting_bytes(&self) -> usize {
        size_of_val(&*self.recently_done.0)
    }

    /// Drops the details of the oldest tasks, and returns of how many. The counts stay as they are.
    pub fn forget_oldest(&mut self, keep_bytes: usize) -> u64 {
        let mut spared = Vec::new();
        let removed = self.tasks.forget_oldest(keep_bytes, |job, task| {
            if task.submitted {
                self.forgotten.last_job = self.forgotten.last_job.max(job);
                self.forgotten.ready += u64::from(task.ready);
                self.forgotten.unready += u64::from(!task.ready);
            } else if spared.len() < MAX_SPARED {
                spared.push((job, task));
            } else {
                self.ready = self.ready.saturating_sub(task.ready.into());
            }
        });
        for &(job, task) in &spared {
            *self.tasks.entry(job) = task;
        }
        removed - spared.len() as u64
    }

    /// Makes a task ready, and returns whether it was so already.
    #[inline]
    pub fn make_ready(&mut self, job: u64, thread: u64) -> bool {
        let mut task = self.tasks.entry(job);
        if task.open_runs == 0 {
            task = self.meet_at_push(job, thread);
        }
        task.started = false;
        std::mem::replace(&mut task.ready, true)
    }

    /// A task is pushed whose submission is not known.
    #[cold]
    fn meet_at_push(&mut self, job: u64, thread: u64) -> &mut PendingTask {
        let task = self.tasks.entry(job);
        let runs_again = self.recently_done.restore(job, task);
        if !runs_again && self.forgotten.take(job, false) {
            task.submitted = true;
            task.open_runs = 1;
        } else if self.counting == Some(thread) {
            // A continuation, as of StarPU's OpenMP runtime, is counted again and pushed at once.
            self.counting = None;
            self.untaken += u64::from(!task.submitted);
            task.submitted = true;
        }
        task
    }

    /// A worker takes a task. Returns whether it was ready, and whether it was submitted.
    #[inline]
    pub fn take(&mut self, job: u64) -> (bool, bool) {
        let Some(task) = self.tasks.get_mut(job) else { return self.take_unknown(job) };
        self.untaken -= u64::from(task.submitted);
        (std::mem::take(&mut task.ready), std::mem::take(&mut task.submitted))
    }

    #[cold]
    fn take_unknown(&mut self, job: u64) -> (bool, bool) {
        let was_forgotten = self.forgotten.take(job, true);
        if was_forgotten {
            self.tasks.entry(job).open_runs = 1;
            self.untaken -= 1;
        }
        (was_forgotten, was_forgotten)
    }

    #[inline]
    pub fn finish(&mut self, job: u64) {
        let Some(task) = self.tasks.remove(job) else {
            // A task without a codelet is done without ever being ready.
            self.untaken -= u64::from(self.forgotten.take(job, false));
            return;
        };
        if task.open_runs == 0 && !task.submitted && !task.started {
            // Only its name was known, which comes just before such a task is done.
            self.untaken -= u64::from(self.forgotten.take(job, false));
        }
        if task.open_runs > 1 {
            *self.tasks.entry(job) = PendingTask { open_runs: task.open_runs - 1, ..task };
        } else {
            self.untaken -= u64::from(task.submitted);
            self.recently_done.keep(job, &task);
        }
    }

    /// What is known of a task that a worker starts.
    #[inline]
    pub fn start(&mut self, job: u64) -> PendingTask {
        let Some(task) = self.tasks.get_mut(job) else { return PendingTask::default() };
        self.has_parallel_tasks |= std::mem::replace(&mut task.started, true);
        *task
    }

    /// Submitted tasks that a worker has yet to take. `submitted` also counts those that ran
    /// nowhere, and `untaken` those without a codelet, so the smaller is nearer the truth.
    #[inline]
    pub fn waiting(&self) -> u64 {
        if self.lacks_ids { self.submitted } else { self.submitted.min(self.untaken) }
    }
}

impl PendingQueue {
    pub fn to_base(&self) -> base::Queue {
        let tasks = self.tasks.iter().map(|(job, task)| {
            (
                job,
                copy_fields!(
                    task,
                    base::Task {
                        name: task.name.0,
                        order,
                        iterations,
                        color,
                        submitted,
                        ready,
                        started,
                        open_runs,
                        executed,
                        has_coordinates
                    }
                ),
            )
        });
        let recently_done = self.recently_done.0.iter().copied().filter(|done| *done != NONE_DONE);
        copy_fields!(
            self,
            base::Queue {
                tasks: tasks.collect(),
                recently_done: recently_done.collect(),
                forgotten: copy_fields!(
                    self.forgotten,
                    base::Forgotten { last_job, unready, ready }
                ),
                ready,
                ready_peak,
                submitted,
                submitted_peak,
                submitted_total,
                untaken,
                counting,
                has_parallel_tasks,
                lacks_ids
            }
        )
    }

    pub fn from_base(saved: base::Queue, valid: &Validator) -> base::Result<PendingQueue> {
        let forgotten = copy_fields!(saved.forgotten, Forgotten { last_job, unready, ready });
        valid.counts([
            forgotten.unready,
            forgotten.ready,
            saved.ready,
            saved.submitted,
            saved.submitted_total,
            saved.untaken,
        ])?;
        let known = saved.tasks.iter().filter(|(_, task)| task.submitted).count() as u64;
        ensure(
            saved.untaken >= known + forgotten.unready + forgotten.ready,
            "it has more tasks than it counts",
        )?;
        ensure(saved.tasks.is_sorted_by(|a, b| a.0 < b.0), "its tasks are out of order")?;
        let mut queue = copy_fields!(
            saved,
            PendingQueue {
                forgotten: forgotten,
                ready,
                ready_peak,
                submitted,
                submitted_peak,
                submitted_total,
                untaken,
                counting,
                has_parallel_tasks,
                lacks_ids,
                ..PendingQueue::default()
            }
        );
        for (job, task) in saved.tasks.0 {
            *queue.tasks.entry(job) = copy_fields!(
                task,
                PendingTask {
                    name: valid.name(task.name)?,
                    order,
                    iterations,
                    color,
                    submitted,
                    ready,
                    started,
                    open_runs,
                    executed,
                    has_coordinates
                }
            );
        }
        for &done in saved.recently_done.iter().filter(|done| **done != NONE_DONE) {
            queue.recently_done.0[done.0 as usize % REMEMBERED] = done;
        }
        Ok(queue)
    }
}
