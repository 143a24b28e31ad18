//! The layout of a checkpoint file. Numbers are little-endian.
//!
//! | Bytes | Content |
//! |---|---|
//! | 18 | `fxtail checkpoint\n` |
//! | 4 | the version |
//! | 3 × 12 | the length (8) and CRC-32 (4) of each section |
//! | | the head, as JSON |
//! | | the pipeline's state, compressed: a cache, or a `Base` |
//! | | the writers of the output files, compressed; empty in a base |

use std::io::{self, ErrorKind, Read};

use super::{CheckpointError, CheckpointHead, damaged};
use crate::base::MAX_OFFSET;
use crate::text::printable;

const MAGIC: &[u8; 18] = b"fxtail checkpoint\n";
const VERSION: u32 = 2;
const SECTIONS: usize = 3;
const SECTION_ENTRY_BYTES: usize = 12;
const PREAMBLE_BYTES: usize = MAGIC.len() + 4 + SECTIONS * SECTION_ENTRY_BYTES;
/// The head holds a checksum for each megabyte of a job's buffer, which can have gigabytes.
const MAX_HEAD_BYTES: u64 = 4 << 20;
/// More than a pipeline gives.
const MAX_WARNINGS: usize = 64;

#[derive(Clone, Copy)]
pub struct Section {
    pub offset: u64,
    pub length: u64,
    checksum: u32,
}

pub struct Sections {
    pub version: u32,
    pub state: Section,
    pub writers: Section,
}

impl Section {
    /// Checks the bytes that should be this section.
    pub fn verify(&self, mut bytes: impl Read) -> Result<(), CheckpointError> {
        let mut checksum = crc32fast::Hasher::new();
        let mut length = 0;
        let mut buffer = vec![0; 64 << 10];
        while let count @ 1.. = bytes.read(&mut buffer)? {
            checksum.update(&buffer[..count]);
            length += count as u64;
        }
        if length < self.length {
            Err(damaged("it is cut short"))
        } else if checksum.finalize() != self.checksum {
            Err(damaged("a wrong checksum"))
        } else {
            Ok(())
        }
    }
}

/// All that precedes the state.
pub fn encode_front(head: &CheckpointHead, [state, writers]: [&[u8]; 2]) -> io::Result<Vec<u8>> {
    let head = serde_json::to_vec(head)?;
    let mut front = [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
    for section in [head.as_slice(), state, writers] {
        front.extend((section.len() as u64).to_le_bytes());
        front.extend(crc32fast::hash(section).to_le_bytes());
    }
    front.extend(head);
    Ok(front)
}

pub fn decode_front(file: &mut impl Read) -> Result<(CheckpointHead, Sections), CheckpointError> {
    match read_array(file) {
        Ok(magic) if magic == *MAGIC => {}
        Ok(_) | Err(CheckpointError::Damaged(_)) => return Err(CheckpointError::NotCheckpoint),
        Err(error) => return Err(error),
    }
    let version = u32::from_le_bytes(read_array(file)?);
    if !(1..=VERSION).contains(&version) {
        return Err(CheckpointError::Version(version));
    }
    let mut offset = PREAMBLE_BYTES as u64;
    let mut next_section = || {
        let length = u64::from_le_bytes(read_array(file)?).min(MAX_OFFSET);
        let section = Section { offset, length, checksum: u32::from_le_bytes(read_array(file)?) };
        offset += length;
        Ok::<_, CheckpointError>(section)
    };
    let head = next_section()?;
    let layout = Sections { version, state: next_section()?, writers: next_section()? };
    let mut text = Vec::new();
    file.take(head.length.min(MAX_HEAD_BYTES)).read_to_end(&mut text)?;
    head.verify(text.as_slice())?;
    let mut head: CheckpointHead =
        serde_json::from_slice(&text).map_err(|_| damaged("its head is unreadable"))?;
    if head.position > MAX_OFFSET {
        return Err(damaged("an impossible position"));
    }
    head.warnings.truncate(MAX_WARNINGS);
    for warning in &mut head.warnings {
        *warning = printable(warning).into();
    }
    Ok((head, layout))
}

fn read_array<const N: usize>(file: &mut impl Read) -> Result<[u8; N], CheckpointError> {
    let mut bytes = [0; N];
    match file.read_exact(&mut bytes) {
        Ok(()) => Ok(bytes),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(damaged("it is cut short")),
        Err(error) => Err(error.into()),
    }
}
