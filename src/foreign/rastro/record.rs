//! The bytes of one rastro record.

use smallvec::SmallVec;

use crate::foreign::source::Fields;

/// The descriptor of a file's first record. The format has no other mark.
const FIRST_DESCRIPTOR: u32 = 0xffff_4410;
const IS_LAST_DESCRIPTOR: u64 = 1 << 17;
const HAS_TIME_BASE: u64 = 1 << 16;
const IS_LAST_CONTINUATION: u64 = 1 << 29;
/// The library allows 15 fields of each of its 7 types.
const MAX_FIELDS: usize = 105;

/// Whether a file that starts so is big-endian. `None` if it is not rastro's.
pub fn is_big_endian(start: &[u8]) -> Option<bool> {
    let word = *start.first_chunk()?;
    let is_big = u32::from_be_bytes(word) == FIRST_DESCRIPTOR;
    (is_big || u32::from_le_bytes(word) == FIRST_DESCRIPTOR).then_some(is_big)
}

/// The fields that Akypuera's events use. Those of other types are skipped.
#[derive(Default)]
pub struct RastroRecord {
    pub kind: u16,
    /// Unix seconds from which `ticks` count from now on, and ticks per second.
    pub time_base: Option<(u64, u64)>,
    pub ticks: u64,
    pub longs: SmallVec<[u64; 2]>,
    pub ints: SmallVec<[u64; 2]>,
    pub text: Option<String>,
}

pub enum Unread {
    /// More bytes are needed.
    Short,
    Damaged(&'static str),
}

impl RastroRecord {
    /// Gives the record that starts `bytes`, and its size.
    pub fn parse(bytes: &[u8], big_endian: bool) -> Result<(RastroRecord, usize), Unread> {
        let mut fields = Fields { rest: bytes, big_endian };
        let number = |fields: &mut Fields, size| fields.unsigned(size).ok_or(Unread::Short);
        let descriptor = number(&mut fields, 4)?;
        let mut record =
            RastroRecord { kind: (descriptor >> 18) as u16, ..RastroRecord::default() };
        if record.kind == 0 {
            return Err(Unread::Damaged("no record starts here"));
        }
        if descriptor & HAS_TIME_BASE != 0 {
            record.time_base = Some((number(&mut fields, 8)?, number(&mut fields, 8)?));
        }
        record.ticks = number(&mut fields, 8)?;

        let mut types: SmallVec<[u8; 8]> = field_types(descriptor, 4).collect();
        let mut is_last = descriptor & IS_LAST_DESCRIPTOR != 0;
        while !is_last {
            let continuation = number(&mut fields, 4)?;
            let before = types.len();
            types.extend(field_types(continuation, 7));
            is_last = continuation & IS_LAST_CONTINUATION != 0;
            if types.len() > MAX_FIELDS || (types.len() == before && !is_last) {
                return Err(Unread::Damaged("a record's list of fields has no end"));
            }
        }

        let pad = |fields: &mut Fields| {
            let used = bytes.len() - fields.rest.len();
            fields.take(used.next_multiple_of(4) - used).map(drop).ok_or(Unread::Short)
        };
        for field_type in types {
            match field_type {
                1 => {
                    let text = fields.text().ok_or(Unread::Short)?;
                    record.text.get_or_insert_with(|| String::from_utf8_lossy(text).into_owned());
                    pad(&mut fields)?;
                }
                4 => record.longs.push(number(&mut fields, 8)?),
                7 => record.ints.push(number(&mut fields, 4)?),
                2 => _ = number(&mut fields, 8)?,
                3 => _ = number(&mut fields, 4)?,
                5 => _ = number(&mut fields, 2)?,
                6 => _ = number(&mut fields, 1)?,
                _ => return Err(Unread::Damaged("a field has an unknown type")),
            }
        }
        pad(&mut fields)?;
        Ok((record, bytes.len() - fields.rest.len()))
    }
}

/// The types in a descriptor's lowest `count` groups of four bits, highest first, up to a zero.
fn field_types(descriptor: u64, count: u32) -> impl Iterator<Item = u8> {
    let groups = (0..count).rev().map(move |group| (descriptor >> (4 * group)) as u8 & 0xf);
    groups.take_while(|&field_type| field_type != 0)
}
