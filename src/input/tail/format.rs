//! The layout: a preamble, two slots for the state, then the records.
//!
//! The slots are written in turn, so one is whole whenever the other is read or cut half-way.

use std::borrow::Cow;

use super::TailState;

pub const MAGIC: &[u8; 12] = b"fxtail tail\n";
const VERSION: u32 = 1;
const PREAMBLE_BYTES: usize = 16;
const SLOT_BYTES: usize = 4088;
/// A checksum, the length of the JSON text, and a sequence number.
const SLOT_HEAD_BYTES: usize = 16;
pub(super) const RECORDS_OFFSET: usize = PREAMBLE_BYTES + 2 * SLOT_BYTES;

#[derive(Debug, thiserror::Error)]
pub enum TailError {
    #[error("not a tail file")]
    NotTail,
    #[error("a tail file of version {0}, and this fxtail reads version {VERSION}; use a newer one")]
    Version(u32),
    #[error("damaged tail file: {0}")]
    Damaged(&'static str),
    #[error("another fxtail is copying this job")]
    Taken,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// All that precedes the records in a new file.
pub(super) fn encode_front(state: &TailState) -> Result<Vec<u8>, TailError> {
    let mut front = [MAGIC.as_slice(), &VERSION.to_le_bytes(), &encode_slot(0, state)?].concat();
    front.resize(RECORDS_OFFSET, 0);
    Ok(front)
}

pub(super) fn slot_offset(sequence: u64) -> u64 {
    PREAMBLE_BYTES as u64 + sequence % 2 * SLOT_BYTES as u64
}

pub(super) fn encode_slot(sequence: u64, state: &TailState) -> Result<Vec<u8>, TailError> {
    if let Some(flaw) = state.flaw() {
        return Err(TailError::Damaged(flaw));
    }
    let json = fitting_json(state)?;
    let checked = [&(json.len() as u32).to_le_bytes()[..], &sequence.to_le_bytes(), &json].concat();
    Ok([&crc32fast::hash(&checked).to_le_bytes()[..], &checked].concat())
}

/// A state that is too long for its slot gives up its last threads, and then its invocation.
fn fitting_json(state: &TailState) -> Result<Vec<u8>, TailError> {
    let mut state = Cow::Borrowed(state);
    loop {
        let json = serde_json::to_vec(&state).map_err(std::io::Error::from)?;
        if json.len() <= SLOT_BYTES - SLOT_HEAD_BYTES {
            return Ok(json);
        }
        let shorter = state.to_mut();
        match &mut shorter.threads {
            Some(sample) if !sample.threads.is_empty() => {
                sample.keep_first(sample.threads.len() * 7 / 8);
            }
            _ if shorter.invocation.is_some() => shorter.invocation = None,
            _ => return Err(TailError::Damaged("the names are too long")),
        }
    }
}

/// The latest state and its sequence number, or `None` while the file is being made.
pub(super) fn decode_front(front: &[u8]) -> Result<Option<(u64, TailState)>, TailError> {
    if !front.starts_with(&MAGIC[..front.len().min(MAGIC.len())]) {
        return Err(TailError::NotTail);
    }
    let Some(version) = front.get(MAGIC.len()..).and_then(<[u8]>::first_chunk) else {
        return Ok(None);
    };
    let version = u32::from_le_bytes(*version);
    if version != VERSION {
        return Err(TailError::Version(version));
    }
    let Some(slots) = front.get(PREAMBLE_BYTES..RECORDS_OFFSET) else {
        return Ok(None);
    };
    let latest = slots.chunks(SLOT_BYTES).filter_map(whole_slot).max_by_key(|slot| slot.0);
    let (sequence, json) = latest.ok_or(TailError::Damaged("wrong checksums"))?;
    let state: TailState =
        serde_json::from_slice(json).map_err(|_| TailError::Damaged("its state is unreadable"))?;
    match state.flaw() {
        Some(flaw) => Err(TailError::Damaged(flaw)),
        None => Ok(Some((sequence, state))),
    }
}

fn whole_slot(slot: &[u8]) -> Option<(u64, &[u8])> {
    let (expected, rest) = slot.split_first_chunk()?;
    let (length, after_length) = rest.split_first_chunk()?;
    let (sequence, text) = after_length.split_first_chunk()?;
    let json = text.get(..u32::from_le_bytes(*length) as usize)?;
    let checked = &slot[expected.len()..SLOT_HEAD_BYTES + json.len()];
    (crc32fast::hash(checked) == u32::from_le_bytes(*expected))
        .then_some((u64::from_le_bytes(*sequence), json))
}
