//! From a path that the user names to the files of its run.

use std::collections::HashSet;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::Recording;
use crate::input::checkpoint::{CheckpointFile, is_checkpoint};
use crate::input::pairing::{self, TailFile};
use crate::input::reader::unpacker::StoredTrace;
use crate::input::tail::{self, ProcessState, TailError};
use crate::input::trimmed::{self, Dropped};
use crate::os::safe_path::SafePath;

/// `run` may drop the first records of a trace at any moment, so this much is read at once.
const READ_AHEAD_BYTES: u64 = 16 << 20;
const READ_AHEAD_ATTEMPTS: usize = 20;

/// Leaves out the checkpoints, and each tail file whose trace is named too, as by `FOLDER/*`.
pub fn distinct_runs(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut others = paths.to_vec();
    others.retain(|path| !is_checkpoint(&SafePath::named(path.clone())));
    let paths = if others.is_empty() { paths } else { &others };
    let is_tail = |path: &&PathBuf| matches!(open_tail(path), Ok(Some(_)));
    let real = |path: &Path| path.canonicalize().ok();
    let (tails, traces): (Vec<_>, Vec<_>) = paths.iter().partition(is_tail);
    if tails.is_empty() {
        return paths.to_vec();
    }
    // A pipe can be read only once.
    let is_pipe = |path: &Path| path == Path::new("-") || (path.exists() && !path.is_file());
    let reached: HashSet<_> = traces
        .into_iter()
        .filter(|path| !is_pipe(path))
        .filter_map(|path| real(Recording::open(path).ok()?.tail?.place.path()))
        .collect();
    let is_reached = |path: &PathBuf| real(path).is_some_and(|path| reached.contains(&path));
    paths.iter().filter(|path| !is_reached(path)).cloned().collect()
}

impl Recording {
    /// Takes the path of a trace, which a killed job may not have written, or of a tail file.
    /// `-` is standard input.
    pub fn open(path: &Path) -> anyhow::Result<Recording> {
        let mut recording = Self::open_from_its_start(path)?;
        recording.skip_dropped()?;
        Ok(recording)
    }

    /// As `open`, with no regard for a base.
    pub(super) fn open_from_its_start(path: &Path) -> anyhow::Result<Recording> {
        if path.is_dir() {
            bail!("{}: a folder; name its files, as {}", path.display(), path.join("*").display());
        }
        if is_checkpoint(&SafePath::named(path.into())) {
            bail!("{}: a checkpoint; name the trace that it lies beside", path.display());
        }
        let opened = match open_tail(path) {
            Ok(Some(tail)) => Self::from_tail(tail),
            Ok(None) => Self::from_trace(path),
            Err(error) => Err(error.into()),
        };
        opened.with_context(|| path.display().to_string())
    }

    /// The checkpoint that stands for the trace's hole. An error is a sentence.
    pub(super) fn find_base(&self) -> Result<Option<CheckpointFile>, String> {
        let Some(mark) = self.trace.as_ref().and_then(|trace| trace.mark.as_ref()) else {
            return Ok(None);
        };
        trimmed::find_base(mark, &SafePath::named(self.path.clone()))
            .map_err(|(place, error)| format!("{} is not used: {error}", place.path().display()))
    }

    fn skip_dropped(&mut self) -> anyhow::Result<()> {
        for _ in 0..READ_AHEAD_ATTEMPTS {
            let base = match self.find_base() {
                Ok(Some(base)) if base.head.position > self.position => base,
                Ok(_) => break,
                Err(warning) => {
                    self.warnings.push(warning);
                    break;
                }
            };
            if let Err(error) = base.verify() {
                self.warnings
                    .push(format!("{} is not used: {error}", trimmed::base_name(&base.head.key)));
                break;
            }
            self.dropped = Some(Dropped::before(&base.head));
            self.skip_to(base)?;
            if let Some(trace) = &mut self.trace {
                trace.read_ahead(READ_AHEAD_BYTES);
            }
        }
        Ok(())
    }

    fn from_trace(path: &Path) -> anyhow::Result<Recording> {
        let place = SafePath::named(path.into());
        let trace = match StoredTrace::open(path) {
            Ok(trace) => trace,
            Err(error) if error.is_unwritten() => {
                return latest_unflushed(&place).map_or(Err(error.into()), Self::from_tail);
            }
            Err(error) => return Err(error.into()),
        };
        let mut warnings = Vec::new();
        let found = trace.mark.as_ref().map_or(Ok(None), |mark| mark.find_tail(&place));
        let tail = found.unwrap_or_else(|(place, error)| {
            warnings.push(format!("{} is not used: {error}", place.path().display()));
            None
        });
        if tail.is_none()
            && let Some(other) = latest_unflushed(&place)
        {
            if trace.mark.is_none() && other.began_header(&trace.header) {
                return Self::from_tail(other);
            } else if other.state.start_time >= trace.header.start_time as f64 {
                warnings.push(format!(
                    "another run was to write this file and has not; to read that one, name {}",
                    other.place.path().display()
                ));
            }
        }
        let mut recording = Self::new(path.into(), trace.header.clone(), Some(trace), tail);
        recording.warnings.extend(warnings);
        Ok(recording)
    }

    fn from_tail(tail: TailFile) -> anyhow::Result<Recording> {
        let places: Vec<_> = pairing::beside(&tail.place, tail.state.trace.as_os_str()).collect();
        let mut is_taken = false;
        for place in places.iter().rev().filter(|place| place.path().is_file()) {
            let Ok(trace) = StoredTrace::open(place.path()) else { continue };
            if trace.mark == Some(tail.mark()) {
                let header = trace.header.clone();
                return Ok(Self::new(place.path().into(), header, Some(trace), Some(tail)));
            }
            let is_own_stub = trace.mark.is_none() && tail.began_header(&trace.header);
            is_taken |= trace.owner == tail.owner && !is_own_stub;
        }
        let trace = tail.trace_place().path().to_owned();
        if tail.state.start > 0 {
            bail!(
                "the first {} bytes of its run are in {}, which is missing or holds another run",
                tail.state.start,
                trace.display()
            );
        }
        let was_overwritten = is_taken && tail.state.job == ProcessState::Closed;
        let path = if is_taken { tail.place.path().into() } else { trace.clone() };
        let mut recording = Self::new(path, tail.state.header(), None, Some(tail));
        recording.overwritten_trace = was_overwritten.then_some(trace);
        Ok(recording)
    }
}

/// `None` for any other kind of file. A pipe is left unread.
fn open_tail(path: &Path) -> Result<Option<TailFile>, TailError> {
    if !path.is_file() {
        return Ok(None);
    }
    let place = SafePath::named(path.into());
    let mut magic = [0; tail::MAGIC.len()];
    if place.open()?.read_exact_at(&mut magic, 0).is_err() || magic != *tail::MAGIC {
        return Ok(None);
    }
    TailFile::open(place)?.ok_or(TailError::Damaged("it is cut short")).map(Some)
}

/// The latest run that was to write this trace, and had flushed nothing.
fn latest_unflushed(trace: &SafePath) -> Option<TailFile> {
    let owner = trace.metadata().ok().map(|found| found.uid());
    pairing::tails_naming(trace)
        .filter(|tail| tail.state.start == 0 && owner.is_none_or(|owner| owner == tail.owner))
        .max_by(|a, b| a.state.start_time.total_cmp(&b.state.start_time))
}
