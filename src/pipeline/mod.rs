//! Bytes to records to events to the model and its outputs. Every command drives this.
//!
//! Make a `Pipeline` from a trace's header, or restore a saved one. `feed` it the bytes of the event
//! block, ask for a `snapshot` or `save_to` between any two feeds, and `finish` it at the end. What
//! comes out depends on the bytes alone, never on how they were cut.

mod decoder;
#[cfg(test)]
mod diagnosis_tests;
mod identity;
pub mod job_identity;
mod memory;
pub mod merge;
mod rebuilding;
mod saving;
pub mod slices;
mod warnings;

use std::ops::Range;

use decoder::{Decoder, Observers};
pub use identity::{Identity, Refusal};
use serde::{Deserialize, Serialize};
pub use warnings::Warning;

use crate::fxt::{Framer, Header};
use crate::model::diagnosis::{Diagnoser, Scope, Thresholds};
use crate::model::timeline::Timeline;
use crate::model::vocabulary::{Caveat, Phase};
use crate::model::{Limits, Model, Sink, Snapshot};
use crate::os::process::ThreadsSample;
use crate::starpu::{self, Layout, Release};

/// How much to feed at once: little enough to stay in the processor's cache.
pub const CHUNK_BYTES: usize = 256 << 10;
/// Room for some twelve million pending tasks.
const OFFLINE_BASE_BYTES: u64 = 4 << 30;

#[derive(Clone, Debug)]
pub struct Options {
    /// Overrides what the trace shows.
    pub layout: Option<Release>,
    pub limits: Limits,
    pub thresholds: Thresholds,
    /// Keep the timeline that the live page shows.
    pub timeline: bool,
    /// Nobody will ask for the diagnoses or the graph, so they are not kept up.
    pub exports_only: bool,
    /// Count tasks whose names carry coordinates, as "dgemm( A(1, 2) )", under their codelet.
    pub group_names: bool,
    /// Give the figures of this time only, in nanoseconds since the first record.
    pub range: Option<Range<u64>>,
    /// The most memory that a trimmed trace's base may take once it is unpacked.
    pub base_bytes: u64,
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
            exports_only: false,
            group_names: false,
            range: None,
            base_bytes: OFFLINE_BASE_BYTES,
        }
    }

    /// A cached state serves only the build that wrote it, and the options that shaped it.
    pub fn cache_stamp(&self) -> String {
        let layout = self.layout.map_or("any", Release::name);
        format!("{} layout={layout} group_names={}", env!("FXTAIL_BUILD"), self.group_names)
    }

    /// Sets up a new model or a restored one.
    fn configure(&self, model: &mut Model) {
        model.set_limits(self.limits);
        model.set_groups_names(self.group_names);
        if let Some(range) = &self.range {
            model.set_range(range.clone());
        }
    }
}

/// What the header tells of the time at which the file was written.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct FirstFlush {
    /// Nanoseconds since the first record.
    time: u64,
    /// The time says nothing of a trace that ends elsewhere: it has been cut, or has grown.
    end_offset: u64,
}

pub struct Pipeline<S> {
    framer: Framer,
    decoder: Decoder<S>,
    events_offset: u64,
    first_flush: Option<FirstFlush>,
    finished: bool,
    memory_share: Option<usize>,
    cache_stamp: String,
}

impl<S: Sink> Pipeline<S> {
    pub fn new(header: &Header, options: Options, sink: S) -> Self {
        let mut model = Model::new(options.limits);
        options.configure(&mut model);
        let cache_stamp = options.cache_stamp();
        let observers = Observers {
            diagnoser: Diagnoser::new(options.thresholds),
            timeline: options.timeline.then(Timeline::default),
            exports_only: options.exports_only,
        };
        Pipeline {
            framer: starpu::framer(header),
            decoder: Decoder {
                layout: Layout::new(options.layout),
                waiting: Vec::new(),
                model,
                sinks: (observers, sink),
                warnings: Default::default(),
            },
            events_offset: header.events_offset(),
            first_flush: header
                .first_flush_after
                .map(|time| FirstFlush { time, end_offset: header.declared_end }),
            finished: false,
            memory_share: None,
            cache_stamp,
        }
    }

    /// Takes the next bytes of the event block.
    pub fn feed(&mut self, bytes: &[u8]) {
        match self.memory_share {
            Some(share) => self.feed_within(share, bytes),
            None => self.framer.feed(bytes, &mut self.decoder),
        }
    }

    /// No more bytes will come. For a trace that ends with a clean shutdown, this writes nothing.
    pub fn finish(&mut self) {
        self.finish_at(None);
    }

    /// As `finish`, for a job that is known to have lived in silence until a time on the recorder's
    /// clock. What was under way lasts until then, in the figures and in the outputs.
    pub fn finish_at(&mut self, known_until: Option<u64>) {
        if !self.finished {
            self.finished = true;
            self.framer.finish(&mut self.decoder);
            self.decoder.stop_waiting();
            let known_until = known_until.or_else(|| self.flushed_after_silence());
            self.decoder.model.end(known_until, &self.decoder.layout, &mut self.decoder.sinks);
        }
    }

    fn flushed_after_silence(&self) -> Option<u64> {
        let flush = self.first_flush.filter(|flush| flush.end_offset == self.offset())?;
        self.model().flushed_after_silence(flush.time)
    }

    /// Tells the diagnoses what the job's threads were last seen to do.
    pub fn observe_threads(&mut self, sample: &ThreadsSample) {
        self.decoder.sinks.0.diagnoser.observe_threads(&self.decoder.model, sample);
    }

    /// The figures so far. `known_until` is a time on the recorder's clock up to which the job is
    /// known to have recorded nothing more; without it, silence means nothing.
    pub fn snapshot(&self, known_until: Option<u64>) -> Snapshot {
        let Decoder {
            model,
            layout,
            sinks: (Observers { diagnoser, timeline, exports_only }, _),
            waiting,
            ..
        } = &self.decoder;
        let has_stopped = model.phase() == Phase::Finished || model.is_past_range();
        let over = self.finished || has_stopped;
        let silent_until = match (known_until, model.origin()) {
            (Some(until), Some(origin)) if waiting.is_empty() && !has_stopped => {
                Some(until.saturating_sub(origin))
            }
            _ => None,
        };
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
        if let Some(timeline) = timeline {
            snapshot.timeline =
                timeline.view(model, until, |time, kinds| diagnoser.correct(model, time, kinds));
            memory::report_losses(timeline, &mut snapshot);
        }
        if !exports_only {
            diagnoser.report(model, until, scope, &mut snapshot);
        }
        if snapshot.caveats.contains(&Caveat::NoDependencies) {
            snapshot.graph = None;
        }
        snapshot
    }

    /// That of the options that it was made with.
    pub fn cache_stamp(&self) -> &str {
        &self.cache_stamp
    }

    pub fn model(&self) -> &Model {
        &self.decoder.model
    }

    #[cfg(test)]
    pub fn diagnoser(&self) -> &Diagnoser {
        &self.decoder.sinks.0.diagnoser
    }

    /// For the facts that come from outside the trace.
    pub fn diagnoser_mut(&mut self) -> &mut Diagnoser {
        &mut self.decoder.sinks.0.diagnoser
    }

    pub fn timeline(&self) -> Option<&Timeline> {
        self.decoder.sinks.0.timeline.as_ref()
    }

    /// Has the timeline forget its past, and keep every task of these times, which lie ahead.
    pub fn start_close_up(&mut self, times: Range<u64>) {
        self.decoder.sinks.0.timeline.get_or_insert_default().start_close_up(times);
    }

    pub fn has_close_up(&self) -> bool {
        self.timeline().is_none_or(|timeline| timeline.has_close_up(self.model()))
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

    /// The same run with another sink, on which `Sink::join` has yet to be called.
    pub fn with_sink<T>(self, sink: T) -> Pipeline<T> {
        let Pipeline {
            framer,
            decoder,
            events_offset,
            first_flush,
            finished,
            memory_share,
            cache_stamp,
        } = self;
        let Decoder { layout, waiting, model, sinks: (observers, _), warnings } = decoder;
        let decoder = Decoder { layout, waiting, model, sinks: (observers, sink), warnings };
        Pipeline {
            framer,
            decoder,
            events_offset,
            first_flush,
            finished,
            memory_share,
            cache_stamp,
        }
    }

    pub fn into_sink(self) -> S {
        self.decoder.sinks.1
    }
}
