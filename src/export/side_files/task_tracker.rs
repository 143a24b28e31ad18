//! Follows each task for tasks.rec and dag.dot, and lets go of it soon after it is done.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::RankContext;
use super::dag::Dag;
use super::tasks::{self, Access, Dependency, Submission, TaskRecord, TaskRun, Texts};
use crate::export::buffer::Buffer;
use crate::export::style::Switches;
use crate::model::{Change, JobTable, Model, NameId, QueueStep};
use crate::starpu::{DataFact, TaskFact, TaskRole};

/// Some versions name a task just after it is done, so this many are kept a little longer.
const KEPT_WHEN_DONE: usize = 256;

#[derive(Default)]
pub(super) struct TaskTracker {
    pub tasks: Option<Buffer>,
    pub dag: Option<Dag>,
    table: JobTable<TaskRecord>,
    done: VecDeque<u64>,
    /// For 64 job ids in a row: which are written and gone, and which of those are not drawn.
    gone: HashMap<u64, (u64, u64)>,
    texts: Texts,
    /// The job that each worker started last.
    started: Vec<u64>,
    #[expect(clippy::vec_box, reason = "the boxes are used again")]
    spare_runs: Vec<Box<TaskRun>>,
}

fn is_drawn(task: &TaskRecord, switches: &Switches) -> bool {
    task.drawn
        || !((task.role.is_internal() && !switches.internal)
            || (task.role.is_acquisition() && switches.no_acquire))
}

impl TaskTracker {
    pub fn new(tasks: Option<Buffer>, dag: Option<Dag>) -> TaskTracker {
        TaskTracker { tasks, dag, ..TaskTracker::default() }
    }

    #[inline(always)]
    pub fn apply(&mut self, context: &RankContext, model: &Model, time: u64, change: Change) {
        match change {
            Change::TaskSubmitted(submit) => {
                // A task that is submitted again keeps its id. Each run gets a record.
                if self.table.entry(submit.job).submitted.is_some() {
                    self.run_again(context, model, submit.job);
                }
                let task = self.table.entry(submit.job);
                task.submitted = Some(Submission {
                    time,
                    order: submit.order,
                    iterations: submit.iterations,
                    priority: submit.priority as i32,
                });
                task.role = submit.role;
            }
            Change::Queue { step: QueueStep::Push, job: job @ 1.., .. } => {
                // A task that regenerates is pushed again with no submission.
                if self.table.get(job).is_some_and(|task| task.done) {
                    self.run_again(context, model, job);
                }
                if let Some(task) = self.table.get_mut(job) {
                    task.ready = time;
                }
            }
            Change::TaskNamed { job, name, worker, hidden } => {
                self.name(context, model, job, name, worker, hidden)
            }
            Change::TaskColored { job, color } => self.table.entry(job).color = color,
            Change::TaskStarted { worker, execution, node, .. } => {
                self.started[worker] = execution.job;
                self.table.entry(execution.job).name.get_or_insert(execution.name);
                self.run(execution.job).start = Some((time, model.workers()[worker].id, node));
            }
            Change::TaskDetailed { details, .. } => self.run(details.job).details = Some(details),
            Change::TaskEnded { job, .. } => self.run(job).end = Some(time),
            Change::TaskDone { job } => self.finish_task(context, model, job),
            Change::TaskFact(fact) => self.fact(context, model, fact),
            Change::DataFact(DataFact::WontUse { handle, order, job }) => {
                if let Some(out) = &mut self.tasks {
                    tasks::write_wont_use(out, context, time, [job, order, handle]);
                }
            }
            Change::WorkerAdded { worker } => {
                self.started.push(0);
                if let Some(dag) = &mut self.dag {
                    dag.add_worker(model.workers()[worker].kind);
                }
            }
            Change::Ended => {
                self.table.jobs().into_iter().for_each(|job| self.retire(context, model, job));
                if let Some(dag) = self.dag.as_mut()
                    && context.switches.show_workers
                {
                    dag.write_legend(context, model);
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn run(&mut self, job: u64) -> &mut TaskRun {
        self.table.entry(job).run.get_or_insert_with(|| self.spare_runs.pop().unwrap_or_default())
    }

    /// The DAG, if it shows this task.
    #[inline]
    fn dag_for(&mut self, context: &RankContext, job: u64) -> Option<&mut Dag> {
        let task = self.table.entry(job);
        if !task.hidden && is_drawn(task, &context.switches) { self.dag.as_mut() } else { None }
    }

    fn name(
        &mut self,
        context: &RankContext,
        model: &Model,
        job: u64,
        name: NameId,
        worker: Option<usize>,
        hidden: bool,
    ) {
        let task = self.table.entry(job);
        task.hidden |= hidden;
        let name = *task.name.get_or_insert(name);
        let TaskRecord { color, submitted, .. } = *task;
        if let Some(dag) = self.dag_for(context, job) {
            let depth = match submitted {
                Some(task) if context.switches.iter_clusters => dag.open_iteration(task.iterations),
                _ => 0,
            };
            dag.task(context, job, model.name(name).as_bytes(), color, worker);
            dag.close_clusters(depth);
        }
    }

    #[inline(always)]
    fn fact(&mut self, context: &RankContext, model: &Model, fact: TaskFact) {
        match fact {
            TaskFact::Model { job, name } => {
                self.table.entry(job).model = Some(self.texts.intern(name.bytes()))
            }
            TaskFact::Line { job, line, file } => {
                let file = file.bytes();
                let task = self.table.entry(job);
                task.file = Some(self.texts.intern(file));
                task.line = line;
                if let Some(dag) = self.dag_for(context, job) {
                    dag.line(context, job, file, line);
                }
            }
            TaskFact::Hidden { job, hidden } => self.table.entry(job).hidden = hidden,
            TaskFact::Parameter { worker, description } => {
                let task = model
                    .find_worker(worker)
                    .and_then(|worker| self.table.get_mut(self.started[worker]));
                if let Some(run) = task.and_then(|task| task.run.as_mut()) {
                    run.parameters.add(description.bytes(), b' ');
                }
            }
            TaskFact::Access { job, handle, size, mode } => {
                self.run(job).accesses.push(Access { handle, size, mode, numa_nodes: -1 })
            }
            TaskFact::AccessPlace { job, index, numa_nodes } => {
                if let Some(access) = self.run(job).accesses.get_mut(index as usize) {
                    access.numa_nodes = numa_nodes;
                }
            }
            TaskFact::Dependency { before, after, role, label } => {
                self.depend(context, before, after, role, label.bytes())
            }
            TaskFact::Recursive { job, is_recursive, parent } => {
                let recursion = self.run(job).recursion.get_or_insert_default();
                recursion.is_recursive = is_recursive;
                recursion.parent = recursion.parent.max(parent);
                let recursion = *recursion;
                if let Some(dag) = self.dag_for(context, job) {
                    dag.recursion(context, job, recursion);
                }
            }
            TaskFact::RecursiveLevel { job, level, parent } => {
                let recursion = self.run(job).recursion.get_or_insert_default();
                recursion.level = level;
                recursion.parent = parent;
            }
            TaskFact::EndDependency { before, after } => {
                self.run(after).end_dependencies.push(before);
                if let Some(dag) = self.dag_for(context, after) {
                    dag.end_dependency(context, before, after);
                }
            }
            _ => {
                if let Some(dag) = &mut self.dag {
                    dag.tag_fact(context, model, fact);
                }
            }
        }
    }

    fn depend(
        &mut self,
        context: &RankContext,
        before: u64,
        after: u64,
        role: TaskRole,
        label: &[u8],
    ) {
        let task = self.table.entry(after);
        task.role = role;
        task.dependencies.push(Dependency { job: before, label: self.texts.intern(label) });
        let mut drawn = is_drawn(task, &context.switches);
        let bit = 1 << (before % 64);
        match self.gone.get(&(before / 64)).filter(|(gone, _)| gone & bit != 0) {
            Some((_, undrawn)) => drawn &= undrawn & bit == 0,
            None => {
                let earlier = self.table.entry(before);
                drawn &= is_drawn(earlier, &context.switches);
                earlier.drawn |= drawn;
            }
        }
        if drawn && let Some(dag) = &mut self.dag {
            dag.dependency(context, before, after, label);
        }
    }

    fn finish_task(&mut self, context: &RankContext, model: &Model, job: u64) {
        let task = self.table.entry(job);
        if task.runs_ahead > 0 {
            task.runs_ahead -= 1;
            return;
        }
        task.done = true;
        self.done.push_back(job);
        if self.done.len() > KEPT_WHEN_DONE
            && let Some(oldest) = self.done.pop_front()
            && self.table.get_mut(oldest).is_some_and(|task| task.done)
        {
            self.retire(context, model, oldest);
        }
    }

    /// Writes the last run's record, and keeps what the task was given for all its runs.
    #[cold]
    fn run_again(&mut self, context: &RankContext, model: &Model, job: u64) {
        let TaskRecord { submitted, color, role, hidden, drawn, done, runs_ahead, .. } =
            *self.table.entry(job);
        self.retire(context, model, job);
        if let Some(place) = self.done.iter().rposition(|&other| other == job) {
            self.done.remove(place);
        }
        let runs_ahead = runs_ahead.saturating_add((!done).into());
        *self.table.entry(job) = TaskRecord {
            submitted,
            color,
            role,
            hidden,
            drawn,
            runs_ahead,
            ..TaskRecord::default()
        };
    }

    fn retire(&mut self, context: &RankContext, model: &Model, job: u64) {
        let Some(task) = self.table.remove(job) else { return };
        if !task.hidden
            && let Some(out) = &mut self.tasks
        {
            tasks::write(out, context, model, &self.texts, job, &task);
        }
        let (gone, undrawn) = self.gone.entry(job / 64).or_default();
        *gone |= 1 << (job % 64);
        *undrawn |= u64::from(!is_drawn(&task, &context.switches)) << (job % 64);
        if let Some(mut run) = task.run {
            run.clear();
            self.spare_runs.push(run);
        }
    }
}
