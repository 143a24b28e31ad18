//! What a tail file says about its run.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::MAX_OFFSET;
use crate::fxt::{Format, Header};
use crate::os::process::{Invocation, ProcessId, ThreadsSample};
use crate::pipeline::job_identity::Launch;

const MAX_TEXT_BYTES: usize = 255;
/// Unix seconds, some thirty thousand years from now.
const MAX_WALL_TIME: f64 = 1e12;

/// All of it is chosen by whoever wrote the file. The first release wrote no field after `end`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TailState {
    pub host: String,
    /// As the process knows it, and as its trace's header will give it.
    pub pid: u32,
    /// The time of the run's first record, on the recorder's clock.
    pub first_time: u64,
    /// The same moment in Unix seconds.
    pub start_time: f64,
    pub big_endian: bool,
    pub wide: bool,
    pub program: Option<String>,
    pub user: Option<String>,
    pub hpc_job: Option<String>,
    /// It changes when an MPI process learns its rank.
    pub trace: TraceName,
    pub job: ProcessState,
    /// The latest look at which the buffer was complete, and copied to its end.
    pub look: Look,
    /// The file holds the bytes `start..end` of the event stream, whose first record is at 0.
    /// `start` is what the trace file held when they were copied.
    pub start: u64,
    pub end: u64,
    /// It rises several times a second for as long as a copier keeps the file. It is for other
    /// readers of the format: fxtail compares `look`.
    #[serde(default)]
    pub looks: u64,
    /// The process as the copier sees it, which differs from `pid` in a container.
    #[serde(default)]
    pub process: Option<ProcessId>,
    #[serde(default)]
    pub launch: Option<Launch>,
    #[serde(default)]
    pub invocation: Option<Invocation>,
    /// The latest sample of the job's threads, which is taken about once a second.
    #[serde(default, with = "super::packed_threads")]
    pub threads: Option<ThreadsSample>,
    /// The trace's disk has had no room left, so FxT may have lost records.
    #[serde(default)]
    pub trace_disk_full: bool,
    /// The copier belongs to a `fxtail run` that saves the job's outputs itself.
    #[serde(default)]
    pub has_own_outputs: bool,
}

/// What the copier last saw of the job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessState {
    #[default]
    Recording,
    /// By SIGSTOP or a debugger. Its silence is no stall.
    Stopped,
    /// FxT has written its last flush, and the process may live on.
    Closed,
    /// The process has ended.
    Gone,
    /// The copier has left. The job may go on, and another copier may take the file over.
    Unwatched,
}

/// The job had recorded nothing beyond `TailState::end` at this moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Look {
    /// Nanoseconds on the recorder's clock. Absent if that is not the host's monotonic clock.
    pub monotonic: Option<u64>,
    /// Unix seconds.
    pub wall: f64,
}

/// The name of the trace file, which is in the same folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum TraceName {
    Text(String),
    Bytes(Vec<u8>),
}

impl Default for TraceName {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl TraceName {
    pub fn new(name: &OsStr) -> Self {
        name.to_str()
            .map_or_else(|| Self::Bytes(name.as_bytes().into()), |name| Self::Text(name.into()))
    }

    pub fn as_os_str(&self) -> &OsStr {
        match self {
            Self::Text(name) => name.as_ref(),
            Self::Bytes(name) => OsStr::from_bytes(name),
        }
    }
}

impl TailState {
    pub fn format(&self) -> Format {
        Format { big_endian: self.big_endian, wide: self.wide }
    }

    /// Stands in for the header of a trace that is not written yet. Its size is unknown, so
    /// `block_offset` is 0, and its `start_time` may differ by a second.
    pub fn header(&self) -> Header {
        let start_time = self.start_time as u64;
        let TailState { host, pid, program, .. } = self;
        Header::unwritten(self.format(), host.clone(), *pid, program.clone(), start_time)
    }

    /// What is impossible about it, if anything.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let name = self.trace.as_os_str();
        let texts = [&self.program, &self.user, &self.hpc_job];
        if Path::new(name).file_name() != Some(name)
            || name.as_bytes().contains(&0)
            || name.len() > MAX_TEXT_BYTES
        {
            Some("the trace's name is not a file name")
        } else if self.start > self.end || self.end > MAX_OFFSET {
            Some("impossible offsets")
        } else if [self.start_time, self.look.wall]
            .iter()
            .any(|time| !(0.0..MAX_WALL_TIME).contains(time))
        {
            Some("an impossible date")
        } else if texts.into_iter().flatten().chain([&self.host]).any(|t| t.len() > MAX_TEXT_BYTES)
        {
            Some("a name is too long")
        } else {
            None
        }
    }
}
