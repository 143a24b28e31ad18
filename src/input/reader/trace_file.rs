//! An open trace file, which may be growing, cut short, or overwritten by another run. One that
//! has stopped growing may also be compressed, or a pipe.
//!
//! `look` learns how far the file goes, and `read` gives its records up to there.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use super::unpacker::Unpacker;
use crate::fxt::{BLOCK_HEADER_BYTES, Header, HeaderError};
use crate::input::opening::{Opening, OpeningError};
use crate::input::pairing::RunMark;
use crate::input::run_key::RunKey;
use crate::input::tail::TailError;
use crate::os::safe_path::SafePath;

/// On all but the largest hosts, this much of a header holds the pid and the start time.
const COMPARED_HEADER_BYTES: usize = 2048;
/// The event block's header, and the head of the first record.
const COMPARED_BLOCK_BYTES: usize = BLOCK_HEADER_BYTES + 24;
/// What a compressed file is taken to hold, until its end has been read.
const UNKNOWN_LENGTH: u64 = u64::MAX / 2;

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
enum Contents {
    Ours,
    /// It has been truncated, and does not show a run yet.
    Blank,
    AnotherRun,
}

pub struct TraceFile {
    pub file: File,
    pub metadata: Metadata,
    pub header: Header,
    pub mark: RunMark,
    /// Its records begin with the start of a run. If not, no other file belongs with it.
    pub has_start: bool,
    /// Its header was recovered, so all that the file holds counts as declared.
    pub is_ruined: bool,
    /// How many bytes of records FxT has declared complete. On a full disk, that is more than
    /// the file holds.
    pub declared: u64,
    /// How many bytes of records the file holds.
    pub held: u64,
    contents: Contents,
    /// The first bytes of the header, by which the run is known again.
    front: Vec<u8>,
    pub unpacker: Option<Unpacker>,
}

impl TraceFile {
    /// `Ok(None)` means "not yet": the header or the first record is still being written.
    pub fn open(place: &SafePath) -> Result<Option<TraceFile>, OpenError> {
        let file = place.open()?;
        let metadata = file.metadata()?;
        let Some(opening) = read_opening(&file)? else { return Ok(None) };
        let Some(mark) = RunMark::of_trace(&opening, metadata.uid(), place) else {
            return Ok(None);
        };
        let mut trace = TraceFile::new(file, metadata, opening, mark);
        trace.look()?;
        Ok(trace.is_ours().then_some(trace))
    }

    /// For a trace that is taken as it is now, however little it holds.
    pub fn open_finished(
        file: File,
        place: &SafePath,
        window_bytes: u64,
    ) -> Result<TraceFile, OpeningError> {
        let metadata = file.metadata()?;
        let (opening, unpacker) = match metadata.is_file().then(|| Opening::of_file(&file)) {
            Some(Ok(opening)) => (opening, None),
            _ => {
                let (opening, unpacker) = Unpacker::open(file.try_clone()?, window_bytes)?;
                (opening, Some(unpacker))
            }
        };
        let header = &opening.header;
        let owner = metadata.uid();
        let of_run =
            opening.recording_thread().and_then(|_| RunMark::of_trace(&opening, owner, place));
        let has_start = of_run.is_some();
        let key = opening.key().unwrap_or(RunKey {
            host: header.host.clone(),
            pid: header.pid,
            first_time: 0,
        });
        let mark = of_run.unwrap_or(RunMark { key, format: header.format, owner });
        let mut trace =
            TraceFile { has_start, unpacker, ..TraceFile::new(file, metadata, opening, mark) };
        trace.look()?;
        Ok(trace)
    }

    fn new(file: File, metadata: Metadata, opening: Opening, mark: RunMark) -> TraceFile {
        TraceFile {
            file,
            metadata,
            mark,
            has_start: true,
            is_ruined: opening.is_ruined,
            declared: if opening.is_ruined { UNKNOWN_LENGTH } else { opening.declared_bytes() },
            held: UNKNOWN_LENGTH,
            contents: Contents::Ours,
            front: compared_front(&opening),
            header: opening.header,
            unpacker: None,
        }
    }

    /// Whether the file held the run at the last look.
    pub fn is_ours(&self) -> bool {
        self.contents == Contents::Ours
    }

    /// Whether another run has overwritten the file.
    pub fn is_replaced(&self) -> bool {
        self.contents == Contents::AnotherRun
    }

    /// How many bytes of records are declared complete, and in the file.
    pub fn committed(&self) -> u64 {
        self.declared.min(self.held)
    }

    pub fn look(&mut self) -> io::Result<()> {
        if self.is_replaced() || self.unpacker.is_some() {
            return Ok(());
        }
        self.declared = 0;
        self.held = 0;
        let declared = self.read_declared()?;
        // FxT appends before it declares, so the length is taken second.
        self.metadata = self.file.metadata()?;
        match declared {
            Some(declared) => {
                self.held = self.metadata.len().saturating_sub(self.header.events_offset());
                self.declared = if self.is_ruined { self.held } else { declared };
                self.contents = Contents::Ours;
            }
            None => self.contents = self.reopen()?,
        }
        Ok(())
    }

    /// Reads records. Gives none if the file was overwritten meanwhile.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.header.events_offset() + offset)?;
        Ok(self.read_declared()?.map_or(0, |_| count))
    }

    /// As `read`, also for a file that can only be read in order. Its end then tells what it holds.
    pub(super) fn read_on(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(unpacker) = &mut self.unpacker else { return self.read(offset, buffer) };
        let count = unpacker.read(offset, buffer)?;
        if count == 0 {
            self.held = unpacker.position;
        }
        Ok(count)
    }

    /// Finds out what a file holds that no longer begins as it did.
    fn reopen(&mut self) -> io::Result<Contents> {
        let opening = match read_opening(&self.file) {
            Ok(Some(opening)) => opening,
            Err(OpenError::Io(error)) => return Err(error),
            _ => return Ok(Contents::Blank),
        };
        match opening.key() {
            Some(key) if key != self.mark.key => return Ok(Contents::AnotherRun),
            // The same run is being written again, perhaps under another header.
            Some(_) => {
                self.front = compared_front(&opening);
                self.is_ruined = opening.is_ruined;
                self.header = opening.header;
            }
            None => {}
        }
        Ok(Contents::Blank)
    }

    /// The event block's size, if the file still begins as it did.
    fn read_declared(&self) -> io::Result<Option<u64>> {
        let mut block = [0; COMPARED_BLOCK_BYTES];
        let block_bytes = self.file.read_at(&mut block, self.header.block_offset)?;
        let mut front = [0; COMPARED_HEADER_BYTES];
        let front_bytes = self.file.read_at(&mut front[..self.front.len()], 0)?;
        let records = block.get(BLOCK_HEADER_BYTES..block_bytes).unwrap_or_default();
        let first_time = self.header.format.head(records).map_or(0, |first| first.time);
        if first_time != self.mark.key.first_time || front[..front_bytes] != self.front {
            return Ok(None);
        }
        Ok(block.first_chunk().map(|size| self.header.committed_bytes(*size)))
    }
}

fn read_opening(file: &File) -> Result<Option<Opening>, OpenError> {
    match Opening::of_file(file) {
        Ok(opening) => Ok(Some(opening)),
        Err(OpeningError::Io(error)) => Err(error.into()),
        Err(OpeningError::Header(error)) => Err(error.into()),
        Err(OpeningError::Packed(_)) => Err(HeaderError::NotFxt.into()),
        Err(OpeningError::Empty | OpeningError::Short(_) | OpeningError::Unfinished(_)) => Ok(None),
    }
}

fn compared_front(opening: &Opening) -> Vec<u8> {
    let length = COMPARED_HEADER_BYTES.min(opening.header.block_offset as usize);
    opening.front()[..length].to_vec()
}
