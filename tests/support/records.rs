//! The records of an undamaged trace from a 64-bit, little-endian machine.

pub const BLOCK_HEADER_BYTES: usize = 16;
pub const RECORD_HEAD_BYTES: usize = 24;

pub fn word(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*bytes[offset..].first_chunk().unwrap())
}

/// Where the first record lies in a file that starts with these bytes.
pub fn events_offset(file: &[u8]) -> usize {
    4 + word(file, 4) as usize + BLOCK_HEADER_BYTES
}

/// The whole records that these bytes start with.
pub fn records(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let head = bytes.get(..RECORD_HEAD_BYTES)?;
        bytes.split_off(..16 + 8 * usize::from(head[16]))
    })
}

/// The file as it would be, had no thread been held up between taking a record's place and dating it.
pub fn in_order_of_time(file: &[u8]) -> Vec<u8> {
    let (header, events) = file.split_at(events_offset(file));
    let mut sorted: Vec<_> = records(events).collect();
    sorted.sort_by_key(|record| word(record, 0));
    [header, &sorted.concat()].concat()
}
