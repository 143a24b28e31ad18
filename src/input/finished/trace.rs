//! The records of a trace file that has stopped growing, in order. It may be compressed, or a pipe.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Context;

use super::compression;
use crate::fxt::Header;
use crate::input::opening::{Opening, OpeningError};
use crate::input::pairing::RunMark;
use crate::os::safe_path::SafePath;

/// The path that stands for standard input.
const STANDARD_INPUT: &str = "-";

pub struct StoredTrace {
    pub file: File,
    pub owner: u32,
    pub header: Header,
    /// `None` if the file lacks the beginning of its run.
    pub mark: Option<RunMark>,
    /// The header is that of another process, which wrote the file at the same time.
    pub has_foreign_header: bool,
    /// Everything from the first record on.
    records: Box<dyn Read + Send>,
    /// How many bytes of records the header declares.
    declared: u64,
    delivered: u64,
    progress: Arc<AtomicU64>,
}

impl StoredTrace {
    pub fn open(path: &Path) -> Result<StoredTrace, OpeningError> {
        let file = if path == Path::new(STANDARD_INPUT) {
            File::from(io::stdin().as_fd().try_clone_to_owned()?)
        } else {
            File::open(path)?
        };
        let owner = file.metadata()?.uid();
        let progress = Arc::new(AtomicU64::new(0));
        let counted = CountedFile { file: file.try_clone()?, count: progress.clone() };
        let mut reader = compression::open(counted)?;
        let opening = Opening::read(&mut reader)?;
        let mark = opening
            .recording_thread()
            .and_then(|_| RunMark::of_trace(&opening, owner, &SafePath::named(path.into())));
        let pid = mark.as_ref().map_or(opening.header.pid, |mark| mark.key.pid);
        Ok(StoredTrace {
            file,
            owner,
            mark,
            has_foreign_header: pid != opening.header.pid,
            records: Box::new(io::Cursor::new(opening.records().to_vec()).chain(reader)),
            declared: opening.declared_bytes(),
            delivered: 0,
            progress,
            header: Header { pid, ..opening.header },
        })
    }

    /// Records past the declared size count too: FxT wrote them, and was stopped before it said so.
    pub fn read(&mut self, chunk: &mut [u8], warnings: &mut Vec<String>) -> anyhow::Result<usize> {
        let offset = self.header.events_offset() + self.delivered;
        let count = loop {
            match self.records.read(chunk) {
                Ok(count) => break count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.raw_os_error().is_none() => {
                    warnings.push(format!(
                        "at offset {offset}: the compressed data is cut short or damaged ({error})"
                    ));
                    self.records = Box::new(io::empty());
                    self.declared = self.delivered;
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

    /// Once all is read: what is wrong with the size in the header.
    pub fn size_warning(&self) -> Option<String> {
        let declared = self.declared;
        let found = self.delivered;
        let offset = self.header.events_offset() + declared.min(found);
        if found > declared {
            Some(format!(
                "at offset {offset}: {} bytes lie past the size in the header, and were read; \
                 the job was killed during a flush, or is in one now",
                found - declared
            ))
        } else if found < declared {
            Some(format!(
                "at offset {offset}: the file ends {} bytes short of the size in its header; \
                 it was cut, the disk was full, or two jobs wrote it at once",
                declared - found
            ))
        } else if found == 0 {
            Some(format!(
                "at offset {offset}: no records; the job was killed during its first flush"
            ))
        } else {
            None
        }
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
