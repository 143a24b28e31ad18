//! A Paje file that is produced from its first byte at every start: what is there already is
//! checked, and only the rest is appended.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::disk::DiskLimits;

const COMPARED_BYTES: usize = 64 << 10;
/// Paje's number for the end of a link, whose start is on the line before.
const END_LINK: &[u8] = b"19\t";

/// Why a file does not grow.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("the Paje file has reached output.max_size, and ends here")]
    SizeCap,
    #[error("the output disk is full, or down to output.min_free; the Paje file waits for room")]
    DiskFull,
    #[error("cannot write the Paje file, and will try again: {0}")]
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

pub struct PajeFile {
    path: PathBuf,
    file: File,
    limits: DiskLimits,
    /// How much has been checked or written.
    position: u64,
    length: u64,
    /// What differs is known to be wrong. Otherwise it may be all that is left of something.
    may_mend: bool,
}

impl PajeFile {
    pub fn open(path: PathBuf, limits: DiskLimits, may_mend: bool) -> io::Result<PajeFile> {
        let file = open(&path)?;
        Ok(PajeFile { length: file.metadata()?.len(), path, file, limits, position: 0, may_mend })
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    /// Takes the next whole lines. After an error the file still ends with a whole line.
    pub fn put(&mut self, lines: &[u8]) -> Result<(), Stop> {
        let room = self.limits.max_size.saturating_sub(self.position);
        let fitting = within(lines, usize::try_from(room).unwrap_or(usize::MAX));
        let same = self.count_same(fitting)?;
        if same < fitting.len() {
            let whole = within(fitting, same).len();
            let (at, rest) = (self.position + whole as u64, &fitting[whole..]);
            // A daemon that was killed can leave half a line, which is no difference.
            if self.position + (same as u64) < self.length {
                self.cut(at)?;
            }
            let written = match self.limits.has_room(&self.path, rest.len() as u64) {
                true => self.file.write_all_at(rest, at).map_err(Stop::from),
                false => Err(Stop::DiskFull),
            };
            self.length = if written.is_ok() { at + rest.len() as u64 } else { at };
            if written.is_err() {
                self.file.set_len(at)?;
                return written;
            }
        }
        self.position += fitting.len() as u64;
        if fitting.len() < lines.len() { Err(Stop::SizeCap) } else { Ok(()) }
    }

    /// No more lines will come.
    pub fn end(&mut self) -> Result<(), Stop> {
        if self.length > self.position {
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
                return Ok(
                    same + expected.iter().zip(&found[..count]).take_while(|(a, b)| a == b).count()
                );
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
        let (path, kept) = (self.path.display(), kept.display());
        tracing::warn!("{path} is not what its trace gives, so it is written again; see {kept}");
        Ok(())
    }
}

fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options.open(path)
}

/// The lines that fit in `room` bytes, without half a link.
fn within(lines: &[u8], room: usize) -> &[u8] {
    if lines.len() <= room {
        return lines;
    }
    let line_start = |end| memchr::memrchr(b'\n', &lines[..end]).map_or(0, |at| at + 1);
    let end = line_start(room);
    &lines
        [..if lines[end..].starts_with(END_LINK) { line_start(end.saturating_sub(1)) } else { end }]
}
