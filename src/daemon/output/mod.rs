//! A run's output: its folder, its Paje file, and what happens when that cannot be written.

pub mod disk;
pub mod folder;
mod paje_file;
mod writer_thread;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Config;
use crate::api::board::{self, OutputState};
use crate::export::buffer::Buffer;
use crate::input::growing::GrowingTrace;
pub use crate::os::audience::Audience;
use crate::os::safe_path::SafePath;
use disk::DiskLimits;
use folder::{Completion, Manifest, PAJE_NAME, RunFolder};
use paje_file::{PajeFile, Stop};
use writer_thread::{Target, WriterThread};

/// Each attempt decodes the run again, so they grow rarer.
const RETRY_DELAYS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(120));
/// An attempt is pointless with less room than this.
const ROOM_TO_RETRY: u64 = 1 << 20;

/// What the outputs of all runs share.
pub struct Outputs {
    pub dir: PathBuf,
    writer_thread: Mutex<WriterThread>,
    pub limits: DiskLimits,
    paje: bool,
    converts: bool,
    made_by: String,
}

impl Outputs {
    pub fn new(config: &Config) -> io::Result<Outputs> {
        let layout = config.watch.layout.map_or("auto", |release| release.name());
        let (version, workers) = (env!("CARGO_PKG_VERSION"), config.limits.workers);
        Ok(Outputs {
            dir: config.output.dir(),
            writer_thread: Mutex::new(WriterThread::start()?),
            limits: DiskLimits::new(&config.output),
            paje: config.output.paje,
            converts: config.convert.enabled,
            made_by: format!("fxtail {version}, layout {layout}, at most {workers} workers"),
        })
    }

    pub fn writer_thread(&self) -> MutexGuard<'_, WriterThread> {
        self.writer_thread.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Output {
    pub folder: Option<RunFolder>,
    pub audience: Audience,
    state: OutputState,
    target: Option<Arc<Target>>,
    bytes: u64,
    retry_delay: Duration,
    stopped_at: Instant,
    /// The latest reason to stop, until it is taken.
    news: Option<String>,
}

impl Output {
    pub fn new(stream: &GrowingTrace) -> Output {
        Output {
            folder: None,
            audience: Audience::private(stream.owner),
            state: OutputState::Off,
            target: None,
            bytes: 0,
            retry_delay: RETRY_DELAYS.0 / 2,
            stopped_at: Instant::now(),
            news: None,
        }
    }

    /// Gets ready to take the run's lines from the first one on.
    pub fn begin(&mut self, stream: &GrowingTrace, outputs: &Outputs) {
        let was_writing = self.target.take().inspect(|target| target.abandon()).is_some();
        if (outputs.paje || outputs.converts)
            && let Err(stop) = self.open(stream, outputs, was_writing || self.bytes > 0)
        {
            self.stop(&stop);
        }
    }

    fn open(&mut self, stream: &GrowingTrace, outputs: &Outputs, mends: bool) -> Result<(), Stop> {
        let folder = match self.folder.take().filter(|folder| !folder.is_removed()) {
            Some(folder) => folder,
            None => {
                RunFolder::claim(&outputs.dir, stream, Manifest::new(stream, &outputs.made_by))?
            }
        };
        let folder = self.folder.insert(folder);
        let path = folder.path.join(PAJE_NAME);
        let ended = folder.manifest.ended;
        self.bytes = path.symlink_metadata().map_or(0, |file| file.len());
        if let Some(ended) = ended.filter(|ended| ended.covers(stream.extent()))
            && (!outputs.paje
                || (ended.paje_bytes == self.bytes && self.bytes > 0 && !ended.capped))
        {
            self.state = if outputs.paje { OutputState::Complete } else { OutputState::Off };
        } else {
            if folder.manifest.ended.take().is_some() {
                folder.save()?;
            }
            self.state = OutputState::Off;
            if outputs.paje {
                let mends = mends
                    || ended.is_some_and(|ended| !ended.clean && !ended.covers(stream.extent()));
                self.target = Some(Target::new(PajeFile::open(path, outputs.limits, mends)?));
                self.state = OutputState::Writing;
            }
        }
        self.audience = stream.audience().unwrap_or(self.audience);
        self.admit_audience();
        Ok(())
    }

    /// Some file systems have no permissions to set; what we made there is private.
    fn admit_audience(&self) {
        if let Some(folder) = &self.folder {
            let paje = SafePath::named(folder.path.clone()).child(PAJE_NAME.as_ref()).open();
            let _ = paje.and_then(|paje| self.audience.admit_to(&paje));
            let _ = self.audience.admit_to(&folder.handle);
        }
    }

    pub fn takes_lines(&self) -> bool {
        self.target.is_some()
    }

    pub fn write(&self, lines: &mut Buffer, is_last: bool, outputs: &Outputs) {
        if let Some(target) = &self.target {
            outputs.writer_thread().write(target, lines, is_last);
        }
    }

    /// Whether all the lines so far have been dealt with.
    pub fn is_written(&mut self) -> bool {
        let Some(target) = self.target.clone() else { return true };
        let is_written = target.is_written();
        self.bytes = target.bytes();
        target.stop().inspect(|stop| self.stop(stop)).is_some() || is_written
    }

    fn stop(&mut self, stop: &Stop) {
        if let Some(target) = self.target.take() {
            target.abandon();
        }
        self.state = match stop {
            Stop::SizeCap => OutputState::SizeCap,
            Stop::DiskFull => OutputState::DiskFull,
            Stop::Failed(_) => OutputState::Failed,
        };
        self.retry_delay = (self.retry_delay * 2).min(RETRY_DELAYS.1);
        (self.stopped_at, self.news) = (Instant::now(), Some(stop.to_string()));
    }

    /// Follows changes that come from outside: to the trace's permissions, and to our files.
    pub fn review(&mut self, stream: &GrowingTrace) {
        let Some(folder) = &self.folder else { return };
        let is_gone = || folder.is_removed() || !folder.path.join(PAJE_NAME).exists();
        if self.takes_lines() && is_gone() {
            return self.stop(&Stop::Failed(io::Error::other("it has been removed")));
        }
        if let Some(audience) = stream.audience().filter(|&audience| audience != self.audience) {
            self.audience = audience;
            self.admit_audience();
        }
    }

    pub fn is_held_up(&self) -> bool {
        matches!(self.state, OutputState::DiskFull | OutputState::Failed)
    }

    /// Whether the run should be decoded again for its output's sake.
    pub fn wants_replay(&self, stream: &GrowingTrace, outputs: &Outputs) -> bool {
        match self.ended() {
            Some(ended) => !ended.covers(stream.extent()),
            None => {
                self.is_held_up()
                    && self.stopped_at.elapsed() > self.retry_delay
                    && outputs.limits.has_room(&outputs.dir, ROOM_TO_RETRY)
            }
        }
    }

    /// How the run ended, if its output is known to be complete.
    pub fn ended(&self) -> Option<Completion> {
        self.folder.as_ref()?.manifest.ended
    }

    /// The run is over, and all its lines are written.
    pub fn complete(&mut self, stream: &GrowingTrace, clean: bool, outputs: &Outputs) {
        self.review(stream);
        if self.is_held_up() {
            return;
        }
        if self.target.take().is_some() {
            self.state = OutputState::Complete;
        }
        let Some(folder) = self.folder.as_mut().filter(|folder| folder.manifest.ended.is_none())
        else {
            return;
        };
        let ended = Completion {
            input: stream.extent(),
            paje_bytes: if outputs.paje { self.bytes } else { 0 },
            clean,
            capped: self.state == OutputState::SizeCap,
            awaits_conversion: outputs.converts,
        };
        folder.manifest = Manifest::new(stream, &outputs.made_by);
        folder.manifest.ended = Some(ended);
        if let Err(error) = folder.save() {
            self.news = Some(format!("cannot note that the output is complete: {error}"));
        }
    }

    pub fn take_news(&mut self) -> Option<String> {
        self.news.take()
    }

    pub fn view(&self) -> board::Output {
        let folder = self.folder.as_ref().map(|folder| folder.path.to_string_lossy().into());
        board::Output { folder, state: self.state, paje_bytes: self.bytes }
    }
}
