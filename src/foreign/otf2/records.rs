//! The chunks and records of an OTF2 file, and the anchor that gives the chunks' sizes.

use super::codes::{CHUNK_HEADER_BYTES, CHUNK_START, LAST_CHUNK, NEXT_CHUNK, TIME};
use crate::foreign::source::Fields;
use crate::foreign::{Fault, Source};

const CHUNK_SIZES: std::ops::RangeInclusive<u64> = 256 << 10..=16 << 20;
/// In event files, these records have one number and no length.
const SINGLE_NUMBERS: [u8; 10] = [12, 13, 16, 17, 20, 21, 24, 28, 29, 30];
/// A record's type, the byte that announces a long length, and that length.
const LONGEST_HEAD_BYTES: usize = 10;

fn is_big_endian(mark: u8) -> Option<bool> {
    match mark {
        0x42 => Some(false),
        0x23 => Some(true),
        _ => None,
    }
}

pub fn is_anchor(start: &[u8]) -> bool {
    start.first() == Some(&CHUNK_START) && start.get(2..7) == Some(b"OTF2\0")
}

pub struct Anchor {
    pub event_chunk_bytes: u64,
    pub definition_chunk_bytes: u64,
}

impl Anchor {
    pub fn read(mut source: Source) -> Result<Anchor, Fault> {
        let refuse = |why: &str| Err(Fault::Refused(why.into()));
        let bytes = source.window(64)?;
        let Some(big_endian) = bytes.get(1).copied().and_then(is_big_endian) else {
            return refuse("not the anchor file of an OTF2 archive");
        };
        let mut fields = Fields { rest: bytes, big_endian };
        let mut read = || {
            // The mark, the name of the format and five bytes of versions come first.
            fields.take(12)?;
            Some((fields.unsigned(8)?, fields.unsigned(8)?, fields.byte()?, fields.byte()?))
        };
        let Some((event_chunk_bytes, definition_chunk_bytes, substrate, compression)) = read()
        else {
            return Err(Fault::Cut(bytes.len() as u64));
        };
        if substrate != 1 {
            return refuse("this OTF2 archive is kept in SION files; only plain files are read");
        }
        if compression != 1 {
            return refuse(
                "this OTF2 archive is compressed by the library, which is not supported",
            );
        }
        if !CHUNK_SIZES.contains(&event_chunk_bytes)
            || !CHUNK_SIZES.contains(&definition_chunk_bytes)
        {
            return refuse("its chunks are not between 256 KiB and 16 MiB, as OTF2 requires");
        }
        Ok(Anchor { event_chunk_bytes, definition_chunk_bytes })
    }
}

/// Call `next` for a record's type, and then `fields` for its content.
pub struct Records {
    source: Source,
    chunk_bytes: u64,
    holds_events: bool,
    big_endian: bool,
    body: Vec<u8>,
    has_ended: bool,
}

impl Records {
    pub fn of_events(source: Source, anchor: &Anchor) -> Records {
        Records {
            holds_events: true,
            chunk_bytes: anchor.event_chunk_bytes,
            ..Self::of_definitions(source, anchor)
        }
    }

    pub fn of_definitions(source: Source, anchor: &Anchor) -> Records {
        Records {
            source,
            chunk_bytes: anchor.definition_chunk_bytes,
            holds_events: false,
            big_endian: false,
            body: Vec::new(),
            has_ended: false,
        }
    }

    /// `None` at the mark that ends the file.
    pub fn next(&mut self) -> Result<Option<u8>, Fault> {
        while !self.has_ended {
            if self.source.offset().is_multiple_of(self.chunk_bytes) {
                self.read_chunk_header()?;
            }
            let chunk_end = (self.source.offset() / self.chunk_bytes + 1) * self.chunk_bytes;
            let kind = self.bytes(1)?[0];
            match kind {
                NEXT_CHUNK => self.source.skip_to(chunk_end)?,
                LAST_CHUNK => self.has_ended = true,
                _ => return self.read_body(kind, chunk_end).map(|()| Some(kind)),
            }
        }
        Ok(None)
    }

    pub fn fields(&self) -> Fields<'_> {
        Fields { rest: &self.body, big_endian: self.big_endian }
    }

    pub fn offset(&self) -> u64 {
        self.source.offset()
    }

    /// At least this many bytes. An archive does not grow, so fewer mean a cut.
    fn bytes(&mut self, count: usize) -> Result<&[u8], Fault> {
        let offset = self.source.offset();
        let bytes = self.source.window(count)?;
        if bytes.len() < count { Err(Fault::Cut(offset + bytes.len() as u64)) } else { Ok(bytes) }
    }

    fn read_chunk_header(&mut self) -> Result<(), Fault> {
        let header = self.bytes(CHUNK_HEADER_BYTES)?;
        match (header[0], is_big_endian(header[1])) {
            (CHUNK_START, Some(big_endian)) => self.big_endian = big_endian,
            _ => return Err(self.source.damaged("no OTF2 chunk starts here")),
        }
        self.source.consume(CHUNK_HEADER_BYTES);
        Ok(())
    }

    fn read_body(&mut self, kind: u8, chunk_end: u64) -> Result<(), Fault> {
        let big_endian = self.big_endian;
        let second = self.bytes(2)?[1];
        let (head, length) = match second {
            _ if self.holds_events && kind == TIME => (1, 8),
            255 if self.holds_events && SINGLE_NUMBERS.contains(&kind) => (1, 1),
            _ if self.holds_events && SINGLE_NUMBERS.contains(&kind) => (1, 1 + u64::from(second)),
            255 => {
                let rest = &self.bytes(LONGEST_HEAD_BYTES)?[2..];
                (LONGEST_HEAD_BYTES, Fields { rest, big_endian }.unsigned(8).unwrap_or_default())
            }
            _ => (2, second.into()),
        };
        if length.saturating_add(head as u64) > chunk_end - self.source.offset() {
            return Err(self.source.damaged("a record runs past the end of its chunk"));
        }
        let size = head + length as usize;
        let mut body = std::mem::take(&mut self.body);
        body.clear();
        body.extend_from_slice(&self.bytes(size)?[head..size]);
        self.body = body;
        self.source.consume(size);
        Ok(())
    }
}

impl Fields<'_> {
    /// OTF2's number: a count of bytes, and then those. "Undefined" reads as all ones.
    pub(super) fn number(&mut self) -> Option<u64> {
        match self.byte()? {
            255 => Some(u64::MAX),
            count @ 0..=8 => self.unsigned(count.into()),
            _ => None,
        }
    }

    /// This many numbers. It stops where the record does, whatever the count claims.
    pub(super) fn numbers(&mut self, count: u64) -> Option<Vec<u64>> {
        (0..count).map(|_| self.number()).collect()
    }
}
