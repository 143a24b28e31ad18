//! From a path that the user names to the files of its run.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::Recording;
use crate::input::checkpoint::is_checkpoint;
use crate::input::compression::LARGEST_WINDOW_BYTES;
use crate::input::opening::OpeningError;
use crate::input::pairing::{self, TailFile};
use crate::input::reader::{RunReader, TraceFile};
use crate::input::tail::{self, ProcessState, TailError};
use crate::os::safe_path::SafePath;

pub(super) const STANDARD_INPUT: &str = "-";
/// Enough for `xz -9` and `zstd --long`.
const VIEWERS_WINDOW_BYTES: u64 = 128 << 20;

/// Who has chosen the file that is opened.
#[derive(Clone, Copy)]
pub(super) enum ChosenBy {
    /// It may be a pipe or lie behind any link, and take any memory to unpack.
    User,
    /// A result names it, and its owner may have put anything there since.
    Result,
}

impl ChosenBy {
    fn open_trace(self, place: &SafePath) -> Result<TraceFile, OpeningError> {
        let (file, window_bytes) = match self {
            ChosenBy::User if place.path() == Path::new(STANDARD_INPUT) => {
                (io::stdin().as_fd().try_clone_to_owned()?.into(), LARGEST_WINDOW_BYTES)
            }
            ChosenBy::User => (File::open(place.path())?, LARGEST_WINDOW_BYTES),
            ChosenBy::Result => (place.open()?, VIEWERS_WINDOW_BYTES),
        };
        TraceFile::open_finished(file, place, window_bytes)
    }

    fn place(self, path: &Path) -> SafePath {
        match self {
            ChosenBy::User => SafePath::named(path.into()),
            ChosenBy::Result => SafePath::recalled(path),
        }
    }
}

/// Leaves out the checkpoints, and each tail file whose trace is named too, as by `FOLDER/*`.
pub fn distinct_runs(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut others = paths.to_vec();
    others.retain(|path| !is_checkpoint(&SafePath::named(path.clone())));
    let paths = if others.is_empty() { paths } else { &others };
    let is_tail = |path: &&PathBuf| matches!(open_tail(&SafePath::named(path.into())), Ok(Some(_)));
    let real = |path: &Path| path.canonicalize().ok();
    let (tails, traces): (Vec<_>, Vec<_>) = paths.iter().partition(is_tail);
    if tails.is_empty() {
        return paths.to_vec();
    }
    // A pipe can be read only once.
    let is_pipe =
        |path: &Path| path == Path::new(STANDARD_INPUT) || (path.exists() && !path.is_file());
    let reached: HashSet<_> = traces
        .into_iter()
        .filter(|path| !is_pipe(path))
        .filter_map(|path| real(Recording::open(path).ok()?.reader.tail_place()?.path()))
        .collect();
    let is_reached = |path: &PathBuf| real(path).is_some_and(|path| reached.contains(&path));
    paths.iter().filter(|path| !is_reached(path)).cloned().collect()
}

impl Recording {
    /// Takes the path of a trace, which a killed job may not have written, or of a tail file.
    /// `-` is standard input.
    pub fn open(path: &Path) -> anyhow::Result<Recording> {
        if path.is_dir() {
            bail!("{}: a folder; name its files, as {}", path.display(), path.join("*").display());
        }
        if is_checkpoint(&SafePath::named(path.into())) {
            bail!("{}: a checkpoint; name the trace that it lies beside", path.display());
        }
        Self::open_as(path, ChosenBy::User)
    }

    pub(super) fn open_as(path: &Path, chosen_by: ChosenBy) -> anyhow::Result<Recording> {
        let place = chosen_by.place(path);
        let opened = match open_tail(&place) {
            Ok(Some(tail)) => Self::from_tail(tail, chosen_by),
            Ok(None) => Self::from_trace(place, chosen_by),
            Err(error) => Err(error.into()),
        };
        opened.with_context(|| path.display().to_string())
    }

    fn from_trace(place: SafePath, chosen_by: ChosenBy) -> anyhow::Result<Recording> {
        let trace = match chosen_by.open_trace(&place) {
            Ok(trace) => trace,
            Err(error) => match error.is_unwritten().then(|| latest_unflushed(&place)).flatten() {
                Some(tail) => return Self::from_tail(tail, chosen_by),
                None => return Err(error.into()),
            },
        };
        let has_start = trace.has_start;
        let mut recording = Self::new(RunReader::of_finished_trace(place.clone(), trace, None));
        let header = &recording.reader.header;
        if recording.reader.tail().is_none()
            && let Some(other) = latest_unflushed(&place)
        {
            if !has_start && other.began_header(header) {
                return Self::from_tail(other, chosen_by);
            } else if other.state.start_time >= header.start_time as f64 {
                recording.warnings.push(format!(
                    "another run was to write this file and has not; to read that one, name {}",
                    other.place.path().display()
                ));
            }
        }
        Ok(recording)
    }

    fn from_tail(tail: TailFile, chosen_by: ChosenBy) -> anyhow::Result<Recording> {
        let places: Vec<_> = pairing::beside(&tail.place, tail.state.trace.as_os_str()).collect();
        let mut is_taken = false;
        for place in places.iter().rev().filter(|place| place.path().is_file()) {
            let place = chosen_by.place(place.path());
            let Ok(trace) = chosen_by.open_trace(&place) else { continue };
            if trace.has_start && trace.mark == tail.mark() {
                return Ok(Self::new(RunReader::of_finished_trace(place, trace, Some(tail))));
            }
            let is_own_stub = !trace.has_start && tail.began_header(&trace.header);
            is_taken |= trace.mark.owner == tail.owner && !is_own_stub;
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
        let place = if is_taken { tail.place.clone() } else { tail.trace_place() };
        let mut recording = Self::new(RunReader::of_finished_tail(place, tail));
        recording.overwritten_trace = was_overwritten.then_some(trace);
        Ok(recording)
    }
}

/// `None` for any other kind of file. A pipe is left unread.
fn open_tail(place: &SafePath) -> Result<Option<TailFile>, TailError> {
    if !place.metadata().is_ok_and(|found| found.is_file()) {
        return Ok(None);
    }
    let mut magic = [0; tail::MAGIC.len()];
    if place.open()?.read_exact_at(&mut magic, 0).is_err() || magic != *tail::MAGIC {
        return Ok(None);
    }
    TailFile::open(place.clone())?.ok_or(TailError::Damaged("it is cut short")).map(Some)
}

/// The latest run that was to write this trace, and had flushed nothing.
fn latest_unflushed(trace: &SafePath) -> Option<TailFile> {
    let owner = trace.metadata().ok().map(|found| found.uid());
    pairing::tails_naming(trace)
        .filter(|tail| tail.state.start == 0 && owner.is_none_or(|owner| owner == tail.owner))
        .max_by(|a, b| a.state.start_time.total_cmp(&b.state.start_time))
}
