//! A run's output: its folder with its Paje file, checkpoints and result, and what happens when
//! these cannot be written.
//!
//! `Output` is the run's side, and makes no call to the output disk: it hands tasks to the
//! `writer`, which does them on the run's `files`. A run calls `begin`, and then asks for
//! the `next_event` in each turn. Once `Begun`, it gives lines, checkpoints and results, and at
//! last calls `complete`.

pub mod disk;
mod events;
mod files;
mod growing_file;
mod settings;
pub mod total;
mod writer;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::retry::Backoff;
use crate::api::board::{self, OutputState};
use crate::export::buffer::Buffer;
use crate::export::{Exporters, OutputKind};
use crate::input::checkpoint::Checkpoint;
use crate::input::reader::RunReader;
use crate::model::Model;
pub use crate::os::audience::Audience;
use crate::os::executor::{Lane, Pending};
use crate::store::folder::{Completion, GROWING_KINDS, Manifest, RunFolder};
use crate::store::result::RunResult;
pub use events::{OutputEvent, STALL_WARNING};
use files::{BeginRequest, News, RunFiles};
pub use files::{Occasion, Resumed};
pub use settings::Outputs;
use settings::Settings;
use writer::OutputWriter;

/// Finding out whether writing is possible costs little.
const ATTEMPTS: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
/// Writing again costs decoding again, so it grows rarer if it fails each time.
const REPLAYS: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(120));

pub struct Output {
    /// The run has its folder back once its output is complete.
    pub folder: Option<RunFolder>,
    pub audience: Audience,
    settings: Arc<Settings>,
    writer: Arc<OutputWriter>,
    files: Lane<RunFiles>,
    /// Those of the lane's tasks that write lines.
    writes: Pending,
    news: mpsc::Receiver<News>,
    paje_bytes: Arc<AtomicU64>,
    path: Option<PathBuf>,
    state: OutputState,
    ended: Option<Completion>,
    /// The files that take lines, each with the bytes that its segment has been given.
    growing: Vec<(OutputKind, u64)>,
    segment_bytes: Option<u64>,
    /// Why each beginning that is still to be answered was asked for, in order.
    asked: Vec<Occasion>,
    is_stalled: bool,
    is_complete: bool,
    attempts: Backoff,
    replays: Backoff,
}

impl Output {
    pub fn new(reader: &RunReader, outputs: &Outputs) -> Output {
        let audience = Audience::private(reader.owner);
        let settings = outputs.settings_for(reader);
        let (sender, news) = mpsc::channel();
        let paje_bytes = Arc::<AtomicU64>::default();
        let files = RunFiles::new(settings.clone(), audience, sender, paje_bytes.clone());
        Output {
            folder: None,
            audience,
            settings,
            writer: outputs.writer.clone(),
            files: Lane::new(outputs.writer.executor.clone(), files),
            writes: Pending::default(),
            news,
            paje_bytes,
            path: None,
            state: OutputState::Writing,
            ended: None,
            growing: Vec::new(),
            segment_bytes: None,
            asked: Vec::new(),
            is_stalled: false,
            is_complete: false,
            attempts: ATTEMPTS,
            replays: REPLAYS,
        }
    }

    /// Asks for the files to be made ready. They take no lines until an event says from where.
    pub fn begin(&mut self, reader: &RunReader, occasion: Occasion) {
        tracing::debug!("{}: its outputs begin ({occasion:?})", reader.place);
        self.growing.clear();
        self.folder = None;
        self.ended = None;
        self.is_complete = false;
        self.audience = reader.audience().unwrap_or(self.audience);
        self.asked.push(occasion);
        let request = BeginRequest {
            occasion,
            manifest: Manifest::new(reader, &self.settings.made_by),
            start: reader.header.start_time,
            extent: reader.extent(),
            audience: self.audience,
            readable: reader.dropped_bytes()..=reader.available(),
        };
        self.ask(move |files| files.begin(&request));
    }

    /// Waits a moment for the writer. Returns whether it has done all that it was asked.
    pub fn wait(&self) -> bool {
        self.files.wait(self.writer.timeout())
    }

    /// For how long the writer has been in one call, if this run waits for it.
    pub fn stalled_for(&self, now: Instant) -> Duration {
        if self.files.is_idle() { Duration::ZERO } else { self.writer.executor.busy_for(now) }
    }

    pub fn is_stalled(&self) -> bool {
        self.is_stalled
    }

    pub fn is_held_up(&self) -> bool {
        self.is_stalled || self.has_lost_lines()
    }

    /// Whether the files lack lines that only decoding again can give.
    pub fn has_lost_lines(&self) -> bool {
        matches!(self.state, OutputState::DiskFull | OutputState::Failed | OutputState::Stalled)
    }

    pub fn is_beginning(&self) -> bool {
        !self.asked.is_empty()
    }

    pub fn wants_retry(&self, now: Instant) -> bool {
        self.has_lost_lines()
            && !self.is_beginning()
            && !self.is_stalled
            && self.attempts.is_due(now)
            && self.replays.is_due(now)
    }

    pub fn takes(&self, kind: OutputKind) -> bool {
        self.growing.iter().any(|&(growing, _)| growing == kind)
    }

    /// Whether the next bytes may be decoded, and if so gives the exporters their buffers. A slow
    /// disk slows the decoding; one that does not answer loses its lines instead.
    pub fn make_ready(&mut self, exporters: &mut Exporters, now: Instant) -> bool {
        if !self.growing.is_empty() && !self.writer.has_room() {
            if !self.writer.is_stalled(now) {
                return false;
            }
            self.growing.clear();
            self.state = OutputState::Stalled;
            self.replays.fail(now);
        }
        for kind in GROWING_KINDS {
            match exporters.output(kind) {
                Some(lines) if self.takes(kind) => self.writer.lend(lines),
                _ => exporters.stop(kind),
            }
        }
        true
    }

    /// Has the exporters' lines written. Under `--keep`, a file that has grown enough goes on in
    /// a new segment, if `may_go_on`.
    pub fn write(&mut self, exporters: &mut Exporters, model: &Model, may_go_on: bool) {
        for index in 0..self.growing.len() {
            let (kind, given) = &mut self.growing[index];
            let kind = *kind;
            *given += exporters.output(kind).map_or(0, |lines| lines.len() as u64);
            let is_full = may_go_on && self.segment_bytes.is_some_and(|bytes| *given >= bytes);
            if is_full {
                *given = 0;
                exporters.end_segment(kind, model);
            }
            self.hand_over(exporters.output(kind), move |files, lines| files.write(kind, lines));
            if is_full {
                exporters.begin_segment(kind, model);
                self.hand_over(exporters.output(kind), move |files, lines| {
                    files.begin_segment(kind, lines)
                });
            }
        }
    }

    /// Takes the buffer away, and has its lines written if there are any.
    fn hand_over(
        &self,
        lines: Option<&mut Buffer>,
        write: impl FnOnce(&mut RunFiles, &[u8]) + Send + 'static,
    ) {
        let Some(lines) = lines.map(|lines| self.writer.take_back(lines)) else { return };
        if !lines.bytes().is_empty() {
            let share = self.writes.share();
            self.ask(move |files| {
                write(files, lines.bytes());
                drop(share);
            });
        }
    }

    fn ask(&self, task: impl FnOnce(&mut RunFiles) + Send + 'static) {
        self.files.ask(|files| files.guarded(task));
    }

    /// Whether all the lines so far have been dealt with, as far as the disk allows.
    pub fn is_written(&self) -> bool {
        self.is_stalled || self.writes.is_none()
    }

    /// Whether a checkpoint in the run's folder could be saved, and be of use.
    pub fn takes_checkpoints(&self) -> bool {
        self.settings.keeps_checkpoints && self.path.is_some() && !self.is_stalled
    }

    /// `dropped` is how many bytes the trace has lost at its start.
    pub fn save_checkpoint(&self, checkpoint: Checkpoint, dropped: u64) {
        let written: Vec<_> = self.growing.iter().map(|&(kind, _)| kind).collect();
        self.ask(move |files| files.save_checkpoint(checkpoint, &written, dropped));
    }

    /// No later result is expected after one that `is_last`.
    pub fn save_result(&self, result: RunResult, is_last: bool) {
        self.ask(move |files| files.save_result(result, is_last));
    }

    /// Follows changes that come from outside: to the trace's permissions, and to our files.
    pub fn review(&mut self, reader: &RunReader) {
        if self.path.is_some() && !self.is_stalled {
            let audience = reader.audience().unwrap_or(self.audience);
            self.audience = audience;
            let is_writing = self.state == OutputState::Writing;
            self.ask(move |files| files.review(audience, is_writing));
        }
    }

    /// How the run ended, if its output is known to be complete.
    pub fn ended(&self) -> Option<Completion> {
        self.ended
    }

    /// The run is over, and all its lines are written. `is_complete` says when this is done.
    pub fn complete(&mut self, reader: &RunReader, clean: bool, result: RunResult) {
        self.review(reader);
        let manifest = Manifest::new(reader, &self.settings.made_by);
        let ended = Completion {
            input: reader.extent(),
            paje_bytes: 0,
            clean,
            capped: false,
            awaits_conversion: self.settings.converts,
        };
        self.ask(move |files| files.complete(manifest, ended, result));
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The name of the run's folder, once it has one.
    pub fn folder_name(&self) -> Option<String> {
        Some(self.path.as_ref()?.file_name()?.to_string_lossy().into())
    }

    pub fn view(&self) -> board::Output {
        let state = match self.state {
            _ if !self.settings.kinds.contains(&OutputKind::Paje) => OutputState::Off,
            OutputState::Writing if self.is_stalled => OutputState::Stalled,
            state => state,
        };
        let folder = self.path.as_ref().map(|path| path.to_string_lossy().into());
        board::Output { folder, state, paje_bytes: self.paje_bytes.load(Ordering::Relaxed) }
    }
}
