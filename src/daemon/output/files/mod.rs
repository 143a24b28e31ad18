//! A run's files in its output folder. Only the writer calls this, for the run's `Output`.
//!
//! `begin` claims the folder and opens the files. Lines, checkpoints and results follow in any
//! order, and `complete` comes last. What the run must learn goes back to it as `News`.

mod beginning;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::growing_file::{GrowingFile, Stop};
use super::settings::COARSE_TIMELINE_BYTES;
use super::{Settings, total};
use crate::api::board::{self, OutputState};
use crate::export::OutputKind;
use crate::input::checkpoint::{self, Checkpoint};
use crate::os::audience::Audience;
use crate::os::clock;
use crate::os::draft::Draft;
use crate::os::process::Invocation;
use crate::os::safe_path::SafePath;
use crate::store::folder::{self, Completion, Manifest, RunFolder};
use crate::store::result::RunResult;
use crate::store::{checkpoints, segments};
pub use beginning::{BeginRequest, Beginning, Occasion, Resumed};

/// The timelines of all runs take at most one part in this many of the writer's time.
const WAIT_PER_TIMELINE_COST: u32 = 100;
/// That of each run takes one part in this many, up to the longest wait.
const OWN_WAIT_PER_TIMELINE_COST: u32 = 1000;
const LONGEST_WAIT_FOR_COST: Duration = Duration::from_secs(20);

pub enum News {
    Begun(Box<Beginning>),
    Stopped(Stop),
    Capped(OutputKind, Cap),
    /// All is written. The folder is handed back, for its conversion.
    Completed(Option<RunFolder>),
    Warning(String),
}

/// The limit at which a file has ended.
#[derive(Clone, Copy)]
pub enum Cap {
    MaxSize,
    MaxTotal,
}

pub struct RunFiles {
    settings: Arc<Settings>,
    news: mpsc::Sender<News>,
    /// The length of the Paje file, for the board.
    paje_bytes: Arc<AtomicU64>,
    folder: Option<RunFolder>,
    audience: Audience,
    /// Empty while writing is held up.
    files: Vec<GrowingFile>,
    is_stopped: bool,
    /// The most that each file may take: in one piece, or in segments under `--keep`.
    cap: Option<u64>,
    /// The bytes of the folder, as the daemon's total has them.
    counted: u64,
    /// The position of the latest checkpoint from which all files can go on.
    resumable_at: Option<u64>,
    /// The trace has been rewritten, and the checkpoints from before are yet to be removed.
    has_false_checkpoints: bool,
    setup: Option<std::sync::Arc<Invocation>>,
    /// An earlier daemon completed the folder, and its result stands.
    has_final_result: bool,
    timeline_due: Instant,
}

impl RunFiles {
    pub fn new(
        settings: Arc<Settings>,
        audience: Audience,
        news: mpsc::Sender<News>,
        paje_bytes: Arc<AtomicU64>,
    ) -> RunFiles {
        settings.runs.fetch_add(1, Ordering::Relaxed);
        RunFiles {
            settings,
            news,
            paje_bytes,
            folder: None,
            audience,
            files: Vec::new(),
            is_stopped: false,
            cap: None,
            counted: 0,
            resumable_at: None,
            has_false_checkpoints: false,
            setup: None,
            has_final_result: false,
            timeline_due: Instant::now(),
        }
    }

    /// A fault of ours in one run's task must not stop the outputs of the others.
    pub fn guarded(&mut self, task: impl FnOnce(&mut RunFiles)) {
        if catch_unwind(AssertUnwindSafe(|| task(self))).is_err() {
            self.stop(Stop::Failed(io::Error::other("an internal error")));
        }
    }

    fn tell(&self, news: News) {
        // A run that has been given up needs no news.
        let _ = self.news.send(news);
    }

    fn stop(&mut self, stop: Stop) {
        self.is_stopped = true;
        self.files.clear();
        self.tell(News::Stopped(stop));
    }

    pub fn write(&mut self, kind: OutputKind, lines: &[u8]) {
        let Some(file) = self.files.iter_mut().find(|file| file.kind == kind) else { return };
        let before = file.len();
        let was_capped = file.is_capped;
        let own_cap = self.cap.filter(|_| self.settings.segmented_bytes.is_none());
        let own_cap = own_cap.unwrap_or(u64::MAX);
        let shared_cap = self.settings.total.cap_for(before);
        let cap = if shared_cap < own_cap { Cap::MaxTotal } else { Cap::MaxSize };
        let outcome = file.put(lines, own_cap.min(shared_cap));
        self.settings.total.count(before, file.len());
        self.counted = (self.counted + file.len()).saturating_sub(before);
        if kind == OutputKind::Paje {
            self.paje_bytes.store(file.len(), Ordering::Relaxed);
        }
        match outcome {
            Err(stop) => self.stop(stop),
            Ok(()) if file.is_capped && !was_capped => self.tell(News::Capped(kind, cap)),
            Ok(()) => {}
        }
    }

    /// Makes the file so far a segment, and begins a new one with these lines.
    pub fn begin_segment(&mut self, kind: OutputKind, lines: &[u8]) {
        let Some(index) = self.files.iter().position(|file| file.kind == kind) else { return };
        match self.replace_by_segment(kind, lines) {
            Ok(file) => self.files[index] = file,
            Err(stop) => self.stop(stop),
        }
        self.recount();
    }

    /// Tells the daemon's total what has been added to the folder, or removed from it.
    fn recount(&mut self) {
        let Some(folder) = &self.folder else { return };
        let bytes = total::bytes_in(&folder.path);
        self.settings.total.count(self.counted, bytes);
        self.counted = bytes;
    }

    fn replace_by_segment(&self, kind: OutputKind, lines: &[u8]) -> Result<GrowingFile, Stop> {
        let folder = self.folder.as_ref().map_or(Path::new(""), |folder| &folder.path);
        let path = folder.join(kind.file_name());
        let draft = Draft::sole_beside(&path)?;
        let mut file = GrowingFile::open(draft.path().into(), kind, self.settings.limits, true)?;
        let _ = self.audience.admit_to(&file.file);
        file.put(lines, u64::MAX)?;
        segments::add(folder, kind)?;
        draft.put_at(&path)?;
        file.path = path;
        if let (Some(_), Some(share)) = (self.settings.segmented_bytes, self.cap) {
            segments::drop_oldest(folder, kind, share)?;
        }
        Ok(file)
    }

    /// `written` are the files for which the checkpoint has a writer.
    pub fn save_checkpoint(
        &mut self,
        mut checkpoint: Checkpoint,
        written: &[OutputKind],
        dropped: u64,
    ) {
        let Some(folder) = &self.folder else { return };
        if !self.settings.limits.has_room(&folder.path, checkpoint.bytes())
            || self.settings.total.room() < checkpoint.bytes()
        {
            return tracing::debug!("{}: no room for a checkpoint", folder.path.display());
        }
        let known = self.files.iter().filter(|file| file.is_capped || written.contains(&file.kind));
        checkpoint.head.outputs = known.filter_map(|file| file.mark().ok()).collect();
        let outcome = checkpoints::save(&folder.path, &checkpoint, self.audience).and_then(|()| {
            if checkpoint.head.outputs.len() == self.settings.kinds.len() {
                self.resumable_at = Some(checkpoint.head.position);
            }
            checkpoints::thin(&folder.path, dropped, self.resumable_at)
        });
        self.report("a checkpoint", outcome);
        self.recount();
    }

    pub fn save_result(&mut self, mut result: RunResult, is_last: bool) {
        let Some(folder) = &self.folder else { return };
        if self.has_final_result || !self.settings.keeps_results {
            return;
        }
        // After a restart, only the earlier result may have it.
        result.run.setup = result.run.setup.take().or(self.setup.clone());
        for path in result.run.tail.iter_mut().chain([&mut result.run.path]) {
            if let Ok(absolute) = std::path::absolute(&*path) {
                *path = absolute.to_string_lossy().into();
            }
        }
        let room = usize::try_from(self.settings.total.room()).unwrap_or(usize::MAX);
        let max_bytes = self.settings.timeline_bytes.min(room.max(COARSE_TIMELINE_BYTES));
        let mut outcome = Ok(());
        // The figures are small enough to be worth a place below the floor.
        if (is_last || Instant::now() >= self.timeline_due)
            && self.settings.limits.has_room(&folder.path, 0)
        {
            let cpu_before = clock::thread_cpu_time();
            outcome = result.save_timeline(&folder.path, self.audience, max_bytes);
            let cost = clock::thread_cpu_time().saturating_sub(cpu_before);
            let runs = self.settings.runs.load(Ordering::Relaxed);
            let own_wait = (cost * OWN_WAIT_PER_TIMELINE_COST).min(LONGEST_WAIT_FOR_COST);
            self.timeline_due = Instant::now() + own_wait.max(cost * WAIT_PER_TIMELINE_COST * runs);
        }
        self.report("the result", result.save_figures(&folder.path, self.audience).and(outcome));
        self.recount();
    }

    fn report(&self, what: &str, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            self.tell(News::Warning(format!("cannot save {what}: {error}")));
        }
    }

    /// Follows changes that come from outside: to the trace's permissions, and to our files.
    pub fn review(&mut self, audience: Audience, is_writing: bool) {
        let Some(folder) = &self.folder else { return };
        let is_gone = || folder.is_removed() || self.files.iter().any(|file| !file.path.exists());
        if is_writing && !self.is_stopped && is_gone() {
            self.stop(Stop::Failed(io::Error::other("it has been removed")));
        } else if audience != self.audience {
            self.audience = audience;
            self.admit_audience();
        }
    }

    /// Some file systems have no permissions to set; what we made there is private.
    fn admit_audience(&self) {
        let Some(folder) = &self.folder else { return };
        let _ = self.audience.admit_to(&folder.handle);
        let checkpoints = folder.path.join(checkpoint::folder::FOLDER_NAME);
        let names_in = |path: &Path| std::fs::read_dir(path).into_iter().flatten().flatten();
        let outputs = names_in(&folder.path)
            .filter(|entry| folder::is_stored(&entry.file_name().to_string_lossy()));
        for entry in outputs.chain(names_in(&checkpoints)) {
            let _ =
                SafePath::named(entry.path()).open().and_then(|file| self.audience.admit_to(&file));
        }
        let _ = std::fs::File::open(checkpoints).and_then(|folder| self.audience.admit_to(&folder));
    }

    /// The run is over, and all its lines have been given. `result` is its last.
    pub fn complete(&mut self, manifest: Manifest, ended: Completion, mut result: RunResult) {
        if let Err(stop) = self.files.iter_mut().try_for_each(GrowingFile::end) {
            self.stop(stop);
        }
        let was_complete = self.folder.as_ref().is_some_and(|it| it.manifest.ended.is_some());
        let is_whole =
            was_complete || (!self.is_stopped && self.files.len() == self.settings.kinds.len());
        let paje = self.files.iter().find(|file| file.kind == OutputKind::Paje);
        let capped = paje.is_some_and(|file| file.is_capped);
        if let Some(paje) = paje {
            self.paje_bytes.store(paje.len(), Ordering::Relaxed);
        }
        let paje_bytes = self.paje_bytes.load(Ordering::Relaxed);
        let state = match result.run.output.state {
            _ if capped => OutputState::SizeCap,
            OutputState::Writing | OutputState::Stalled if is_whole => OutputState::Complete,
            OutputState::Writing | OutputState::Stalled => OutputState::Failed,
            state => state,
        };
        result.run.output = board::Output { state, paje_bytes, ..result.run.output };
        self.save_result(result, true);
        if !is_whole {
            return;
        }
        self.files.clear();
        let mut folder = self.folder.take();
        if let Some(folder) = &mut folder
            && !was_complete
        {
            folder.manifest = manifest;
            folder.manifest.ended = Some(Completion { paje_bytes, capped, ..ended });
            self.report("that the output is complete", folder.save(self.audience));
        }
        self.tell(News::Completed(folder));
    }
}

impl Drop for RunFiles {
    fn drop(&mut self) {
        self.settings.runs.fetch_sub(1, Ordering::Relaxed);
    }
}
