//! An output file that is produced again from a checkpoint, or from its first byte, at every
//! start. What it holds beyond that place is checked, and only the rest is appended.
//!
//! After `open` and perhaps `resume_at`, it takes `put`s, and then an `end`.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::disk::DiskLimits;
use crate::export::OutputKind;
use crate::input::checkpoint::OutputMark;
use crate::os::disk::KnownRoom;

const COMPARED_BYTES: usize = 64 << 10;
/// A checkpoint knows its file again by this many last bytes.
const MARKED_BYTES: u64 = 4096;
/// Other ranks and jobs write to the same disk, so our own next lines are no measure of the need.
const ROOM_FOR_ALL_WRITERS: u64 = 1 << 30;
/// Paje's number for the end of a link, whose start is on the line before.
const END_LINK: &[u8] = b"19\t";

/// Why the output files do not grow for now.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("the output disk is full, or down to output.min_free; the Paje file waits for room")]
    DiskFull,
    #[error("cannot write to the output folder, and will try again: {0}")]
    Failed(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Stop {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Stop::DiskFull,
            _ => Stop::Failed(error),
        }
    }
}

pub struct GrowingFile {
    pub kind: OutputKind,
    pub path: PathBuf,
    pub file: File,
    limits: DiskLimits,
    /// The room above the floor.
    room: Option<KnownRoom>,
    /// How much has been checked or written.
    position: u64,
    length: u64,
    /// What differs is known to be wrong. Otherwise it may be all that is left of something.
    may_mend: bool,
    pub is_capped: bool,
}

impl GrowingFile {
    pub fn open(
        path: PathBuf,
        kind: OutputKind,
        limits: DiskLimits,
        may_mend: bool,
    ) -> io::Result<GrowingFile> {
        let file = open(&path)?;
        let length = file.metadata()?.len();
        Ok(GrowingFile {
            kind,
            path,
            file,
            limits,
            room: None,
            position: 0,
            length,
            may_mend,
            is_capped: false,
        })
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    /// How far the file has come, for a checkpoint.
    pub fn mark(&self) -> io::Result<OutputMark> {
        Ok(OutputMark {
            name: self.kind.file_name().into(),
            bytes: self.position,
            checksum: self.checksum_before(self.position)?,
            is_capped: self.is_capped,
            max_size: self.limits.max_size,
        })
    }

    /// Whether the file can go on from where a checkpoint left it.
    pub fn fits(&self, mark: &OutputMark) -> bool {
        mark.name == self.kind.file_name()
            && mark.bytes <= self.length
            && (!mark.is_capped || mark.max_size == self.limits.max_size)
            && self.checksum_before(mark.bytes).is_ok_and(|found| found == mark.checksum)
    }

    pub fn resume_at(&mut self, mark: &OutputMark) {
        self.position = mark.bytes;
        self.is_capped = mark.is_capped;
    }

    fn checksum_before(&self, end: u64) -> io::Result<u32> {
        let start = end.saturating_sub(MARKED_BYTES);
        let mut bytes = vec![0; (end - start) as usize];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(crc32fast::hash(&bytes))
    }

    /// Takes the next whole lines or packets, as far as the file stays within `cap`. After an
    /// error it still ends with a whole one.
    pub fn put(&mut self, lines: &[u8], cap: u64) -> Result<(), Stop> {
        if self.is_capped {
            return Ok(());
        }
        let room = usize::try_from(cap.saturating_sub(self.position)).unwrap_or(usize::MAX);
        let fitting = self.whole_within(lines, room);
        let same = self.count_same(fitting)?;
        if same < fitting.len() {
            let whole = self.whole_within(fitting, same).len();
            let at = self.position + whole as u64;
            // A daemon that was killed can leave half a line, which is no difference.
            if self.position + (same as u64) < self.length {
                self.cut(at)?;
            }
            self.append(&fitting[whole..], at)?;
        }
        self.position += fitting.len() as u64;
        self.is_capped = fitting.len() < lines.len();
        Ok(())
    }

    fn append(&mut self, lines: &[u8], at: u64) -> Result<(), Stop> {
        let written = match self.has_room(lines.len() as u64) {
            true => self.file.write_all_at(lines, at).map_err(Stop::from),
            false => Err(Stop::DiskFull),
        };
        if written.is_ok() {
            self.length = at + lines.len() as u64;
        } else {
            self.length = at;
            self.file.set_len(at)?;
        }
        written
    }

    fn has_room(&mut self, bytes: u64) -> bool {
        let now = Instant::now();
        let known = self.room.filter(|room| room.vouches_for(ROOM_FOR_ALL_WRITERS, now));
        let ask = || KnownRoom { free: self.limits.room(&self.path), asked: now };
        self.room.insert(known.unwrap_or_else(ask)).free >= bytes
    }

    /// No more lines will come.
    pub fn end(&mut self) -> Result<(), Stop> {
        if self.length > self.position && !self.is_capped {
            self.cut(self.position)?;
        }
        Ok(())
    }

    /// How many of these next bytes the file holds already.
    fn count_same(&self, bytes: &[u8]) -> io::Result<usize> {
        let held = bytes.len().min(self.length.saturating_sub(self.position) as usize);
        let mut found = vec![0; held.min(COMPARED_BYTES)];
        let mut same = 0;
        for expected in bytes[..held].chunks(COMPARED_BYTES) {
            let count =
                self.file.read_at(&mut found[..expected.len()], self.position + same as u64)?;
            if found[..count] != *expected {
                let agreeing = expected.iter().zip(&found[..count]).take_while(|(a, b)| a == b);
                return Ok(same + agreeing.count());
            }
            same += count;
        }
        Ok(same)
    }

    fn cut(&mut self, length: u64) -> Result<(), Stop> {
        if !self.may_mend {
            self.keep_aside()?;
            self.may_mend = true;
        }
        self.file.set_len(length)?;
        self.length = length;
        Ok(())
    }

    fn keep_aside(&self) -> Result<(), Stop> {
        if !self.limits.has_room(&self.path, self.length) {
            return Err(Stop::DiskFull);
        }
        let mut names = (1u32..).map(|n| self.path.with_added_extension(format!("kept-{n}")));
        let kept = names.find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
        let copied = io::copy(&mut (&self.file).take(self.length), &mut open(&kept)?);
        if let Err(error) = copied {
            std::fs::remove_file(&kept)?;
            return Err(error.into());
        }
        tracing::warn!(
            "{} is not what its trace gives, so it is written again; see {}",
            self.path.display(),
            kept.display()
        );
        Ok(())
    }

    /// As much of these as fits in `room` bytes, and leaves the file readable.
    fn whole_within<'a>(&self, lines: &'a [u8], room: usize) -> &'a [u8] {
        if lines.len() <= room {
            return lines;
        } else if self.kind != OutputKind::Paje {
            return &[];
        }
        let line_start = |end| memchr::memrchr(b'\n', &lines[..end]).map_or(0, |at| at + 1);
        let end = line_start(room);
        let splits_link = lines[end..].starts_with(END_LINK);
        &lines[..if splits_link { line_start(end.saturating_sub(1)) } else { end }]
    }
}

fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options.open(path)
}
