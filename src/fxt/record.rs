//! One record, borrowed from the read buffer.

use serde::{Deserialize, Serialize};

use crate::base::{self, copy_fields, ensure};

/// The first record of a trace. Its first parameter is the mask of the event classes.
pub const SETUP: u32 = 0xffff;
pub const MASK_CHANGE: u32 = 0xfffe;
pub const FLUSH_START: u32 = 0xfff5;
pub const FLUSH_STOP: u32 = 0xfff4;

/// Whether FxT writes records of this code by itself: for new threads, and to time its probes.
pub fn is_bookkeeping(code: u32) -> bool {
    matches!(code, 0xfff6..=0xfffd | 0x320 | 0x420)
}

/// The recorder's byte order and word size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format {
    pub big_endian: bool,
    /// Words have 64 bits, not 32.
    pub wide: bool,
}

/// The fixed part of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordHead {
    /// Nanoseconds on the recorder's clock.
    pub time: u64,
    pub code: u32,
    /// The whole record's size in bytes; 0 if these bytes cannot start a record.
    pub size: usize,
    pub(super) thread: u64,
}

impl Format {
    /// What a job on this machine records.
    pub const NATIVE: Format =
        Format { big_endian: cfg!(target_endian = "big"), wide: cfg!(target_pointer_width = "64") };

    #[inline(always)]
    pub const fn word_bytes(self) -> usize {
        if self.wide { 8 } else { 4 }
    }

    #[inline(always)]
    pub const fn head_bytes(self) -> usize {
        8 + 2 * self.word_bytes()
    }

    #[inline(always)]
    pub fn u32(self, bytes: [u8; 4]) -> u32 {
        if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
    }

    #[inline(always)]
    pub fn u64(self, bytes: [u8; 8]) -> u64 {
        if self.big_endian { u64::from_be_bytes(bytes) } else { u64::from_le_bytes(bytes) }
    }

    #[inline(always)]
    fn word(self, bytes: &[u8], index: usize) -> Option<u64> {
        if self.wide {
            bytes.as_chunks().0.get(index).map(|word| self.u64(*word))
        } else {
            bytes.as_chunks().0.get(index).map(|word| self.u32(*word).into())
        }
    }

    /// The head of the record that starts `bytes`, or `None` if they are too few.
    #[inline(always)]
    pub fn head(self, bytes: &[u8]) -> Option<RecordHead> {
        let (time, words) = bytes.get(..self.head_bytes())?.split_first_chunk()?;
        let thread = self.word(words, 0)?;
        let tag = self.word(words, 1)?;
        let words_after_thread = (tag & 0xff) as usize;
        let valid = words_after_thread != 0 && tag >> 32 == 0;
        Some(RecordHead {
            time: self.u64(*time),
            code: (tag >> 8) as u32,
            size: if valid { 8 + (1 + words_after_thread) * self.word_bytes() } else { 0 },
            thread,
        })
    }

    /// `bytes` are the whole record, with its head.
    #[inline(always)]
    pub(super) fn record(self, head: RecordHead, bytes: &[u8]) -> Record<'_> {
        let parameters = &bytes[self.head_bytes()..];
        Record { time: head.time, thread: head.thread, code: head.code, parameters, format: self }
    }
}

/// A whole record. A parameter that it lacks reads as 0, or as empty text.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub time: u64,
    /// The word that FxT keeps for the thread. It is 0 unless the program asks FxT to fill it.
    pub thread: u64,
    pub code: u32,
    pub(super) parameters: &'a [u8],
    pub(super) format: Format,
}

impl<'a> Record<'a> {
    /// The same record, for a caller that has matched its code: a constant lets the compiler drop
    /// later tests of it.
    #[inline(always)]
    pub fn with_code(self, code: u32) -> Self {
        Record { code, ..self }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.parameters.len() / self.format.word_bytes()
    }

    #[inline(always)]
    pub fn is_shorter_than(&self, count: usize) -> bool {
        self.count() < count
    }

    #[inline(always)]
    pub fn word(&self, index: usize) -> u64 {
        self.format.word(self.parameters, index).unwrap_or(0)
    }

    /// A parameter that was a C `long`.
    #[inline(always)]
    pub fn signed(&self, index: usize) -> i64 {
        let word = self.word(index);
        if self.format.wide { word as i64 } else { (word as i32).into() }
    }

    /// A parameter that was a C `int`.
    #[inline(always)]
    pub fn int(&self, index: usize) -> i32 {
        self.word(index) as i32
    }

    /// The text that starts at a parameter and fills the rest of the record.
    #[inline(always)]
    pub fn text(&self, index: usize) -> Text<'a> {
        Text(self.parameters.get(index * self.format.word_bytes()..).unwrap_or_default())
    }

    /// Where the closing text starts, in a record whose layout varies. All words of a text but
    /// the last are free of zero bytes, which no count, id or address is, and none of them is -1.
    #[inline(always)]
    pub fn text_index(&self, earliest: usize) -> usize {
        let last = self.count().saturating_sub(1).max(earliest);
        for index in earliest..last {
            let word = self.word(index) | if self.format.wide { 0 } else { u64::MAX << 32 };
            let has_zero = word.wrapping_sub(u64::MAX / 255) & !word & ((u64::MAX / 255) << 7) != 0;
            if !has_zero && word != u64::MAX {
                return index;
            }
        }
        last
    }

    pub fn to_owned(self) -> OwnedRecord {
        let Record { time, thread, code, parameters, format } = self;
        OwnedRecord { time, thread, code, parameters: parameters.into(), format }
    }
}

/// A record that has to outlive the read buffer.
#[derive(Serialize, Deserialize)]
pub struct OwnedRecord {
    time: u64,
    thread: u64,
    code: u32,
    #[serde(with = "serde_bytes")]
    parameters: Box<[u8]>,
    format: Format,
}

impl OwnedRecord {
    /// A record of these parameters, and then of this text unless it is empty.
    pub fn new(time: u64, code: u32, words: &[u64], text: &[u8]) -> OwnedRecord {
        let mut parameters: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        if !text.is_empty() {
            parameters.extend_from_slice(text);
            parameters.resize((parameters.len() + 1).next_multiple_of(8), 0);
        }
        let format = Format { big_endian: false, wide: true };
        OwnedRecord { time, thread: 0, code, parameters: parameters.into(), format }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<OwnedRecord>() + self.parameters.len()
    }

    pub fn borrow(&self) -> Record<'_> {
        Record {
            time: self.time,
            thread: self.thread,
            code: self.code,
            parameters: &self.parameters,
            format: self.format,
        }
    }
}

/// Text in a record, in no particular encoding. Its end is found only if someone asks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    pub const fn new(bytes: &'a [u8]) -> Self {
        Text(bytes)
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        until_nul(self.0)
    }
}

#[inline]
pub(super) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

impl OwnedRecord {
    pub fn to_base(&self) -> base::Record {
        let format = copy_fields!(self.format, base::Format { big_endian, wide });
        let parameters = self.parameters.to_vec().into();
        copy_fields!(
            self,
            base::Record { time, thread, code, parameters: parameters, format: format }
        )
    }

    pub fn from_base(saved: base::Record) -> base::Result<OwnedRecord> {
        // A record's head counts its words in one byte.
        ensure(saved.parameters.len() <= 8 * usize::from(u8::MAX), "a record is too long")?;
        let format = copy_fields!(saved.format, Format { big_endian, wide });
        let parameters = saved.parameters.into_boxed_slice();
        Ok(copy_fields!(
            saved,
            OwnedRecord { time, thread, code, parameters: parameters, format: format }
        ))
    }
}
