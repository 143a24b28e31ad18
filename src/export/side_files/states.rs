//! trace.rec: every change of state, for starpu_trace_state_stats.py.

use super::{RankContext, escape};
use crate::export::buffer::Buffer;
use crate::model::{Change, Model, ThreadRole};
use crate::pipeline::merge::MergedRank;
use crate::starpu::Activity::{self, *};
use crate::starpu::{MpiEvent, NoteEvent, Step};

const LEGEND: &str = "\
# E: what happens; N: the state's name; C: its category;
# W: the worker; T: the thread; S: the time in milliseconds.

";
/// The fields up to the time, for what belongs to no worker.
const NOBODY: &str = "W: -1\nT: 0\nS: ";

/// Whose state changes. It decides the state's name and category.
#[derive(Clone, Copy)]
enum Owner {
    Worker,
    Application,
    Mpi,
}

pub(super) struct States {
    pub out: Buffer,
    /// The fields that open a record, by owner, step and activity.
    openings: Vec<String>,
    /// The fields that follow, by thread and by worker.
    threads: Vec<(Owner, String)>,
    workers: Vec<String>,
}

impl States {
    pub fn new(place: &MergedRank) -> States {
        let mut out = Buffer::default();
        if place.position == 0 {
            out.put(LEGEND);
        }
        let mut openings = Vec::new();
        for owner in [Owner::Worker, Owner::Application, Owner::Mpi] {
            for step in [Step::Set, Step::Push, Step::Pop] {
                openings.extend(Activity::ALL.map(|activity| opening(owner, step, activity)));
            }
        }
        States { out, openings, threads: Vec::new(), workers: Vec::new() }
    }

    #[inline(always)]
    pub fn apply(&mut self, context: &RankContext, model: &Model, time: u64, change: Change) {
        match change {
            Change::ThreadActivity { activity: ParallelSync, .. } => {}
            Change::ThreadActivity { thread, step, activity, .. } => {
                self.thread(time, Some(thread), step, activity)
            }
            Change::Mpi(MpiEvent::Activity { step, activity }) => {
                self.thread(time, None, step, activity)
            }
            Change::Mpi(MpiEvent::Start { .. }) => self.thread(time, None, Step::Set, Sleeping),
            Change::Mpi(MpiEvent::Sent(_)) => self.thread(time, None, Step::Set, Processing),
            Change::WorkerReady { worker } => self.worker(time, worker, b"Idle", "\nC: Other\n"),
            Change::WorkerFetching { worker, started } => {
                let activity = if started { FetchingInput } else { Overhead };
                self.worker(time, worker, activity.long_name().as_bytes(), "\nC: Runtime\n");
            }
            Change::TaskStarted { worker, execution, .. } => {
                self.worker(time, worker, model.name(execution.name).as_bytes(), "\nC: Task\n");
            }
            Change::TaskEnded { worker, .. } => {
                self.worker(
                    time,
                    worker,
                    model.activity_after_task(worker).long_name().as_bytes(),
                    "\nC: Other\n",
                );
            }
            Change::ThreadEnded { thread } => {
                self.out
                    .put("E: SetState\nN: End\n")
                    .put(&self.threads[thread].1)
                    .time(time)
                    .put("\n\n");
            }
            Change::Flush { started } => {
                self.program(time, crate::export::style::flush_text(started))
            }
            Change::Note { note: NoteEvent::Program(text), .. } if !context.switches.no_events => {
                self.program(time, text.bytes())
            }
            Change::ThreadAdded { thread } => self.add_thread(model, thread),
            Change::WorkerAdded { worker } => {
                self.workers.push(format!("W: {}\nT: -1\nS: ", model.workers()[worker].id))
            }
            _ => {}
        }
    }

    #[cold]
    fn add_thread(&mut self, model: &Model, thread: usize) {
        let thread = &model.threads()[thread];
        self.threads.push(match thread.workers.first() {
            Some(&worker) => {
                (Owner::Worker, format!("W: {}\nT: {}\nS: ", model.workers()[worker].id, thread.id))
            }
            None if thread.role == ThreadRole::Mpi => (Owner::Mpi, NOBODY.to_owned()),
            None => (Owner::Application, format!("W: -1\nT: {}\nS: ", thread.id)),
        });
    }

    /// `None` is the MPI thread.
    fn thread(&mut self, time: u64, thread: Option<usize>, step: Step, activity: Activity) {
        let (owner, fields) = thread.map_or((Owner::Mpi, NOBODY), |thread| {
            (self.threads[thread].0, &self.threads[thread].1)
        });
        let opening = &self.openings
            [(owner as usize * 3 + step as usize) * Activity::ALL.len() + activity as usize];
        self.out.put(opening).put(fields).time(time).put("\n\n");
    }

    fn worker(&mut self, time: u64, worker: usize, name: &[u8], category: &str) {
        escape::field(self.out.put("E: SetState\nN: "), name)
            .put(category)
            .put(&self.workers[worker])
            .time(time)
            .put("\n\n");
    }

    fn program(&mut self, time: u64, text: &[u8]) {
        escape::field(self.out.put("E: ProgEvent\nN: "), text)
            .put("\nC: Program\n")
            .put(NOBODY)
            .time(time)
            .put("\n\n");
    }
}

fn opening(owner: Owner, step: Step, activity: Activity) -> String {
    let (has_long_name, category) = match (owner, activity) {
        (Owner::Worker, Sleeping) => (true, "Other"),
        (Owner::Worker, _) => (true, "Runtime"),
        (Owner::Application, Callback | Hypervisor) => (activity == Callback, "UNK"),
        (Owner::Application, _) => (true, "User"),
        (
            Owner::Mpi,
            Sleeping | Building | Submitting | Throttling | Processing | UserTesting | UserWaiting,
        )
        | (Owner::Mpi, SendSubmitted | ReceiveSubmitted | SendCompleted | ReceiveCompleted) => {
            (true, "MPI")
        }
        (Owner::Mpi, _) => (false, "MPI"),
    };
    let name = if has_long_name { activity.long_name() } else { activity.short_name() };
    match step {
        Step::Set => format!("E: SetState\nN: {name}\nC: {category}\n"),
        Step::Push => format!("E: PushState\nN: {name}\nC: {category}\n"),
        Step::Pop => "E: PopState\n".to_owned(),
    }
}
