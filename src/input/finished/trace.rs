//! The records of a trace file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, bail};

use super::compression;
use crate::fxt::{Header, MAX_HEADER_BYTES, SETUP};

/// Enough for the setup record and the one that may precede it.
const OPENING_BYTES: usize = 96;

pub struct TraceFile {
    pub header: Header,
    /// The time of the first record, if the file has the beginning of its run.
    pub first_time: Option<u64>,
    /// Everything from the first record on.
    events: Box<dyn Read + Send>,
    /// How many bytes of records the header declares.
    declared: u64,
    delivered: u64,
    progress: Arc<AtomicU64>,
}

impl TraceFile {
    pub fn open(path: &Path) -> anyhow::Result<TraceFile> {
        let progress = Arc::new(AtomicU64::new(0));
        let mut reader =
            compression::open(Counted { file: File::open(path)?, count: progress.clone() })?;
        let mut start = Vec::new();
        let header = loop {
            let wanted = start.len().max(4096) as u64;
            // What was read before an error still counts; the error comes again with the records.
            let before = start.len();
            let outcome = reader.by_ref().take(wanted).read_to_end(&mut start);
            match Header::parse(&start)? {
                Some(header) => break header,
                None if start.len() > before && start.len() <= MAX_HEADER_BYTES => _ = outcome?,
                None if outcome.map(|_| start.is_empty())? => bail!("the file is empty"),
                None if start.len() < 20 => bail!(
                    "not an FxT trace, or one that ends at offset {} in its header",
                    start.len()
                ),
                None => bail!(
                    "the FxT header is unfinished at offset {}; the job was killed during its first flush, or is in it now",
                    start.len().min(MAX_HEADER_BYTES)
                ),
            }
        };
        let size_field =
            start[header.block_offset as usize..].first_chunk().copied().unwrap_or_default();
        start.drain(..header.events_offset() as usize);
        // As above, an error comes again.
        let _ = reader.by_ref().take(OPENING_BYTES as u64).read_to_end(&mut start);
        let head_at = |offset| header.format.head(start.get(offset..)?);
        let first = head_at(0).filter(|first| {
            first.code == SETUP || head_at(first.size).is_some_and(|second| second.code == SETUP)
        });
        Ok(TraceFile {
            first_time: first.map(|first| first.time),
            declared: header.committed_bytes(size_field),
            header,
            events: Box::new(io::Cursor::new(start).chain(reader)),
            delivered: 0,
            progress,
        })
    }

    /// Records past the declared size count too: FxT wrote them, and was stopped before it said so.
    pub fn read(&mut self, chunk: &mut [u8], warnings: &mut Vec<String>) -> anyhow::Result<usize> {
        let offset = self.header.events_offset() + self.delivered;
        let count = loop {
            match self.events.read(chunk) {
                Ok(count) => break count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.raw_os_error().is_none() => {
                    warnings.push(format!(
                        "at offset {offset}: the compressed data is cut short or damaged ({error})"
                    ));
                    (self.events, self.declared) = (Box::new(io::empty()), self.delivered);
                    break 0;
                }
                Err(error) => return Err(error).with_context(|| format!("at offset {offset}")),
            }
        };
        self.delivered += count as u64;
        Ok(count)
    }

    /// How many bytes of the file, as it is stored, have been read.
    pub fn progress(&self) -> u64 {
        self.progress.load(Ordering::Relaxed)
    }

    pub fn check_size(&self, warnings: &mut Vec<String>) {
        let (declared, found) = (self.declared, self.delivered);
        let offset = self.header.events_offset() + declared.min(found);
        if found > declared {
            warnings.push(format!(
                "at offset {offset}: {} bytes lie past the size in the header, and were read; \
                 the job was killed during a flush, or is in one now",
                found - declared
            ));
        } else if found < declared {
            warnings.push(format!(
                "at offset {offset}: the file ends {} bytes short of the size in its header; \
                 it was cut, the disk was full, or two jobs wrote it at once",
                declared - found
            ));
        } else if found == 0 {
            warnings.push(format!(
                "at offset {offset}: no records; the job was killed during its first flush"
            ));
        }
    }
}

struct Counted {
    file: File,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file
            .read(buffer)
            .inspect(|&count| _ = self.count.fetch_add(count as u64, Ordering::Relaxed))
    }
}
