//! How much a job has flushed to its trace file.

use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use super::buffer::Setup;
use crate::fxt::{BLOCK_HEADER_BYTES, Header, MAX_HEADER_BYTES};

pub struct Trace {
    file: File,
    header: Header,
    pub first_time: u64,
}

impl Trace {
    /// The file at `path`, if it holds the beginning of a recording by process `pid`.
    pub fn open(path: &Path, pid: u32) -> Option<Trace> {
        if !path.metadata().ok()?.is_file() {
            return None;
        }
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        let header = read_header(&file).filter(|header| header.pid == pid)?;
        let first_time = read_progress(&file, &header)?.0.first_time;
        Some(Trace { file, header, first_time })
    }

    /// The trace of a run that may have changed the rank in its name since `path` was read.
    pub fn find(path: &Path, pid: u32, first_time: u64) -> Option<Trace> {
        let open = |path: &Path| Self::open(path, pid).filter(|it| it.first_time == first_time);
        open(path).or_else(|| {
            let name = path.file_name()?.as_bytes();
            let stem = &name[..=memchr::memrchr(b'_', name)?];
            let entries = fs::read_dir(path.parent()?).ok()?.flatten();
            let ranks = entries.filter(|entry| entry.file_name().as_bytes().starts_with(stem));
            ranks.map(|entry| entry.path()).find_map(|path| open(&path))
        })
    }

    /// The bytes of records that FxT has declared complete; `None` if another run has the file now.
    pub fn committed(&self) -> Option<u64> {
        let (setup, committed) = read_progress(&self.file, &self.header)?;
        (setup.first_time == self.first_time).then_some(committed)
    }

    /// Whether the stream up to `end` is in the file. On a full disk, FxT declares more than that.
    pub fn holds(&self, end: u64) -> bool {
        let length = self.metadata().map_or(0, |found| found.len());
        self.committed().is_some_and(|committed| committed >= end)
            && length >= self.header.events_offset() + end
    }

    pub fn metadata(&self) -> Option<Metadata> {
        self.file.metadata().ok()
    }
}

fn read_header(file: &File) -> Option<Header> {
    let mut bytes = vec![0; 1 << 16];
    loop {
        let count = file.read_at(&mut bytes, 0).ok()?;
        match Header::parse(&bytes[..count]).ok()? {
            None if count == bytes.len() && count <= MAX_HEADER_BYTES => bytes.resize(count * 4, 0),
            header => return header,
        }
    }
}

fn read_progress(file: &File, header: &Header) -> Option<(Setup, u64)> {
    let mut bytes = [0; BLOCK_HEADER_BYTES + Setup::BYTES];
    file.read_exact_at(&mut bytes, header.block_offset).ok()?;
    let committed = header.committed_bytes(*bytes.first_chunk()?);
    Some((Setup::parse(&bytes[BLOCK_HEADER_BYTES..])?, committed))
}
