//! Reads a run that has stopped growing: its trace, compressed or not, and its tail file.

pub mod compression;
mod tail;
mod trace;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use self::tail::TailFile;
use self::trace::TraceFile;
use crate::fxt::{Header, HeaderError};
use crate::model::Sink;
use crate::pipeline::{CHUNK_BYTES, ForeignTrace, Identity, Options, Pipeline};
use crate::text::printable;

pub struct Recording {
    /// The trace's path, even if it was never written; the tail's if another run has that path.
    pub path: PathBuf,
    pub header: Header,
    trace: Option<TraceFile>,
    tail: Option<TailFile>,
    /// Bytes of records delivered in all, and from the tail file.
    position: u64,
    from_tail: u64,
    chunk: Vec<u8>,
    warnings: Vec<String>,
}

/// Leaves out each tail file whose trace is named too, as by `FOLDER/*`: they are one run.
pub fn distinct_runs(paths: &[PathBuf]) -> Vec<PathBuf> {
    let is_tail = |path: &&PathBuf| matches!(TailFile::open(path), Ok(Some(_)));
    let real = |path: &Path| path.canonicalize().ok();
    let (tails, traces): (Vec<_>, Vec<_>) = paths.iter().partition(is_tail);
    if tails.is_empty() {
        return paths.to_vec();
    }
    // A pipe can be read only once.
    let traces = traces.into_iter().filter(|path| path.is_file() || !path.exists());
    let reached: HashSet<_> =
        traces.filter_map(|path| real(&Recording::open(path).ok()?.tail?.path)).collect();
    let is_reached = |path: &PathBuf| real(path).is_some_and(|path| reached.contains(&path));
    paths.iter().filter(|path| !is_reached(path)).cloned().collect()
}

impl Recording {
    /// Takes the path of a trace, which a killed job may not have written, or of a tail file.
    pub fn open(path: &Path) -> anyhow::Result<Recording> {
        if path.is_dir() {
            bail!("{}: a folder; name its files, as {}", path.display(), path.join("*").display());
        }
        let opened = TailFile::open(path).map_err(Into::into).and_then(|tail| match tail {
            Some(tail) => Self::from_tail(tail),
            None => Self::from_trace(path),
        });
        opened.with_context(|| path.display().to_string())
    }

    fn from_trace(path: &Path) -> anyhow::Result<Recording> {
        let trace = match TraceFile::open(path) {
            Ok(trace) => trace,
            Err(error) if is_unwritten(&error) => {
                return TailFile::latest_unflushed(path).map_or(Err(error), Self::from_tail);
            }
            Err(error) => return Err(error),
        };
        let (mut tail, mut warnings) = (None, Vec::new());
        if let Some(first_time) = trace.first_time {
            let tail_path = TailFile::path_for(path, &trace.header, first_time);
            match TailFile::open(&tail_path) {
                Ok(found) => {
                    tail = found.filter(|it| {
                        it.state.is_run_of(&trace.header, first_time) && it.goes_with(path)
                    })
                }
                Err(error) => {
                    warnings.push(format!("{} is not used: {error}", tail_path.display()))
                }
            }
        }
        if tail.is_none()
            && let Some(other) = TailFile::latest_unflushed(path)
        {
            if trace.first_time.is_none() && other.shares(&trace.header) {
                return Self::from_tail(other);
            } else if other.state.start_time >= trace.header.start_time as f64 {
                warnings.push(format!(
                    "another run was to write this file and has not; to read that one, name {}",
                    other.path.display()
                ));
            }
        }
        Ok(Recording {
            warnings,
            ..Self::new(path.into(), trace.header.clone(), Some(trace), tail)
        })
    }

    fn from_tail(tail: TailFile) -> anyhow::Result<Recording> {
        let (path, state) = (tail.trace_path(), &tail.state);
        let mut trace = (path.is_file() && tail.goes_with(&path))
            .then(|| TraceFile::open(&path).ok())
            .flatten();
        let is_own = |trace: &mut TraceFile| {
            trace.first_time.is_some_and(|time| state.is_run_of(&trace.header, time))
        };
        if let Some(own) = trace.take_if(is_own) {
            return Ok(Self::new(path, own.header.clone(), Some(own), Some(tail)));
        }
        if state.start > 0 {
            bail!(
                "the first {} bytes of its run are in {}, which is missing or holds another run",
                state.start,
                path.display()
            );
        }
        let is_taken = trace.is_some_and(|it| it.first_time.is_some() || !tail.shares(&it.header));
        let path = if is_taken { tail.path.clone() } else { path };
        Ok(Self::new(path, state.header(), None, Some(tail)))
    }

    fn new(
        path: PathBuf,
        header: Header,
        trace: Option<TraceFile>,
        tail: Option<TailFile>,
    ) -> Self {
        let (chunk, warnings) = (vec![0; CHUNK_BYTES], Vec::new());
        Recording { path, header, trace, tail, position: 0, from_tail: 0, chunk, warnings }
    }

    /// The next bytes of the records; none at their end. Where both files have them, the trace wins.
    pub fn read(&mut self) -> anyhow::Result<&[u8]> {
        let mut count = 0;
        if let Some(trace) = self.trace.as_mut().filter(|_| self.from_tail == 0) {
            let outcome = trace.read(&mut self.chunk, &mut self.warnings);
            count = outcome.with_context(|| self.path.display().to_string())?;
        }
        if let Some(tail) = self.tail.as_ref().filter(|_| count == 0) {
            match tail.read(self.position, &mut self.chunk) {
                Ok(copied) => count = copied,
                Err(error) => self.warnings.push(format!("{}: {error}", tail.path.display())),
            }
            self.from_tail += count as u64;
        }
        self.position += count as u64;
        Ok(&self.chunk[..count])
    }

    /// The tail file, if records have been read from it.
    pub fn tail_path(&self) -> Option<&Path> {
        self.tail.as_ref().filter(|_| self.from_tail > 0).map(|tail| tail.path.as_path())
    }

    /// Once all is read: up to when, on the recorder's clock, the job had recorded nothing more.
    pub fn known_until(&self) -> Option<u64> {
        self.tail.as_ref()?.known_until(self.position)
    }

    /// How many bytes of the stored files have been read.
    pub fn progress(&self) -> u64 {
        self.trace.as_ref().map_or(0, TraceFile::progress) + self.from_tail
    }

    /// Runs the whole trace through a pipeline, calling `after_chunk` as it goes, and logs the warnings.
    pub fn decode<S: Sink>(
        &mut self,
        options: Options,
        sink: S,
        mut after_chunk: impl FnMut(&mut S, u64) -> anyhow::Result<()>,
    ) -> anyhow::Result<Pipeline<S>> {
        let mut pipeline = Pipeline::new(&self.header, options, sink);
        loop {
            let bytes = self.read()?;
            let is_over = bytes.is_empty();
            if is_over {
                pipeline.finish()
            } else {
                pipeline.feed(bytes)
            }
            if pipeline.identity() == Identity::Foreign {
                return Err(ForeignTrace).with_context(|| self.path.display().to_string());
            }
            after_chunk(pipeline.sink(), self.progress())?;
            if is_over {
                break;
            }
        }
        self.warnings.extend(pipeline.take_warnings().iter().map(ToString::to_string));
        if let Some(trace) = &self.trace {
            trace.check_size(&mut self.warnings);
        }
        for warning in &self.warnings {
            tracing::warn!("{}: {warning}", printable(&self.path.to_string_lossy()));
        }
        Ok(pipeline)
    }

    /// What `decode` found wrong, a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// Whether a job that is killed before or in its first flush leaves its trace so.
fn is_unwritten(error: &anyhow::Error) -> bool {
    match error.downcast_ref::<std::io::Error>() {
        Some(error) => error.kind() == std::io::ErrorKind::NotFound,
        None => !error.is::<HeaderError>(),
    }
}
