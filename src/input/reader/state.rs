//! What is known of a run's files, as of the last look.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::RunReader;
use crate::input::pairing::TailFile;
use crate::input::reader::{RUN_FOLDER_PREFIX, TraceFile};
use crate::input::tail::TailState;
use crate::os::audience::Audience;
use crate::os::safe_path::{SafePath, Stamp};

/// How far a run's files go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub trace: Option<Stamp>,
    pub copied_until: u64,
}

impl RunReader {
    /// The trace file, while it holds this run.
    pub fn trace(&self) -> Option<&TraceFile> {
        self.trace.as_ref().filter(|trace| trace.is_ours())
    }

    pub fn tail(&self) -> Option<&TailState> {
        self.tail.as_ref().map(|tail| &tail.state)
    }

    pub fn tail_place(&self) -> Option<&SafePath> {
        Some(&self.tail.as_ref()?.place)
    }

    /// The open files, each with its name: the trace first, if there is one.
    pub fn files(&self) -> impl Iterator<Item = (&SafePath, &File)> {
        let trace = self.trace().map(|trace| (&self.place, &trace.file));
        trace.into_iter().chain(self.tail.as_ref().map(|tail| (&tail.place, &tail.file)))
    }

    /// Who may read what is made of the run. `None` while none of its files is open.
    pub fn audience(&self) -> Option<Audience> {
        self.files().map(|(_, file)| Audience::of(file)).reduce(Audience::and)
    }

    /// Whether the job's own `fxtail run` saves its outputs. The folder's name tells that of a job
    /// without a tail file, and the tail file of a job that has chosen another folder.
    pub fn has_own_outputs(&self) -> bool {
        let folder = self.place.folder().file_name().unwrap_or_default();
        folder.as_encoded_bytes().starts_with(RUN_FOLDER_PREFIX.as_bytes())
            || self.tail().is_some_and(|state| state.has_own_outputs)
    }

    pub fn extent(&self) -> Extent {
        let trace = self.trace().map(|trace| Stamp::of(&trace.metadata));
        let held = self.trace().map_or(0, |trace| trace.held);
        Extent { trace, copied_until: self.tail().map_or(0, |state| state.end).max(held) }
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// How many bytes of records may be read from the trace file.
    pub fn in_trace(&self) -> u64 {
        self.trace().map_or(0, |trace| if self.closed { trace.held } else { trace.committed() })
    }

    pub fn available(&self) -> u64 {
        self.in_trace().max(self.tail().map_or(0, |state| state.end))
    }

    /// Up to here, what was read is known to be what FxT has flushed.
    pub fn confirmed(&self) -> u64 {
        let flushed = self.trace().map_or(0, TraceFile::committed);
        flushed.min(self.checksums.first_unchecked().unwrap_or(self.position))
    }

    pub fn backlog(&self) -> u64 {
        self.available().saturating_sub(self.position)
    }

    /// Whether `read` has anything to give before the next look.
    pub fn has_more(&self) -> bool {
        self.backlog() > 0 && !self.blocked
    }

    /// Whether a flush has arrived that `check` has not been through.
    pub fn has_unchecked(&self) -> bool {
        self.checksums.has_copy_within(self.in_trace())
    }

    /// Whether the files still hold all that has been read, or a base that stands for it.
    pub fn can_rewind(&self) -> bool {
        self.available() >= self.position
            && self.tail().is_none_or(|state| state.start <= self.in_trace())
    }

    /// For how long the next bytes have been missing, though later ones are there.
    pub fn blocked_for(&self) -> Duration {
        match self.blocked_since {
            Some(since) if self.backlog() > 0 => since.elapsed(),
            _ => Duration::ZERO,
        }
    }

    /// Up to when, on the recorder's clock, the job had recorded no more than has been read.
    pub fn silent_until(&self) -> Option<u64> {
        self.tail.as_ref()?.silent_until(self.position)
    }

    /// The file offsets of bytes that FxT has appended, and not declared complete.
    pub fn undeclared(&self) -> Option<Range<u64>> {
        let trace = self.trace().filter(|trace| trace.held > trace.declared)?;
        let events = self.header.events_offset();
        Some(events + trace.declared..events + trace.held)
    }

    /// Whether the trace's path leads to a file that was never this run's, or is no longer.
    pub fn is_of_another_run(&self) -> bool {
        let is_another = |found: TraceFile| found.mark != self.mark();
        self.trace().is_none()
            && TraceFile::open(&self.place).ok().flatten().is_some_and(is_another)
    }

    /// Whether another run has overwritten the trace file.
    pub fn is_replaced(&self) -> bool {
        self.trace.as_ref().is_some_and(TraceFile::is_replaced)
    }

    /// Whether the tail file has records that the trace file lacks.
    pub fn has_unflushed(&self) -> bool {
        self.available() > self.in_trace()
    }

    /// The tail file, if `has_unflushed`.
    pub fn unflushed_in(&self) -> Option<&SafePath> {
        self.tail_place().filter(|_| self.has_unflushed())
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
        let Some(trace) = self.trace() else { return false };
        self.place.metadata().is_ok_and(|found: Metadata| found.ino() == trace.metadata.ino())
    }
}
