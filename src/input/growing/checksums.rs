//! Checksums of bytes that were decoded, to notice when the trace file comes to say otherwise.

use std::collections::VecDeque;
use std::io;

use flate2::Crc;

use super::trace_file::TraceFile;

const SAMPLE_BYTES: usize = 256;
const MAX_COPY_BYTES: u64 = 1 << 20;
const MAX_DOUBTS: usize = 16;

struct Sample {
    start: u64,
    end: u64,
    checksum: Crc,
}

impl Sample {
    fn new(start: u64, bytes: &[u8]) -> Sample {
        let mut witness = Sample { start, end: start, checksum: Crc::new() };
        witness.extend(bytes);
        witness
    }

    fn extend(&mut self, bytes: &[u8]) {
        self.checksum.update(bytes);
        self.end += bytes.len() as u64;
    }

    /// `None` if the file does not hold these bytes at present.
    fn agrees_with(&self, trace: &TraceFile, scratch: &mut [u8]) -> io::Result<Option<bool>> {
        let mut found = Sample::new(self.start, &[]);
        while found.end < self.end {
            let wanted = scratch.len().min((self.end - found.end) as usize);
            match trace.read(found.end, &mut scratch[..wanted])? {
                0 => return Ok(None),
                count => found.extend(&scratch[..count]),
            }
        }
        Ok(Some(found.checksum.sum() == self.checksum.sum()))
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

#[derive(Default)]
pub(super) struct Checksums {
    /// All that was taken from the tail file and is not checked yet, in order.
    copies: VecDeque<Sample>,
    /// How much the trace file held when the last copy was begun.
    copied_after: u64,
    /// The last bytes that were taken from the trace file.
    seam: Option<Sample>,
    /// Damaged places, which a slow file system or a second writer may yet fill in.
    doubts: Vec<Sample>,
}

impl Checksums {
    /// `flushed` is what the trace file held when these bytes were copied. No checksum spans two
    /// flushes, so each flush can be checked in full.
    pub fn note_copied(&mut self, offset: u64, bytes: &[u8], flushed: u64) {
        let same_buffer = std::mem::replace(&mut self.copied_after, flushed) == flushed;
        match self.copies.back_mut() {
            Some(last)
                if same_buffer && last.end == offset && offset - last.start < MAX_COPY_BYTES =>
            {
                last.extend(bytes)
            }
            _ => self.copies.push_back(Sample::new(offset, bytes)),
        }
    }

    pub fn note_read(&mut self, offset: u64, bytes: &[u8]) {
        let skipped = bytes.len().saturating_sub(SAMPLE_BYTES);
        self.seam = Some(Sample::new(offset + skipped as u64, &bytes[skipped..]));
    }

    pub fn note_damage(&mut self, offset: u64, trace: &TraceFile) -> io::Result<()> {
        if self.doubts.len() < MAX_DOUBTS && offset < trace.committed() {
            let mut sample = [0; SAMPLE_BYTES];
            let wanted = SAMPLE_BYTES.min((trace.committed() - offset) as usize);
            let count = trace.read(offset, &mut sample[..wanted])?;
            self.doubts.push(Sample::new(offset, &sample[..count]));
        }
        Ok(())
    }

    pub fn has_copy_within(&self, limit: u64) -> bool {
        self.copies.front().is_some_and(|copy| copy.end <= limit)
    }

    /// Checks the samples, and the oldest copy, as far as they lie in the first `limit` bytes.
    pub fn check(
        &mut self,
        trace: &TraceFile,
        limit: u64,
        scratch: &mut [u8],
    ) -> io::Result<Option<Rewritten>> {
        for sample in self.seam.iter().chain(&self.doubts).filter(|sample| sample.end <= limit) {
            if sample.agrees_with(trace, scratch)? == Some(false) {
                return Ok(Some(Rewritten::File));
            }
        }
        if let Some(copy) = self.copies.pop_front_if(|copy| copy.end <= limit)
            && copy.agrees_with(trace, scratch)? == Some(false)
        {
            return Ok(Some(Rewritten::Flush));
        }
        Ok(None)
    }
}
