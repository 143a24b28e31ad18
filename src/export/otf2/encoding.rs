//! OTF2's records, and the files of chunks that hold them. All is written little-endian.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use crate::foreign::otf2::codes::{CHUNK_HEADER_BYTES, CHUNK_START, LAST_CHUNK};

/// The smallest size that OTF2 allows. A reader holds one chunk for each location.
pub const CHUNK_BYTES: u64 = 256 << 10;
/// The first bytes of the anchor and of each chunk.
pub const OPENING: [u8; 2] = [CHUNK_START, 0x42];
pub const END_OF_FILE: [u8; 2] = [LAST_CHUNK, 1];
pub const UNDEFINED: u64 = u64::MAX;
/// A length of this value is followed by the real one.
const LONG_RECORD: u8 = 255;
/// There may be thousands of files, so each holds little back and none stays open.
const FLUSH_BYTES: usize = 32 << 10;

/// The fields of a record.
#[derive(Default)]
pub struct EncodedFields(Vec<u8>);

impl EncodedFields {
    pub fn byte(mut self, value: u8) -> EncodedFields {
        self.0.push(value);
        self
    }

    pub fn number(mut self, value: u64) -> EncodedFields {
        push_number(&mut self.0, value);
        self
    }

    pub fn numbers(self, values: impl IntoIterator<Item = u64>) -> EncodedFields {
        values.into_iter().fold(self, EncodedFields::number)
    }

    pub fn text(mut self, text: &str) -> EncodedFields {
        self.0.extend(text.bytes().map(|byte| if byte == 0 { b' ' } else { byte }));
        self.byte(0)
    }

    /// The whole record: its type, its length and these fields.
    pub fn record(self, kind: u8) -> Vec<u8> {
        let mut record = vec![kind];
        if self.0.len() < LONG_RECORD.into() {
            record.push(self.0.len() as u8);
        } else {
            record.push(LONG_RECORD);
            record.extend((self.0.len() as u64).to_le_bytes());
        }
        record.extend(self.0);
        record
    }
}

/// A count of bytes, and then the number without its leading zeros.
#[inline]
pub fn push_number(out: &mut Vec<u8>, value: u64) {
    if value == UNDEFINED {
        return out.push(u8::MAX);
    }
    let count = 8 - value.leading_zeros() as usize / 8;
    out.push(count as u8);
    let end = out.len() + count;
    out.extend_from_slice(&value.to_le_bytes());
    out.truncate(end);
}

/// Call `make_room` before each record is added to `pending`, and `close` at the end.
pub struct ChunkedFile {
    path: PathBuf,
    chunk_bytes: u64,
    pub pending: Vec<u8>,
    /// Where `pending` belongs in the file.
    offset: u64,
    chunk_start: u64,
    /// How many events the file holds, and how many of them are before the present chunk.
    pub events: u64,
    earlier_events: u64,
}

impl ChunkedFile {
    pub fn new(path: PathBuf, chunk_bytes: u64) -> ChunkedFile {
        ChunkedFile {
            path,
            chunk_bytes,
            pending: Vec::new(),
            offset: CHUNK_HEADER_BYTES as u64,
            chunk_start: 0,
            events: 0,
            earlier_events: 0,
        }
    }

    /// No record crosses a chunk. Returns whether a new chunk had to be started.
    #[inline]
    pub fn make_room(&mut self, bytes: usize) -> io::Result<bool> {
        let end = self.offset + (self.pending.len() + bytes + END_OF_FILE.len()) as u64;
        let is_full = end >= self.chunk_start + self.chunk_bytes;
        if is_full || self.pending.len() >= FLUSH_BYTES {
            self.flush()?;
        }
        if is_full {
            // The rest of the chunk reads as zeros, which send a reader on to the next one.
            self.chunk_start += self.chunk_bytes;
            self.offset = self.chunk_start + CHUNK_HEADER_BYTES as u64;
            self.earlier_events = self.events;
        }
        Ok(is_full)
    }

    pub fn close(&mut self) -> io::Result<()> {
        self.pending.extend(END_OF_FILE);
        self.flush()
    }

    /// The chunk's header numbers its last event, so it is written again each time.
    #[cold]
    fn flush(&mut self) -> io::Result<()> {
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).mode(0o600).open(&self.path)?;
        let numbers = [self.earlier_events + 1, self.events].map(u64::to_le_bytes);
        file.write_all_at(&[&OPENING, numbers.as_flattened()].concat(), self.chunk_start)?;
        file.write_all_at(&self.pending, self.offset)?;
        self.offset += self.pending.len() as u64;
        self.pending.clear();
        // NFS reports a full disk only now.
        Ok(nix::unistd::close(file)?)
    }
}
