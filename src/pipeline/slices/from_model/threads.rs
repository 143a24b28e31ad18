//! The states of threads, and events.

use super::{Drawer, Fixed, add_thread_track};
use crate::model::{Model, ThreadRole};
use crate::pipeline::slices::{Detail, Slices, TrackId, Value};
use crate::starpu::{Activity, MpiEvent, NoteEvent, Step};

/// Changes the states on a track, above the `kept` slices that hold them.
pub(super) fn change_state(
    out: &mut Slices,
    track: TrackId,
    time: u64,
    kept: u64,
    step: Step,
    activity: Activity,
) {
    let open = out.depth(track).saturating_sub(kept);
    let ended = match step {
        Step::Set => open,
        Step::Push => 0,
        Step::Pop => open.min(1),
    };
    for _ in 0..ended {
        out.end(track, time);
    }
    if step != Step::Pop {
        out.begin(track, time, activity.long_name(), &[]);
    }
}

impl Drawer {
    pub(super) fn thread_state(
        &mut self,
        out: &mut Slices,
        model: &Model,
        time: u64,
        thread: usize,
        step: Step,
        activity: Activity,
    ) {
        if !self.options.runtime_states || model.threads()[thread].ended {
            return;
        }
        if let ThreadRole::Worker(worker) = model.threads()[thread].role {
            self.worker_state(out, model, time, worker, step, activity);
        } else {
            let track = self.thread_track(out, model, time, thread);
            change_state(out, track, time, 0, step, activity);
        }
    }

    pub(super) fn end_thread(&mut self, out: &mut Slices, model: &Model, time: u64, thread: usize) {
        for &worker in &model.threads()[thread].workers {
            self.draw_started_task(out, model, worker, None);
            self.workers[worker].end_all(out, time);
        }
        if let Some(&Some(track)) = self.threads.get(thread) {
            out.end_all(track, time);
        }
    }

    fn thread_track(
        &mut self,
        out: &mut Slices,
        model: &Model,
        time: u64,
        index: usize,
    ) -> TrackId {
        if let Some(&Some(track)) = self.threads.get(index) {
            return track;
        }
        let thread = &model.threads()[index];
        let name = match (thread.role, thread.workers.first()) {
            (ThreadRole::Worker(worker), _) => {
                self.draw_started_task(out, model, worker, None);
                return self.workers[worker].main;
            }
            (ThreadRole::Mpi, _) => return self.fixed(out, time, Fixed::Mpi),
            (_, Some(&worker)) => format!("Driver of {}", model.workers()[worker].name),
            (_, None) => format!("Application thread {}", thread.id),
        };
        let parent = self.fixed(out, time, Fixed::Threads);
        self.threads.resize(self.threads.len().max(index + 1), None);
        *self.threads[index].insert(add_thread_track(out, time, parent, &name))
    }

    pub(super) fn mpi(&mut self, out: &mut Slices, time: u64, event: MpiEvent) {
        let track = self.fixed(out, time, Fixed::Mpi);
        let (step, activity) = match event {
            MpiEvent::Start { .. } => (Step::Set, Activity::Sleeping),
            MpiEvent::Activity { step, activity } => (step, activity),
            MpiEvent::Poll(activity) => (Step::Set, activity),
            MpiEvent::Sent(_) => (Step::Set, Activity::Processing),
            MpiEvent::Stop => return out.end_all(track, time),
            MpiEvent::Barrier { .. } => return self.event(out, time, "end of MPI barrier", &[]),
            _ => return,
        };
        if self.options.runtime_states {
            change_state(out, track, time, 0, step, activity);
        }
    }

    pub(super) fn event(&mut self, out: &mut Slices, time: u64, name: &str, details: &[Detail]) {
        if !self.options.no_events {
            let track = self.fixed(out, time, Fixed::Events);
            out.instant(track, time, name, details);
        }
    }

    pub(super) fn note(
        &mut self,
        out: &mut Slices,
        model: &Model,
        time: u64,
        note: NoteEvent,
        thread: Option<usize>,
    ) {
        match (note, thread) {
            _ if self.options.no_events => {}
            (NoteEvent::Program(text), _) => {
                self.event(out, time, &String::from_utf8_lossy(text.bytes()), &[]);
            }
            (NoteEvent::User { code, .. }, _) => {
                self.event(out, time, "user event", &[("code", Value::Unsigned(code))]);
            }
            (NoteEvent::Thread { text, .. }, Some(thread)) => {
                let track = self.thread_track(out, model, time, thread);
                out.instant(track, time, &String::from_utf8_lossy(text.bytes()), &[]);
            }
            _ => {}
        }
    }
}
