//! Finds the tail file that continues a trace, and the trace that a tail file continues.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::fxt::Header;
use crate::input::tail::{self, ProcessState, State, Tail, TailError};

pub struct TailFile {
    pub path: PathBuf,
    pub state: State,
    reader: Tail,
}

impl TailFile {
    /// `None` for any other kind of file. A pipe is left unread.
    pub fn open(path: &Path) -> Result<Option<TailFile>, TailError> {
        if !path.is_file() {
            return Ok(None);
        }
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let mut magic = [0; tail::MAGIC.len()];
        if file.read_exact_at(&mut magic, 0).is_err() || magic != *tail::MAGIC {
            return Ok(None);
        }
        let reader = Tail::new(file);
        let state = reader.state()?.ok_or(TailError::Damaged("it is cut short"))?;
        Ok(Some(TailFile { path: path.into(), state, reader }))
    }

    /// Where the tail of the run in this trace would be.
    pub fn path_for(trace: &Path, header: &Header, first_time: u64) -> PathBuf {
        let name = tail::name_of(&header.host, header.pid, first_time);
        let linked = trace.is_symlink().then(|| trace.canonicalize().ok()).flatten();
        linked.as_deref().unwrap_or(trace).with_file_name(name)
    }

    /// The latest run that was to write this trace, and had flushed nothing.
    pub fn latest_unflushed(trace: &Path) -> Option<TailFile> {
        let folder = trace.parent().filter(|folder| *folder != Path::new(""));
        let entries = fs::read_dir(folder.unwrap_or(".".as_ref())).ok()?.flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
            .filter(|entry| tail::is_tail_name(&entry.file_name()))
            .filter_map(|entry| Self::open(&trace.with_file_name(entry.file_name())).ok()?)
            .filter(|tail| tail.state.start == 0 && tail.trace_path() == trace)
            .filter(|tail| !trace.exists() || tail.goes_with(trace))
            .max_by(|a, b| a.state.start_time.total_cmp(&b.state.start_time))
    }

    pub fn trace_path(&self) -> PathBuf {
        self.state.trace_path(&self.path)
    }

    /// In a shared folder, one user's file must not add to another's trace, nor lead to it.
    pub fn goes_with(&self, trace: &Path) -> bool {
        let owner = |path: &Path| path.metadata().map(|found| found.uid()).ok();
        owner(&self.path) == owner(trace)
    }

    /// Whether this header is the same run's, for a trace that has lost its first record.
    pub fn shares(&self, header: &Header) -> bool {
        let own = self.state.header();
        (&own.host, own.pid) == (&header.host, header.pid)
            && own.start_time.abs_diff(header.start_time) <= 1
    }

    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, TailError> {
        self.reader.read(&self.state, offset, buffer)
    }

    /// Up to when the job is known to have recorded nothing beyond `offset`.
    pub fn known_until(&self, offset: u64) -> Option<u64> {
        let state = &self.state;
        state.look.monotonic.filter(|_| offset == state.end && state.job != ProcessState::Closed)
    }
}
