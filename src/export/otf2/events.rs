//! The event file of one location.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::encoding::{CHUNK_BYTES, ChunkedFile, END_OF_FILE, EncodedFields, push_number};
use crate::foreign::otf2::codes::*;

/// No event that is written here is longer, with its time.
const LONGEST_EVENT: usize = 64;

/// A send or a receive, as the location that made it records it.
pub struct MessageEnd {
    pub time: u64,
    pub is_send: bool,
    /// The other end's rank in the one communicator.
    pub peer: u64,
    pub tag: u32,
    pub bytes: u64,
}

pub struct EventFile {
    file: ChunkedFile,
    /// The time that the file's last event has, if the present chunk has said it.
    time: Option<u64>,
}

impl EventFile {
    pub fn new(path: PathBuf) -> EventFile {
        EventFile { file: ChunkedFile::new(path, CHUNK_BYTES), time: None }
    }

    /// Starts an event. The caller adds its record.
    #[inline]
    fn event(&mut self, time: u64) -> io::Result<&mut Vec<u8>> {
        let is_new_chunk = self.file.make_room(LONGEST_EVENT)?;
        if is_new_chunk || self.time != Some(time) {
            self.time = Some(time);
            self.file.pending.push(TIME);
            self.file.pending.extend_from_slice(&time.to_le_bytes());
        }
        self.file.events += 1;
        Ok(&mut self.file.pending)
    }

    /// `kind` is `ENTER` or `LEAVE`.
    #[inline]
    pub fn region(&mut self, time: u64, kind: u8, region: u32) -> io::Result<()> {
        let out = self.event(time)?;
        out.push(kind);
        push_number(out, region.into());
        Ok(())
    }

    /// A counter's location has one metric, whose local id is 0.
    pub fn metric(&mut self, time: u64, value: f64) -> io::Result<()> {
        let out = self.event(time)?;
        let start = out.len();
        out.extend_from_slice(&[METRIC, 0, 0, 1, DOUBLE]);
        push_number(out, value.to_bits());
        out[start + 1] = (out.len() - start - 2) as u8;
        Ok(())
    }

    fn message(&mut self, end: &MessageEnd) -> io::Result<()> {
        let fields = EncodedFields::default().numbers([end.peer, 0, end.tag.into(), end.bytes]);
        self.event(end.time)?.extend(fields.record(if end.is_send { SEND } else { RECEIVE }));
        Ok(())
    }

    /// Gives the number of events.
    pub fn close(&mut self) -> io::Result<u64> {
        self.file.close()?;
        Ok(self.file.events)
    }
}

/// Writes a closed file again, with messages among its events, and gives their new number.
///
/// A location's events must be in order of time, and a send is known only with its receive.
pub fn add_messages(path: &Path, mut messages: Vec<MessageEnd>) -> io::Result<u64> {
    messages.sort_by_key(|end| end.time);
    let mut messages = messages.iter().peekable();
    let earlier = File::open(path)?;
    fs::remove_file(path)?;
    let mut out = EventFile::new(path.to_owned());
    for_each_event(earlier, |time, record| {
        // At one time, a message goes after the region that is entered and before that left.
        let is_due =
            |end: &&MessageEnd| end.time < time || (end.time == time && record[0] == LEAVE);
        while let Some(end) = messages.next_if(is_due) {
            out.message(end)?;
        }
        out.event(time)?.extend_from_slice(record);
        Ok(())
    })?;
    messages.try_for_each(|end| out.message(end))?;
    out.close()
}

/// Reads a file that `EventFile` has written, and that has no messages yet.
fn for_each_event(
    file: File,
    mut take: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut chunk = Vec::new();
    let mut time = 0;
    while (&file).take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
        let mut rest = chunk.get(CHUNK_HEADER_BYTES..).unwrap_or_default();
        while rest != END_OF_FILE && rest.first().is_some_and(|&kind| kind != 0) {
            // A region's id starts with its count of bytes, just where other records have a length.
            let size = match *rest {
                [TIME, ..] => 9,
                [_, length, ..] => 2 + usize::from(length),
                _ => usize::MAX,
            };
            match rest.split_off(..size).ok_or(io::ErrorKind::InvalidData)? {
                &[TIME, ref ticks @ ..] => {
                    time = u64::from_le_bytes(ticks.try_into().unwrap_or_default());
                }
                record => take(time, record)?,
            }
        }
        chunk.clear();
    }
    Ok(())
}
