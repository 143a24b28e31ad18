//! Reads a run that has stopped growing: its trace, compressed or not, and its tail file.
//!
//! A command calls `Recording::open`, then `decode`, and then asks for the warnings.

pub mod compression;
mod open;
mod trace;

use std::path::{Path, PathBuf};

use anyhow::Context;

pub use self::open::distinct_runs;
use self::trace::StoredTrace;
use super::pairing::TailFile;
use super::tail::ProcessState;
use crate::fxt::Header;
use crate::model::Sink;
use crate::model::vocabulary::Phase;
use crate::os::audience::Audience;
use crate::pipeline::{CHUNK_BYTES, ForeignTrace, Identity, Options, Pipeline};
use crate::text::printable;

pub struct Recording {
    /// The trace's path, even if it was never written; the tail's if another run has that path.
    pub path: PathBuf,
    pub header: Header,
    trace: Option<StoredTrace>,
    tail: Option<TailFile>,
    /// The file that this run wrote at its end, and that another process has written since.
    overwritten_trace: Option<PathBuf>,
    /// How many bytes of records have been delivered.
    position: u64,
    /// How many of them came from the tail file.
    from_tail: u64,
    chunk: Vec<u8>,
    warnings: Vec<String>,
}

impl Recording {
    fn new(
        path: PathBuf,
        header: Header,
        trace: Option<StoredTrace>,
        tail: Option<TailFile>,
    ) -> Self {
        Recording {
            path,
            header,
            trace,
            tail,
            overwritten_trace: None,
            position: 0,
            from_tail: 0,
            chunk: vec![0; CHUNK_BYTES],
            warnings: Vec::new(),
        }
    }

    /// Who may read what is made of this run, by the files that were really opened.
    pub fn audience(&self) -> Audience {
        let trace = self.trace.iter().map(|trace| Audience::of(&trace.file, trace.owner));
        let tail = self.tail.iter().map(|tail| Audience::of(&tail.file, tail.owner));
        let ourselves = || Audience::private(rustix::process::geteuid().as_raw());
        trace.chain(tail).reduce(Audience::and).unwrap_or_else(ourselves)
    }

    /// The next bytes of the records; none at their end. Where both files have them, the trace wins.
    pub fn read(&mut self) -> anyhow::Result<&[u8]> {
        let mut count = 0;
        if self.from_tail == 0
            && let Some(trace) = &mut self.trace
        {
            let outcome = trace.read(&mut self.chunk, &mut self.warnings);
            count = outcome.with_context(|| self.path.display().to_string())?;
        }
        if count == 0
            && let Some(tail) = &self.tail
        {
            match tail.reader.read(&tail.state, self.position, &mut self.chunk) {
                Ok(copied) => count = copied,
                Err(error) => {
                    self.warnings.push(format!("{}: {error}", tail.place.path().display()))
                }
            }
            self.from_tail += count as u64;
        }
        self.position += count as u64;
        Ok(&self.chunk[..count])
    }

    /// The tail file, if records have been read from it.
    pub fn tail_path(&self) -> Option<&Path> {
        let tail = self.tail.as_ref()?;
        (self.from_tail > 0).then(|| tail.place.path())
    }

    /// Once all is read: up to when, on the recorder's clock, the job had recorded nothing more.
    pub fn known_until(&self) -> Option<u64> {
        let state = &self.tail.as_ref()?.state;
        let is_vouched = self.position == state.end && state.job != ProcessState::Closed;
        if is_vouched { state.look.monotonic } else { None }
    }

    /// How many bytes of the stored files have been read.
    pub fn progress(&self) -> u64 {
        self.trace.as_ref().map_or(0, StoredTrace::progress) + self.from_tail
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
        self.collect_warnings(&mut pipeline);
        for warning in &self.warnings {
            tracing::warn!("{}: {warning}", printable(&self.path.to_string_lossy()));
        }
        Ok(pipeline)
    }

    fn collect_warnings<S: Sink>(&mut self, pipeline: &mut Pipeline<S>) {
        self.warnings.extend(pipeline.take_warnings().iter().map(ToString::to_string));
        if let Some(trace) = &self.trace {
            self.warnings.extend(trace.size_warning());
            if trace.has_foreign_header {
                self.warnings.push("two processes wrote this file at once; it has the header of one and the records of the other".into());
            }
        }
        if let Some(trace) = &self.overwritten_trace
            && pipeline.model().phase() != Phase::Finished
        {
            self.warnings.push(format!(
                "this process ended its trace, but another has overwritten {}; its last records are lost",
                trace.display()
            ));
        }
    }

    /// What `decode` found wrong, a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
