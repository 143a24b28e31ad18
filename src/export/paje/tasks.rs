//! Tasks on workers, their details, and GFlop/s.

use serde::{Deserialize, Serialize};

use super::PajeWriter;
use super::hold_back::{Curve, LONGEST_HOLD};
use super::lines::{Lines, Series, TASK, quoted};
use super::palette::PaletteState;
use crate::export::buffer::Buffer;
use crate::export::parameters::Parameters;
use crate::export::style::Switches;
use crate::model::{Execution, JobTable, Model};
use crate::starpu::{Details, Step, TaskFact};

/// StarPU is built for ten contexts, and seldom for many more.
const MAX_CONTEXT: u32 = 1024;
/// How many rates may wait for the next tick.
const RELEASE_EVERY: u32 = 1024;

#[derive(Serialize, Deserialize)]
pub(super) struct Tasks {
    lanes: Vec<WorkerLane>,
    /// The states that tasks have in the file, by the id of their name.
    states: Vec<Option<PaletteState>>,
    /// The data of the tasks that run. Only the first worker of a parallel task records them.
    accesses: JobTable<Accesses>,
    /// Those of the pending tasks, if the file shows them.
    pub priorities: JobTable<i64>,
    total: Option<Curve>,
    rates_added: u32,
}

#[derive(Serialize, Deserialize)]
struct WorkerLane {
    alias: String,
    contexts: Vec<(u32, Series)>,
    parameters: Parameters,
    rate: Series,
    /// Until when the rate that was last written holds, unless it is 0.
    rate_until: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
struct Accesses {
    first_written: Option<u64>,
    numa_nodes: smallvec::SmallVec<[i64; 8]>,
}

impl Tasks {
    pub fn new(scheduler: &str, switches: &Switches, lines: &mut Lines) -> Tasks {
        let total =
            (!switches.no_flops).then(|| Curve::new(Series::new(scheduler, "gft", 0), lines));
        Tasks {
            lanes: Vec::new(),
            states: Vec::new(),
            accesses: JobTable::default(),
            priorities: JobTable::default(),
            total,
            rates_added: 0,
        }
    }

    pub fn add_worker(&mut self, alias: String, time: u64, switches: &Switches, lines: &mut Lines) {
        let mut rate = Series::new(&alias, "gf", time);
        if !switches.no_flops {
            lines.count(&mut rate, time, 0);
        }
        self.lanes.push(WorkerLane {
            alias,
            contexts: Vec::new(),
            parameters: Parameters::default(),
            rate,
            rate_until: None,
        });
    }

    /// A new segment has none of the earlier definitions, and its total starts at 0.
    pub fn begin_segment(&mut self, time: u64, lines: &mut Lines) {
        self.states.clear();
        self.lanes.iter_mut().for_each(|lane| lane.contexts.clear());
        if let Some(total) = &mut self.total {
            total.repeat(time, lines);
        }
    }

    pub fn repeat_rate(
        &mut self,
        worker: usize,
        time: u64,
        switches: &Switches,
        lines: &mut Lines,
    ) {
        if !switches.no_flops {
            lines.count(&mut self.lanes[worker].rate, time, 0);
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.accesses.memory_bytes()
            + size_of_val(&self.states[..])
            + self.total.as_ref().map_or(0, Curve::memory_bytes)
    }

    pub fn end_rate(&mut self, worker: usize, lines: &mut Lines) {
        let lane = &mut self.lanes[worker];
        if let Some(until) = lane.rate_until.take() {
            lines.count(&mut lane.rate, until, 0);
        }
    }
}

impl WorkerLane {
    fn context(&mut self, context: u32) -> Option<&mut Series> {
        self.contexts.iter_mut().find(|known| known.0 == context).map(|known| &mut known.1)
    }
}

impl PajeWriter {
    #[inline(always)]
    pub(super) fn task_fact(&mut self, model: &Model, fact: TaskFact) {
        match fact {
            TaskFact::Parameter { worker, description } => {
                if let Some(worker) = model.find_worker(worker) {
                    self.tasks.lanes[worker].parameters.add(description.bytes(), b'_');
                }
            }
            TaskFact::Access { job, handle, mode, .. } => {
                if let Some(accesses) = self.tasks.accesses.get_mut(job) {
                    accesses.first_written =
                        accesses.first_written.or(mode.writes().then_some(handle));
                    accesses.numa_nodes.push(-1);
                }
            }
            TaskFact::AccessPlace { job, index, numa_nodes } => {
                let accesses = self.tasks.accesses.get_mut(job);
                if let Some(place) =
                    accesses.and_then(|accesses| accesses.numa_nodes.get_mut(index as usize))
                {
                    *place = numa_nodes;
                }
            }
            _ => {}
        }
    }

    pub(super) fn start_task(
        &mut self,
        model: &Model,
        worker: usize,
        execution: &Execution,
        context: u32,
    ) {
        if !self.shows(model, worker) {
            return;
        }
        self.set_task_state(model, worker, execution);
        self.tasks.accesses.entry(execution.job);
        self.tasks.lanes[worker].parameters.clear();
        if (1..=MAX_CONTEXT).contains(&context) {
            self.set_context_state(worker, execution, context);
        }
    }

    #[inline(always)]
    pub(super) fn set_task_state(&mut self, model: &Model, worker: usize, execution: &Execution) {
        let states = &mut self.tasks.states;
        let name = execution.name;
        if states.len() <= name.index() {
            states.resize(name.index() + 1, None);
        }
        let out = &mut self.lines.out;
        let state = states[name.index()].get_or_insert_with(|| {
            self.palette.define(model.name(name), execution.color, &self.switches, out)
        });
        let series = &mut self.threads.workers[worker];
        self.lines.set(b"10\t", series, execution.start, TASK).put(&*state.alias).put("\n");
    }

    fn set_context_state(&mut self, worker: usize, execution: &Execution, context: u32) {
        let Some(state) = &self.tasks.states[execution.name.index()] else { return };
        self.palette.define_in_context(state, context, &self.switches, &mut self.lines.out);
        let lane = &mut self.tasks.lanes[worker];
        if lane.context(context).is_none() {
            lane.contexts.push((context, Series::new(&lane.alias, &format!("Ctx{context}"), 0)));
        }
        if let Some(series) = lane.context(context) {
            self.lines.set(b"10\t", series, execution.start, TASK).put(&*state.alias).put("\n");
        }
    }

    pub(super) fn detail_task(
        &mut self,
        model: &Model,
        worker: usize,
        execution: &Execution,
        details: &Details,
    ) {
        if self.switches.basic_header || !self.shows(model, worker) {
            return;
        }
        let Tasks { lanes, states, accesses, priorities, .. } = &mut self.tasks;
        let Some(Some(state)) = states.get(execution.name.index()) else { return };
        let WorkerLane { contexts, parameters, .. } = &mut lanes[worker];
        let write_common = |out: &mut Buffer| {
            out.put(&*state.alias).short(|out| out.put(b"\t").number(details.size).put(b"\t"));
            quoted(out, parameters.text()).short(|out| {
                let out = out.put(b"\t").hex(details.footprint.into(), 8);
                let out = out.put(b"\t").hex(details.tag, 16);
                let out = out.put(b"\t").piece(&self.prefix_piece).number(details.job);
                out.put(b"\t").piece(&self.prefix_piece).number(execution.order)
            });
        };
        let accesses = accesses.entry(details.job);
        let written = accesses.first_written.and_then(|handle| model.handle(handle));
        let [x, y] = written.map_or([0; 2], |data| data.place());
        let out = self.lines.set(b"20\t", &mut self.threads.workers[worker], execution.start, TASK);
        write_common(out);
        if self.switches.paje_priority {
            out.put("\t").signed(priorities.get(details.job).copied().unwrap_or(0));
        }
        out.short(|out| {
            let [outer, inner] = execution.iterations;
            let out = out.put(b"\t").millionths(details.kiloflops);
            let out = out.put(b"\t").number(x).put(b"\t").number(y);
            out.put(b"\t").signed(outer).put(b"\t").signed(inner)
        });
        out.put("\t\"").list(accesses.numa_nodes.iter().copied(), "_", Buffer::bitmap).put("\"\n");
        if let Some((_, series)) = contexts.iter_mut().find(|known| known.0 == details.context) {
            let out = self.lines.set(b"21\t", series, execution.start, TASK);
            write_common(out);
            out.put("\n");
        }
    }

    pub(super) fn end_task(
        &mut self,
        model: &Model,
        time: u64,
        worker: usize,
        job: u64,
        execution: Option<&Execution>,
    ) {
        self.tasks.accesses.remove(job);
        let thread = model.workers()[worker].thread;
        let next = model.activity_after_task(worker);
        self.worker_activity(model, time, worker, Step::Set, next);
        if let Some(execution) =
            execution.filter(|run| run.kiloflops > 0 && self.threads.is_up(thread))
        {
            self.add_rate(model, time, worker, execution);
        }
    }

    fn add_rate(&mut self, model: &Model, end: u64, worker: usize, execution: &Execution) {
        let start =
            if self.switches.no_smooth { execution.start } else { execution.smoothed_start };
        let Some(total) = &mut self.tasks.total else { return };
        if start >= end {
            return;
        }
        // Flops per nanosecond are GFlop/s.
        let flops = execution.kiloflops as f64 * 1e3;
        total.add(start, end, flops, &mut self.lines);
        if self.tasks.lanes[worker].rate_until.is_some_and(|until| until < start) {
            self.tasks.end_rate(worker, &mut self.lines);
        }
        let lane = &mut self.tasks.lanes[worker];
        self.lines.value(&mut lane.rate, start, self.lines.rate(flops, start, end));
        lane.rate_until = Some(end);
        self.tasks.rates_added = (self.tasks.rates_added + 1) % RELEASE_EVERY;
        if self.tasks.rates_added == 0 || self.settled {
            self.release_flops(model);
        }
    }

    pub(super) fn release_flops(&mut self, model: &Model) {
        let overdue = model.now().saturating_sub(LONGEST_HOLD);
        let certain =
            if self.settled { u64::MAX } else { model.earliest_open_start().max(overdue) };
        if let Some(total) = &mut self.tasks.total {
            total.release(certain, &mut self.lines);
        }
    }

    pub(super) fn end_flops(&mut self) {
        for worker in 0..self.tasks.lanes.len() {
            self.tasks.end_rate(worker, &mut self.lines);
        }
    }

    pub(super) fn forget_accesses(&mut self) {
        self.tasks.accesses = JobTable::default();
    }
}
