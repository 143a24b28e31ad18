//! The single tasks of a part of a finished run, read again from the nearest checkpoint.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::Recording;
use super::open::ChosenBy;
use crate::input::opening::OpeningError;
use crate::input::pairing::set_aside_from;
use crate::input::run_key::RunKey;
use crate::model::seconds;
use crate::model::timeline::{CloseUpReader, TimelineView};
use crate::pipeline::Options;
use crate::text::duration;

/// A service reads close-ups beside all its runs, whatever the options of a result are.
const MAX_BASE_BYTES: u64 = 320 << 20;

/// Where a run's records were. They may have gone since.
#[derive(Debug)]
pub struct TraceCloseUps {
    /// Its trace, or its tail file.
    pub path: PathBuf,
    pub key: RunKey,
    pub owner: u32,
    /// Its output folder, which has its checkpoints.
    pub run_folder: Option<PathBuf>,
    pub options: Options,
}

impl CloseUpReader for TraceCloseUps {
    fn read(&self, times: Range<u64>) -> Result<TimelineView, String> {
        self.decode(times).map_err(|error| format!("{error:#}"))
    }
}

impl TraceCloseUps {
    fn open(&self, path: &Path) -> anyhow::Result<Recording> {
        let gone = || format!("{} no longer holds this run", self.path.display());
        ensure!(path.is_file(), gone());
        let opened = Recording::open_as(path, ChosenBy::Result);
        // Why it cannot be unpacked is told. What the system says of another user's path is not.
        let recording = opened.map_err(|error| match error.downcast_ref() {
            Some(OpeningError::Io(cause)) if cause.raw_os_error().is_none() => error,
            _ => anyhow::anyhow!(gone()),
        })?;
        ensure!(recording.reader.key == self.key && recording.reader.owner == self.owner, gone());
        Ok(recording)
    }

    fn decode(&self, times: Range<u64>) -> anyhow::Result<TimelineView> {
        let renamed = || set_aside_from(&self.path).find_map(|path| self.open(&path).ok());
        let mut recording = self.open(&self.path).or_else(|gone| renamed().ok_or(gone))?;
        let base_bytes = self.options.base_bytes.min(MAX_BASE_BYTES);
        let options = Options { timeline: true, base_bytes, ..self.options.clone() };
        let is_trimmed = recording.dropped.is_some();
        let mut pipeline =
            recording.begin_near(times.start, self.run_folder.as_deref(), options)?;
        ensure!(recording.dropped.is_some() || !is_trimmed, recording.warnings.join("; "));
        // A close-up across the cut would lack the tasks before it, and show their workers idle.
        if let Some(dropped) = recording.dropped {
            ensure!(
                seconds(times.start) >= dropped.seconds,
                "the trace is trimmed: the single tasks of its first {} were dropped",
                duration(dropped.seconds)
            );
        }
        pipeline.start_close_up(times);
        while !pipeline.has_close_up() && recording.feed(&mut pipeline)? {}
        Ok(pipeline.snapshot(recording.reader.silent_until()).timeline)
    }
}
