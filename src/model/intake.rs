//! Takes a record in: moves time on, and hands its event to the part of the model that it concerns.

use super::anomaly::Anomaly;
use super::{Change, Model, Sink};
use crate::fxt::{FLUSH_START, FLUSH_STOP, Record};
use crate::starpu::{
    Activity, DataFact, Event, Handler, Layout, Step, TaskEvent, TaskFact, WorkerEvent,
};

impl Model {
    #[inline(always)]
    pub fn apply(&mut self, record: Record, layout: &mut Layout, sink: &mut impl Sink) {
        if self.recording.on_probation && !self.recognises(record) {
            return self.count(Anomaly::ForeignRecords);
        }
        self.events += 1;
        sink.record(record.code);
        let time = record.time.saturating_sub(*self.origin.get_or_insert(record.time));
        // FxT's flush records are dated after events that follow them.
        if !matches!(record.code, FLUSH_START | FLUSH_STOP) {
            if time >= self.next_tick {
                self.tick_until(time, sink);
            }
            self.now = self.now.max(time);
        }
        layout.decode(record, Intake { model: self, sink, time, code: record.code });
    }

    #[inline(never)]
    fn on_other(&mut self, time: u64, code: u32, event: Event, sink: &mut impl Sink) {
        match event {
            Event::Data(event) => self.on_data(time, event, sink),
            Event::Mpi(event) => self.on_mpi(time, event, sink),
            Event::Trace(event) => self.on_trace(time, event, sink),
            Event::Note(note) => self.on_note(time, note, sink),
            Event::Ignored => {}
            Event::Unknown => self.anomalies.count_unknown(code),
            Event::Malformed => self.count(Anomaly::MalformedRecords),
        }
    }
}

struct Intake<'a, S> {
    model: &'a mut Model,
    sink: &'a mut S,
    time: u64,
    code: u32,
}

impl<S: Sink> Handler for Intake<'_, S> {
    #[inline(always)]
    fn activity(self, thread: u64, step: Step, activity: Activity) {
        self.model.on_activity(self.time, thread, step, activity, self.sink);
    }

    #[inline(always)]
    fn worker(self, event: WorkerEvent) {
        self.model.on_worker(self.time, event, self.sink);
    }

    #[inline(always)]
    fn task(self, event: TaskEvent) {
        self.model.on_task(self.time, event, self.sink);
    }

    #[inline(always)]
    fn task_fact(self, fact: TaskFact) {
        self.sink.apply(self.model, self.time, Change::TaskFact(fact));
    }

    #[inline(always)]
    fn data_fact(self, fact: DataFact) {
        self.sink.apply(self.model, self.time, Change::DataFact(fact));
    }

    #[inline(always)]
    fn other(self, event: Event) {
        self.model.on_other(self.time, self.code, event, self.sink);
    }
}
