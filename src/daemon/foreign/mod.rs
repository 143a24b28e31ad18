//! A followed trace of another program: a job's rastro files, or FxT through an event map.
//!
//! It has a place in the run table and is given `step`s, as any run. It has no checkpoints: whenever
//! its set of files changes, it reads them all from their start.

pub mod paje_output;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::life::{Mode, Need};
use super::run::RunContext;
use crate::api::other_run::{OtherRun, StateTime};
use crate::export::paje::SlicePaje;
use crate::foreign::Tally;
use crate::foreign::mapped::EventMap;
use crate::input::foreign::{ForeignOptions, ForeignTrace};
use crate::model::vocabulary::OTHER_NAME;
use crate::os::safe_path::SafePath;
use crate::pipeline::slices::Slices;
use crate::text::printable;
use paje_output::PajeOutput;

/// The ranks of a job appear one by one, and each would start the reading anew.
const GATHERING: Duration = Duration::from_millis(200);
/// A file's first bytes hold the time at which its run began.
const TELLING_BYTES: usize = 128;

pub struct ForeignRun {
    /// The trace's, or for rastro its folder's.
    pub path: PathBuf,
    pub owner: u32,
    pub view: Option<Arc<OtherRun>>,
    places: BTreeMap<PathBuf, SafePath>,
    map: Option<Arc<EventMap>>,
    reading: Option<ForeignReading>,
    has_more: bool,
    look_due: Instant,
    changed_at: Instant,
}

struct ForeignReading {
    trace: ForeignTrace,
    slices: Slices<(Tally, Option<SlicePaje>)>,
    output: Option<PajeOutput>,
    /// How each file began when it was opened.
    beginnings: Vec<FileStart>,
    is_finished: bool,
}

#[derive(PartialEq)]
struct FileStart {
    inode: u64,
    bytes: Vec<u8>,
}

impl FileStart {
    fn of(file: &File) -> Option<FileStart> {
        let mut bytes = vec![0; TELLING_BYTES];
        let count = file.read_at(&mut bytes, 0).ok()?;
        bytes.truncate(count);
        Some(FileStart { inode: file.metadata().ok()?.ino(), bytes })
    }
}

impl ForeignRun {
    pub fn new(path: PathBuf, owner: u32, map: Option<Arc<EventMap>>, now: Instant) -> ForeignRun {
        ForeignRun {
            path,
            owner,
            view: None,
            places: BTreeMap::new(),
            map,
            reading: None,
            has_more: false,
            look_due: now + GATHERING,
            changed_at: now,
        }
    }

    /// Reads for about `slice`. `sighted` are its files that have appeared or changed.
    pub fn step(
        &mut self,
        sighted: Vec<SafePath>,
        context: &RunContext,
        mode: Mode,
        slice: Duration,
    ) -> Need {
        match mode {
            Mode::Following => {}
            Mode::Finishing => return Need::Nothing,
            Mode::Stopping | Mode::Saving => return Need::NextDaemon,
        }
        let now = Instant::now();
        let settings = &context.config.watch;
        let has_news = !sighted.is_empty() && self.reading.is_some();
        self.places.extend(sighted.into_iter().map(|place| (place.path().into(), place)));
        if !self.has_more && (has_news || now >= self.look_due) {
            self.look_due = now + settings.poll_interval;
            if !self.look(context) {
                return Need::Nothing;
            }
            self.has_more = true;
        }
        let Some(reading) = &mut self.reading else { return Need::Records };
        if self.has_more {
            self.has_more = reading.read_on(now + slice);
            self.update_view(context, now);
        }
        let has_ended = self.view.as_ref().is_some_and(|view| view.has_ended);
        let timeout = if has_ended { settings.linger } else { settings.give_up_after };
        if self.has_more {
            Need::Decoding
        } else if now - self.changed_at > timeout && !self.places.values().any(SafePath::is_named) {
            tracing::debug!("{}: left, since it has been quiet for long", self.name());
            Need::Nothing
        } else if has_ended {
            Need::Time
        } else {
            Need::Records
        }
    }

    fn name(&self) -> String {
        printable(&self.path.to_string_lossy()).into_owned()
    }

    /// Begins anew if its files are new. Returns whether there is anything to read.
    fn look(&mut self, context: &RunContext) -> bool {
        let (files, beginnings) = self.open_files();
        if files.is_empty() {
            tracing::debug!("{}: its files are gone", self.name());
            return false;
        }
        if self.reading.as_ref().is_none_or(|reading| reading.beginnings != beginnings) {
            tracing::debug!("{}: read from the start, since its files are new", self.name());
            let earlier = self.reading.take();
            let begun = self.begin(files, beginnings, earlier, context);
            self.reading = begun
                .inspect_err(|error| tracing::warn!("{}", printable(&format!("{error:#}"))))
                .ok();
        }
        self.reading.is_some()
    }

    fn update_view(&mut self, context: &RunContext, now: Instant) {
        let Some(reading) = &self.reading else { return };
        let view = self.describe(reading, context.config.limits.task_names.get());
        // Counters must not fall back while a trace is read again.
        let is_behind = self.has_more
            && self
                .view
                .as_ref()
                .is_some_and(|before| before.elapsed_seconds > view.elapsed_seconds);
        if is_behind || self.view.as_deref() == Some(&view) {
            return;
        }
        if view.has_ended {
            for warning in &view.warnings {
                tracing::warn!("{}: {}", self.name(), printable(warning));
            }
        }
        self.changed_at = now;
        self.view = Some(Arc::new(view));
    }

    /// Those that are still there and still their owner's. A rerun empties a file first.
    fn open_files(&self) -> (Vec<(PathBuf, File)>, Vec<FileStart>) {
        let open = |(path, place): (&PathBuf, &SafePath)| {
            let file = place.open().ok()?;
            let beginning = FileStart::of(&file).filter(|it| !it.bytes.is_empty())?;
            (file.metadata().ok()?.uid() == self.owner).then(|| ((path.clone(), file), beginning))
        };
        self.places.iter().filter_map(open).unzip()
    }

    fn begin(
        &self,
        files: Vec<(PathBuf, File)>,
        beginnings: Vec<FileStart>,
        earlier: Option<ForeignReading>,
        context: &RunContext,
    ) -> anyhow::Result<ForeignReading> {
        let trace = ForeignTrace::of_files(files, self.map.clone(), &ForeignOptions::default())?;
        // An output that only lacked some ranks is replaced. That of an earlier run stays.
        if let Some(ForeignReading { output: Some(output), beginnings: before, .. }) = earlier
            && before.iter().all(|beginning| beginnings.contains(beginning))
        {
            output.remove();
        }
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(self.path.as_os_str().as_encoded_bytes());
        beginnings.iter().for_each(|beginning| checksum.update(&beginning.bytes));
        let folder = paje_output::folder_name(trace.reader.format().name(), checksum.finalize());
        let settings = &context.config.output;
        let output = settings.paje.then(|| {
            PajeOutput::create(settings, context.outputs.total.clone(), &folder, trace.audience)
        });
        let paje = settings.paje.then(|| SlicePaje::new(&[], false));
        let slices = Slices::new((Tally::default(), paje));
        Ok(ForeignReading { trace, slices, output, beginnings, is_finished: false })
    }

    fn describe(&self, reading: &ForeignReading, most_names: usize) -> OtherRun {
        let ForeignReading { trace, slices, output, .. } = reading;
        let mut states: BTreeMap<String, StateTime> = BTreeMap::new();
        for (index, (name, total)) in slices.sink.0.states().enumerate() {
            let name = if index < most_names { name } else { OTHER_NAME };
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

impl ForeignReading {
    /// Says whether more is waiting.
    fn read_on(&mut self, until: Instant) -> bool {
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
            if !has_more || Instant::now() >= until {
                return has_more;
            }
        }
    }
}
