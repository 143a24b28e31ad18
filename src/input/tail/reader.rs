//! Reads a tail file, also while its copier writes it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::format::{RECORDS_OFFSET, decode_front};
use super::{TailError, TailState};

/// A reader that is held up between the two slots can find both half written.
const ATTEMPTS: usize = 3;

/// A file, or its bytes.
pub trait Storage {
    /// Reads fewer bytes than asked for only at the end.
    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
}

impl Storage for File {
    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}

impl Storage for &[u8] {
    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.get(offset..));
        io::Read::read(&mut rest.unwrap_or_default(), buffer)
    }
}

pub struct Tail<S = File>(S);

impl<S: Storage> Tail<S> {
    pub fn new(storage: S) -> Self {
        Tail(storage)
    }

    /// The latest state. `Ok(None)` means "not yet": the file is being made.
    pub fn state(&self) -> Result<Option<TailState>, TailError> {
        Ok(read_front(&self.0)?.map(|(_, state)| state))
    }

    /// Reads the event stream from `offset` on, as far as `state` reaches and `buffer` holds.
    /// Returns 0 if the file does not hold that offset, or no longer: after a flush, the bytes are
    /// in the trace file.
    pub fn read(
        &self,
        state: &TailState,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<usize, TailError> {
        if !(state.start..state.end).contains(&offset) {
            return Ok(0);
        }
        let wanted = (state.end - offset).min(buffer.len() as u64) as usize;
        let position = RECORDS_OFFSET as u64 + (offset - state.start);
        let count = self.0.fill(&mut buffer[..wanted], position)?;
        // The copier announces a new start before it overwrites any record.
        if self.state()?.is_none_or(|now| now.start != state.start || now.end < state.end) {
            Ok(0)
        } else if count == 0 && wanted > 0 {
            Err(TailError::Damaged("it is cut short"))
        } else {
            Ok(count)
        }
    }
}

pub(super) fn read_front(storage: &impl Storage) -> Result<Option<(u64, TailState)>, TailError> {
    let mut front = [0; RECORDS_OFFSET];
    let mut attempt = 1;
    loop {
        let count = storage.fill(&mut front, 0)?;
        match decode_front(&front[..count]) {
            Err(TailError::Damaged(_)) if attempt < ATTEMPTS => attempt += 1,
            outcome => return outcome,
        }
    }
}
