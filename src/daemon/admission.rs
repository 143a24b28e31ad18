//! Decides which files become runs, and says why the others do not.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::ending::live_tail;
use super::output::folder;
use super::run::RunContext;
use super::run_table::{Acquaintance, RunTable};
use crate::fxt::HeaderError;
use crate::input::finished::compression::is_compressed;
use crate::input::growing::{Finder, GrowingTrace, OpenError, Sighting};
use crate::input::tail::is_tail_name;
use crate::model::anomaly::Anomaly;
use crate::os::host::{self, Presence};
use crate::os::safe_path::Stamp;
use crate::pipeline::{ForeignTrace, Identity, Options, Pipeline};
use crate::text::named::named_enum;
use crate::text::printable;

/// StarPU introduces itself well within this.
const PROBED_BYTES: usize = 128 << 10;
/// A header is written in moments, so a young file is worth another look soon.
const YOUNG: Duration = Duration::from_secs(2);
const SOON: Duration = Duration::from_millis(50);
/// File times lag behind the clock, and a file server has a clock of its own.
const CLOCK_SLACK: Duration = Duration::from_secs(1);
const MAX_REMEMBERED: usize = 4096;

named_enum! {
    /// Why a file is not followed.
    pub enum Reason {
        /// It was there before the daemon, and its job is over.
        Old = "old",
        OtherHost = "other_host",
        NotFxt = "not_fxt",
        NotStarpu = "not_starpu",
        /// What Ctrl-C leaves of a job that goes on.
        Stub = "stub",
        Damaged = "damaged",
        Unreadable = "unreadable",
        /// A link, a FIFO, a socket or a device.
        NotRegular = "not_regular",
        TooManyTraces = "too_many_traces",
        TooManyTracesOfUser = "too_many_traces_of_user",
    }
}

pub struct Refusal {
    pub reason: Reason,
    /// A sentence for the user, unless the file is most likely none of our business.
    pub message: Option<String>,
}

pub struct Admission {
    /// Traces that have not changed since are old.
    watching_since: SystemTime,
    /// What lay in the folders before anyone could find us ready.
    at_start: Option<Vec<Sighting>>,
    old: HashMap<PathBuf, Stamp>,
    pub refused: BTreeMap<PathBuf, Refusal>,
    pub counts: BTreeMap<&'static str, u64>,
}

enum Verdict {
    Settled,
    NotYet,
}

impl Admission {
    pub fn new(watching_since: SystemTime, at_start: Vec<Sighting>) -> Admission {
        let counts = Reason::ALL.iter().map(|reason| (reason.name(), 0)).collect();
        Admission {
            watching_since,
            at_start: Some(at_start),
            old: HashMap::new(),
            refused: BTreeMap::new(),
            counts,
        }
    }

    pub fn scan(
        &mut self,
        finder: &mut Finder,
        run_table: &mut RunTable,
        context: &mut RunContext,
    ) {
        let slack = if self.at_start.is_some() { Duration::ZERO } else { CLOCK_SLACK };
        for sighting in self.at_start.take().unwrap_or_else(|| finder.scan()) {
            let path = sighting.place.path();
            let reason = match self.consider(&sighting, slack, run_table, context) {
                Ok(Verdict::NotYet) => {
                    if sighting.changed_at().elapsed().is_ok_and(|age| age < YOUNG) {
                        finder.hurry(SOON);
                    }
                    continue;
                }
                Ok(Verdict::Settled) => self.refused.remove(path).and(None),
                Err(refusal) => Some(self.note(path, refusal)),
            };
            match reason {
                Some(Reason::TooManyTraces | Reason::TooManyTracesOfUser) => {
                    finder.report_again(path)
                }
                Some(Reason::Unreadable) if is_likely_trace(&sighting) => finder.report_again(path),
                Some(Reason::NotFxt | Reason::NotRegular | Reason::Unreadable) => {}
                _ => finder.keep_polling(path),
            }
        }
    }

    /// Forgets refused files that are gone.
    pub fn tidy(&mut self) {
        self.refused.retain(|path, _| path.symlink_metadata().is_ok());
        self.old.retain(|path, _| self.refused.contains_key(path));
    }

    /// Counts and reports a file once for each reason.
    fn note(&mut self, path: &Path, refusal: Refusal) -> Reason {
        let reason = refusal.reason;
        let is_ordinary =
            refusal.message.is_none() && matches!(reason, Reason::NotFxt | Reason::Unreadable);
        if is_ordinary {
            self.refused.remove(path);
        } else if self.refused.get(path).map(|earlier| earlier.reason) != Some(reason) {
            *self.counts.entry(reason.name()).or_default() += 1;
            if self.refused.len() < MAX_REMEMBERED {
                if let Some(message) = &refusal.message {
                    tracing::warn!("{}", printable(message));
                }
                self.refused.insert(path.into(), refusal);
            }
        }
        reason
    }

    fn consider(
        &mut self,
        sighting: &Sighting,
        slack: Duration,
        run_table: &mut RunTable,
        context: &mut RunContext,
    ) -> Result<Verdict, Refusal> {
        let stream = match GrowingTrace::open(&sighting.place) {
            Ok(Some(stream)) => stream,
            Ok(None) => return Ok(Verdict::NotYet),
            Err(OpenError::Io(error)) if error.kind() == ErrorKind::NotFound => {
                return Ok(Verdict::Settled);
            }
            Err(error) => return Err(cannot_open(sighting, &error)),
        };
        let is_unwanted =
            sighting.tail_of.as_ref().is_some_and(|named| named.path() != stream.place.path());
        let (stream, trusts_pid) = match run_table.meet(stream) {
            Acquaintance::Stranger(stream) if !is_unwanted => (*stream, true),
            Acquaintance::Revenant(stream) => (*stream, false),
            _ => return Ok(Verdict::Settled),
        };
        let is_named = sighting.place.is_named() || sighting.tail_of.is_some();
        if context.config.watch.this_host_only && stream.key.host != host::name() {
            let message =
                format!("{}: recorded on {}, not on this host", sighting.place, stream.key.host);
            return Err(Refusal {
                reason: Reason::OtherHost,
                message: is_named.then_some(message),
            });
        }
        // A killed job may have left only the tail of the trace that was named.
        let is_asked_for =
            sighting.place.is_named() || (is_named && stream.place.metadata().is_err());
        if !is_asked_for && self.is_old(sighting, slack, &stream, context) {
            self.old.insert(sighting.place.path().into(), Stamp::of(&sighting.metadata));
            return Err(Refusal { reason: Reason::Old, message: None });
        }
        if let Verdict::NotYet =
            identify(&stream, context).map_err(|(reason, why)| refuse(sighting, reason, why))?
        {
            return Ok(Verdict::NotYet);
        }
        make_room(stream.owner, run_table, context)
            .map_err(|(reason, why)| refuse(sighting, reason, why))?;
        let run = run_table.add(stream, trusts_pid, context);
        let (place, key) = (&run.stream.place, &run.stream.key);
        let output =
            run.output.view().folder.map(|folder| format!(", into {folder}")).unwrap_or_default();
        tracing::info!("following {place} (pid {} on {}){output}", key.pid, printable(&key.host));
        Ok(Verdict::Settled)
    }

    fn is_old(
        &self,
        sighting: &Sighting,
        slack: Duration,
        stream: &GrowingTrace,
        context: &RunContext,
    ) -> bool {
        let is_unchanged = match self.old.get(sighting.place.path()) {
            Some(&stamp) => stamp == Stamp::of(&sighting.metadata),
            None => sighting.changed_at() + slack < self.watching_since,
        };
        is_unchanged
            && stream.process() != Presence::Alive
            && live_tail(stream).is_none()
            && !folder::is_unfinished(&context.outputs.dir, stream, context.config.convert.enabled)
    }
}

/// A trace is known by its content. The name only tells which files are worth a warning.
fn is_likely_trace(sighting: &Sighting) -> bool {
    let name = sighting.place.name();
    sighting.place.is_named()
        || (sighting.tail_of.is_none()
            && (is_tail_name(name) || name.as_encoded_bytes().starts_with(b"prof_file_")))
}

fn refuse(sighting: &Sighting, reason: Reason, why: impl std::fmt::Display) -> Refusal {
    Refusal { reason, message: Some(format!("{}: not followed: {why}", sighting.place)) }
}

fn cannot_open(sighting: &Sighting, error: &OpenError) -> Refusal {
    let reason = match error {
        OpenError::Io(_) if !sighting.metadata.is_file() => Reason::NotRegular,
        OpenError::Io(_) => Reason::Unreadable,
        OpenError::Header(HeaderError::NotFxt) => Reason::NotFxt,
        OpenError::Header(HeaderError::KernelTrace) => Reason::NotStarpu,
        OpenError::Header(HeaderError::Damaged { .. }) | OpenError::Tail(_) => Reason::Damaged,
    };
    if reason == Reason::NotFxt
        && is_likely_trace(sighting)
        && sighting.place.open().is_ok_and(is_compressed)
    {
        return refuse(sighting, reason, "it is compressed; unpack it, or use `fxtail replay`");
    }
    let mut refusal = refuse(sighting, reason, error);
    let is_fxt = matches!(error, OpenError::Header(error) if *error != HeaderError::NotFxt);
    refusal.message.take_if(|_| !is_fxt && !is_likely_trace(sighting));
    refusal
}

/// Decodes the first records, so that only StarPU's runs get a folder and series.
fn identify(stream: &GrowingTrace, context: &mut RunContext) -> Result<Verdict, (Reason, String)> {
    let options = Options { timeline: false, ..context.config.pipeline_options() };
    let mut probe = Pipeline::new(&stream.header, options, ());
    let bytes = stream.peek(&mut context.chunk[..PROBED_BYTES]);
    let bytes = bytes.map_err(|error| (Reason::Unreadable, error.to_string()))?;
    probe.feed(bytes);
    let model = probe.model();
    let is_strange = model.anomalies().get(Anomaly::UnknownRecords) > 0 && !model.has_nodes();
    match probe.identity() {
        Identity::Starpu => Ok(Verdict::Settled),
        Identity::Stub => {
            let warnings: Vec<_> = probe.take_warnings().iter().map(ToString::to_string).collect();
            Err((Reason::Stub, warnings.join("; ")))
        }
        // A job that starts with its tracing paused has little to show.
        Identity::Undecided if !is_strange && model.has_setup() && stream.tail().is_some() => {
            Ok(Verdict::Settled)
        }
        Identity::Undecided if !is_strange && bytes.len() < PROBED_BYTES => Ok(Verdict::NotYet),
        Identity::Undecided | Identity::Foreign => {
            Err((Reason::NotStarpu, ForeignTrace.to_string()))
        }
    }
}

fn make_room(
    owner: u32,
    run_table: &mut RunTable,
    context: &RunContext,
) -> Result<(), (Reason, String)> {
    let limits = &context.config.limits;
    let (in_all, per_user) = (limits.traces.get(), limits.traces_per_user.get());
    let of_owner = run_table.following().filter(|run| run.stream.owner == owner).count();
    if of_owner >= per_user && !run_table.evict(|run| run.stream.owner == owner) {
        let why =
            format!("its owner has {per_user} traces already (limits.traces_per_user); it waits");
        return Err((Reason::TooManyTracesOfUser, why));
    }
    if run_table.following().count() >= in_all && !run_table.evict(|_| true) {
        let why = format!("{in_all} traces are followed already (limits.traces); it waits");
        return Err((Reason::TooManyTraces, why));
    }
    Ok(())
}
