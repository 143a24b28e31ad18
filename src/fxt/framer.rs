//! Cuts the event block into records, however its bytes were cut into reads, and steps over damage.

use serde::{Deserialize, Serialize};

use super::filter::DamageKind;
use super::filter::{Habits, HeadFilter};
use super::record::{FLUSH_STOP, Format, Record, SETUP};
use super::repeat::BufferStart;
use crate::base::{self, copy_fields, ensure, member, word};

/// Damage ends at this many plausible records in a row, or at one that is close in time.
const RECORDS_TO_RESUME: usize = 3;
/// Room for that many records of the largest size.
const LOOKAHEAD: usize = 8192;

pub trait Consumer {
    fn record(&mut self, record: Record);
    fn damage(&mut self, damage: Damage);

    /// Is offered each record first, and returns false to have it passed to `record` instead. It is
    /// compiled into the framer's loop, so it should decline all that is rare. It must decline the
    /// setup record and the end of a flush.
    #[inline(always)]
    fn record_quickly(&mut self, record: Record) -> bool {
        if matches!(record.code, FLUSH_STOP | SETUP) {
            return false;
        }
        self.record(record);
        true
    }
}

/// Bytes that held no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Damage {
    /// From the start of the file.
    pub offset: u64,
    pub length: u64,
    pub kind: DamageKind,
    /// Whether records were found after it.
    pub resumed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Framer {
    format: Format,
    /// The file offset of the first byte that has not been dealt with.
    offset: u64,
    /// Those bytes, as far as they have arrived.
    #[serde(with = "serde_bytes")]
    carry: Vec<u8>,
    filter: HeadFilter,
    buffer_start: BufferStart,
    damage: Option<Damage>,
}

impl Framer {
    pub fn for_any_program(format: Format, offset: u64) -> Self {
        Framer::with_habits(format, offset, Habits::ANY_PROGRAM)
    }

    /// `offset` is where the first record lies in the file.
    pub fn with_habits(format: Format, offset: u64, habits: Habits) -> Self {
        let filter = HeadFilter::new(habits);
        let buffer_start = BufferStart::default();
        Framer { format, offset, carry: Vec::new(), filter, buffer_start, damage: None }
    }

    pub fn feed(&mut self, mut bytes: &[u8], consumer: &mut impl Consumer) {
        while !self.carry.is_empty() && !bytes.is_empty() {
            let mut carry = std::mem::take(&mut self.carry);
            let carried = carry.len();
            let added = bytes.len().min(LOOKAHEAD);
            carry.extend_from_slice(&bytes[..added]);
            let used = self.scan(&carry, false, consumer);
            if used >= carried {
                bytes = &bytes[used - carried..];
                carry.clear();
            } else {
                bytes = &bytes[added..];
                carry.drain(..used);
            }
            self.carry = carry;
        }
        let used = self.scan(bytes, false, consumer);
        self.carry.extend_from_slice(&bytes[used..]);
    }

    /// No more bytes will come.
    pub fn finish(&mut self, consumer: &mut impl Consumer) {
        let carry = std::mem::take(&mut self.carry);
        let rest = &carry[self.scan(&carry, true, consumer)..];
        let length = rest.len() as u64;
        if let Some(damage) = self.damage.take() {
            consumer.damage(Damage { length: damage.length + length, ..damage });
        } else if length > 0 {
            let kind = DamageKind::Cut;
            consumer.damage(Damage { offset: self.offset, length, kind, resumed: false });
        }
        self.offset += length;
    }

    /// The file offset of the next byte to feed.
    pub fn next_offset(&self) -> u64 {
        self.offset + self.carry.len() as u64
    }

    /// Where damage begins whose end has not been found yet.
    pub fn open_damage(&self) -> Option<Damage> {
        self.damage
    }

    /// Returns how many bytes are dealt with.
    fn scan(&mut self, bytes: &[u8], last: bool, consumer: &mut impl Consumer) -> usize {
        let mut used = 0;
        loop {
            if self.damage.is_some() {
                used += self.skip_damage(&bytes[used..], last, consumer);
                if self.damage.is_some() {
                    return used;
                }
            }
            if self.buffer_start.is_known() {
                let (filter, start, rest) =
                    (&mut self.filter, &mut self.buffer_start, &bytes[used..]);
                let good = match self.format == Format::NATIVE {
                    true => deliver_native(filter, start, rest, consumer),
                    false => deliver(self.format, filter, start, rest, consumer, |_, _| false),
                };
                used += good;
                self.offset += good as u64;
            }
            match self.take_one(&bytes[used..], last, consumer) {
                Some(size) => used += size,
                None => return used,
            }
        }
    }

    /// Deals with what `deliver` leaves: a record at the edge of a buffer or a window, or damage.
    /// Returns how many bytes it has taken, or `None` if it needs more.
    #[cold]
    fn take_one(
        &mut self,
        bytes: &[u8],
        last: bool,
        consumer: &mut impl Consumer,
    ) -> Option<usize> {
        let head = self.format.head(bytes)?;
        let kind = if self.is_repeat(bytes, last)? {
            DamageKind::Repeated
        } else if !self.filter.admits(&head) {
            self.filter.kind_of_damage(&head)
        } else {
            let record = bytes.get(..head.size)?;
            self.filter.note(head.time);
            deliver_slowly(self.format, &mut self.buffer_start, record, consumer);
            self.offset += record.len() as u64;
            return Some(record.len());
        };
        self.damage = Some(Damage { offset: self.offset, length: 0, kind, resumed: false });
        Some(0)
    }

    fn is_repeat(&self, bytes: &[u8], last: bool) -> Option<bool> {
        self.buffer_start.is_repeated(self.format, bytes).or(last.then_some(false))
    }

    #[cold]
    fn skip_damage(&mut self, bytes: &[u8], last: bool, consumer: &mut impl Consumer) -> usize {
        let mut skipped = 0;
        let resumed = loop {
            let Some(is_repeat) = self.is_repeat(&bytes[skipped..], last) else { break false };
            if let Some(damage) =
                self.damage.as_mut().filter(|it| is_repeat || it.kind == DamageKind::Repeated)
            {
                damage.kind = DamageKind::Repeated;
                skipped = bytes.len();
                break false;
            }
            match self.starts_records(&bytes[skipped..], last) {
                Some(false) => skipped += 1,
                verdict => break verdict.is_some(),
            }
        };
        self.offset += skipped as u64;
        if let Some(damage) = &mut self.damage {
            damage.length += skipped as u64;
            if resumed {
                consumer.damage(Damage { resumed, ..*damage });
                self.damage = None;
            }
        }
        skipped
    }

    /// Whether good records begin here. `None` until enough bytes have arrived to tell.
    fn starts_records(&self, bytes: &[u8], last: bool) -> Option<bool> {
        let mut at = 0;
        for _ in 0..RECORDS_TO_RESUME {
            let Some(head) = bytes.get(at..).and_then(|rest| self.format.head(rest)) else {
                return (last && at > 0).then_some(at == bytes.len());
            };
            if !self.filter.may_resume_at(&head) {
                return Some(false);
            }
            if at == 0 && self.filter.is_nearby(&head) {
                return Some(true);
            }
            at += head.size;
        }
        Some(true)
    }
}

/// A constant format lets the compiler drop every test of it.
#[inline(never)]
fn deliver_native<C: Consumer>(
    filter: &mut HeadFilter,
    start: &mut BufferStart,
    bytes: &[u8],
    consumer: &mut C,
) -> usize {
    deliver(
        Format::NATIVE,
        filter,
        start,
        bytes,
        consumer,
        #[inline(always)]
        |consumer, record| consumer.record_quickly(record),
    )
}

/// Hands over records until the bytes end, or one needs a closer look.
#[inline(always)]
fn deliver<C: Consumer>(
    format: Format,
    filter: &mut HeadFilter,
    start: &mut BufferStart,
    bytes: &[u8],
    consumer: &mut C,
    quickly: impl Fn(&mut C, Record) -> bool,
) -> usize {
    let mut rest = bytes;
    // Each further test in this loop costs some percent, so one filter stands for several.
    let Some(usual) = filter.after(start.time()) else { return 0 };
    while filter.is_within_window()
        && let Some(head) = format.head(rest)
        && head.size >= format.head_bytes()
        && usual.admits(&head)
        && let Some((record, after)) = rest.split_at_checked(head.size)
    {
        filter.note_within_window(head.time);
        rest = after;
        if !quickly(consumer, format.record(head, record)) {
            deliver_slowly(format, start, record, consumer);
            if !start.is_known() {
                break;
            }
        }
    }
    bytes.len() - rest.len()
}

/// Reads the head again: passing it would keep every record in memory instead of registers.
#[cold]
#[inline(never)]
fn deliver_slowly(
    format: Format,
    start: &mut BufferStart,
    record: &[u8],
    consumer: &mut impl Consumer,
) {
    if let Some(head) = format.head(record) {
        start.note(&head);
        consumer.record(format.record(head, record));
    }
}

impl Damage {
    pub fn to_base(self) -> base::Damage {
        copy_fields!(self, base::Damage { offset, length, kind: word(self.kind), resumed })
    }

    pub fn from_base(saved: base::Damage) -> base::Result<Damage> {
        ensure(saved.offset.max(saved.length) <= base::MAX_OFFSET, "an impossible offset")?;
        Ok(copy_fields!(saved, Damage { offset, length, kind: member(&saved.kind)?, resumed }))
    }
}

impl Framer {
    pub fn to_base(&self) -> base::Framer {
        base::Framer {
            format: copy_fields!(self.format, base::Format { big_endian, wide }),
            offset: self.offset,
            carry: self.carry.clone().into(),
            filter: self.filter.to_base(),
            damage: self.damage.map(Damage::to_base),
        }
    }

    pub fn from_base(saved: base::Framer, habits: Habits) -> base::Result<Framer> {
        let is_sound = saved.offset <= base::MAX_OFFSET && saved.carry.len() <= 2 * LOOKAHEAD;
        ensure(is_sound, "an impossible offset")?;
        Ok(Framer {
            format: copy_fields!(saved.format, Format { big_endian, wide }),
            offset: saved.offset,
            carry: saved.carry.into_vec(),
            filter: HeadFilter::from_base(saved.filter, habits)?,
            buffer_start: BufferStart::default(),
            damage: saved.damage.map(Damage::from_base).transpose()?,
        })
    }
}
