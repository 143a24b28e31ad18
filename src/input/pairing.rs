//! Which files are of one run. Every reader pairs a trace with its tail file by this rule.
//!
//! A name only says where to look. Two files are of one run if they give the same `RunMark`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::opening::Opening;
use super::run_key::RunKey;
use super::tail::{self, Tail, TailError, TailState};
use crate::fxt::{Format, Header};
use crate::os::safe_path::SafePath;

/// What a trace and a tail file must agree on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunMark {
    pub key: RunKey,
    pub format: Format,
    /// In a shared folder, one user's file must not add to another's trace, nor lead to it.
    pub owner: u32,
}

/// An open tail file.
pub struct TailFile {
    pub place: SafePath,
    pub file: File,
    pub owner: u32,
    pub reader: Tail,
    /// As it was last read.
    pub state: TailState,
}

impl RunMark {
    /// `None` until the trace's first record has arrived.
    pub fn of_trace(opening: &Opening, owner: u32, trace: &SafePath) -> Option<RunMark> {
        let stated = RunMark { key: opening.key()?, format: opening.header.format, owner };
        Some(stated.writer_of_records(opening, trace).unwrap_or(stated))
    }

    /// Two processes that write one file at once can leave the header of one on the records of
    /// the other. That is believed only if the tail files of both show it.
    fn writer_of_records(&self, opening: &Opening, trace: &SafePath) -> Option<RunMark> {
        let pid = u32::try_from(opening.recording_thread()?).ok()?;
        if pid == self.key.pid {
            return None;
        }
        let writer = RunMark { key: RunKey { pid, ..self.key.clone() }, ..self.clone() };
        let tail = writer.find_tail(trace).ok()??;
        let wrote_header = |other: TailFile| {
            other.began_header(&opening.header) && other.state.first_time != self.key.first_time
        };
        let is_torn = tails_naming(&tail.trace_place()).any(wrote_header);
        is_torn.then_some(writer)
    }

    /// The tail file of this run, whose trace is at `trace`. An error names the file.
    pub fn find_tail(&self, trace: &SafePath) -> Result<Option<TailFile>, (SafePath, TailError)> {
        for place in beside(trace, self.key.tail_name().as_ref()) {
            if !place.metadata().is_ok_and(|found| found.is_file()) {
                continue;
            }
            match TailFile::open(place.clone()) {
                Ok(Some(tail)) if tail.mark() == *self => return Ok(Some(tail)),
                Ok(_) => tracing::debug!("{place} is not the tail file of {trace}"),
                Err(error) => return Err((place, error)),
            }
        }
        Ok(None)
    }
}

impl TailFile {
    /// `Ok(None)` means "not yet": the file is being made.
    pub fn open(place: SafePath) -> Result<Option<TailFile>, TailError> {
        let file = place.open()?;
        let owner = file.metadata()?.uid();
        let reader = Tail::new(file.try_clone()?);
        Ok(reader.state()?.map(|state| TailFile { place, file, owner, reader, state }))
    }

    pub fn mark(&self) -> RunMark {
        let state = &self.state;
        let key = RunKey { host: state.host.clone(), pid: state.pid, first_time: state.first_time };
        RunMark { key, format: state.format(), owner: self.owner }
    }

    /// Where its trace is, or will be.
    pub fn trace_place(&self) -> SafePath {
        self.place.sibling(self.state.trace.as_os_str())
    }

    /// Up to when, on the recorder's clock, the job had recorded nothing beyond `position`.
    pub fn silent_until(&self, position: u64) -> Option<u64> {
        if position == self.state.end { self.state.look.monotonic } else { None }
    }

    /// Whether its process wrote this header. It is all that can be asked of a trace that lacks
    /// the start of its run.
    pub fn began_header(&self, header: &Header) -> bool {
        let own = self.state.header();
        own.host == header.host
            && own.pid == header.pid
            && own.start_time.abs_diff(header.start_time) <= 1
    }
}

/// The places in which a file that belongs with `place` may lie. If the user has named a link,
/// that is first beside what it leads to.
pub fn beside(place: &SafePath, name: &OsStr) -> impl Iterator<Item = SafePath> + use<> {
    let linked = place.link_target().map(|target| target.sibling(name));
    linked.into_iter().chain([place.sibling(name)])
}

/// The places to which a trace may have been moved for the next program's sake: `NAME.1`, `NAME.2`
/// and so on. It lists the trace's folder.
pub fn set_aside_from(trace: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let name = trace.file_name().unwrap_or_default().to_owned();
    let entries = trace.parent().and_then(|folder| fs::read_dir(folder).ok());
    entries.into_iter().flatten().flatten().map(|entry| entry.path()).filter(move |path| {
        let number = path.extension().and_then(OsStr::to_str).map(str::parse::<u32>);
        matches!(number, Some(Ok(_))) && path.file_stem() == Some(&name)
    })
}

/// The tail files of all runs that were to write this trace. It lists the trace's folder.
pub fn tails_naming(trace: &SafePath) -> impl Iterator<Item = TailFile> + use<> {
    let trace = trace.link_target().unwrap_or_else(|| trace.clone());
    let entries = fs::read_dir(trace.folder()).into_iter().flatten().flatten();
    entries.filter(|entry| tail::is_tail_name(&entry.file_name())).filter_map(move |entry| {
        let tail = TailFile::open(trace.sibling(&entry.file_name())).ok()??;
        (tail.state.trace.as_os_str() == trace.name()).then_some(tail)
    })
}
