//! The opening of a trace: its header, and the first records, which tell whose run it is.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use super::run_key::RunKey;
use crate::fxt::{Format, Header, HeaderError, MAX_HEADER_BYTES, SETUP};

const FIRST_READ_BYTES: usize = 4096;
/// How far the records are looked for behind a ruined header.
const RUINED_HEADER_BYTES: u64 = 4 << 20;
const DOUBLED_BYTES: u64 = 256;
/// Enough for the setup record and the one that may precede it.
pub const FIRST_RECORDS_BYTES: usize = 96;
/// Any file that is shorter than the first block's own header could be the start of a trace.
const TELLING_BYTES: usize = 20;
/// Where the size of the header's blocks stands. FxT writes it last.
const HEADER_SIZE_FIELD: std::ops::Range<usize> = 4..12;

pub struct Opening {
    pub header: Header,
    /// The header was recovered, and does not say how many records there are.
    pub is_ruined: bool,
    /// All that has been read of the file.
    bytes: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum OpeningError {
    #[error("the file is empty")]
    Empty,
    #[error("not an FxT trace, or one that ends at offset {0} in its header")]
    Short(usize),
    #[error(
        "the FxT header is unfinished at offset {0}; the job was killed during its first flush, or is in it now"
    )]
    Unfinished(usize),
    #[error("not an FxT trace, but {0}; unpack it first")]
    Packed(&'static str),
    #[error(transparent)]
    Header(#[from] HeaderError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl OpeningError {
    /// Whether a trace looks like this before or during its first flush.
    pub fn is_unwritten(&self) -> bool {
        match self {
            OpeningError::Empty | OpeningError::Short(_) | OpeningError::Unfinished(_) => true,
            OpeningError::Io(error) => error.kind() == io::ErrorKind::NotFound,
            OpeningError::Packed(_) | OpeningError::Header(_) => false,
        }
    }
}

impl Opening {
    /// Reads a little past the header. The records go on with `records`, and then with the reader.
    pub fn read(reader: &mut impl Read) -> Result<Opening, OpeningError> {
        let mut bytes = Vec::new();
        let (header, is_ruined) = match read_header(reader, &mut bytes) {
            Err(OpeningError::Header(
                error @ (HeaderError::NotFxt | HeaderError::Damaged { .. }),
            )) if Header::may_be_ruined(&bytes) => {
                let _ = reader.take(RUINED_HEADER_BYTES).read_to_end(&mut bytes);
                (Header::recover(&bytes).ok_or(error)?, true)
            }
            outcome => (outcome?, false),
        };
        let wanted = header.events_offset() as usize + FIRST_RECORDS_BYTES;
        let missing = wanted.saturating_sub(bytes.len());
        // An error comes again when the records are read, where it has an offset.
        let _ = reader.take(missing as u64).read_to_end(&mut bytes);
        let mut opening = Opening { header, is_ruined, bytes };
        if !is_ruined && opening.key().is_some() && opening.recording_thread().is_none() {
            let _ = reader.take(FIRST_READ_BYTES as u64).read_to_end(&mut opening.bytes);
            return Ok(opening.past_doubled_block());
        }
        Ok(opening)
    }

    /// The header of the event block may stand twice, so that the run's start comes a little later.
    fn past_doubled_block(self) -> Opening {
        let is_near =
            |found: &Header| found.block_offset.abs_diff(self.header.block_offset) <= DOUBLED_BYTES;
        let recovered = Header::recover(&self.bytes).filter(is_near).map(|header| Opening {
            header,
            is_ruined: true,
            bytes: self.bytes.clone(),
        });
        recovered.filter(|it| it.recording_thread().is_some()).unwrap_or(self)
    }

    /// As `read`, for a file that is not compressed. It leaves the file's position alone.
    pub fn of_file(file: &File) -> Result<Opening, OpeningError> {
        Opening::read(&mut FileFrom { file, offset: 0 })
    }

    /// All that precedes the first record.
    pub fn front(&self) -> &[u8] {
        &self.bytes[..self.header.events_offset() as usize]
    }

    /// The first bytes of the records.
    pub fn records(&self) -> &[u8] {
        &self.bytes[self.header.events_offset() as usize..]
    }

    /// How many bytes of records FxT had declared complete.
    pub fn declared_bytes(&self) -> u64 {
        let size_field = self.bytes[self.header.block_offset as usize..].first_chunk();
        self.header.committed_bytes(size_field.copied().unwrap_or_default())
    }

    /// `None` until the first record has arrived. A file system may show zeros before that.
    pub fn key(&self) -> Option<RunKey> {
        let first = self.header.format.head(self.records())?;
        if first.time == 0 && first.code == 0 {
            return None;
        }
        Some(RunKey {
            host: self.header.host.clone(),
            pid: self.header.pid,
            first_time: first.time,
        })
    }

    /// The thread that began the recording. `None` if the records are not the start of a run.
    pub fn recording_thread(&self) -> Option<u64> {
        recording_thread(self.header.format, self.records())
    }
}

fn read_header(reader: &mut impl Read, bytes: &mut Vec<u8>) -> Result<Header, OpeningError> {
    loop {
        let before = bytes.len();
        // What was read before an error still counts.
        let outcome = reader.take(before.max(FIRST_READ_BYTES) as u64).read_to_end(bytes);
        match Header::parse(bytes) {
            Ok(Some(header)) => return Ok(header),
            Ok(None) => outcome?,
            Err(error) => return Err(packing_of(bytes).map_or(error.into(), OpeningError::Packed)),
        };
        let has_no_size = bytes.get(HEADER_SIZE_FIELD) == Some(&[0; 8]);
        if bytes.len() == before || bytes.len() > MAX_HEADER_BYTES || has_no_size {
            return Err(match bytes.len() {
                0 => OpeningError::Empty,
                length @ ..TELLING_BYTES => OpeningError::Short(length),
                length => OpeningError::Unfinished(length.min(MAX_HEADER_BYTES)),
            });
        }
    }
}

/// The ways of packing a trace that fxtail does not undo.
fn packing_of(bytes: &[u8]) -> Option<&'static str> {
    const SIGNATURES: [(usize, &[u8], &str); 6] = [
        (257, b"ustar", "a tar archive"),
        (0, b"BZh", "a bzip2 file"),
        (0, b"PK\x03\x04", "a zip archive"),
        (0, b"7z\xbc\xaf", "a 7z archive"),
        (0, b"\x04\x22\x4d\x18", "an lz4 file"),
        (0, b"LZIP", "an lzip file"),
    ];
    let holds =
        |offset, magic| bytes.get(offset..).is_some_and(|rest: &[u8]| rest.starts_with(magic));
    SIGNATURES.iter().find(|&&(offset, magic, _)| holds(offset, magic)).map(|&(.., name)| name)
}

/// Reads a file in order with `pread`, so that others may share its handle.
pub(super) struct FileFrom<'a> {
    pub file: &'a File,
    pub offset: u64,
}

impl Read for FileFrom<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// The thread that the setup record names, if these records begin with one.
pub fn recording_thread(format: Format, records: &[u8]) -> Option<u64> {
    let mut setup = records;
    let first = format.head(setup)?;
    if first.code != SETUP {
        setup = setup.get(first.size..)?;
    }
    if format.head(setup)?.code != SETUP {
        return None;
    }
    // It is the second parameter. A record that is cut short still shows the start of a run.
    let word = setup.get(format.head_bytes() + format.word_bytes()..).unwrap_or_default();
    let thread = match format.wide {
        true => word.first_chunk().map(|word| format.u64(*word)),
        false => word.first_chunk().map(|word| format.u32(*word).into()),
    };
    Some(thread.unwrap_or(0))
}
