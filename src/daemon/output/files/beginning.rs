//! Claims a run's folder, opens its files, and finds the checkpoint that they go on from.

use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use super::{News, RunFiles};
use crate::daemon::output::growing_file::{GrowingFile, Stop};
use crate::daemon::output::total;
use crate::export::{Exporters, OutputKind};
use crate::input::checkpoint::{self, CheckpointError, CheckpointFile};
use crate::input::reader::{self, Extent};
use crate::os::audience::Audience;
use crate::pipeline::Pipeline;
use crate::store::folder::{Completion, Manifest, RunFolder};
use crate::store::result::RunResult;
use crate::store::{checkpoints, segments};

/// Decoding again for the files' sake is pointless with less room than this.
const ROOM_TO_RESUME: u64 = 1 << 20;

/// Why a run's outputs begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// The run is new to this daemon, or has grown since it was completed.
    Arrival,
    /// Writing was held up. The run goes on as it is unless this succeeds.
    Retry,
    /// The trace no longer has what was decoded, so no checkpoint of it stands.
    Rewritten,
    /// Records were dropped from the trace before they were decoded.
    Overtaken,
}

pub struct BeginRequest {
    pub occasion: Occasion,
    pub manifest: Manifest,
    /// The run's start, in Unix seconds.
    pub start: u64,
    pub extent: Extent,
    pub audience: Audience,
    /// The positions that the trace can be read from. They start above 0 if it is trimmed.
    pub readable: RangeInclusive<u64>,
}

/// How a run's outputs have begun.
#[derive(Default)]
pub struct Beginning {
    pub folder: Option<PathBuf>,
    /// An earlier daemon has written all that the trace gives.
    pub ended: Option<Completion>,
    /// Why nothing can be written for now.
    pub stop: Option<Stop>,
    /// The files that take lines, and those that have reached their cap.
    pub growing: Vec<OutputKind>,
    pub capped: Vec<OutputKind>,
    /// The size at which a file's segment ends, under `--keep`.
    pub segment_bytes: Option<u64>,
    /// Without it, decoding begins where the trace's records do, and so do the files.
    pub resumed: Option<Resumed>,
}

pub type Resumed = reader::Resumed<Exporters>;

impl RunFiles {
    pub fn begin(&mut self, request: &BeginRequest) {
        self.files.clear();
        self.is_stopped = false;
        self.has_false_checkpoints |= request.occasion == Occasion::Rewritten;
        self.audience = request.audience;
        let mut beginning = Beginning::default();
        if self.settings.needs_folder() {
            self.guarded(|files| {
                if let Err(stop) = files.open(request, &mut beginning) {
                    files.files.clear();
                    files.is_stopped = true;
                    files.tell(News::Warning(stop.to_string()));
                    beginning.stop = Some(stop);
                }
            });
        }
        if self.is_stopped && beginning.stop.is_none() {
            beginning.stop = Some(Stop::Failed(io::Error::other("an internal error")));
        }
        if self.files.is_empty() && request.occasion != Occasion::Retry {
            // The figures need not wait for the files.
            self.guarded(|files| beginning.resumed = files.resume(request));
        }
        for file in &self.files {
            let list = if file.is_capped { &mut beginning.capped } else { &mut beginning.growing };
            list.push(file.kind);
        }
        self.admit_audience();
        beginning.folder = self.folder.as_ref().map(|folder| folder.path.clone());
        self.tell(News::Begun(Box::new(beginning)));
    }

    fn open(&mut self, request: &BeginRequest, beginning: &mut Beginning) -> Result<(), Stop> {
        // What this daemon has written itself is not all that is left of anything.
        let may_mend = self.cap.is_some();
        let folder = match self.folder.take().filter(|folder| !folder.is_removed()) {
            Some(folder) => folder,
            None => RunFolder::claim(&self.settings.dir, request.start, request.manifest.clone())?,
        };
        let path = folder.path.clone();
        self.settings.total.prepare();
        self.counted = total::bytes_in(&path);
        let ended = self.folder.insert(folder).manifest.ended;
        let earlier = RunResult::load_figures(&path).ok();
        if self.has_false_checkpoints {
            checkpoint::folder::remove_all(&path)?;
            self.has_false_checkpoints = false;
        } else if ended.is_some_and(|ended| self.is_complete(&path, ended, request.extent)) {
            tracing::debug!("{} is complete, and is left as it is", path.display());
            self.has_final_result = earlier.is_some_and(|result| result.run.status.has_ended());
            beginning.ended = ended;
            return Ok(());
        }
        self.has_final_result = false;
        self.setup = self.setup.take().or(earlier.and_then(|result| result.run.setup));
        if let Some(folder) = &mut self.folder
            && folder.manifest.ended.take().is_some()
        {
            folder.save(self.audience)?;
        }
        // A run whose end was only presumed has closing lines that do not belong there.
        let went_on = ended.is_some_and(|ended| !ended.clean && !ended.covers(request.extent));
        self.open_files(&path, may_mend || went_on)?;
        let may_decode_again =
            request.occasion == Occasion::Retry || !checkpoint::folder::positions(&path).is_empty();
        checkpoints::remove_stale(&path, &self.settings.options)?;
        // The cap is a quarter of the free space. On a full disk that would be 0, so it is set once
        // there is room.
        if may_decode_again || !self.settings.limits.has_room(&path, 0) {
            self.try_writing(&path)?;
        }
        if self.cap.is_none() {
            self.cap = Some(self.choose_cap(&path));
        }
        match self.settings.segmented_bytes {
            Some(_) => beginning.segment_bytes = self.cap.map(segments::size_for),
            None if self.files.is_empty() => {}
            None => beginning.resumed = self.resume(request),
        }
        let lacks_start = *request.readable.start() > 0 || beginning.segment_bytes.is_some();
        if beginning.resumed.is_none() && lacks_start {
            self.begin_segments()?;
        }
        Ok(())
    }

    fn is_complete(&self, folder: &Path, ended: Completion, extent: Extent) -> bool {
        let length = |kind: OutputKind| {
            folder.join(kind.file_name()).symlink_metadata().map_or(0, |file| file.len())
        };
        let is_whole = |&kind: &OutputKind| {
            length(kind) > 0
                && (kind != OutputKind::Paje || (length(kind) == ended.paje_bytes && !ended.capped))
        };
        if self.settings.kinds.contains(&OutputKind::Paje) {
            self.paje_bytes.store(length(OutputKind::Paje), Ordering::Relaxed);
        }
        ended.covers(extent) && self.settings.kinds.iter().all(is_whole)
    }

    fn open_files(&mut self, folder: &Path, may_mend: bool) -> io::Result<()> {
        let settings = &self.settings;
        for &kind in &settings.kinds {
            let file =
                GrowingFile::open(folder.join(kind.file_name()), kind, settings.limits, may_mend)?;
            if kind == OutputKind::Paje {
                self.paje_bytes.store(file.len(), Ordering::Relaxed);
            }
            self.files.push(file);
        }
        Ok(())
    }

    /// The most that each file may take, by the room that is free now.
    fn choose_cap(&self, folder: &Path) -> u64 {
        let settings = &self.settings;
        let mut cap = settings.limits.cap(folder, self.files.iter().map(GrowingFile::len).sum());
        let files = self.files.len().max(1) as u64;
        if settings.limits.max_size.is_none() {
            cap /= files;
        }
        match settings.segmented_bytes {
            // Segments take turns within less than the total, which would end them for good.
            Some(share) => cap.min(share).min(settings.total.room() / 4 * 3 / files),
            None => cap,
        }
    }

    /// Finds out whether the files could grow, without the cost of decoding for them.
    fn try_writing(&self, folder: &Path) -> Result<(), Stop> {
        if !self.settings.limits.has_room(folder, ROOM_TO_RESUME) && !self.files.is_empty() {
            return Err(Stop::DiskFull);
        }
        // One byte, so far out, meets a quota, a limit on file sizes and a read-only disk alike.
        let longest = self.files.iter().map(GrowingFile::len).max().unwrap_or(0);
        Ok(tempfile::tempfile_in(folder)?.write_all_at(&[0], longest + ROOM_TO_RESUME)?)
    }

    /// What the files hold cannot be continued, so it becomes a segment.
    fn begin_segments(&mut self) -> Result<(), Stop> {
        for index in 0..self.files.len() {
            if self.files[index].len() > 0 {
                self.files[index] = self.replace_by_segment(self.files[index].kind, &[])?;
            }
        }
        Ok(())
    }

    /// Restores the latest good checkpoint that the trace and all open files can go on from.
    fn resume(&mut self, request: &BeginRequest) -> Option<Resumed> {
        let folder = self.folder.as_ref()?;
        if self.has_false_checkpoints {
            return None;
        }
        let key = &request.manifest.key;
        let restore = |found: &CheckpointFile| {
            let head = &found.head;
            let mark_of =
                |file: &GrowingFile| head.outputs.iter().find(|mark| file.fits(mark)).cloned();
            let marks: Option<Vec<_>> = self.files.iter().map(mark_of).collect();
            let marks = marks.filter(|_| request.readable.contains(&head.position));
            marks.map(|marks| Ok((marks, self.restore(found)?))).transpose()
        };
        let (head, (marks, pipeline)) =
            checkpoint::folder::restore_latest(&folder.path, key, &self.settings.options, restore)?;
        for (file, mark) in self.files.iter_mut().zip(&marks) {
            file.resume_at(mark);
            self.resumable_at = Some(head.position);
        }
        Some(Resumed { head, pipeline })
    }

    fn restore(&self, found: &CheckpointFile) -> Result<Pipeline<Exporters>, CheckpointError> {
        let writers = if self.files.is_empty() { Exporters::default() } else { found.writers()? };
        found.restore(self.settings.options.clone(), writers)
    }
}
