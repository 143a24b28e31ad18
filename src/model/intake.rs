//! Takes a record in: moves time on, and hands its event to the part of the model that it concerns.

use super::anomaly::Anomaly;
use super::{Change, Model, Sink};
use crate::fxt::{FLUSH_START, FLUSH_STOP, Record};
use crate::starpu::{
    self, Activity, CommonDecoding, DataEvent, DataFact, Event, Handler, Layout, Step, TaskEvent,
    TaskFact, WorkerEvent,
};

/// The times at which a record needs nothing but decoding: no tick is due, the layout is known, and
/// there is no doubt whose records these are. By default, none.
#[derive(Clone, Copy, Default)]
pub(super) struct Routine {
    origin: u64,
    until: u64,
}

impl Model {
    /// Does what `apply` does for nearly all records, with one test in place of many. Returns false
    /// for any other.
    #[inline(always)]
    pub fn apply_routine(
        &mut self,
        record: Record,
        layout: &mut Layout,
        sink: &mut impl Sink,
    ) -> bool {
        let time = record.time.wrapping_sub(self.routine.origin);
        if time >= self.routine.until || !starpu::CODES.contains(&record.code) {
            return false;
        }
        self.now = self.now.max(time);
        // The count includes the record at hand, as in `apply`.
        self.events += 1;
        if layout.decode_common(record, Intake { model: self, sink, time })
            != CommonDecoding::Handled
        {
            self.events -= 1;
            return false;
        }
        sink.record(record.code);
        true
    }

    /// Takes any record. It is compiled once for all sinks.
    pub fn apply(&mut self, record: Record, layout: &mut Layout, mut sink: &mut dyn Sink) {
        let sink = &mut sink;
        if self.recording.writer_in_doubt && !self.is_own_record(record) {
            return self.count(Anomaly::ForeignRecords);
        }
        let origin = *self.origin.get_or_insert(record.time);
        let time = record.time.saturating_sub(origin);
        // FxT's flush records are dated after events that follow them, so they move no time on.
        let is_flush = matches!(record.code, FLUSH_START | FLUSH_STOP);
        let reached = if is_flush { self.now } else { time };
        if reached >= self.range.end() && !self.cross_range_until(reached, sink) {
            return;
        }
        self.events += 1;
        sink.record(record.code);
        self.advance_to(reached, sink);
        match layout.rewrite(record) {
            None => self.decode(time, record, layout, sink),
            Some(records) => {
                records.iter().for_each(|record| self.decode(time, record.borrow(), layout, sink));
            }
        }
        if layout.is_routine() && !self.recording.writer_in_doubt {
            let until = self.next_tick.min(self.range.end()).min(u64::MAX - origin);
            self.routine = Routine { origin, until };
        }
    }

    #[inline(never)]
    fn decode(&mut self, time: u64, record: Record, layout: &mut Layout, sink: &mut impl Sink) {
        match layout.decode_common(record, Intake { model: self, sink, time }) {
            CommonDecoding::Handled => {}
            CommonDecoding::TooShort => self.count(Anomaly::MalformedRecords),
            CommonDecoding::NotCommon => {
                self.on_other(time, record.code, layout.decode_rare(record), sink)
            }
        }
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
        if let TaskFact::Model { job, name } = fact
            && self.model.groups_names
        {
            self.model.name_by_codelet(job, name);
        }
        self.sink.apply(self.model, self.time, Change::TaskFact(fact));
    }

    #[inline(always)]
    fn data(self, event: DataEvent) {
        self.model.on_data(self.time, event, self.sink);
    }

    #[inline(always)]
    fn data_fact(self, fact: DataFact) {
        if let DataFact::Memory(step) = fact
            && !self.model.workers.gpus.is_empty()
        {
            self.model.on_memory_step(step);
        }
        self.sink.apply(self.model, self.time, Change::DataFact(fact));
    }
}
