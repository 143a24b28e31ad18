//! Bytes to records to events to the model and its outputs. Every command drives this.
//!
//! What comes out depends on the bytes alone, never on how they were cut.

#[cfg(test)]
mod diagnosis_tests;
pub mod job_identity;
pub mod merge;

use crate::fxt::{Consumer, Damage, Framer, Header, OwnedRecord, Record};
use crate::model::anomaly::Anomaly;
use crate::model::diagnosis::{Diagnoser, Scope, Thresholds};
use crate::model::timeline::Timeline;
use crate::model::vocabulary::{Caveat, Phase};
use crate::model::{Limits, Model, Sink, Snapshot};
use crate::starpu::{self, Layout, Release};

/// How much to feed at once: little enough to stay in the processor's cache.
pub const CHUNK_BYTES: usize = 256 << 10;
/// How many records may wait for evidence of the layout.
const MAX_WAITING_RECORDS: usize = 200_000;
/// StarPU introduces a memory node or a worker long before this many records.
const RECORDS_TO_IDENTIFY: u64 = 1000;
/// FxT itself starts every trace with about a dozen.
const PROLOGUE_RECORDS: u64 = 20;
const MAX_WARNINGS: usize = 20;

#[derive(Clone, Debug)]
pub struct Options {
    /// Overrides what the trace shows.
    pub layout: Option<Release>,
    pub limits: Limits,
    pub thresholds: Thresholds,
    /// Keep the timeline that the live page shows.
    pub timeline: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options::offline(None)
    }
}

impl Options {
    /// For reading a finished trace.
    pub fn offline(layout: Option<Release>) -> Options {
        Options {
            layout,
            limits: Limits::OFFLINE,
            thresholds: Thresholds::default(),
            timeline: false,
        }
    }
}

/// What the records have shown the trace to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    Undecided,
    Starpu,
    /// StarPU's records without their beginning: what a shutdown after Ctrl-C leaves.
    Stub,
    Foreign,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("an FxT trace of a program other than StarPU")]
pub struct ForeignTrace;

/// Something wrong with the trace that the user should know. The caller adds the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Warning {
    #[error(
        "at offset {}: skipped {} bytes {}; {}", .0.offset, .0.length, .0.kind,
        if .0.resumed { "reading goes on after them" } else { "nothing follows" }
    )]
    Damage(Damage),
    #[error("at offset {}: skipping bytes {}; their end has not arrived yet", .0.offset, .0.kind)]
    OpenDamage(Damage),
    #[error(
        "at offset {offset}: no setup record, so this is only the end of a run; after Ctrl-C, a job that \
         goes on overwrites its trace with such a stub when it shuts down"
    )]
    Stub { offset: u64 },
    #[error(
        "at offset {offset}: the records that follow are another job's and are left out; two jobs wrote this file at once"
    )]
    OtherWriter { offset: u64 },
    #[error("{}", Caveat::LayoutUncertain.explanation())]
    LayoutUncertain,
    #[error("further damage is counted, but not reported")]
    TooMany,
}

pub struct Pipeline<S> {
    framer: Framer,
    decoder: Decoder<S>,
    events_offset: u64,
    finished: bool,
}

struct Decoder<S> {
    layout: Layout,
    /// Records from the first one that needs a layout which the trace has not shown yet.
    waiting: Vec<OwnedRecord>,
    model: Model,
    sinks: ((Diagnoser, Option<Timeline>), S),
    warnings: Vec<Warning>,
    warned: usize,
    /// Where the latest damage ended, until it is known whose records follow.
    resumed_at: Option<u64>,
    reported_open_damage: Option<u64>,
    reported_stub: bool,
}

impl<S: Sink> Pipeline<S> {
    pub fn new(header: &Header, options: Options, sink: S) -> Self {
        let watchers =
            (Diagnoser::new(options.thresholds), options.timeline.then(Timeline::default));
        Pipeline {
            framer: starpu::framer(header),
            decoder: Decoder {
                layout: Layout::new(options.layout),
                waiting: Vec::new(),
                model: Model::new(options.limits),
                sinks: (watchers, sink),
                warnings: Vec::new(),
                warned: 0,
                resumed_at: None,
                reported_open_damage: None,
                reported_stub: false,
            },
            events_offset: header.events_offset(),
            finished: false,
        }
    }

    /// Takes the next bytes of the event block.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.framer.feed(bytes, &mut self.decoder);
    }

    /// No more bytes will come. For a trace that ends with a clean shutdown, this writes nothing.
    pub fn finish(&mut self) {
        self.finish_at(None);
    }

    /// As `finish`, for a job that is known to have lived in silence until a time on the recorder's
    /// clock. What was under way lasts until then, in the figures and in the outputs.
    pub fn finish_at(&mut self, known_until: Option<u64>) {
        if !std::mem::replace(&mut self.finished, true) {
            self.framer.finish(&mut self.decoder);
            self.decoder.stop_waiting();
            self.decoder.model.end(known_until, &self.decoder.layout, &mut self.decoder.sinks);
        }
    }

    pub fn identity(&self) -> Identity {
        let model = self.model();
        let strange = [Anomaly::UnknownRecords, Anomaly::MalformedRecords]
            .map(|kind| model.anomalies().get(kind));
        let strange = strange[0] + strange[1];
        let introduced = !model.workers().is_empty() || !self.decoder.waiting.is_empty();
        if model.has_setup() && (introduced || (model.has_nodes() && strange == 0)) {
            Identity::Starpu
        } else if !model.has_setup() && model.events() > 2 && strange <= model.events() / 2 {
            Identity::Stub
        } else if strange >= RECORDS_TO_IDENTIFY
            || (self.finished && (strange > 0 || model.events() > PROLOGUE_RECORDS))
        {
            Identity::Foreign
        } else {
            Identity::Undecided
        }
    }

    /// The warnings since the last call.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        let is_stub = self.identity() == Identity::Stub;
        let decoder = &mut self.decoder;
        if is_stub && !std::mem::replace(&mut decoder.reported_stub, true) {
            decoder.warn(Warning::Stub { offset: self.events_offset });
        }
        if let Some(damage) = self.framer.open_damage()
            && decoder.reported_open_damage.replace(damage.offset) != Some(damage.offset)
        {
            decoder.warn(Warning::OpenDamage(damage));
        }
        if decoder.model.anomalies().get(Anomaly::ForeignRecords) > 0
            && let Some(offset) = decoder.resumed_at.take()
        {
            decoder.warn(Warning::OtherWriter { offset });
        }
        std::mem::take(&mut decoder.warnings)
    }

    /// The figures so far. `known_until` is a time on the recorder's clock up to which the job is
    /// known to have recorded nothing more; without it, silence means nothing.
    pub fn snapshot(&self, known_until: Option<u64>) -> Snapshot {
        let Decoder { model, layout, sinks: ((diagnoser, timeline), _), waiting, .. } =
            &self.decoder;
        let over = self.finished || model.phase() == Phase::Finished;
        let known_until =
            known_until.filter(|_| waiting.is_empty() && model.phase() != Phase::Finished);
        let silent_until =
            known_until.zip(model.origin()).map(|(until, origin)| until.saturating_sub(origin));
        let until = silent_until.unwrap_or(0).max(model.now());
        let scope = match silent_until {
            _ if over => Scope::WholeRun,
            Some(_) => Scope::Now,
            None => Scope::LatestRecords,
        };
        let mut snapshot = model.snapshot(until);
        snapshot.layout = layout.release().map(Release::name);
        snapshot.ends_unseen_in_pause = layout.hides_shutdown_in_pause();
        snapshot.caveats.extend(layout.is_assumed().then_some(Caveat::LayoutUncertain));
        snapshot.diagnoses = diagnoser.diagnose(model, until, scope);
        snapshot.timeline =
            timeline.as_ref().map(|timeline| timeline.view(model, until)).unwrap_or_default();
        snapshot
    }

    pub fn model(&self) -> &Model {
        &self.decoder.model
    }

    pub fn diagnoser(&self) -> &Diagnoser {
        &self.decoder.sinks.0.0
    }

    /// For the facts that come from outside the trace.
    pub fn diagnoser_mut(&mut self) -> &mut Diagnoser {
        &mut self.decoder.sinks.0.0
    }

    pub fn timeline(&self) -> Option<&Timeline> {
        self.decoder.sinks.0.1.as_ref()
    }

    pub fn timeline_mut(&mut self) -> Option<&mut Timeline> {
        self.decoder.sinks.0.1.as_mut()
    }

    /// The file offset of the next byte to feed. It may lie within a record.
    pub fn offset(&self) -> u64 {
        self.framer.next_offset()
    }

    pub fn sink(&mut self) -> &mut S {
        &mut self.decoder.sinks.1
    }

    pub fn model_and_sink(&mut self) -> (&Model, &mut S) {
        (&self.decoder.model, &mut self.decoder.sinks.1)
    }

    pub fn into_sink(self) -> S {
        self.decoder.sinks.1
    }
}

impl<S: Sink> Decoder<S> {
    #[cold]
    fn wait(&mut self, record: Record) {
        self.layout.observe(record);
        self.waiting.push(record.to_owned());
        if self.layout.is_decided() || self.waiting.len() >= MAX_WAITING_RECORDS {
            self.stop_waiting();
        }
    }

    #[cold]
    fn stop_waiting(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        self.layout.assume();
        if self.layout.is_assumed() {
            self.warn(Warning::LayoutUncertain);
        }
        for record in std::mem::take(&mut self.waiting) {
            self.record(record.borrow());
        }
    }

    fn warn(&mut self, warning: Warning) {
        self.warned += 1;
        if self.warned <= MAX_WARNINGS {
            self.warnings.push(if self.warned == MAX_WARNINGS {
                Warning::TooMany
            } else {
                warning
            });
        }
    }
}

impl<S: Sink> Consumer for Decoder<S> {
    #[inline(always)]
    fn record_quickly(&mut self, record: Record) -> bool {
        self.model.apply_routine(record, &mut self.layout, &mut self.sinks)
    }

    fn record(&mut self, record: Record) {
        if !self.waiting.is_empty() || self.layout.must_wait_at(record) {
            self.wait(record);
        } else {
            self.model.apply(record, &mut self.layout, &mut self.sinks);
        }
    }

    fn damage(&mut self, damage: Damage) {
        self.model.note_damage(damage.length);
        self.resumed_at = damage.resumed.then_some(damage.offset + damage.length);
        self.warn(Warning::Damage(damage));
    }
}
