//! The records of a trace file that has stopped growing, in order. It may be compressed, or a pipe.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Context;

use crate::fxt::Header;
use crate::input::causes;
use crate::input::compression;
use crate::input::opening::{Opening, OpeningError};
use crate::input::pairing::RunMark;
use crate::input::trimmed;
use crate::os::disk;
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
    /// It is a plain file, in which any record can be reached at once.
    can_seek: bool,
    /// How many bytes of records the header declares.
    pub declared: u64,
    delivered: u64,
    /// The records up to here were read into memory in one go.
    read_ahead_to: u64,
    progress: Arc<AtomicU64>,
}

impl StoredTrace {
    pub fn open(path: &Path) -> Result<StoredTrace, OpeningError> {
        let file = if path == Path::new(STANDARD_INPUT) {
            File::from(io::stdin().as_fd().try_clone_to_owned()?)
        } else {
            File::open(path)?
        };
        let metadata = file.metadata()?;
        let owner = metadata.uid();
        let can_seek = metadata.is_file() && Opening::of_file(&file).is_ok();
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
            can_seek,
            delivered: 0,
            read_ahead_to: 0,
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

    /// Goes on to a later position among the records.
    pub fn skip_to(&mut self, position: u64) -> io::Result<()> {
        if self.can_seek {
            let mut file = self.file.try_clone()?;
            let offset = file.seek(SeekFrom::Start(self.header.events_offset() + position))?;
            self.progress.store(offset, Ordering::Relaxed);
            self.records = Box::new(CountedFile { file, count: self.progress.clone() });
        } else {
            let mut skipped = self.records.by_ref().take(position - self.delivered);
            io::copy(&mut skipped, &mut io::sink())?;
        }
        self.delivered = position;
        self.read_ahead_to = 0;
        Ok(())
    }

    /// Having read into the hole of a trimmed trace, goes on to its end: it can span terabytes.
    /// Returns how many bytes that skips.
    pub fn skip_hole(&mut self) -> io::Result<u64> {
        let events_offset = self.header.events_offset();
        let start = trimmed::hole_start(events_offset);
        let offset = events_offset + self.delivered;
        if !self.can_seek || offset < start + trimmed::HOLE_UNIT {
            return Ok(0);
        }
        let skipped = disk::end_of_hole(&self.file, start).unwrap_or(start).saturating_sub(offset);
        if skipped > 0 {
            self.skip_to(self.delivered + skipped)?;
        }
        Ok(skipped)
    }

    /// Takes the next bytes into memory, where no hole can reach them.
    pub fn read_ahead(&mut self, bytes: u64) {
        let mut rest = std::mem::replace(&mut self.records, Box::new(io::empty()));
        let mut ahead = Vec::new();
        // An error comes again when reading gets there.
        let _ = rest.by_ref().take(bytes).read_to_end(&mut ahead);
        self.read_ahead_to = self.delivered + ahead.len() as u64;
        self.records = Box::new(io::Cursor::new(ahead).chain(rest));
    }

    /// Whether the last bytes came from memory.
    pub fn is_reading_ahead(&self) -> bool {
        self.delivered <= self.read_ahead_to
    }

    /// How many bytes of the file, as it is stored, have been read.
    pub fn progress(&self) -> u64 {
        self.progress.load(Ordering::Relaxed)
    }

    /// Once all is read: what is wrong with the size in the header.
    pub fn size_warning(&self, disk_is_full: bool) -> Option<String> {
        let declared = self.declared;
        let found = self.delivered;
        let offset = self.header.events_offset() + declared.min(found);
        if disk_is_full && found != declared {
            Some(causes::full_disk_at(self.header.events_offset() + found))
        } else if found > declared {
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
