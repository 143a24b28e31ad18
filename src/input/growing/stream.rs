//! One run's records, in order: from its trace file, and beyond that from its tail file.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::checksums::{Checksums, Rewritten};
use super::trace_file::{OpenError, TraceFile};
use crate::fxt::Header;
use crate::input::pairing::{RunKey, RunMark, TailFile};
use crate::input::tail::{self, ProcessState, State, TailError};
use crate::os::audience::Audience;
use crate::os::host::{self, Presence};
use crate::os::safe_path::{SafePath, Stamp, age};

/// A run of zeros this long is an NFS hole that is not filled yet: no record ends in one.
const ZERO_RUN: usize = 128;
const COMPANION_SEARCH_INTERVAL: Duration = Duration::from_millis(500);

pub struct GrowingTrace {
    pub key: RunKey,
    pub header: Header,
    /// The Unix time of the first record.
    pub start_time: f64,
    pub owner: u32,
    /// Where the trace is, or will be.
    pub place: SafePath,
    trace: Option<TraceFile>,
    tail: Option<TailFile>,
    searched: Instant,
    position: u64,
    checksums: Checksums,
    /// The last read gave nothing, though the files claim to have more.
    blocked: bool,
    blocked_since: Option<Instant>,
    /// Nobody writes any more, so bytes that FxT has not declared complete count too.
    closed: bool,
    /// When the files last changed, and how old they were then.
    changed: (Instant, Duration),
}

/// How far a run's files go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub trace: Option<Stamp>,
    pub copied_until: u64,
}

impl GrowingTrace {
    /// Opens a trace or a tail file, and the other if it is there. `Ok(None)` means "not yet".
    pub fn open(place: &SafePath) -> Result<Option<GrowingTrace>, OpenError> {
        let opened = if tail::is_tail_name(place.name()) {
            Self::from_tail(place)
        } else {
            Self::from_trace(place)
        };
        let Some(mut stream) = opened? else { return Ok(None) };
        stream.find_companion();
        if let Some(trace) = &stream.trace {
            stream.header = Header { pid: stream.key.pid, ..trace.header.clone() };
        }
        if let Some(state) = stream.tail() {
            stream.start_time = state.start_time;
        }
        Ok(Some(stream))
    }

    fn from_tail(place: &SafePath) -> Result<Option<GrowingTrace>, OpenError> {
        let tail = match TailFile::open(place.clone()) {
            Ok(Some(tail)) => tail,
            Ok(None) => return Ok(None),
            Err(TailError::Io(error)) => return Err(error.into()),
            Err(error) => return Err(error.into()),
        };
        let metadata = tail.file.metadata()?;
        let stream = Self::new(tail.mark(), tail.state.header(), tail.trace_place(), &metadata);
        Ok(Some(GrowingTrace { tail: Some(tail), ..stream }))
    }

    fn from_trace(place: &SafePath) -> Result<Option<GrowingTrace>, OpenError> {
        let Some(trace) = TraceFile::open(place)? else { return Ok(None) };
        let stream =
            Self::new(trace.mark.clone(), trace.header.clone(), place.clone(), &trace.metadata);
        Ok(Some(GrowingTrace { trace: Some(trace), ..stream }))
    }

    fn new(mark: RunMark, header: Header, place: SafePath, metadata: &Metadata) -> GrowingTrace {
        GrowingTrace {
            start_time: host::start_time(&mark.key.host, header.start_time, mark.key.first_time),
            key: mark.key,
            header,
            owner: mark.owner,
            place,
            trace: None,
            tail: None,
            searched: Instant::now(),
            position: 0,
            checksums: Checksums::default(),
            blocked: false,
            blocked_since: None,
            closed: false,
            changed: (Instant::now(), age(metadata)),
        }
    }

    pub fn mark(&self) -> RunMark {
        RunMark { key: self.key.clone(), format: self.header.format, owner: self.owner }
    }

    /// Looks for the trace of a tail, or the tail of a trace.
    fn find_companion(&mut self) {
        self.searched = Instant::now();
        if self.tail.is_none() {
            self.tail = self.mark().find_tail(&self.place).ok().flatten();
        } else if self.trace().is_none()
            && let Ok(Some(trace)) = TraceFile::open(&self.place)
            && trace.mark == self.mark()
        {
            self.trace = Some(trace);
        }
    }

    /// A file can be moved to where no watched folder shows it.
    fn follow_rename(&mut self) {
        if let Some(trace) = self.trace().filter(|_| !self.is_in_place())
            && let Ok(place) = SafePath::of(&trace.file)
            && place.metadata().is_ok_and(|found| found.ino() == trace.metadata.ino())
            // NFS keeps a deleted file that is open under such a name.
            && !place.name().as_encoded_bytes().starts_with(b".nfs")
        {
            self.place = place;
        }
    }

    /// Takes what `other` has found of the same run: its new name, or a file that this one lacks.
    /// Gives `other` back if it is another run, or a copy of this one that lies elsewhere.
    pub fn absorb(&mut self, other: GrowingTrace) -> Option<GrowingTrace> {
        if other.key != self.key || other.owner != self.owner {
            return Some(other);
        }
        let inode =
            |stream: &GrowingTrace| stream.trace().map(|t| (t.metadata.dev(), t.metadata.ino()));
        let same_folder = other.place.path().parent() == self.place.path().parent();
        let fits = match (inode(self), inode(&other)) {
            (Some(ours), Some(theirs)) => ours == theirs || !self.is_in_place(),
            _ => same_folder || !self.place.path().parent().is_some_and(|folder| folder.exists()),
        };
        if !fits && other.place.path() != self.place.path() {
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

    /// Sees what the files hold now.
    pub fn look(&mut self) -> Result<(), OpenError> {
        let before = self.extent();
        self.blocked = false;
        // The tail comes first: once it says that the job is gone, the trace is whole.
        let mut outcome = Ok(());
        if let Some(tail) = &mut self.tail {
            match tail.reader.state() {
                Ok(state) => tail.state = state.unwrap_or_else(|| tail.state.clone()),
                Err(error) => (self.tail, outcome) = (None, Err(error.into())),
            }
        }
        if self.trace().is_none()
            && let Some(tail) = &self.tail
            && tail.state.trace.as_os_str() != self.place.name()
        {
            self.place = tail.trace_place();
        }
        let flushed = self
            .tail()
            .is_some_and(|state| state.start > 0 || state.job != ProcessState::Recording);
        if (flushed && self.trace().is_none())
            || self.searched.elapsed() > COMPANION_SEARCH_INTERVAL
        {
            self.follow_rename();
            self.find_companion();
        }
        if let Some(trace) = &mut self.trace {
            trace.look()?;
        }
        if self.extent() != before {
            self.changed = (Instant::now(), Duration::ZERO);
        }
        outcome
    }

    /// Checks a part of what was read against the trace file as it is now.
    pub fn check(&mut self, scratch: &mut [u8]) -> io::Result<Option<Rewritten>> {
        let limit = self.in_trace();
        match &self.trace {
            Some(trace) => self.checksums.check(trace, limit, scratch),
            None => Ok(None),
        }
    }

    /// The next bytes, if any have arrived.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> Result<&'a [u8], OpenError> {
        self.blocked = true;
        let in_trace = self.in_trace();
        let mut count = 0;
        if let Some(trace) = self.trace.as_ref().filter(|_| self.position < in_trace) {
            let wanted = (in_trace - self.position).min(buffer.len() as u64) as usize;
            count = trace.read(self.position, &mut buffer[..wanted])?;
            // A network file system can show a file's new length before its new bytes.
            if !self.closed && ends_in_zeros(&buffer[..count]) {
                let mut last = [1; ZERO_RUN];
                trace.read(in_trace - ZERO_RUN as u64, &mut last)?;
                if ends_in_zeros(&last) {
                    count =
                        buffer[..count].iter().rposition(|&byte| byte != 0).map_or(0, |at| at + 1);
                }
            }
            if count > 0 {
                self.checksums.note_read(self.position, &buffer[..count]);
            }
        } else if let Some(tail) = &self.tail {
            count = tail.reader.read(&tail.state, self.position, buffer)?;
            if count > 0 {
                self.checksums.note_copied(self.position, &buffer[..count], tail.state.start);
            }
        }
        self.blocked = count == 0;
        self.blocked_since = self.blocked.then(|| self.blocked_since.unwrap_or_else(Instant::now));
        self.position += count as u64;
        Ok(&buffer[..count])
    }

    /// The first bytes of records, declared complete or not.
    pub fn peek<'a>(&self, buffer: &'a mut [u8]) -> Result<&'a [u8], OpenError> {
        let count = match (self.trace(), &self.tail) {
            (Some(trace), _) => trace.read(0, buffer)?,
            (None, Some(tail)) => tail.reader.read(&tail.state, 0, buffer)?,
            (None, None) => 0,
        };
        Ok(&buffer[..count])
    }

    /// Keeps an eye on a damaged place, given by its offset among the records.
    pub fn doubt(&mut self, offset: u64) -> io::Result<()> {
        self.trace.as_ref().map_or(Ok(()), |trace| self.checksums.note_damage(offset, trace))
    }

    pub fn rewind(&mut self) {
        (self.position, self.blocked, self.checksums) = (0, false, Checksums::default());
    }

    /// Whether the files still hold all that has been read.
    pub fn can_rewind(&self) -> bool {
        self.available() >= self.position
            && self.tail().is_none_or(|state| state.start <= self.in_trace())
    }

    pub fn close(&mut self) {
        (self.closed, self.blocked) = (true, false);
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn available(&self) -> u64 {
        self.in_trace().max(self.tail().map_or(0, |state| state.end))
    }

    pub fn backlog(&self) -> u64 {
        self.available().saturating_sub(self.position)
    }

    /// Whether `read` has anything to give before the next look.
    pub fn has_more(&self) -> bool {
        self.backlog() > 0 && !self.blocked
    }

    /// For how long the next bytes have been missing, though later ones are there.
    pub fn blocked_for(&self) -> Duration {
        self.blocked_since
            .filter(|_| self.backlog() > 0)
            .map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Whether a flush has arrived that `check` has not been through.
    pub fn has_unchecked(&self) -> bool {
        self.checksums.has_copy_within(self.in_trace())
    }

    /// The file offsets of bytes that FxT has appended, and not declared complete.
    pub fn undeclared(&self) -> Option<Range<u64>> {
        let trace = self.trace().filter(|trace| trace.held > trace.committed())?;
        let events = self.header.events_offset();
        Some(events + trace.committed()..events + trace.held)
    }

    fn in_trace(&self) -> u64 {
        self.trace().map_or(0, |trace| if self.closed { trace.held } else { trace.committed() })
    }

    fn trace(&self) -> Option<&TraceFile> {
        self.trace.as_ref().filter(|trace| trace.is_ours())
    }

    pub fn tail(&self) -> Option<&State> {
        self.tail.as_ref().map(|tail| &tail.state)
    }

    pub fn extent(&self) -> Extent {
        let trace = self.trace().map(|trace| Stamp::of(&trace.metadata));
        let held = self.trace().map_or(0, |trace| trace.held);
        Extent { trace, copied_until: self.tail().map_or(0, |state| state.end).max(held) }
    }

    /// For how long the files have not changed.
    pub fn quiet_for(&self) -> Duration {
        self.changed.0.elapsed() + self.changed.1
    }

    pub fn process(&self) -> Presence {
        host::presence(&self.key.host, self.key.pid, self.start_time)
    }

    /// Whether another run has overwritten the trace file.
    pub fn is_replaced(&self) -> bool {
        self.trace.as_ref().is_some_and(TraceFile::is_replaced)
    }

    /// The tail file, if `has_unflushed`.
    pub fn unflushed_in(&self) -> Option<&SafePath> {
        self.tail.as_ref().filter(|_| self.has_unflushed()).map(|tail| &tail.place)
    }

    /// Whether the tail file has records that the trace file lacks.
    pub fn has_unflushed(&self) -> bool {
        self.available() > self.in_trace()
    }

    pub fn is_deleted(&self) -> bool {
        self.trace.as_ref().is_some_and(|trace| trace.metadata.nlink() == 0)
    }

    /// Whether all of the run is in a tail file that has not been removed.
    pub fn awaits_first_flush(&self) -> bool {
        let is_linked = |tail: &TailFile| tail.file.metadata().is_ok_and(|file| file.nlink() > 0);
        self.trace.is_none() && self.tail.as_ref().is_some_and(is_linked)
    }

    /// Whether the trace's path still leads to it.
    pub fn is_in_place(&self) -> bool {
        let is_ours =
            |found: Metadata| self.trace().is_some_and(|t| t.metadata.ino() == found.ino());
        self.place.metadata().is_ok_and(is_ours)
    }

    /// Who may read what is made of the run. `None` while none of its files is open.
    pub fn audience(&self) -> Option<Audience> {
        self.files().map(|(_, file)| Audience::of(file, self.owner)).reduce(Audience::and)
    }

    /// The open files, each with its name: the trace first, if there is one.
    pub fn files(&self) -> impl Iterator<Item = (&SafePath, &File)> {
        let trace = self.trace().map(|trace| (&self.place, &trace.file));
        trace.into_iter().chain(self.tail.as_ref().map(|tail| (&tail.place, &tail.file)))
    }
}

fn ends_in_zeros(bytes: &[u8]) -> bool {
    bytes.last_chunk() == Some(&[0; ZERO_RUN])
}
