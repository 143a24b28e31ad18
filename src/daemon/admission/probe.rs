//! Reads a file to learn the facts that admission needs. Each call here may stall.

use std::io::{ErrorKind, Read};
use std::time::{Duration, Instant};

use super::rules::{Facts, Reason};
use super::{FileRefusal, is_likely_trace};
use crate::daemon::liveness::{COPIER_SILENCE, Liveness};
use crate::daemon::run::RunContext;
use crate::fxt::HeaderError;
use crate::input::compression::is_compressed;
use crate::input::finding::Sighting;
use crate::input::foreign::Signature;
use crate::input::reader::{OpenError, RunReader};
use crate::input::tail::ProcessState;
use crate::model::anomaly::Anomaly;
use crate::os::clock;
use crate::os::host::{self, Presence, Recorder, RunOrigin};
use crate::os::safe_path::age;
use crate::pipeline::{self, Identity, Options, Pipeline};
use crate::store::folder;

/// StarPU introduces itself well within this.
const PROBED_BYTES: usize = 128 << 10;
const OTF2_ADVICE: &str = "an OTF2 archive cannot be followed, since its names are written only \
    when the program ends; use `fxtail convert` or `fxtail summary`";

/// A run's files, open, on their way to being followed or left.
pub struct Candidate {
    pub sighting: Sighting,
    pub reader: RunReader,
    pub facts: Facts,
    /// It is the tail of a trace other than the one that was named.
    pub is_unwanted: bool,
    /// Its first records have shown it to be StarPU's.
    pub is_identified: bool,
    /// The followed runs that have said that it is not theirs, by their numbers.
    pub disowned_by: Vec<u64>,
}

pub enum Probed {
    Candidate(Box<Candidate>),
    /// Too little has been written to tell.
    NotYet(Sighting),
    Vanished,
    Refused(Sighting, FileRefusal),
}

pub fn open(sighting: Sighting) -> Probed {
    let reader = match RunReader::open(&sighting.place) {
        Ok(Some(reader)) => reader,
        Ok(None) => return Probed::NotYet(sighting),
        Err(OpenError::Io(error)) if error.kind() == ErrorKind::NotFound => {
            return Probed::Vanished;
        }
        Err(error) => {
            let refusal = cannot_open(&sighting, &error);
            return Probed::Refused(sighting, refusal);
        }
    };
    // A killed job may have left only the tail of the trace that was named.
    let is_only_tail = sighting.tail_of.is_some() && reader.place.metadata().is_err();
    let shows_life =
        || has_fresh_report(&reader) || recorder(&reader).presence() == Presence::Alive;
    let facts = Facts {
        is_of_this_host: reader.key.host == host::name(),
        is_asked_for: sighting.place.is_named() || is_only_tail,
        idle_before_watch: sighting.idle_before_watch,
        shows_life: sighting.idle_before_watch.is_some() && shows_life(),
    };
    let is_unwanted =
        sighting.tail_of.as_ref().is_some_and(|named| named.path() != reader.place.path());
    Probed::Candidate(Box::new(Candidate {
        sighting,
        reader,
        facts,
        is_unwanted,
        is_identified: false,
        disowned_by: Vec::new(),
    }))
}

impl Candidate {
    /// Refuses it as old, unless a daemon began its output and did not get to its end.
    pub fn identify_if_unfinished(
        self: Box<Self>,
        context: &RunContext,
        chunk: &mut [u8],
    ) -> Probed {
        if folder::is_unfinished(&context.outputs.dir, &self.reader, context.config.convert.enabled)
        {
            tracing::debug!("{}: old, but its output is unfinished", self.sighting.place);
            return self.identify(context, chunk);
        }
        Probed::Refused(self.sighting, FileRefusal { reason: Reason::Old, message: None })
    }

    /// Decodes the first records, so that only StarPU's runs get a folder and series.
    pub fn identify(mut self: Box<Self>, context: &RunContext, chunk: &mut [u8]) -> Probed {
        match is_starpus(&self.reader, context, &mut chunk[..PROBED_BYTES]) {
            Ok(true) => {
                self.is_identified = true;
                Probed::Candidate(self)
            }
            Ok(false) => Probed::NotYet(self.sighting),
            Err((reason, why)) => {
                let refusal = FileRefusal::new(&self.sighting, reason, why);
                Probed::Refused(self.sighting, refusal)
            }
        }
    }

    /// What is known of the run's life as following begins.
    pub fn liveness(&self, trusts_pid: bool, now: Instant) -> Liveness {
        let reader = &self.reader;
        // A file's date is another clock's word, so it counts only where we have seen nothing.
        let quiet_for = match self.sighting.idle_before_watch {
            Some(_) => age(&self.sighting.metadata),
            None => self.sighting.unchanged_for,
        };
        let look = reader.tail().map(|state| state.look);
        let mut liveness = Liveness::new(now, reader.extent(), look, quiet_for);
        liveness.recorder = trusts_pid.then(|| recorder(reader));
        if has_fresh_report(reader) {
            liveness.hear_copier(now);
        }
        liveness
    }
}

fn recorder(reader: &RunReader) -> Recorder {
    Recorder::find(&RunOrigin {
        host: reader.key.host.clone(),
        pid: reader.key.pid,
        owner: reader.owner,
        start_time: reader.start_time,
        first_time: reader.key.first_time,
    })
}

/// Only a copier on this host shares a clock with us. Another's must be seen to report.
fn has_fresh_report(reader: &RunReader) -> bool {
    let recording = reader.tail().filter(|state| state.job == ProcessState::Recording);
    let reported_at = recording.and_then(|state| state.look.monotonic);
    let silence = reported_at.and_then(|time| clock::monotonic_now().checked_sub(time));
    reader.key.host == host::name()
        && silence.is_some_and(|silence| Duration::from_nanos(silence) < COPIER_SILENCE)
}

fn cannot_open(sighting: &Sighting, error: &OpenError) -> FileRefusal {
    let reason = match error {
        OpenError::Io(_) if !sighting.metadata.is_file() => Reason::NotRegular,
        OpenError::Io(_) => Reason::Unreadable,
        OpenError::Header(HeaderError::NotFxt) => Reason::NotFxt,
        OpenError::Header(HeaderError::KernelTrace) => Reason::NotStarpu,
        OpenError::Header(HeaderError::Damaged { .. }) | OpenError::Tail(_) => Reason::Damaged,
    };
    match (reason == Reason::NotFxt).then(|| signature(sighting)).flatten() {
        Some(Signature::Rastro) => return FileRefusal { reason: Reason::Rastro, message: None },
        Some(Signature::Otf2) => return FileRefusal::new(sighting, reason, OTF2_ADVICE),
        None => {}
    }
    let is_fxt = matches!(error, OpenError::Header(error) if *error != HeaderError::NotFxt);
    if !is_fxt && !is_likely_trace(sighting) {
        return FileRefusal { reason, message: None };
    }
    if reason == Reason::NotFxt && sighting.place.open().is_ok_and(is_compressed) {
        let advice = "it is compressed; unpack it, or use `fxtail replay`";
        return FileRefusal::new(sighting, reason, advice);
    }
    FileRefusal::new(sighting, reason, error)
}

fn signature(sighting: &Sighting) -> Option<Signature> {
    let mut start = Vec::new();
    sighting.place.open().ok()?.take(8).read_to_end(&mut start).ok()?;
    Signature::of(&start)
}

/// `Ok(false)` means that too few records have arrived to tell.
fn is_starpus(
    reader: &RunReader,
    context: &RunContext,
    buffer: &mut [u8],
) -> Result<bool, (Reason, String)> {
    let options = Options { timeline: false, ..context.config.pipeline_options() };
    let mut probe = Pipeline::new(&reader.header, options, ());
    let bytes = reader.peek(buffer).map_err(|error| (Reason::Unreadable, error.to_string()))?;
    probe.feed(bytes);
    let model = probe.model();
    let is_strange = model.anomalies().get(Anomaly::UnknownRecords) > 0 && !model.has_nodes();
    match probe.identity() {
        Identity::Starpu => Ok(true),
        Identity::Stub => {
            let warnings: Vec<_> = probe.take_warnings().iter().map(ToString::to_string).collect();
            Err((Reason::Stub, warnings.join("; ")))
        }
        // A job that starts with its tracing paused has little to show.
        Identity::Undecided if !is_strange && model.has_setup() && reader.tail().is_some() => {
            Ok(true)
        }
        Identity::Undecided if !is_strange && bytes.len() < PROBED_BYTES => Ok(false),
        Identity::Undecided | Identity::Foreign => {
            match probe.refusal().unwrap_or(pipeline::Refusal::OtherProgram) {
                refusal @ pipeline::Refusal::OtherProgram => {
                    Err((Reason::NotStarpu, format!("{refusal}; `watch --map` can follow it")))
                }
                refusal => Err((Reason::TooOld, refusal.to_string())),
            }
        }
    }
}
