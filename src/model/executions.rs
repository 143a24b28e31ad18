//! Tasks on workers, from start to end, and their figures by name.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::anomaly::Anomaly;
use super::durations::Durations;
use super::execution::Execution;
use super::execution::MAX_IN_FLIGHT;
use super::{Change, Model, NameId, Sink};
use crate::base::{self, copy_fields, ensure, word};
use crate::fxt::Text;
use crate::model::Validator;
use crate::starpu::{Activity, Details, WorkerKind};

/// A gap before a task counts as part of it, unless it is this many times the previous task.
const SMOOTHING_FACTOR: u64 = 2;

/// The ended executions of one name on one kind of worker.
#[derive(Serialize, Deserialize)]
pub(super) struct ExecutionGroup {
    pub name: NameId,
    pub kind: WorkerKind,
    pub count: u64,
    pub kiloflops: u64,
    pub durations: Durations,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Executed {
    pub groups: Vec<ExecutionGroup>,
    /// For each name with a label of its own, its groups.
    by_name: Vec<SmallVec<[u32; 2]>>,
    labels: usize,
    pub total: u64,
    pub running: u64,
    /// Tasks and kiloflops by kind of worker.
    pub by_kind: [(u64, u64); WorkerKind::ALL.len()],
    pub last_end: Option<u64>,
    /// The iteration and the job of the latest submitted task that has started. Tasks start out of
    /// that order, so the one that started last would make the iteration go back and forth.
    pub iteration: Option<i64>,
    iteration_job: u64,
}

impl Executed {
    pub fn memory_bytes(&self) -> usize {
        let bins: usize = self.groups.iter().map(|group| group.durations.heap_bytes()).sum();
        size_of_val(&*self.groups) + size_of_val(&*self.by_name) + bins
    }

    /// Starts the sums afresh.
    pub fn reset(&mut self) {
        let Executed { running, last_end, iteration, iteration_job, .. } = *self;
        *self = Executed { running, last_end, iteration, iteration_job, ..Executed::default() };
    }

    /// The name itself if it has a label or can still get one.
    #[inline]
    fn label(&mut self, name: NameId, limit: usize) -> NameId {
        if name == NameId::OTHER
            || self.by_name.get(name.index()).is_some_and(|groups| !groups.is_empty())
        {
            name
        } else if self.labels < limit {
            self.labels += 1;
            name
        } else {
            NameId::OTHER
        }
    }

    #[inline]
    fn group(&mut self, name: NameId, kind: WorkerKind) -> &mut ExecutionGroup {
        if self.by_name.len() <= name.index() {
            self.by_name.resize(name.index() + 1, SmallVec::new());
        }
        let own = &mut self.by_name[name.index()];
        let found = own.iter().copied().find(|&group| self.groups[group as usize].kind == kind);
        let index = found.unwrap_or_else(|| {
            own.push(self.groups.len() as u32);
            self.groups.push(ExecutionGroup {
                name,
                kind,
                count: 0,
                kiloflops: 0,
                durations: Durations::default(),
            });
            own[own.len() - 1]
        });
        &mut self.groups[index as usize]
    }
}

impl Model {
    /// The longest ended task of this name on this kind of worker, or else on any. A name beyond the
    /// label limit is compared with the others that are.
    pub fn longest_task(&self, name: NameId, kind: WorkerKind) -> Option<u64> {
        let of = |name, kind: Option<WorkerKind>| {
            let groups = self.executed.groups.iter().filter(|group| {
                group.name == name
                    && group.durations.count > 0
                    && kind.is_none_or(|kind| group.kind == kind)
            });
            groups.map(|group| group.durations.max).max()
        };
        of(name, Some(kind)).or_else(|| of(name, None)).or_else(|| of(NameId::OTHER, None))
    }

    /// The time within which nearly all tasks of this name have ended on this kind of worker. The
    /// longest of them may have been held up by a flush.
    pub(super) fn p99_task_time(&self, name: NameId, kind: WorkerKind) -> Option<u64> {
        let group = self.executed.groups.iter().find(|it| (it.name, it.kind) == (name, kind))?;
        group.durations.percentile(0.99)
    }

    /// The earliest `smoothed_start` that an execution can have which has not ended yet.
    pub fn earliest_open_start(&self) -> u64 {
        let open = self.workers.list.iter().filter_map(|worker| match worker.running.first() {
            Some(execution) => Some(execution.smoothed_start),
            None => Some(smoothed(worker.previous?, self.now)),
        });
        open.fold(self.now, u64::min)
    }

    #[inline]
    pub(super) fn start_task(
        &mut self,
        time: u64,
        job: u64,
        worker: u64,
        (context, node): (u32, u64),
        name: Option<Text>,
        sink: &mut impl Sink,
    ) {
        let Some(index) = self.expect_worker(worker) else { return };
        self.settle_idle();
        let task = self.queue.start(job);
        let name = name.map_or(task.name, |name| self.task_name(name).0);
        let worker = &mut self.workers.list[index];
        let execution = Execution {
            job,
            name,
            start: time,
            smoothed_start: worker.previous.map_or(time, |previous| smoothed(previous, time)),
            kiloflops: 0,
            order: task.order,
            iterations: task.iterations,
            color: task.color,
        };
        let room = if worker.kind == WorkerKind::Cpu { 1 } else { MAX_IN_FLIGHT };
        if worker.running.len() >= room {
            worker.running.remove(0);
            self.anomalies.add(Anomaly::StartsWithoutEnd, 1);
        } else {
            self.executed.running += 1;
        }
        worker.running.push(execution);
        worker.suspended.clear();
        worker.fetching = false;
        if task.iterations[0] >= 0 && job >= self.executed.iteration_job {
            self.executed.iteration_job = job;
            self.executed.iteration = Some(task.iterations[0]);
        }
        self.refresh_state(index);
        sink.apply(
            self,
            time,
            Change::TaskStarted { worker: index, execution: &execution, context, node },
        );
    }

    #[inline]
    pub(super) fn detail_task(&mut self, time: u64, details: Details, sink: &mut impl Sink) {
        let Some(worker) = self.expect_worker(details.worker) else { return };
        if let Some(execution) = self.workers.list[worker].running.last_mut()
            && execution.job == details.job
        {
            execution.kiloflops = details.kiloflops;
            let execution = *execution;
            sink.apply(self, time, Change::TaskDetailed { worker, execution: &execution, details });
        }
    }

    #[inline]
    pub(super) fn end_task(
        &mut self,
        time: u64,
        job: u64,
        worker: u64,
        (size, footprint, is_done): (u64, u32, bool),
        sink: &mut impl Sink,
    ) {
        let Some(index) = self.expect_worker(worker) else { return };
        self.settle_idle();
        let worker = &mut self.workers.list[index];
        let execution = match take(&mut worker.running, job) {
            None => take(&mut worker.suspended, job),
            found => {
                self.executed.running -= 1;
                found
            }
        };
        worker.executed += 1;
        worker.previous = execution.map(|execution| (execution.start, time));
        let kind = worker.kind;
        if let Some(gpu) = worker.gpu {
            self.workers.gpus[gpu].sheet.note_task_end(self.now);
        }
        let is_counted = !self.queue.has_parallel_tasks || self.completes(job);
        self.count_execution(time, is_counted, kind, execution.as_ref());
        if is_done {
            self.queue.finish(job);
        }
        self.refresh_state(index);
        let execution = execution.as_ref();
        sink.apply(
            self,
            time,
            Change::TaskEnded { worker: index, job, execution, size, footprint, is_counted },
        );
    }

    /// Adds an ended execution to the figures of its name and its kind of worker.
    #[inline]
    fn count_execution(
        &mut self,
        time: u64,
        is_counted: bool,
        kind: WorkerKind,
        execution: Option<&Execution>,
    ) {
        if execution.is_none() {
            self.count(Anomaly::EndsWithoutStart);
        }
        let name = self
            .executed
            .label(execution.map_or(NameId::UNKNOWN, |run| run.name), self.limits.task_labels);
        if name == NameId::OTHER {
            self.count(Anomaly::TaskNamesOverLimit);
        }
        // Each worker of a parallel task has its share of the flops.
        let counted = u64::from(is_counted);
        let kiloflops = execution.map_or(0, |execution| execution.kiloflops);
        let executed = &mut self.executed;
        executed.total += counted;
        executed.last_end = executed.last_end.max(Some(time));
        let by_kind = &mut executed.by_kind[kind as usize];
        *by_kind = (by_kind.0 + counted, by_kind.1.saturating_add(kiloflops));
        let group = executed.group(name, kind);
        group.count += counted;
        group.kiloflops = group.kiloflops.saturating_add(kiloflops);
        if let Some(execution) = execution
            && is_counted
        {
            group.durations.add(time.saturating_sub(execution.start));
        }
    }

    /// A parallel task counts once, when none of its workers runs it any more. One of them may end
    /// before another has started.
    fn completes(&mut self, job: u64) -> bool {
        let runs_on = |worker: &super::Worker| worker.running.iter().any(|other| other.job == job);
        if self.workers.list.iter().any(runs_on) {
            return false;
        }
        let Some(task) = self.queue.tasks.get_mut(job) else { return true };
        !std::mem::replace(&mut task.executed, true)
    }

    /// After a pause, nothing is known of what was under way.
    pub(super) fn forget_open_work(&mut self) {
        self.executed.running = 0;
        for worker in &mut self.workers.list {
            if !worker.running.is_empty() {
                worker.suspended = std::mem::take(&mut worker.running);
            }
            worker.fetching = false;
            worker.previous = None;
            // An idle worker records nothing, so it is taken to sleep until it says otherwise.
            let thread = &mut self.threads.list[worker.thread];
            if !matches!(thread.activity, Activity::Initializing | Activity::Deinitializing) {
                thread.activity = Activity::Sleeping;
            }
        }
        self.workers.halts = 0;
        self.forget_waits();
        self.data.forget_open_transfers();
        self.surroundings.transfers_until = 0;
    }
}

#[inline]
fn take(executions: &mut Vec<Execution>, job: u64) -> Option<Execution> {
    Some(executions.remove(executions.iter().position(|execution| execution.job == job)?))
}

#[inline]
fn smoothed((previous_start, previous_end): (u64, u64), start: u64) -> u64 {
    let allowance = previous_end.saturating_sub(previous_start).saturating_mul(SMOOTHING_FACTOR);
    if start.saturating_sub(previous_end) < allowance { previous_end.min(start) } else { start }
}

impl Executed {
    pub fn to_base(&self) -> base::Executed {
        let groups = self.groups.iter().map(|group| {
            copy_fields!(
                group,
                base::TaskGroup {
                    name: group.name.0,
                    kind: word(group.kind),
                    count,
                    kiloflops,
                    durations: group.durations.to_base()
                }
            )
        });
        copy_fields!(
            self,
            base::Executed { groups: groups.collect(), last_end, iteration, iteration_job }
        )
    }

    /// The workers add what is running.
    pub fn from_base(saved: base::Executed, valid: &Validator) -> base::Result<Executed> {
        valid.times(saved.last_end)?;
        valid.counts(saved.groups.iter().flat_map(|group| [group.count, group.durations.count]))?;
        let mut executed = copy_fields!(
            saved,
            Executed { last_end, iteration, iteration_job, ..Executed::default() }
        );
        for (index, saved) in
            saved.groups.at_most(base::MAX_NAMES * WorkerKind::ALL.len())?.into_iter().enumerate()
        {
            let name = executed.label(valid.name(saved.name)?, usize::MAX);
            let kind = valid.kind(&saved.kind)?;
            let durations = Durations::from_base(saved.durations)?;
            *executed.group(name, kind) = ExecutionGroup {
                name,
                kind,
                count: saved.count,
                kiloflops: saved.kiloflops,
                durations,
            };
            ensure(executed.groups.len() == index + 1, "it counts the same tasks twice")?;
            executed.total += saved.count;
            let (tasks, kiloflops) = &mut executed.by_kind[kind as usize];
            *tasks += saved.count;
            *kiloflops = kiloflops.saturating_add(saved.kiloflops);
        }
        Ok(executed)
    }
}
