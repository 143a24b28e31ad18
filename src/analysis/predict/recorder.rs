//! Takes from one rank's trace all that a replay needs.

use foldhash::HashMap;

use super::steps::{Action, LEAST_SILENCE, MPI_WAKE_UP, Node, Silence, Step};
use crate::model::vocabulary::Phase;
use crate::model::{Change, Execution, Model, QueueStep, Sink, ThreadRole};
use crate::pipeline::merge::{Clock, Mailbox, MergedRank};
use crate::starpu::{self, Activity, Classes, MpiEvent, Submit, TaskFact};

/// StarPU counts its jobs up from about the first one that a trace names.
const EARLIER_JOBS: u64 = 1024;
const LATER_JOBS: u64 = 1 << 16;

/// One thread of the application.
#[derive(Default)]
pub(super) struct Program {
    pub steps: Vec<Step>,
    pub silences: Vec<Silence>,
    /// When its latest step ended, and when the wait began that it is in.
    free_since: u64,
    waits_since: Option<u64>,
}

impl Program {
    fn add(&mut self, began: u64, ended: u64, action: Action) {
        let delay = began.saturating_sub(self.free_since);
        if delay >= LEAST_SILENCE && !self.steps.is_empty() {
            self.silences.push(Silence {
                step: self.steps.len(),
                from: self.free_since,
                to: began,
            });
        }
        self.steps.push(Step { delay, action });
        self.free_since = ended;
    }
}

#[derive(Clone, Copy, Default)]
struct WorkerPast {
    free_since: u64,
    last_task: Option<u32>,
}

/// Times are on the clock that the ranks share. A job's node is its id less `first_job`.
#[derive(Default)]
pub(super) struct Recorder {
    clock: Clock,
    pub mailbox: Mailbox,
    first_job: Option<u64>,
    pub nodes: Vec<Node>,
    /// When each node's job became ready, and later when it ended.
    pub times: Vec<u64>,
    /// When each was submitted.
    pub submissions: Vec<u64>,
    pub edges: Vec<(u32, u32)>,
    /// A task, and the address of data that it uses with STARPU_COMMUTE.
    pub locks: Vec<(u32, u64)>,
    /// By the index of the thread.
    pub programs: Vec<Program>,
    latest_program: usize,
    workers: Vec<WorkerPast>,
    /// `None` for a tag that several jobs have carried.
    carriers: HashMap<u64, Option<u32>>,
    tag_edges: Vec<(u64, u64)>,
    /// The latest moment that can have made a task ready.
    last_release: u64,
    /// The job that has ended last, and when.
    last_end: Option<(u32, u64)>,
    /// When an MPI request last completed.
    last_request: u64,
    pub first_submission: Option<u64>,
    pub last_task_end: u64,
    /// Why the graph is not all there.
    pub doubt: Option<&'static str>,
}

impl Recorder {
    pub fn new(place: &MergedRank) -> Recorder {
        Recorder { clock: place.clock, mailbox: Mailbox::new(place), ..Recorder::default() }
    }

    pub fn known_node(&self, job: u64) -> Option<u32> {
        let index = job.checked_sub(self.first_job?)?;
        (index < self.nodes.len() as u64).then_some(index as u32)
    }

    /// The job's node, which is made if there is none.
    #[inline]
    fn node(&mut self, model: &Model, job: u64) -> Option<u32> {
        self.known_node(job).or_else(|| self.add_nodes(model, job))
    }

    fn add_nodes(&mut self, model: &Model, job: u64) -> Option<u32> {
        let first = *self.first_job.get_or_insert(job.saturating_sub(EARLIER_JOBS));
        let most = (model.events() + LATER_JOBS).min(u32::MAX.into());
        let Some(index) = job.checked_sub(first).filter(|&index| index < most) else {
            self.doubt("the numbers of its jobs are out of order");
            return None;
        };
        self.nodes.resize(index as usize + 1, Node::default());
        self.times.resize(index as usize + 1, 0);
        self.submissions.resize(index as usize + 1, 0);
        Some(index as u32)
    }

    fn doubt(&mut self, why: &'static str) {
        self.doubt.get_or_insert(why);
    }

    fn program(&mut self, thread: usize) -> &mut Program {
        if thread >= self.programs.len() {
            self.programs.resize_with(thread + 1, Program::default);
        }
        self.latest_program = thread;
        &mut self.programs[thread]
    }

    fn submit(&mut self, model: &Model, time: u64, submit: Submit) -> Option<()> {
        let node = self.node(model, submit.job)?;
        self.nodes[node as usize].priority = submit.priority as i32;
        self.times[node as usize] = time;
        self.submissions[node as usize] = time;
        self.last_release = time;
        let thread = model.thread_index(submit.thread)?;
        match model.threads()[thread].role {
            ThreadRole::Application => self.program(thread).add(time, time, Action::Submit(node)),
            ThreadRole::Mpi => {}
            // A task submits it, or the callback of one.
            ThreadRole::Worker(_) | ThreadRole::Driver => {
                let worker = *model.threads()[thread].workers.first()?;
                let parent = self.workers[worker].last_task.filter(|&parent| parent != node)?;
                self.edges.push((parent, node));
            }
        }
        Some(())
    }

    fn depend(&mut self, model: &Model, time: u64, jobs: [u64; 2], acquires: bool) -> Option<()> {
        let (before, after) = (self.node(model, jobs[0])?, self.node(model, jobs[1])?);
        self.edges.push((before, after));
        // An acquisition that need not wait is never submitted, so this is when it was asked for.
        if acquires && self.times[before as usize] == 0 {
            self.times[before as usize] = time;
            self.program(self.latest_program).add(time, time, Action::Submit(before));
        }
        Some(())
    }

    fn wait(&mut self, model: &Model, time: u64, thread: usize, begins: bool, activity: Activity) {
        if model.threads()[thread].role != ThreadRole::Application {
            return;
        }
        let (last_end, last_request) = (self.last_end, self.last_request);
        let program = self.program(thread);
        let Some(began) = std::mem::replace(&mut program.waits_since, begins.then_some(time))
        else {
            return;
        };
        let released = last_end.filter(|&(_, end)| end >= began);
        let pending = model.unfinished_tasks().try_into();
        let action = match (activity, released) {
            (Activity::WaitingForAll, _) => Action::AwaitPending(0),
            (Activity::Throttling, _) => Action::AwaitPending(pending.unwrap_or(u32::MAX)),
            (_, Some((node, _))) => Action::Await(node),
            (_, None) => return,
        };
        let ended = released.map_or(began, |(_, end)| end);
        // `starpu_mpi_wait_for_all` first waits for the rank's requests, which leaves no record.
        let follows_requests = activity == Activity::WaitingForAll
            && (program.free_since..=began).contains(&last_request)
            && began - last_request <= MPI_WAKE_UP;
        program.add(if follows_requests { program.free_since } else { began }, ended, action);
    }

    fn start_task(&mut self, model: &Model, time: u64, worker: usize, job: u64) -> Option<()> {
        let node = self.node(model, job)?;
        let past = &mut self.workers[worker];
        past.last_task = Some(node);
        let lead = time.saturating_sub(past.free_since.max(self.times[node as usize]));
        let has_other_task = model.running_on(&model.workers()[worker]).len() > 1;
        self.nodes[node as usize].lead = if has_other_task { 0 } else { lead };
        Some(())
    }

    fn end_task(
        &mut self,
        model: &Model,
        time: u64,
        worker: usize,
        task: &Execution,
    ) -> Option<()> {
        let index = self.node(model, task.job)?;
        let start = self.clock.at(task.start);
        // On a GPU, a task is launched while the one before it still runs.
        let start = start.max(std::mem::replace(&mut self.workers[worker].free_since, time));
        let node = &mut self.nodes[index as usize];
        let has_run_before = node.pool.replace(model.workers()[worker].kind as u32).is_some();
        node.length = time.saturating_sub(start);
        node.name = task.name.index() as u32;
        if has_run_before {
            self.doubt("some of its tasks run on several workers, or more than once");
        }
        self.times[index as usize] = time;
        self.last_end = Some((index, time));
        (self.last_release, self.last_task_end) = (time, time);
        Some(())
    }

    fn fact(&mut self, model: &Model, time: u64, fact: TaskFact) -> Option<()> {
        match fact {
            TaskFact::Dependency { before, after, role, .. } => {
                self.depend(model, time, [before, after], role.is_acquisition())?
            }
            TaskFact::Access { job, handle, mode, .. } if mode.writes() && mode.commutes() => {
                let node = self.node(model, job)?;
                self.locks.push((node, handle));
            }
            TaskFact::Tag { tag, job } => {
                let node = Some(self.node(model, job)?);
                self.carriers
                    .entry(tag)
                    .and_modify(|it| *it = node.filter(|_| *it == node))
                    .or_insert(node);
            }
            TaskFact::TagDependency { before, after } => self.tag_edges.push((before, after)),
            TaskFact::Recursive { is_recursive: true, .. } | TaskFact::EndDependency { .. } => {
                self.doubt("the end of some of its tasks depends on later ones")
            }
            _ => {}
        }
        Some(())
    }

    #[cold]
    fn end(&mut self, model: &Model) {
        for (before, after) in std::mem::take(&mut self.tag_edges) {
            match (self.carriers.get(&before), self.carriers.get(&after)) {
                (Some(&Some(before)), Some(&Some(after))) => self.edges.push((before, after)),
                (_, None) => {}
                _ => self.doubt("some of its tags are carried by no task, or by several"),
            }
        }
        if model.phase() != Phase::Finished {
            self.doubt("the run did not end cleanly");
        } else if !model.has_recorded(Classes::TASK_VERBOSE) {
            self.doubt("its dependencies were not all recorded (STARPU_FXT_EVENTS)");
        } else if model.is_damaged() {
            self.doubt("the trace is damaged");
        }
    }

    #[inline(always)]
    fn take(&mut self, model: &Model, time: u64, change: Change) -> Option<()> {
        let time = || self.clock.at(time);
        match change {
            Change::Queue { step: QueueStep::Submit, .. } if self.first_submission.is_none() => {
                self.first_submission = Some(time())
            }
            Change::Queue { step: QueueStep::Push, job, .. } => {
                let node = self.known_node(job)?;
                self.times[node as usize] = self.last_release;
            }
            Change::TaskSubmitted(submit) => self.submit(model, time(), submit)?,
            Change::TaskFact(fact) => self.fact(model, time(), fact)?,
            Change::TaskStarted { worker, execution, .. } => {
                self.start_task(model, time(), worker, execution.job)?
            }
            Change::TaskEnded { worker, execution: Some(task), .. } => {
                self.end_task(model, time(), worker, task)?
            }
            Change::TaskDone { job } => {
                let node =
                    self.known_node(job).filter(|&it| self.nodes[it as usize].pool.is_none())?;
                self.last_end = Some((node, time()));
            }
            Change::ThreadActivity {
                thread,
                step,
                activity:
                    activity @ (Activity::WaitingForTask
                    | Activity::WaitingForAll
                    | Activity::Throttling),
                ..
            } => self.wait(model, time(), thread, step == starpu::Step::Push, activity),
            Change::Mpi(MpiEvent::Received { .. }) => {
                (self.last_release, self.last_request) = (time(), time())
            }
            Change::Mpi(MpiEvent::Activity { activity: Activity::SendCompleted, .. }) => {
                self.last_request = time()
            }
            Change::WorkerAdded { .. } => self.workers.push(WorkerPast::default()),
            Change::Resumed if self.first_submission.is_some() => {
                self.doubt("tracing was off for a part of it")
            }
            Change::Ended => self.end(model),
            _ => {}
        }
        Some(())
    }
}

impl Sink for Recorder {
    #[inline(always)]
    fn skips_detail(&self) -> bool {
        true
    }

    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        self.mailbox.apply(model, time, change);
        self.take(model, time, change);
    }

    fn join(&mut self, model: &Model) {
        self.mailbox.join(model);
        self.workers.resize(model.workers().len(), WorkerPast::default());
        self.doubt("the start of its trace was dropped");
    }
}
