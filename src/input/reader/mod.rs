//! The one reader of a run's records: from its trace file, and beyond that from its tail file. A
//! finished trace is a growing one that is closed.
//!
//! `open` or an `of_finished_*` comes first. `begin` gives the pipeline that the records are for.
//! While the trace grows, each round is a `look`, a `check`, and `read`s while `has_more`. `close`
//! says that the writer is gone. `files` finds and keeps the run's files, and `state` answers questions.

mod beginning;
mod checksums;
mod files;
mod state;
mod trace_file;
mod unpacker;

use std::io;
use std::time::Instant;

use crate::fxt::Header;
use crate::input::checkpoint::{CheckpointFile, CheckpointHead};
use crate::input::pairing::TailFile;
use crate::input::run_key::RunKey;
use crate::input::trimmed::{self, Dropped};
use crate::os::safe_path::SafePath;
use crate::os::{copying, disk};
pub use beginning::Resumed;
pub use checksums::{Checksums, Rewritten};
pub use state::Extent;
pub use trace_file::{OpenError, TraceFile};

/// Begins the name of a trace folder whose `fxtail run` saves the job's outputs itself.
pub const RUN_FOLDER_PREFIX: &str = "fxtail-run.";
/// A run of zeros this long is an NFS hole that is not filled yet: no record ends in one.
const ZERO_RUN: usize = 128;

pub struct RunReader {
    pub key: RunKey,
    pub header: Header,
    /// The Unix time of the first record.
    pub start_time: f64,
    pub owner: u32,
    /// Where the trace is, or will be.
    pub place: SafePath,
    trace: Option<TraceFile>,
    tail: Option<TailFile>,
    /// The checkpoint that stands for the trace's hole, if it is trimmed.
    base: Option<CheckpointFile>,
    /// No base up to this position is taken: it is the present one, or could not be restored.
    base_position: u64,
    /// When the files that are missing were last looked for.
    searched: Instant,
    /// How many bytes of records have been given out, or are stood for by a checkpoint.
    position: u64,
    checksums: Checksums,
    /// The last read gave nothing, though the files claim to have more.
    blocked: bool,
    blocked_since: Option<Instant>,
    /// Nobody writes any more, so bytes that FxT has not declared complete count too.
    closed: bool,
    /// The files beside the trace that cannot be used, a sentence each.
    pub unusable_files: Vec<String>,
}

impl RunReader {
    /// Checks a part of what was read against the trace file as it is now.
    pub fn check(&mut self, scratch: &mut [u8]) -> io::Result<Option<Rewritten>> {
        loop {
            let limit = self.in_trace();
            let Some(trace) = &self.trace else { return Ok(None) };
            let rewritten = self.checksums.check(trace, limit, scratch)?;
            // Bytes that have become a hole are no longer asked about.
            if rewritten.is_none() || !self.find_base() {
                return Ok(rewritten);
            }
        }
    }

    /// The next `read` is fastest into this buffer from here on.
    pub fn best_start_in(&self, buffer: &[u8]) -> usize {
        let offset = match self.tail().filter(|_| self.position >= self.in_trace()) {
            Some(tail) => self.position.wrapping_sub(tail.start),
            None => self.header.events_offset() + self.position,
        };
        copying::best_start(buffer, offset)
    }

    /// The next bytes, if any have arrived.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> Result<&'a [u8], OpenError> {
        self.blocked = true;
        let mut count = 0;
        if self.position < self.in_trace() {
            count = self.read_trace(buffer)?;
        }
        if count == 0 && self.position >= self.in_trace() {
            count = self.read_tail(buffer)?;
        }
        self.position += count as u64;
        if count > 0 {
            self.blocked = false;
            self.blocked_since = None;
        } else {
            self.blocked_since.get_or_insert_with(Instant::now);
        }
        Ok(&buffer[..count])
    }

    fn read_trace(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let in_trace = self.in_trace();
        let Some(trace) = &mut self.trace else { return Ok(0) };
        let wanted = (in_trace - self.position).min(buffer.len() as u64) as usize;
        let mut count = trace.read_on(self.position, &mut buffer[..wanted])?;
        let offset = trace.header.events_offset() + self.position;
        let may_be_dropped = trimmed::may_be_from_hole(offset, &buffer[..count]);
        // A network file system can show a file's new length before its new bytes.
        if !self.closed && ends_in_zeros(&buffer[..count]) {
            let mut last = [1; ZERO_RUN];
            trace.read(in_trace - ZERO_RUN as u64, &mut last)?;
            if ends_in_zeros(&last) {
                count = buffer[..count].iter().rposition(|&byte| byte != 0).map_or(0, |at| at + 1);
            }
        }
        if may_be_dropped {
            self.find_base();
        }
        if count == 0 || self.is_overtaken() {
            return Ok(0);
        }
        self.checksums.note_read(self.position, &buffer[..count]);
        if may_be_dropped && self.closed && self.base.is_none() {
            self.position += self.rest_of_hole(offset + count as u64);
        }
        Ok(count)
    }

    /// A trimmed trace that has lost its base is read on after its hole, which can span terabytes.
    /// Returns how much of that follows this offset in the file.
    fn rest_of_hole(&self, offset: u64) -> u64 {
        let Some(trace) = self.trace().filter(|trace| trace.unpacker.is_none()) else { return 0 };
        let start = trimmed::hole_start(trace.header.events_offset());
        if offset < start + trimmed::HOLE_UNIT {
            return 0;
        }
        disk::end_of_hole(&trace.file, start).unwrap_or(start).saturating_sub(offset)
    }

    fn read_tail(&mut self, buffer: &mut [u8]) -> Result<usize, OpenError> {
        let Some(tail) = &self.tail else { return Ok(0) };
        let count = tail.reader.read(&tail.state, self.position, buffer)?;
        if count > 0 {
            self.checksums.note_copied(self.position, &buffer[..count], tail.state.start);
        }
        Ok(count)
    }

    /// The first bytes of records, declared complete or not. A trimmed trace has 128 KiB of them.
    pub fn peek<'a>(&self, buffer: &'a mut [u8]) -> Result<&'a [u8], OpenError> {
        let count = match (self.trace(), &self.tail) {
            (Some(trace), _) => trace.read(0, buffer)?,
            (None, Some(tail)) => tail.reader.read(&tail.state, 0, buffer)?,
            (None, None) => 0,
        };
        Ok(&buffer[..count])
    }

    /// Keeps an eye on a damaged place, given by its offset among the records.
    pub fn watch_damage(&mut self, offset: u64) -> io::Result<()> {
        self.trace.as_ref().map_or(Ok(()), |trace| self.checksums.note_damage(offset, trace))
    }

    /// The head of a checkpoint here. `time` is that of the latest record.
    pub fn checkpoint_head(&self, time: u64) -> CheckpointHead {
        CheckpointHead {
            key: self.key.clone(),
            position: self.position,
            time,
            checksums: self.checksums.clone(),
            warnings: Vec::new(),
            outputs: Vec::new(),
            cache_stamp: None,
        }
    }

    pub fn close(&mut self) {
        self.closed = true;
        self.blocked = false;
    }

    /// The checkpoint that stands for what a trimmed trace has dropped.
    pub fn base(&self) -> Option<&CheckpointFile> {
        self.base.as_ref()
    }

    pub fn dropped(&self) -> Option<Dropped> {
        Some(Dropped::before(&self.base()?.head))
    }

    pub fn dropped_bytes(&self) -> u64 {
        self.dropped().map_or(0, |dropped| dropped.bytes)
    }

    /// Whether the next bytes have been dropped. Reading can only go on from the base.
    pub fn is_overtaken(&self) -> bool {
        self.position < self.dropped_bytes()
    }
}

fn ends_in_zeros(bytes: &[u8]) -> bool {
    bytes.last_chunk() == Some(&[0; ZERO_RUN])
}
