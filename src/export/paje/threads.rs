//! The containers and states of threads and workers.

use serde::{Deserialize, Serialize};

use super::PajeWriter;
use super::header::ALIAS_MARK;
use super::lines::{ACTIVITIES, Series, TASK};
use crate::model::{Model, ThreadRole};
use crate::starpu::{Activity, MpiEvent, Step};

/// Later threads get an alias from their index, which spares the search for a reused id.
const MAX_THREADS_BY_ID: usize = 4096;
const MPI_THREAD: &str = "mpict";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Threads {
    lanes: Vec<ThreadLane>,
    /// The states of each worker.
    pub workers: Vec<Series>,
    pub mpi: Option<MpiLane>,
}

#[derive(Serialize, Deserialize)]
struct ThreadLane {
    /// Without the rank's prefix.
    alias: String,
    role: ThreadRole,
    states: Series,
    /// `pj_dump` takes no more lines for a container that is destroyed.
    up: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct MpiLane {
    states: Series,
    pub stopped: Option<u64>,
}

impl Threads {
    pub fn count(&self) -> usize {
        self.lanes.len()
    }

    pub fn alias(&self, thread: usize) -> &str {
        &self.lanes[thread].alias
    }

    #[inline]
    pub fn is_up(&self, thread: usize) -> bool {
        self.lanes[thread].up
    }
}

impl PajeWriter {
    #[cold]
    pub(super) fn add_thread(&mut self, model: &Model, time: u64, index: usize) {
        let thread = &model.threads()[index];
        // An id may come again, once its first thread has ended or has become a worker's.
        let is_reused = model.threads()[..index]
            .iter()
            .rev()
            .take(MAX_THREADS_BY_ID)
            .any(|other| other.id == thread.id);
        let alias = match thread.role {
            ThreadRole::Mpi => MPI_THREAD.to_owned(),
            _ if is_reused || index > MAX_THREADS_BY_ID || thread.id >> 32 != 0 => {
                format!("t_{index}")
            }
            _ => format!("t{}", thread.id),
        };
        let prefix = self.prefix.clone();
        let container = format!("{prefix}{alias}");
        let states =
            Series::new(&container, if thread.workers.is_empty() { "US" } else { "S" }, time);
        if let Some(worker) = thread.workers.first().map(|&worker| &model.workers()[worker]) {
            let parent = format!("{prefix}mn{}", worker.node);
            let name = format!("{prefix}T{}", worker.core);
            self.lines.create(time, &container, "T", &parent, &name);
        } else if thread.role == ThreadRole::Mpi {
            self.add_mpi_thread();
        } else {
            self.lines.create(
                time,
                &container,
                "UT",
                &format!("{prefix}p"),
                &format!("{prefix}UserThread{}", thread.id),
            );
        }
        self.threads.lanes.push(ThreadLane { alias, role: thread.role, states, up: true });
    }

    #[cold]
    pub(super) fn add_worker(&mut self, model: &Model, time: u64, index: usize) {
        let worker = &model.workers()[index];
        let prefix = &self.prefix;
        let alias = format!("{prefix}w{}", worker.id);
        let parent = format!("{prefix}{}", self.threads.alias(worker.thread));
        self.lines.create(time, &alias, "W", &parent, &format!("{prefix}{}", worker.name));
        self.threads.workers.push(Series::new(&alias, "WS", time));
        self.tasks.add_worker(alias, time, &self.switches, &mut self.lines);
    }

    #[cold]
    pub(super) fn end_thread(&mut self, model: &Model, time: u64, thread: usize) {
        let mut last = time.max(self.threads.lanes[thread].states.last);
        for &worker in &model.threads()[thread].workers {
            self.tasks.end_rate(worker, &mut self.lines);
            last = last.max(self.threads.workers[worker].last);
        }
        self.threads.lanes[thread].up = false;
        self.lines.destroy(last, &format!("{}{}", self.prefix, self.threads.alias(thread)), "T");
    }

    #[inline]
    pub(super) fn thread_activity(
        &mut self,
        model: &Model,
        time: u64,
        thread: usize,
        step: Step,
        activity: Activity,
        job: Option<u64>,
    ) {
        let lane = &mut self.threads.lanes[thread];
        let series = match lane.role {
            _ if !lane.up => return,
            ThreadRole::Worker(_) if model.classes().is_paused() => return,
            ThreadRole::Worker(worker) => &mut self.threads.workers[worker],
            ThreadRole::Mpi => return self.mpi_activity(time, step, activity),
            ThreadRole::Driver | ThreadRole::Application => &mut lane.states,
        };
        match job {
            Some(job) if !self.switches.basic_header => {
                let out = self.lines.set(b"26\t", series, time, activity as u8);
                out.put(ALIAS_MARK).put(activity.short_name());
                out.put("\t").number(job).put("\n");
            }
            _ => self.lines.activity(series, time, step, activity),
        }
    }

    /// Whether lines may be written for the worker's states.
    #[inline]
    pub(super) fn shows(&self, model: &Model, worker: usize) -> bool {
        self.threads.is_up(model.workers()[worker].thread) && !model.classes().is_paused()
    }

    #[inline]
    pub(super) fn worker_activity(
        &mut self,
        model: &Model,
        time: u64,
        worker: usize,
        step: Step,
        activity: Activity,
    ) {
        if self.shows(model, worker) {
            self.lines.activity(&mut self.threads.workers[worker], time, step, activity);
        }
    }

    /// Writes what each thread and worker is doing again, in a new segment.
    pub(super) fn repeat_threads(&mut self, model: &Model, time: u64) {
        for lane in self.threads.lanes.iter_mut().filter(|lane| lane.up) {
            self.lines.repeat_states(&mut lane.states, time, &ACTIVITIES);
        }
        if let Some(mpi) = self.threads.mpi.as_mut().filter(|mpi| mpi.stopped.is_none()) {
            self.lines.repeat_states(&mut mpi.states, time, &ACTIVITIES);
        }
        for (index, worker) in model.workers().iter().enumerate() {
            if !self.threads.is_up(worker.thread) {
                continue;
            }
            self.tasks.repeat_rate(index, time, &self.switches, &mut self.lines);
            let series = &mut self.threads.workers[index];
            let states = series.take_states();
            series.last = series.last.max(time);
            if let (Some(&TASK), Some(execution)) =
                (states.first(), model.running_on(worker).last())
            {
                self.set_task_state(model, index, execution);
            }
            self.lines.stack_up(&mut self.threads.workers[index], time, &states, &ACTIVITIES);
        }
    }

    fn add_mpi_thread(&mut self) {
        if self.threads.mpi.is_none() {
            let alias = format!("{}{MPI_THREAD}", self.prefix);
            self.lines.create(0, &alias, "MPICt", &format!("{}p", self.prefix), &alias);
            for kind in ["bwi_mpi", "bwo_mpi"] {
                self.lines.count(&mut Series::new(&alias, kind, 0), 0, 0);
            }
            self.threads.mpi =
                Some(MpiLane { states: Series::new(&alias, "CtS", 0), stopped: None });
        }
    }

    fn mpi_activity(&mut self, time: u64, step: Step, activity: Activity) {
        self.add_mpi_thread();
        if let Some(mpi) =
            self.threads.mpi.as_mut().filter(|mpi| self.merged || mpi.stopped.is_none())
        {
            self.lines.activity(&mut mpi.states, time, step, activity);
        }
    }

    pub(super) fn mpi(&mut self, model: &Model, time: u64, event: MpiEvent) {
        match event {
            MpiEvent::Start { .. } => self.mpi_activity(time, Step::Set, Activity::Sleeping),
            MpiEvent::Activity { step, activity } => self.mpi_activity(time, step, activity),
            MpiEvent::Poll(activity) => self.mpi_activity(time, Step::Set, activity),
            MpiEvent::Sent(_) => self.mpi_activity(time, Step::Set, Activity::Processing),
            MpiEvent::Stop => {
                if let Some(mpi) = self.threads.mpi.as_mut().filter(|mpi| mpi.stopped.is_none()) {
                    let stopped = *mpi.stopped.insert(time.max(mpi.states.last));
                    if !self.merged {
                        self.lines.destroy(stopped, MPI_THREAD, "MPICt");
                    }
                }
            }
            MpiEvent::Barrier { rank, time, synchronised_clocks, .. } => {
                let barrier =
                    if synchronised_clocks { "mpi_sync_clocks_barrier" } else { "MPI_Barrier" };
                let time = time.saturating_sub(model.origin().unwrap_or(0));
                self.program_event(time, format!("end of {barrier}, rank {rank}").as_bytes());
            }
            MpiEvent::Checkpoint { started, instance, domain } => {
                let kind = if started { "checkpoint_begin" } else { "checkpoint_end" };
                if self.switches.basic_header {
                    self.event("9\t", time, kind, |out| out.put("p\t0"));
                } else {
                    self.event("25\t", time, kind, |out| {
                        out.put("p\t0\t").number(instance).put("\t").number(domain)
                    });
                }
            }
            MpiEvent::Received { .. } | MpiEvent::Place { .. } => {}
        }
    }
}
