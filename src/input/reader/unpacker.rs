//! The records of a trace that can only be read in order: a compressed one, or a pipe.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::input::compression;
use crate::input::opening::{Opening, OpeningError};

pub struct Unpacker {
    /// Everything from `position` on.
    records: Box<dyn Read + Send>,
    pub position: u64,
    /// Why the records end early.
    pub damage: Option<io::Error>,
    stored_bytes: Arc<AtomicU64>,
}

impl Unpacker {
    pub fn open(file: File, window_bytes: u64) -> Result<(Opening, Unpacker), OpeningError> {
        let stored_bytes = Arc::<AtomicU64>::default();
        let counted = CountedFile { file, count: stored_bytes.clone() };
        let mut unpacked = compression::open_within(counted, window_bytes)?;
        let opening = Opening::read(&mut unpacked)?;
        let records = Box::new(io::Cursor::new(opening.records().to_vec()).chain(unpacked));
        Ok((opening, Unpacker { records, position: 0, damage: None, stored_bytes }))
    }

    /// Reads at an offset that is not before `position`. Gives 0 at the end.
    pub fn read(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let skipped = offset.saturating_sub(self.position).min(buffer.len() as u64) as usize;
            let wanted = if skipped > 0 { skipped } else { buffer.len() };
            let count = match self.records.read(&mut buffer[..wanted]) {
                Ok(count) => count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if error.raw_os_error().is_some() => return Err(error),
                Err(damage) => {
                    self.damage = Some(damage);
                    0
                }
            };
            self.position += count as u64;
            if skipped == 0 || count == 0 {
                return Ok(count);
            }
        }
    }

    /// How many bytes of the file, as it is stored, have been read.
    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes.load(Ordering::Relaxed)
    }
}

struct CountedFile {
    file: File,
    count: Arc<AtomicU64>,
}

impl Read for CountedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.count.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
