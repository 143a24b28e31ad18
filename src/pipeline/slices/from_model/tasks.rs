//! Each worker's tasks, and its states between them.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::lanes::Lanes;
use super::threads::change_state;
use super::{Drawer, Fixed};
use crate::model::{Execution, Model};
use crate::pipeline::slices::{BYTES, Detail, Point, Slices, TrackId, Value};
use crate::starpu::{Activity, Details, Step};

/// The descriptions of a task's data end after about this many bytes.
const MAX_PARAMETER_BYTES: usize = 256;

#[derive(Serialize, Deserialize)]
pub(super) struct WorkerTracks {
    /// It has the worker's states, and a task if no other runs.
    pub main: TrackId,
    /// For the further tasks in a GPU's pipeline.
    lanes: Lanes,
    /// A task that has started and is not drawn yet, since its details follow its start.
    started: Option<Execution>,
    parameters: String,
    /// The job and the start of each task that is drawn and has not ended.
    running: Vec<(u64, Point)>,
}

impl WorkerTracks {
    pub fn add_parameter(&mut self, description: &[u8]) {
        if self.parameters.len() < MAX_PARAMETER_BYTES {
            self.parameters.push_str(if self.parameters.is_empty() { "" } else { " " });
            self.parameters.push_str(&String::from_utf8_lossy(description));
        }
    }

    pub fn end_all(&mut self, out: &mut Slices, time: u64) {
        while !self.running.is_empty() {
            self.end(out, time, 0);
        }
        out.end_all(self.main, time);
    }

    /// Gives where the task began.
    fn end(&mut self, out: &mut Slices, time: u64, index: usize) -> Point {
        let (_, start) = self.running.remove(index);
        out.end_all(start.track, time);
        if start.track != self.main {
            self.lanes.give_back(start.track);
        }
        start
    }

    fn has_task_on_main(&self) -> bool {
        self.running.iter().any(|(_, start)| start.track == self.main)
    }
}

impl Drawer {
    #[cold]
    pub(super) fn add_worker(&mut self, out: &mut Slices, model: &Model, time: u64, worker: usize) {
        let parent = self.fixed(out, time, Fixed::Workers);
        let mut lanes = Lanes::new(parent, model.workers()[worker].name.to_string());
        self.workers.push(WorkerTracks {
            main: lanes.take(out, time),
            lanes,
            started: None,
            parameters: String::new(),
            running: Vec::new(),
        });
    }

    /// A state that changes during a task is drawn inside it.
    pub(super) fn worker_state(
        &mut self,
        out: &mut Slices,
        model: &Model,
        time: u64,
        worker: usize,
        step: Step,
        activity: Activity,
    ) {
        if self.options.runtime_states && !model.classes().is_paused() {
            self.draw_started_task(out, model, worker, None);
            let tracks = &self.workers[worker];
            change_state(out, tracks.main, time, tracks.has_task_on_main().into(), step, activity);
        }
    }

    pub(super) fn start_task(
        &mut self,
        out: &mut Slices,
        model: &Model,
        worker: usize,
        execution: &Execution,
    ) {
        self.draw_started_task(out, model, worker, None);
        let tracks = &mut self.workers[worker];
        // The model has let go of any task whose end was missed.
        let still_running = model.running_on(&model.workers()[worker]).len().saturating_sub(1);
        while tracks.running.len() > still_running {
            tracks.end(out, self.options.clock.at(execution.start), 0);
        }
        tracks.started = Some(*execution);
        tracks.parameters.clear();
    }

    /// A trace may hold no details, and a task that hangs must still be seen.
    pub(super) fn draw_started_tasks(&mut self, out: &mut Slices, model: &Model) {
        for worker in 0..self.workers.len() {
            self.draw_started_task(out, model, worker, None);
        }
    }

    pub(super) fn draw_started_task(
        &mut self,
        out: &mut Slices,
        model: &Model,
        worker: usize,
        details: Option<&Details>,
    ) {
        let tracks = &mut self.workers[worker];
        let Some(execution) = tracks.started.take() else { return };
        let time = self.options.clock.at(execution.start);
        let track =
            if tracks.has_task_on_main() { tracks.lanes.take(out, time) } else { tracks.main };
        out.end_all(track, time);
        let details = describe(&execution, details, &tracks.parameters);
        out.begin(track, time, model.name(execution.name), &details);
        let start = out.latest_point(track);
        tracks.running.push((execution.job, start));
        self.dependencies.draw_to(out, execution.job, start);
    }

    pub(super) fn end_task(
        &mut self,
        out: &mut Slices,
        model: &Model,
        time: u64,
        worker: usize,
        job: u64,
    ) {
        self.draw_started_task(out, model, worker, None);
        let tracks = &mut self.workers[worker];
        if let Some(index) = tracks.running.iter().position(|&(running, _)| running == job) {
            let start = tracks.end(out, time, index);
            // An arrow cannot be tied to a slice that has no length.
            if start.time < time {
                self.dependencies.note_end(job, start, self.options.remembered_tasks);
            }
        }
        if self.workers[worker].running.is_empty() {
            let next = model.activity_after_task(worker);
            self.worker_state(out, model, time, worker, Step::Set, next);
        }
    }
}

fn describe<'a>(
    execution: &Execution,
    details: Option<&Details>,
    parameters: &'a str,
) -> SmallVec<[Detail<'a>; 10]> {
    let mut facts = SmallVec::new();
    facts.push(("job", Value::Unsigned(execution.job)));
    if execution.order != 0 {
        facts.push(("submit_order", Value::Unsigned(execution.order)));
    }
    for (key, level) in ["iteration", "subiteration"].into_iter().zip(execution.iterations) {
        if level >= 0 {
            facts.push((key, Value::Signed(level)));
        }
    }
    if !parameters.is_empty() {
        facts.push(("parameters", Value::Text(parameters)));
    }
    let Some(details) = details else { return facts };
    let numbers = [
        (BYTES, details.size),
        ("footprint", details.footprint.into()),
        ("tag", details.tag),
        ("context", details.context.into()),
    ];
    let given = numbers.into_iter().filter(|&(_, number)| number != 0);
    facts.extend(given.map(|(key, number)| (key, Value::Unsigned(number))));
    if details.kiloflops != 0 {
        facts.push(("gflop", Value::Real(details.kiloflops as f64 / 1e6)));
    }
    facts
}
