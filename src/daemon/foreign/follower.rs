//! The thread that follows one trace of another program.
//!
//! It has no checkpoints: whenever its set of files changes, it reads them all from their start.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::paje_output::PajeOutput;
use crate::api::other_run::{OtherRun, StateTime};
use crate::daemon::Config;
use crate::daemon::output::total::Total;
use crate::export::paje::SlicePaje;
use crate::foreign::Tally;
use crate::foreign::mapped::EventMap;
use crate::input::foreign::{ForeignOptions, ForeignTrace};
use crate::model::snapshot::OTHER_TASKS;
use crate::os::safe_path::SafePath;
use crate::pipeline::slices::Slices;
use crate::text::printable;

/// The ranks of a job appear one by one, and each would start the reading anew.
const GATHERING: Duration = Duration::from_millis(200);
/// The longest time between two views while a backlog is read.
const SLICE: Duration = Duration::from_millis(250);
/// A file's first bytes hold the time at which its run began.
const TELLING_BYTES: usize = 128;

pub struct Follower {
    path: PathBuf,
    owner: u32,
    places: BTreeMap<PathBuf, SafePath>,
    map: Option<Arc<EventMap>>,
    config: Arc<Config>,
    total: Arc<Total>,
}

struct Reading {
    trace: ForeignTrace,
    slices: Slices<(Tally, Option<SlicePaje>)>,
    output: Option<PajeOutput>,
    /// How each file began when it was opened.
    beginnings: Vec<Beginning>,
    is_finished: bool,
}

#[derive(PartialEq)]
struct Beginning {
    inode: u64,
    bytes: Vec<u8>,
}

impl Beginning {
    fn of(file: &File) -> Option<Beginning> {
        let mut bytes = vec![0; TELLING_BYTES];
        let count = file.read_at(&mut bytes, 0).ok()?;
        bytes.truncate(count);
        Some(Beginning { inode: file.metadata().ok()?.ino(), bytes })
    }
}

impl Follower {
    pub fn new(
        key: (PathBuf, u32),
        first: SafePath,
        map: Option<Arc<EventMap>>,
        config: Arc<Config>,
        total: Arc<Total>,
    ) -> Follower {
        let places = BTreeMap::from([(first.path().into(), first)]);
        Follower { path: key.0, owner: key.1, places, map, config, total }
    }

    pub fn run(
        mut self,
        sighted: &Receiver<SafePath>,
        publisher: &watch::Sender<Option<Arc<OtherRun>>>,
    ) {
        let name = printable(&self.path.to_string_lossy()).into_owned();
        let mut reading: Option<Reading> = None;
        let mut changed_at = Instant::now();
        let mut has_more = false;
        std::thread::sleep(GATHERING);
        loop {
            self.places.extend(sighted.try_iter().map(|place| (place.path().into(), place)));
            let (files, beginnings) = self.open_files();
            if files.is_empty() {
                return tracing::debug!("{name}: its files are gone");
            }
            if !has_more && reading.as_ref().is_none_or(|it| it.beginnings != beginnings) {
                tracing::debug!("{name}: read from the start, since its files are new");
                match self.begin(files, beginnings, reading.take()) {
                    Ok(begun) => reading = Some(begun),
                    Err(error) => return tracing::warn!("{}", printable(&format!("{error:#}"))),
                }
            }
            let Some(reading) = &mut reading else { return };
            has_more = reading.read_on();
            let view = self.describe(reading);
            let before = publisher.borrow().clone();
            // Counters must not fall back while a trace is read again.
            let is_behind = has_more
                && before.as_ref().is_some_and(|it| it.elapsed_seconds > view.elapsed_seconds);
            if !is_behind && before.as_deref() != Some(&view) {
                if view.has_ended {
                    view.warnings.iter().for_each(|it| tracing::warn!("{name}: {}", printable(it)));
                }
                changed_at = Instant::now();
                publisher.send_replace(Some(Arc::new(view)));
            }

            let settings = &self.config.watch;
            let patience =
                if reading.is_finished { settings.linger } else { settings.give_up_after };
            if changed_at.elapsed() > patience && !self.places.values().any(SafePath::is_named) {
                return tracing::debug!("{name}: left, since it has been quiet for long");
            }
            match sighted.recv_timeout(if has_more {
                Duration::ZERO
            } else {
                settings.poll_interval
            }) {
                Ok(place) => _ = self.places.insert(place.path().into(), place),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Those that are still there and still their owner's. A rerun empties a file first.
    fn open_files(&self) -> (Vec<(PathBuf, File)>, Vec<Beginning>) {
        let open = |(path, place): (&PathBuf, &SafePath)| {
            let file = place.open().ok()?;
            let beginning = Beginning::of(&file).filter(|it| !it.bytes.is_empty())?;
            (file.metadata().ok()?.uid() == self.owner).then(|| ((path.clone(), file), beginning))
        };
        self.places.iter().filter_map(open).unzip()
    }

    fn begin(
        &self,
        files: Vec<(PathBuf, File)>,
        beginnings: Vec<Beginning>,
        earlier: Option<Reading>,
    ) -> anyhow::Result<Reading> {
        let trace = ForeignTrace::of_files(files, self.map.clone(), &ForeignOptions::default())?;
        // An output that only lacked some ranks is replaced. That of an earlier run stays.
        if let Some(Reading { output: Some(output), beginnings: before, .. }) = earlier
            && before.iter().all(|beginning| beginnings.contains(beginning))
        {
            output.remove();
        }
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(self.path.as_os_str().as_encoded_bytes());
        beginnings.iter().for_each(|beginning| checksum.update(&beginning.bytes));
        let folder = format!("{}-{:08x}", trace.reader.format().name(), checksum.finalize());
        let settings = &self.config.output;
        let output = settings
            .paje
            .then(|| PajeOutput::create(settings, self.total.clone(), &folder, trace.audience));
        let paje = settings.paje.then(|| SlicePaje::new(&[], false));
        let slices = Slices::new((Tally::default(), paje));
        Ok(Reading { trace, slices, output, beginnings, is_finished: false })
    }

    fn describe(&self, reading: &Reading) -> OtherRun {
        let Reading { trace, slices, output, .. } = reading;
        let mut states: BTreeMap<String, StateTime> = BTreeMap::new();
        for (index, (name, total)) in slices.sink.0.states().enumerate() {
            let name = if index < self.config.limits.task_names.get() { name } else { OTHER_TASKS };
            let state = states.entry(name.into()).or_default();
            state.count += total.count;
            state.seconds += total.own_seconds;
        }
        let messages = trace.reader.message_figures();
        let mut warnings = trace.errors();
        warnings.extend(output.as_ref().and_then(PajeOutput::trouble));
        // While it grows, messages are under way and files unfinished as a matter of course.
        if reading.is_finished {
            warnings.extend(trace.warnings(slices));
        }
        OtherRun {
            path: self.path.to_string_lossy().into_owned(),
            format: trace.reader.format().name().into(),
            owner: self.owner,
            has_ended: reading.is_finished,
            elapsed_seconds: crate::model::seconds(slices.latest()),
            states,
            messages_sent: messages.sent,
            message_bytes_sent: messages.sent_bytes,
            paje: output.as_ref().and_then(PajeOutput::path),
            warnings,
        }
    }
}

impl Reading {
    /// Reads for a moment, and says whether more is waiting.
    fn read_on(&mut self) -> bool {
        let began = Instant::now();
        self.trace.reader.look_again();
        loop {
            let has_more = self.trace.reader.step(&mut self.slices);
            if !has_more && !self.is_finished && self.trace.reader.format().has_ended() {
                self.trace.reader.finish(&mut self.slices);
                self.is_finished = true;
            }
            if let (Some(output), Some(paje)) = (&mut self.output, &mut self.slices.sink.1) {
                output.append(paje.output().bytes());
                paje.output().clear();
            }
            if !has_more || began.elapsed() > SLICE {
                return has_more;
            }
        }
    }
}
