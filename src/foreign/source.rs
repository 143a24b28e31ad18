//! A window on a file's bytes, which may still be arriving, and the fields within a record.

use std::io::{self, Read};

const DEFAULT_READ_BYTES: usize = 64 << 10;

/// Why a file cannot be read further. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("cut short at offset {0}; the program was killed, or the copy is not whole")]
    Cut(u64),
    #[error("damaged at offset {offset}: {what}")]
    Damaged { offset: u64, what: String },
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Source {
    reader: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    /// Where the window starts in the buffer.
    start: usize,
    /// Where it starts in the file.
    offset: u64,
    read_bytes: usize,
}

impl Source {
    /// A reader that gives no bytes now may give more later.
    pub fn new(reader: impl Read + Send + 'static) -> Source {
        Source {
            reader: Box::new(reader),
            buffer: Vec::new(),
            start: 0,
            offset: 0,
            read_bytes: DEFAULT_READ_BYTES,
        }
    }

    /// Makes the reads smaller, so that this many open files fit in 64 MB.
    pub(super) fn share_memory_with(&mut self, files: usize) {
        self.read_bytes = ((64 << 20) / files.max(1)).clamp(512, DEFAULT_READ_BYTES);
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// The bytes from here on: at least `wanted` of them, if that many have arrived.
    pub(super) fn window(&mut self, wanted: usize) -> Result<&[u8], Fault> {
        let present = self.buffer.len() - self.start;
        if present < wanted {
            self.buffer.drain(..self.start);
            self.start = 0;
            let more = (wanted - present).max(self.read_bytes);
            self.reader.by_ref().take(more as u64).read_to_end(&mut self.buffer)?;
        }
        Ok(&self.buffer[self.start..])
    }

    /// Moves past bytes that the window has shown.
    pub(super) fn consume(&mut self, count: usize) {
        self.start += count;
        self.offset += count as u64;
    }

    /// Moves to a later offset, or to the end of the file if that comes first.
    pub(super) fn skip_to(&mut self, offset: u64) -> Result<(), Fault> {
        while self.offset < offset {
            let present = self.window(1)?.len();
            if present == 0 {
                break;
            }
            self.consume((offset - self.offset).min(present as u64) as usize);
        }
        Ok(())
    }

    pub(super) fn damaged(&self, what: impl Into<String>) -> Fault {
        Fault::Damaged { offset: self.offset, what: what.into() }
    }
}

/// Reads fields in order. Each method gives `None` if too few bytes are left.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub rest: &'a [u8],
    pub big_endian: bool,
}

impl<'a> Fields<'a> {
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    /// An unsigned number of up to eight bytes.
    pub fn unsigned(&mut self, bytes: usize) -> Option<u64> {
        let digits = self.take(bytes)?.iter();
        let append = |number: u64, &digit: &u8| number << 8 | u64::from(digit);
        Some(if self.big_endian { digits.fold(0, append) } else { digits.rev().fold(0, append) })
    }

    /// The bytes before the next NUL, which is taken too.
    pub fn text(&mut self) -> Option<&'a [u8]> {
        let length = memchr::memchr(0, self.rest)?;
        self.take(length + 1).map(|bytes| &bytes[..length])
    }
}

/// Converts ticks of a clock to nanoseconds, to the nearest.
pub(super) fn nanoseconds(ticks: u64, ticks_per_second: u64) -> u64 {
    const PER_SECOND: u64 = 1_000_000_000;
    if ticks_per_second == PER_SECOND {
        return ticks;
    }
    let rate = u128::from(ticks_per_second.max(1));
    u64::try_from((u128::from(ticks) * u128::from(PER_SECOND) + rate / 2) / rate)
        .unwrap_or(u64::MAX)
}
