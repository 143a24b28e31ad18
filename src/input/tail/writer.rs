//! Writes a tail file so that it is valid at every moment.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::format::{RECORDS_OFFSET, encode_front, encode_slot, slot_offset};
use super::reader::read_front;
use super::{TailError, TailState, name_of};

pub struct TailWriter {
    file: File,
    path: PathBuf,
    sequence: u64,
    /// Readers see a change at the next `publish`. Only the methods move `start` and `end`.
    pub state: TailState,
}

impl TailWriter {
    /// Makes the run's tail file, or takes over the one that an earlier copier left, which must
    /// belong to `owner`.
    pub fn create(
        folder: &Path,
        state: TailState,
        owner: u32,
        mode: u32,
    ) -> Result<Self, TailError> {
        let path = folder.join(name_of(&state.host, state.pid, state.first_time));
        let mut options = File::options();
        options.read(true).write(true).mode(mode);
        options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let file = match options.clone().create_new(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                let file = options.open(&path)?;
                let found = file.metadata()?;
                if !found.is_file() || found.uid() != owner || found.nlink() != 1 {
                    return Err(error.into());
                }
                file
            }
            outcome => outcome?,
        };
        // Some cluster file systems have no locks; that is no reason to give up.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(TailError::Taken);
        }
        let mut writer = TailWriter { file, path, sequence: 0, state };
        match read_front(&writer.file) {
            Ok(Some((sequence, earlier))) => {
                writer.sequence = sequence;
                writer.state.start = earlier.start;
                writer.state.end = earlier.end;
                writer.state.look = earlier.look;
                writer.state.looks = earlier.looks;
            }
            Err(error @ TailError::Version(_)) => return Err(error),
            _ => writer.file.write_all_at(&encode_front(&writer.state)?, 0)?,
        }
        Ok(writer)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds the next bytes of the event stream.
    pub fn append(&mut self, records: &[u8]) -> Result<(), TailError> {
        let held = self.state.end - self.state.start;
        self.file.write_all_at(records, RECORDS_OFFSET as u64 + held)?;
        self.state.end += records.len() as u64;
        Ok(())
    }

    /// Drops the records: the trace file now holds the stream up to `offset`. Their room is
    /// used again, since getting new pages is a quarter of the copier's cost.
    pub fn restart_at(&mut self, offset: u64) -> Result<(), TailError> {
        let restarted = TailState { start: offset, end: offset, ..self.state.clone() };
        self.write_slot(&encode_slot(self.sequence.wrapping_add(1), &restarted)?)?;
        self.state = restarted;
        Ok(())
    }

    /// As `restart_at`, and gives the room of the records back to the disk.
    pub fn empty_at(&mut self, offset: u64) -> Result<(), TailError> {
        self.restart_at(offset)?;
        Ok(self.file.set_len(RECORDS_OFFSET as u64)?)
    }

    /// The bytes that the file has for records, whether they are in use or not.
    pub fn room(&self) -> u64 {
        self.file.metadata().map_or(0, |found| found.len().saturating_sub(RECORDS_OFFSET as u64))
    }

    pub fn publish(&mut self) -> Result<(), TailError> {
        self.state.looks = self.state.looks.wrapping_add(1);
        self.write_slot(&encode_slot(self.sequence.wrapping_add(1), &self.state)?)
    }

    fn write_slot(&mut self, slot: &[u8]) -> Result<(), TailError> {
        let sequence = self.sequence.wrapping_add(1);
        self.file.write_all_at(slot, slot_offset(sequence))?;
        self.sequence = sequence;
        Ok(())
    }
}
