//! Checksums of bytes that were decoded, to notice when the trace file comes to say otherwise.
//!
//! The reader notes what it takes from either file, and calls `check` between reads.

use std::collections::VecDeque;
use std::io;

use serde::{Deserialize, Serialize};

use super::trace_file::TraceFile;

const SAMPLE_BYTES: usize = 256;
const MAX_COPY_BYTES: u64 = 1 << 20;
const MAX_DAMAGED_PLACES: usize = 16;

/// The checksum of the bytes `start..end` of the records.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct CheckedBytes {
    start: u64,
    end: u64,
    checksum: u32,
}

impl CheckedBytes {
    fn new(start: u64, bytes: &[u8]) -> CheckedBytes {
        CheckedBytes { start, end: start + bytes.len() as u64, checksum: crc32fast::hash(bytes) }
    }

    fn extend(&mut self, bytes: &[u8]) {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.checksum);
        checksum.update(bytes);
        self.checksum = checksum.finalize();
        self.end += bytes.len() as u64;
    }

    /// False if the file does not hold these bytes at present.
    fn differs_from(&self, trace: &TraceFile, scratch: &mut [u8]) -> io::Result<bool> {
        let mut found = CheckedBytes::new(self.start, &[]);
        while found.end < self.end {
            let wanted = scratch.len().min((self.end - found.end) as usize);
            match trace.read(found.end, &mut scratch[..wanted])? {
                0 => return Ok(false),
                count => found.extend(&scratch[..count]),
            }
        }
        Ok(found.checksum != self.checksum)
    }
}

/// Why what has been decoded no longer stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rewritten {
    #[error("a flush differs from what was copied from the job's memory")]
    Flush,
    #[error("bytes that were read have been written again")]
    File,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checksums {
    /// All that was taken from the tail file and is not checked yet, in order.
    copies: VecDeque<CheckedBytes>,
    /// How much the trace file held when the last copy was begun.
    copied_after: u64,
    /// The last bytes that were taken from the trace file.
    last_read: Option<CheckedBytes>,
    /// Damaged places, which a slow file system or a second writer may yet fill in.
    damaged: Vec<CheckedBytes>,
}

impl Checksums {
    /// `flushed` is what the trace file held when these bytes were copied. No checksum spans two
    /// flushes, so each flush can be checked in full.
    pub(super) fn note_copied(&mut self, offset: u64, bytes: &[u8], flushed: u64) {
        let same_buffer = self.copied_after == flushed;
        self.copied_after = flushed;
        match self.copies.back_mut() {
            Some(last)
                if same_buffer && last.end == offset && offset - last.start < MAX_COPY_BYTES =>
            {
                last.extend(bytes)
            }
            _ => self.copies.push_back(CheckedBytes::new(offset, bytes)),
        }
    }

    pub(super) fn note_read(&mut self, offset: u64, bytes: &[u8]) {
        let skipped = bytes.len().saturating_sub(SAMPLE_BYTES);
        self.last_read = Some(CheckedBytes::new(offset + skipped as u64, &bytes[skipped..]));
    }

    pub(super) fn note_damage(&mut self, offset: u64, trace: &TraceFile) -> io::Result<()> {
        if self.damaged.len() < MAX_DAMAGED_PLACES && offset < trace.committed() {
            let mut sample = [0; SAMPLE_BYTES];
            let wanted = SAMPLE_BYTES.min((trace.committed() - offset) as usize);
            let count = trace.read(offset, &mut sample[..wanted])?;
            self.damaged.push(CheckedBytes::new(offset, &sample[..count]));
        }
        Ok(())
    }

    /// Forgets the bytes before this position, which have been dropped from the trace.
    pub(super) fn forget_before(&mut self, position: u64) {
        self.copies.retain(|copy| copy.start >= position);
        self.damaged.retain(|sample| sample.start >= position);
        self.last_read.take_if(|sample| sample.start < position);
    }

    /// Where the first copy begins that has not been checked.
    pub(super) fn first_unchecked(&self) -> Option<u64> {
        self.copies.front().map(|copy| copy.start)
    }

    pub(super) fn has_copy_within(&self, limit: u64) -> bool {
        self.copies.front().is_some_and(|copy| copy.end <= limit)
    }

    /// Checks the samples, and the oldest copy, as far as they lie in the first `limit` bytes.
    pub(super) fn check(
        &mut self,
        trace: &TraceFile,
        limit: u64,
        scratch: &mut [u8],
    ) -> io::Result<Option<Rewritten>> {
        for sample in self.last_read.iter().chain(&self.damaged) {
            if sample.end <= limit && sample.differs_from(trace, scratch)? {
                return Ok(Some(Rewritten::File));
            }
        }
        if let Some(copy) = self.copies.front()
            && copy.end <= limit
        {
            if copy.differs_from(trace, scratch)? {
                return Ok(Some(Rewritten::Flush));
            }
            self.copies.pop_front();
        }
        Ok(None)
    }
}
