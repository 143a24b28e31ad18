//! Opens a run's files, and keeps up with them as they appear, move and are trimmed.

use std::fmt::Display;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use super::RunReader;
use crate::fxt::Header;
use crate::input::pairing::{RunMark, TailFile};
use crate::input::reader::{Checksums, OpenError, TraceFile};
use crate::input::tail::{self, ProcessState, TailError, TailState};
use crate::input::trimmed;
use crate::os::host;
use crate::os::safe_path::SafePath;

const SEARCH_INTERVAL: Duration = Duration::from_millis(500);

impl RunReader {
    /// Opens a trace or a tail file, and the other if it is there. `Ok(None)` means "not yet".
    pub fn open(place: &SafePath) -> Result<Option<RunReader>, OpenError> {
        let opened = if tail::is_tail_name(place.name()) {
            Self::from_tail(place)
        } else {
            Self::from_trace(place)
        };
        let Some(mut reader) = opened? else { return Ok(None) };
        reader.find_other_file();
        reader.find_base();
        if let Some(trace) = &reader.trace {
            reader.header = Header { pid: reader.key.pid, ..trace.header.clone() };
        }
        if let Some(state) = reader.tail() {
            reader.start_time = state.start_time;
        }
        Ok(Some(reader))
    }

    /// For a trace that is taken as it is now. Its tail file is looked for, unless it is given.
    pub fn of_finished_trace(
        place: SafePath,
        trace: TraceFile,
        tail: Option<TailFile>,
    ) -> RunReader {
        let header = Header { pid: trace.mark.key.pid, ..trace.header.clone() };
        let has_start = trace.has_start;
        let finished = Self::finished(trace.mark.clone(), header, place);
        let mut reader = RunReader { trace: Some(trace), tail, ..finished };
        if has_start {
            reader.find_other_file();
            reader.find_base();
        }
        reader
    }

    /// The same for a run that has left only its tail file.
    pub fn of_finished_tail(place: SafePath, tail: TailFile) -> RunReader {
        let finished = Self::finished(tail.mark(), tail.state.header(), place);
        RunReader { tail: Some(tail), ..finished }
    }

    fn finished(mark: RunMark, header: Header, place: SafePath) -> RunReader {
        RunReader {
            start_time: header.start_time as f64,
            closed: true,
            ..Self::new(mark, header, place)
        }
    }

    fn from_tail(place: &SafePath) -> Result<Option<RunReader>, OpenError> {
        let tail = match TailFile::open(place.clone()) {
            Ok(Some(tail)) => tail,
            Ok(None) => return Ok(None),
            Err(TailError::Io(error)) => return Err(error.into()),
            Err(error) => return Err(error.into()),
        };
        let reader = Self::new(tail.mark(), tail.state.header(), tail.trace_place());
        Ok(Some(RunReader { tail: Some(tail), ..reader }))
    }

    fn from_trace(place: &SafePath) -> Result<Option<RunReader>, OpenError> {
        let Some(trace) = TraceFile::open(place)? else { return Ok(None) };
        let reader = Self::new(trace.mark.clone(), trace.header.clone(), place.clone());
        Ok(Some(RunReader { trace: Some(trace), ..reader }))
    }

    fn new(mark: RunMark, header: Header, place: SafePath) -> RunReader {
        RunReader {
            start_time: host::start_time(&mark.key.host, header.start_time, mark.key.first_time),
            key: mark.key,
            header,
            owner: mark.owner,
            place,
            trace: None,
            tail: None,
            base: None,
            base_position: 0,
            searched: Instant::now(),
            position: 0,
            checksums: Checksums::default(),
            blocked: false,
            blocked_since: None,
            closed: false,
            unusable_files: Vec::new(),
        }
    }

    pub fn mark(&self) -> RunMark {
        RunMark { key: self.key.clone(), format: self.header.format, owner: self.owner }
    }

    /// Sees what the files hold now.
    pub fn look(&mut self) -> Result<(), OpenError> {
        self.blocked = false;
        // The tail comes first: once it says that the job is gone, the trace is whole.
        let tail_outcome = self.look_at_tail();
        let has_flushed =
            |state: &TailState| state.start > 0 || state.job != ProcessState::Recording;
        let lacks_flush = self.trace().is_none() && self.tail().is_some_and(has_flushed);
        if lacks_flush || self.searched.elapsed() > SEARCH_INTERVAL {
            self.follow_rename();
            self.find_other_file();
            self.find_base();
        }
        self.look_at_trace()?;
        Ok(tail_outcome?)
    }

    pub fn look_at_trace(&mut self) -> std::io::Result<()> {
        self.trace.as_mut().map_or(Ok(()), TraceFile::look)
    }

    fn note_unusable<T>(
        &mut self,
        found: Result<Option<T>, (SafePath, impl Display)>,
    ) -> Option<T> {
        found.unwrap_or_else(|(place, error)| {
            let start = format!("{} is not used: ", place.path().display());
            self.unusable_files.retain(|earlier| !earlier.starts_with(&start));
            self.unusable_files.push(format!("{start}{error}"));
            None
        })
    }

    fn look_at_tail(&mut self) -> Result<(), TailError> {
        let Some(mut tail) = self.tail.take() else { return Ok(()) };
        if let Some(state) = tail.reader.state()? {
            tail.state = state;
        }
        // An MPI process changes its trace's name when it learns its rank.
        if self.trace().is_none() && tail.state.trace.as_os_str() != self.place.name() {
            self.place = tail.trace_place();
        }
        self.tail = Some(tail);
        Ok(())
    }

    /// Looks for the trace of a tail, or the tail of a trace.
    fn find_other_file(&mut self) {
        self.searched = Instant::now();
        if self.tail.is_none() {
            self.tail = self.note_unusable(self.mark().find_tail(&self.place));
        } else if self.trace().is_none()
            && let Ok(Some(trace)) = TraceFile::open(&self.place)
            && trace.mark == self.mark()
        {
            tracing::debug!("{}: the trace has appeared beside its tail file", self.place);
            self.trace = Some(trace);
        }
    }

    /// Looks for a later base than the one that is known. Returns whether there is one.
    pub fn find_base(&mut self) -> bool {
        if self.trace().is_none_or(|trace| !trace.has_start) {
            return false;
        }
        let found = trimmed::find_base(&self.mark(), &self.place);
        let Some(base) = self.note_unusable(found) else { return false };
        if base.head.position <= self.base_position {
            return false;
        }
        tracing::debug!("{}: its first {} bytes are dropped", self.place, base.head.position);
        self.checksums.forget_before(base.head.position);
        self.base_position = base.head.position;
        self.base = Some(base);
        true
    }

    /// A file can be moved to where no watched folder shows it.
    fn follow_rename(&mut self) {
        if let Some(trace) = self.trace()
            && !self.is_in_place()
            && let Ok(place) = SafePath::of(&trace.file)
            && place.metadata().is_ok_and(|found| found.ino() == trace.metadata.ino())
            // NFS keeps a deleted file that is open under such a name.
            && !place.name().as_encoded_bytes().starts_with(b".nfs")
        {
            tracing::debug!("{} has been moved to {place}", self.place);
            self.place = place;
        }
    }

    /// Takes what `other` has found of the same run: its new name, or a file that this one lacks.
    /// Gives `other` back if it is another run, or a copy of this one that lies elsewhere.
    pub fn absorb(&mut self, other: RunReader) -> Option<RunReader> {
        if other.key != self.key || other.owner != self.owner || self.is_copied_by(&other) {
            return Some(other);
        }
        if other.trace.is_some() {
            if !self.is_in_place() {
                self.place = other.place;
            }
            self.trace = other.trace;
        }
        self.tail = other.tail.or(self.tail.take());
        None
    }

    /// Whether these other files of the same run exist beside ours, and not in their stead.
    fn is_copied_by(&self, other: &RunReader) -> bool {
        if other.place.path() == self.place.path() {
            return false;
        }
        let inode = |trace: &TraceFile| (trace.metadata.dev(), trace.metadata.ino());
        match (self.trace(), other.trace()) {
            (Some(ours), Some(theirs)) => inode(ours) != inode(theirs) && self.is_in_place(),
            _ => other.place.folder() != self.place.folder() && self.place.folder().exists(),
        }
    }
}
