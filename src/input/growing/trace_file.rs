//! An open trace file, which may be growing, cut short, or overwritten by another run.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

use crate::fxt::{BLOCK_HEADER_BYTES, Header, HeaderError, MAX_HEADER_BYTES};
use crate::input::tail::TailError;
use crate::os::safe_path::SafePath;

/// On all but the largest hosts, this much of a header holds the pid and the start time.
const FRONT_BYTES: usize = 2048;
/// The event block's header, and the head of the first record.
const BLOCK_FRONT_BYTES: usize = BLOCK_HEADER_BYTES + 24;

/// What tells one run from another. Its path and its rank can change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunKey {
    pub host: String,
    pub pid: u32,
    /// The time of the first record, on the recorder's clock.
    pub first_time: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Header(#[from] HeaderError),
    #[error(transparent)]
    Tail(#[from] TailError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Whose bytes the file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Ours,
    /// It has been truncated, and does not show a run yet.
    Blank,
    Replaced,
}

pub(super) struct TraceFile {
    pub file: File,
    pub metadata: Metadata,
    pub standing: Standing,
    pub beginning: Beginning,
    /// How many bytes of records FxT has declared complete, and the file holds.
    pub committed: u64,
    /// How many it holds at all.
    pub held: u64,
}

pub(super) struct Beginning {
    pub header: Header,
    pub key: RunKey,
    front: Vec<u8>,
}

impl TraceFile {
    /// `Ok(None)` means "not yet": the header or the first record is still being written.
    pub fn open(place: &SafePath) -> Result<Option<TraceFile>, OpenError> {
        let file = place.open()?;
        let Some(beginning) = Beginning::read(&file)? else { return Ok(None) };
        let (metadata, standing) = (file.metadata()?, Standing::Ours);
        let mut trace = TraceFile { file, metadata, standing, beginning, committed: 0, held: 0 };
        trace.look()?;
        Ok(Some(trace).filter(|trace| trace.standing == Standing::Ours))
    }

    pub fn look(&mut self) -> io::Result<()> {
        if self.standing == Standing::Replaced {
            return Ok(());
        }
        (self.committed, self.held) = (0, 0);
        let declared = self.beginning.declared_bytes(&self.file)?;
        // FxT appends before it declares, so the length is taken second.
        self.metadata = self.file.metadata()?;
        self.standing = match declared {
            Some(declared) => {
                let events_offset = self.beginning.header.events_offset();
                self.held = self.metadata.len().saturating_sub(events_offset);
                self.committed = declared.min(self.held);
                Standing::Ours
            }
            None => match Beginning::read(&self.file) {
                Ok(Some(now)) if now.key != self.beginning.key => Standing::Replaced,
                Ok(Some(now)) => {
                    self.beginning = now;
                    Standing::Blank
                }
                Err(OpenError::Io(error)) => return Err(error),
                _ => Standing::Blank,
            },
        };
        Ok(())
    }

    /// Reads records. Gives none if the file was overwritten meanwhile.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.beginning.header.events_offset() + offset)?;
        Ok(self.beginning.declared_bytes(&self.file)?.map_or(0, |_| count))
    }
}

impl Beginning {
    fn read(file: &File) -> Result<Option<Beginning>, OpenError> {
        let mut wanted = FRONT_BYTES;
        loop {
            let mut bytes = vec![0; wanted];
            let count = file.read_at(&mut bytes, 0)?;
            bytes.truncate(count);
            if let Some(header) = Header::parse(&bytes)? {
                let records = &bytes[header.events_offset() as usize..];
                if let Some(first) = header.format.head(records) {
                    let key = RunKey {
                        host: header.host.clone(),
                        pid: header.pid,
                        first_time: first.time,
                    };
                    let front = bytes[..FRONT_BYTES.min(header.block_offset as usize)].to_vec();
                    // Zeros are a record that has not arrived.
                    let arrived = first.time != 0 || first.code != 0;
                    return Ok(arrived.then_some(Beginning { header, key, front }));
                }
            }
            // A size of 0 will not be mended by reading on.
            if count < wanted || wanted > MAX_HEADER_BYTES || bytes[4..12] == [0; 8] {
                return Ok(None);
            }
            wanted *= 4;
        }
    }

    /// The event block's size, if the file still begins this way.
    fn declared_bytes(&self, file: &File) -> io::Result<Option<u64>> {
        let (mut block, mut front) = ([0; BLOCK_FRONT_BYTES], [0; FRONT_BYTES]);
        let block_bytes = file.read_at(&mut block, self.header.block_offset)?;
        let front_bytes = file.read_at(&mut front[..self.front.len()], 0)?;
        let records = block.get(BLOCK_HEADER_BYTES..block_bytes).unwrap_or_default();
        let first_time = self.header.format.head(records).map(|first| first.time);
        let same = first_time == Some(self.key.first_time) && front[..front_bytes] == self.front;
        Ok(block.first_chunk().filter(|_| same).map(|size| self.header.committed_bytes(*size)))
    }
}
