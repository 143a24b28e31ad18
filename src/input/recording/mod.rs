//! Reads a run that has stopped growing: its trace, compressed or not, and its tail file.
//!
//! A command calls `Recording::open`, then `decode`, and then asks for the warnings. One that
//! wants only a part calls `skip_towards`, `begin` and `feed` in place of `decode`.

mod close_up;
mod decode;
mod open;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

pub use self::close_up::TraceCloseUps;
pub use self::open::distinct_runs;
use super::checkpoint::CheckpointFile;
use super::pairing::{RunMark, TailFile};
use super::reader::unpacker::StoredTrace;
use super::tail::State;
use super::trimmed::{self, Dropped};
use crate::fxt::Header;
use crate::os::audience::Audience;
use crate::pipeline::CHUNK_BYTES;

pub struct Recording {
    /// The trace's path, even if it was never written; the tail's if another run has that path.
    pub path: PathBuf,
    pub header: Header,
    trace: Option<StoredTrace>,
    tail: Option<TailFile>,
    /// The checkpoint that stands for the records that are not read.
    start: Option<CheckpointFile>,
    dropped: Option<Dropped>,
    /// The trace has a base that makes no sense, and is read as if it had none.
    has_refused_base: bool,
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
            start: None,
            dropped: None,
            has_refused_base: false,
            overwritten_trace: None,
            position: 0,
            from_tail: 0,
            chunk: vec![0; CHUNK_BYTES],
            warnings: Vec::new(),
        }
    }

    /// Who may read what is made of this run, by the files that were really opened.
    pub fn audience(&self) -> Audience {
        let trace = self.trace.iter().map(|trace| Audience::of(&trace.file));
        let tail = self.tail.iter().map(|tail| Audience::of(&tail.file));
        let ourselves = || Audience::own();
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
            let offset = self.header.events_offset() + self.position;
            if !trace.is_reading_ahead() && trimmed::may_be_from_hole(offset, &self.chunk[..count])
            {
                self.meet_zeros()?;
            }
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

    /// A trace that `run` is trimming can lose its next records while it is read. One that has
    /// lost its checkpoint is read on after its hole.
    fn meet_zeros(&mut self) -> anyhow::Result<()> {
        let is_ahead =
            |base: CheckpointFile| base.head.position > self.position && base.verify().is_ok();
        if !self.has_refused_base && self.find_base().ok().flatten().is_some_and(is_ahead) {
            bail!("{}: it was trimmed while it was read; try again", self.path.display());
        }
        if let Some(trace) = &mut self.trace
            && self.start.is_none()
        {
            self.position += trace.skip_hole().with_context(|| self.path.display().to_string())?;
        }
        Ok(())
    }

    /// Reads on from a checkpoint that lies ahead.
    fn skip_to(&mut self, checkpoint: CheckpointFile) -> anyhow::Result<()> {
        if let Some(trace) = &mut self.trace {
            trace
                .skip_to(checkpoint.head.position)
                .with_context(|| self.path.display().to_string())?;
        }
        self.position = checkpoint.head.position;
        self.start = Some(checkpoint);
        Ok(())
    }

    /// The tail file, if records have been read from it.
    pub fn tail_path(&self) -> Option<&Path> {
        let tail = self.tail.as_ref()?;
        (self.from_tail > 0).then(|| tail.place.path())
    }

    /// What the tail file says of the run: its launch, its command, its user.
    pub fn tail_state(&self) -> Option<&State> {
        self.tail.as_ref().map(|tail| &tail.state)
    }

    /// `None` for a trace that lacks the beginning of its run.
    pub fn mark(&self) -> Option<RunMark> {
        let of_trace = self.trace.as_ref().and_then(|trace| trace.mark.clone());
        of_trace.or_else(|| Some(self.tail.as_ref()?.mark()))
    }

    /// What a trimmed trace no longer holds. Reading begins after it.
    pub fn dropped(&self) -> Option<Dropped> {
        self.dropped
    }

    /// Once all is read: up to when, on the recorder's clock, the job had recorded nothing more.
    pub fn known_until(&self) -> Option<u64> {
        self.tail.as_ref()?.silent_until(self.position)
    }

    /// How many bytes of the stored files have been read.
    pub fn progress(&self) -> u64 {
        self.trace.as_ref().map_or(0, StoredTrace::progress) + self.from_tail
    }

    /// What `decode` found wrong, a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
