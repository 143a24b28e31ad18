//! A run that a command reads once, as it is now: a closed reader, and the pipeline that it feeds.
//!
//! A command calls `Recording::open`, then `begin` or `begin_near`, and then `feed_all` and `warn`.
//! One that wants only a part calls `feed` in place of those.

mod close_up;
mod open;
mod overlap;
mod survey;
mod warnings;

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

pub use self::close_up::TraceCloseUps;
pub use self::open::distinct_runs;
pub use self::survey::plan_merge;
use super::reader::{OpenError, Resumed, RunReader};
use super::trimmed::Dropped;
use super::{checkpoint, foreign};
use crate::model::{Sink, seconds};
use crate::os::threads::has_spare_core;
use crate::pipeline::{CHUNK_BYTES, Options, Pipeline, Refusal};
use crate::text::printable;

/// `run` may drop the first records of a trimmed trace at any moment, so this much is read at once.
const READ_AHEAD_BYTES: usize = 16 << 20;
const READ_AHEAD_ATTEMPTS: usize = 20;
const TRIMMED_MEANWHILE: &str = "it was trimmed while it was read; try again";

pub struct Recording {
    /// Its `place` is the trace's path, even if the trace was never written. If another run has
    /// overwritten the trace, it is the tail file's path.
    pub reader: RunReader,
    /// What a trimmed trace no longer held when decoding began.
    pub dropped: Option<Dropped>,
    /// What was found wrong, a sentence each. `warn` completes them.
    pub warnings: Vec<String>,
    /// The file that this run wrote at its end, and that another process has written since.
    overwritten_trace: Option<PathBuf>,
    /// Bytes that have been read. Those in `unfed` are for the pipeline next.
    buffer: Vec<u8>,
    unfed: Range<usize>,
}

impl Recording {
    fn new(mut reader: RunReader) -> Recording {
        Recording {
            dropped: reader.dropped(),
            warnings: std::mem::take(&mut reader.unusable_files),
            reader,
            overwritten_trace: None,
            buffer: vec![0; CHUNK_BYTES],
            unfed: 0..0,
        }
    }

    pub fn path(&self) -> &Path {
        self.reader.place.path()
    }

    /// The pipeline that the records are for.
    pub fn begin<S: Sink>(&mut self, options: Options, sink: S) -> anyhow::Result<Pipeline<S>> {
        self.begin_at(None, options, sink)
    }

    /// A second pipeline for the same records. The trace must not be trimmed.
    pub fn begin_again<S: Sink>(&self, options: Options, sink: S) -> anyhow::Result<Pipeline<S>> {
        ensure!(self.dropped.is_none(), "{}: {TRIMMED_MEANWHILE}", self.path().display());
        Ok(Pipeline::new(&self.reader.header, options, sink))
    }

    /// As `begin`, from the last cache in the run's output folder that is not later than `time`, in
    /// nanoseconds since the first record, if there is one.
    pub fn begin_near(
        &mut self,
        time: u64,
        run_folder: Option<&Path>,
        options: Options,
    ) -> anyhow::Result<Pipeline<()>> {
        let declared = self.reader.trace().map_or(0, |trace| trace.declared);
        let wanted = self.reader.dropped_bytes() + 1..=declared;
        let cache = run_folder.and_then(|folder| {
            checkpoint::folder::restore_latest(folder, &self.reader.key, &options, |found| {
                let suits = found.head.time <= time && wanted.contains(&found.head.position);
                suits.then(|| found.restore(options.clone(), ())).transpose()
            })
        });
        self.begin_at(cache.map(|(head, pipeline)| Resumed { head, pipeline }), options, ())
    }

    fn begin_at<S: Sink>(
        &mut self,
        cache: Option<Resumed<S>>,
        options: Options,
        sink: S,
    ) -> anyhow::Result<Pipeline<S>> {
        let range_end = options.range.as_ref().map(|range| seconds(range.end));
        let had_trace = self.reader.trace().is_some();
        let ahead = match cache {
            Some(_) => 0..0,
            None => self.read_ahead().with_context(|| self.path().display().to_string())?,
        };
        if had_trace && self.reader.trace().is_none() {
            bail!("{}: it was overwritten while it was read", self.path().display());
        }
        let begun = self.reader.begin(cache, options, sink);
        if ahead.contains(&self.reader.position()) {
            let from = self.reader.position();
            self.unfed = (from - ahead.start) as usize..(ahead.end - ahead.start) as usize;
            self.reader.seek(ahead.end);
        }
        self.warnings.extend(begun.warning);
        self.warnings.extend(begun.head.into_iter().flat_map(|head| head.warnings));
        self.dropped = self.reader.dropped();
        if let Some(dropped) = self.dropped
            && range_end.is_some_and(|end| end <= dropped.seconds)
        {
            bail!(
                "{}: nothing is left of that range; {}",
                self.path().display(),
                dropped.sentence()
            );
        }
        Ok(begun.pipeline)
    }

    /// Takes the records that follow a trimmed trace's base into the buffer, where no hole can reach
    /// them while the base is restored. Returns their positions.
    fn read_ahead(&mut self) -> Result<Range<u64>, OpenError> {
        let is_plain = self.reader.trace().is_some_and(|trace| trace.unpacker.is_none());
        for _ in 0..READ_AHEAD_ATTEMPTS {
            self.reader.look_at_trace()?;
            let start = self.reader.dropped_bytes();
            if start == 0 || !is_plain {
                break;
            }
            self.reader.seek(start);
            let wanted = self.reader.in_trace().saturating_sub(start).min(READ_AHEAD_BYTES as u64);
            self.buffer.resize(CHUNK_BYTES.max(wanted as usize), 0);
            let count = if wanted > 0 { self.reader.read(&mut self.buffer)?.len() } else { 0 };
            if !self.reader.is_overtaken() {
                return Ok(start..start + count as u64);
            }
        }
        Ok(0..0)
    }

    /// The next bytes of the records; none at their end.
    pub fn read(&mut self) -> anyhow::Result<&[u8]> {
        if self.unfed.is_empty() {
            let mut buffer = std::mem::take(&mut self.buffer);
            let read = self.read_into(&mut buffer[..CHUNK_BYTES]);
            self.buffer = buffer;
            self.unfed = read?;
        }
        let start = self.unfed.start;
        self.unfed.start += self.unfed.len().min(CHUNK_BYTES);
        Ok(&self.buffer[start..self.unfed.start])
    }

    /// Returns where in the buffer the next bytes are.
    fn read_into(&mut self, buffer: &mut [u8]) -> anyhow::Result<Range<usize>> {
        let offset = self.reader.header.events_offset() + self.reader.position();
        let start = self.reader.best_start_in(buffer);
        let count = match self.reader.read(&mut buffer[start..]) {
            Ok(bytes) => bytes.len(),
            Err(OpenError::Tail(error)) => {
                let tail = self.reader.unflushed_in().unwrap_or(&self.reader.place);
                let warning = format!("{}: {error}", tail.path().display());
                // The end may be asked for again.
                if !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
                0
            }
            Err(error) => bail!("{}: at offset {offset}: {error}", self.path().display()),
        };
        if self.reader.is_overtaken() {
            bail!("{}: {TRIMMED_MEANWHILE}", self.path().display());
        }
        Ok(start..start + count)
    }

    /// Feeds the next bytes, or finishes the pipeline. Returns whether more may follow.
    pub fn feed<S: Sink>(&mut self, pipeline: &mut Pipeline<S>) -> anyhow::Result<bool> {
        let bytes = if pipeline.model().is_past_range() { &[] } else { self.read()? };
        if bytes.is_empty() {
            return self.finish(pipeline).map(|()| false);
        }
        pipeline.feed(bytes);
        self.check_refusal(pipeline).map(|()| true)
    }

    fn finish<S: Sink>(&self, pipeline: &mut Pipeline<S>) -> anyhow::Result<()> {
        if let Some(threads) = self.reader.tail().and_then(|state| state.threads.as_ref()) {
            pipeline.observe_threads(threads);
        }
        pipeline.finish_at(self.reader.silent_until());
        self.check_refusal(pipeline)
    }

    fn check_refusal<S: Sink>(&self, pipeline: &Pipeline<S>) -> anyhow::Result<()> {
        let path = self.path().display();
        match pipeline.refusal() {
            None => Ok(()),
            Some(refusal) if refusal == Refusal::OtherProgram => {
                bail!("{path}: {refusal}. {}", foreign::how_to_map(self.path()))
            }
            Some(refusal) => bail!("{path}: {refusal}"),
        }
    }

    /// Feeds all that is left, up to the end of `options.range`, to each of the pipelines, and
    /// finishes them. `after_chunk` is told how many bytes of the stored files have been read.
    pub fn feed_all<S: Sink + Send>(
        &mut self,
        pipelines: &mut [&mut Pipeline<S>],
        after_chunk: impl Fn(&mut S, u64) -> anyhow::Result<()> + Sync,
    ) -> anyhow::Result<()> {
        let mut may_overlap = has_spare_core() && !pipelines[0].model().has_range_end();
        while !pipelines[0].model().is_past_range() {
            let bytes = self.read()?;
            if bytes.is_empty() {
                break;
            }
            pipelines.iter_mut().for_each(|pipeline| pipeline.feed(bytes));
            self.check_refusal(pipelines[0])?;
            for pipeline in pipelines.iter_mut() {
                after_chunk(pipeline.sink(), self.progress())?;
            }
            if self.unfed.is_empty()
                && std::mem::take(&mut may_overlap)
                && self.feed_on_threads(pipelines, &after_chunk)?
            {
                break;
            }
        }
        pipelines.iter_mut().try_for_each(|pipeline| self.finish(pipeline))
    }

    /// Logs what was wrong with the files, and with the records that the pipeline was fed.
    pub fn warn<S: Sink>(&mut self, pipeline: &mut Pipeline<S>) {
        self.collect_warnings(pipeline);
        for warning in &self.warnings {
            tracing::warn!("{}: {warning}", printable(&self.path().to_string_lossy()));
        }
    }

    fn progress(&self) -> u64 {
        match self.reader.trace().and_then(|trace| trace.unpacker.as_ref()) {
            Some(unpacker) => unpacker.stored_bytes(),
            None => self.reader.header.events_offset() + self.reader.position(),
        }
    }
}
