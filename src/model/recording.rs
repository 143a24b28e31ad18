//! The state of the recording itself: event classes, pauses, flushes and damage.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::anomaly::Anomaly;
use super::phases::{PhaseMark, Phases};
use super::vocabulary::{Caveat, Phase};
use super::{Change, Model, Sink};
use crate::base::{self, copy_fields};
use crate::fxt::Record;
use crate::model::Validator;
use crate::starpu::{Classes, Layout, NoteEvent, TraceEvent, acting_thread};

/// A simulator's clock starts at 0, and its seconds are not the header's. A host's is past this by
/// the time that it has booted.
const FIRST_REAL_TIME: u64 = 1_000_000_000;
/// A shorter gap before the flush may be no more than the time that the flush took.
const SHORTEST_FINAL_SILENCE: u64 = 2_000_000_000;

#[derive(Serialize, Deserialize)]
pub(super) struct RecordingState {
    pub has_setup: bool,
    /// What is recorded now.
    pub classes: Classes,
    /// What has been recorded at some time.
    pub ever: Classes,
    was_paused: bool,
    /// The trace is over, and cannot show a shutdown that came during a pause.
    may_have_ended_unseen: bool,
    /// The time in pauses of tracing while workers were up.
    pub paused: Stopwatch,
    /// The time outside pauses of tracing.
    pub traced: Stopwatch,
    /// Since damage, no record has shown that this job's own records go on.
    pub writer_in_doubt: bool,
    other_writer: bool,
    flush_start: Option<u64>,
    pub flushes: u64,
    pub flush_time: u64,
    pub phases: Phases,
}

impl Default for RecordingState {
    /// A trace that lacks its setup record may hold anything.
    fn default() -> Self {
        RecordingState {
            has_setup: false,
            classes: Classes::ALL,
            ever: Classes::ALL,
            was_paused: false,
            may_have_ended_unseen: false,
            paused: Stopwatch::default(),
            traced: Stopwatch { earlier: 0, since: Some(0) },
            writer_in_doubt: false,
            other_writer: false,
            flush_start: None,
            flushes: 0,
            flush_time: 0,
            phases: Phases::default(),
        }
    }
}

/// Sums the spans during which something holds.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Stopwatch {
    earlier: u64,
    since: Option<u64>,
}

impl Stopwatch {
    fn set(&mut self, now: u64, runs: bool) {
        self.earlier = self.total(now);
        self.since = runs.then_some(now);
    }

    pub fn reset(&mut self, now: u64) {
        self.earlier = 0;
        self.since = self.since.map(|_| now);
    }

    pub fn total(&self, until: u64) -> u64 {
        self.earlier + self.since.map_or(0, |since| until.saturating_sub(since))
    }
}

impl Model {
    #[inline(never)]
    pub(super) fn on_trace(&mut self, time: u64, event: TraceEvent, sink: &mut impl Sink) {
        let recording = &mut self.recording;
        match event {
            TraceEvent::Setup(classes) if !recording.has_setup => {
                recording.has_setup = true;
                recording.classes = classes;
                recording.ever = classes;
                recording.traced.set(self.now, !classes.is_paused());
            }
            TraceEvent::Setup(classes) | TraceEvent::Classes(classes) => {
                self.set_classes(time, classes, sink);
            }
            TraceEvent::Halt { begins, text } => {
                self.note_halt(begins);
                self.on_note(time, NoteEvent::Program(text), sink);
            }
            TraceEvent::Phase { begins, text } => {
                recording
                    .phases
                    .note(begins, PhaseMark { time: self.now, tasks: self.executed.total });
                sink.apply(self, time, Change::PhaseMarked);
                self.on_note(time, NoteEvent::Program(text), sink);
            }
            TraceEvent::Stop { classes, text } => {
                self.on_note(time, NoteEvent::Program(text), sink);
                self.set_classes(time, classes, sink);
            }
            TraceEvent::FlushStart => {
                recording.flush_start = Some(time);
                recording.flushes += 1;
                sink.apply(self, time, Change::Flush { started: true });
            }
            TraceEvent::FlushStop => {
                let start = recording.flush_start.take().unwrap_or(time);
                recording.flush_time =
                    recording.flush_time.saturating_add(time.saturating_sub(start));
                self.note_flush(start..time);
                sink.apply(self, time, Change::Flush { started: false });
            }
        }
    }

    /// A flush's records come before time moves through it. A task that runs meanwhile is held up
    /// only once it would have ended, which is taken from the 99th percentile of its name.
    fn note_flush(&mut self, times: Range<u64>) {
        self.settle_idle();
        for index in 0..self.workers.list.len() {
            let worker = &self.workers.list[index];
            let overdue_at = self.running_on(worker).first().map_or(0, |task| {
                let usual = self.p99_task_time(task.name, worker.kind);
                usual.map_or(u64::MAX, |usual| task.start.saturating_add(usual))
            });
            let worker = &mut self.workers.list[index];
            worker.sheet.book(worker.state, self.now, &self.surroundings);
            worker.sheet.task_overdue_at = overdue_at;
        }
        for gpu in &mut self.workers.gpus {
            gpu.sheet.book(gpu.state, self.now, &self.surroundings);
            let streams = gpu.streams.iter().map(|&stream| &self.workers.list[stream].sheet);
            gpu.sheet.task_overdue_at = streams.map(|it| it.task_overdue_at).max().unwrap_or(0);
        }
        self.surroundings.flush = times;
    }

    pub(super) fn set_classes(&mut self, time: u64, classes: Classes, sink: &mut impl Sink) {
        let was_paused = self.recording.classes.is_paused();
        self.settle_idle();
        let recording = &mut self.recording;
        recording.classes = classes;
        recording.ever = recording.ever.with(classes);
        let hides_workers = classes.is_paused() && !self.workers.list.is_empty();
        recording.paused.set(self.now, hides_workers);
        recording.traced.set(self.now, !classes.is_paused());
        recording.was_paused |= hides_workers;
        match (was_paused, classes.is_paused()) {
            (false, true) => sink.apply(self, time, Change::Settled),
            (true, false) => {
                // What was pending may have ended unseen, and would then be counted for ever.
                self.queue.restart();
                self.forget_open_work();
                sink.apply(self, time, Change::Resumed);
            }
            _ => {}
        }
        self.refresh_all_states();
    }

    /// Bytes were skipped. What follows may be the records of another job that wrote the same file.
    pub fn note_damage(&mut self, bytes: u64) {
        self.anomalies.add(Anomaly::DamagedBytes, bytes);
        self.routine = Default::default();
        self.recording.writer_in_doubt = !self.workers.list.is_empty();
        self.recording.other_writer = self.phase() == Phase::Finished;
    }

    /// Whether a record after damage is this job's. The latest one that names a thread decides.
    #[cold]
    pub(super) fn is_own_record(&mut self, record: Record) -> bool {
        if let Some(thread) = acting_thread(record) {
            let known = self.threads.find(thread).is_some();
            self.recording.writer_in_doubt = !known;
            self.recording.other_writer = !known;
        }
        !self.recording.other_writer
    }

    /// No more events will come. A job that did not shut down lived in silence until `known_until`,
    /// which is on the recorder's clock.
    pub fn end(&mut self, known_until: Option<u64>, layout: &Layout, sink: &mut impl Sink) {
        self.recording.may_have_ended_unseen = layout.hides_shutdown_in_pause();
        self.last_record = Some(self.now);
        if let (Some(known_until), Some(origin)) = (known_until, self.origin)
            && self.phase() != Phase::Finished
        {
            let end = known_until.saturating_sub(origin);
            if self.cross_range_until(end, sink) {
                self.advance_to(end, sink);
            }
        }
        self.begin_range(sink);
        sink.apply(self, self.now, Change::Settled);
        sink.apply(self, self.now, Change::Ended);
    }

    /// When the job wrote its trace, on the recorder's clock, if it did so only once and after a
    /// silence, as a hung job does at Ctrl-C. `flushed` is the header's time of the first flush.
    pub fn flushed_after_silence(&self, flushed: u64) -> Option<u64> {
        let origin = self.origin?;
        // Later flushes leave no time behind, and damage may hide the ends of tasks.
        let tells_the_end = self.recording.has_setup
            && self.recording.flushes == 0
            && !self.is_damaged()
            && origin >= FIRST_REAL_TIME;
        let was_silent = flushed >= self.now.saturating_add(SHORTEST_FINAL_SILENCE);
        (tells_the_end && was_silent).then(|| origin.saturating_add(flushed))
    }

    /// The event classes that are being recorded.
    pub fn classes(&self) -> Classes {
        self.recording.classes
    }

    /// Whether these classes have been recorded at some time.
    pub fn has_recorded(&self, classes: Classes) -> bool {
        self.recording.ever.has(classes)
    }

    /// Whether the levels that these classes give are known now. A job that finished during a
    /// pause has nothing left, so they hold if nothing was pending when the pause began.
    pub(super) fn knows(&self, classes: Classes) -> bool {
        self.classes().has(classes)
            || (self.has_recorded(classes)
                && self.phase() == Phase::Finished
                && self.pending_tasks() == 0)
    }

    /// Since when tracing is paused while workers are up, if it is.
    pub fn paused_since(&self) -> Option<u64> {
        self.recording.paused.since.filter(|_| self.phase() == Phase::Paused)
    }

    /// Whether workers have come up, and tracing has been off all along.
    pub fn is_untraced(&self) -> bool {
        self.recording.ever.is_paused() && !self.workers.list.is_empty()
    }

    pub fn has_setup(&self) -> bool {
        self.recording.has_setup
    }

    /// Whether the trace has shown every event so far.
    pub fn is_whole(&self) -> bool {
        !self.recording.was_paused && !self.is_damaged()
    }

    pub fn phase(&self) -> Phase {
        let recording = &self.recording;
        if self.workers.list.is_empty() {
            Phase::Starting
        } else if self.threads.live_worker_threads == 0 {
            Phase::Finished
        } else if !recording.classes.is_paused() {
            Phase::Running
        } else if recording.may_have_ended_unseen {
            Phase::Finished
        } else {
            Phase::Paused
        }
    }

    pub(super) fn caveats(&self) -> Vec<Caveat> {
        let lacks = |classes| !self.recording.ever.is_paused() && !self.has_recorded(classes);
        let has_too_many_names = self.anomalies.get(Anomaly::TaskNamesOverLimit) > 0;
        let candidates = [
            (Caveat::Paused, self.recording.was_paused),
            (Caveat::Damaged, self.is_damaged()),
            (Caveat::NoSetupRecord, !self.recording.has_setup && self.events > 1),
            (Caveat::NoTaskEvents, lacks(Classes::TASK)),
            (Caveat::NoSchedulerEvents, lacks(Classes::SCHEDULER)),
            (Caveat::NoWorkerEvents, lacks(Classes::WORKER)),
            (Caveat::NoTransferEvents, lacks(Classes::TRANSFERS)),
            (Caveat::NoMpiEvents, self.mpi.rank.is_some() && lacks(Classes::MPI)),
            (Caveat::MemoryLimit, self.shortage.has_lost_detail),
            (Caveat::SubCommunicator, self.mpi.is_own_peer),
            (Caveat::TooManyNames, has_too_many_names && !self.groups_names),
            (Caveat::NoDependencies, self.queue.lacks_ids),
        ];
        candidates.into_iter().filter_map(|(caveat, holds)| holds.then_some(caveat)).collect()
    }
}

impl RecordingState {
    pub fn to_base(&self) -> base::Recording {
        let stopwatch = |watch: &Stopwatch| copy_fields!(watch, base::Stopwatch { earlier, since });
        copy_fields!(
            self,
            base::Recording {
                has_setup,
                was_paused,
                writer_in_doubt,
                other_writer,
                flush_start,
                flushes,
                flush_time,
                classes: self.classes.0,
                ever: self.ever.0,
                paused: stopwatch(&self.paused),
                traced: stopwatch(&self.traced),
                phases: self.phases.to_base()
            }
        )
    }

    pub fn from_base(saved: base::Recording, valid: &Validator) -> base::Result<RecordingState> {
        valid.counts([saved.flushes])?;
        let stopwatch = |watch: base::Stopwatch| {
            valid.times(watch.since.into_iter().chain([watch.earlier]))?;
            Ok(copy_fields!(watch, Stopwatch { earlier, since }))
        };
        Ok(copy_fields!(
            saved,
            RecordingState {
                has_setup,
                was_paused,
                writer_in_doubt,
                other_writer,
                flush_start,
                flushes,
                flush_time,
                classes: Classes(saved.classes),
                ever: Classes(saved.ever),
                paused: stopwatch(saved.paused)?,
                traced: stopwatch(saved.traced)?,
                phases: Phases::from_base(saved.phases, valid)?,
                may_have_ended_unseen: false
            }
        ))
    }
}
