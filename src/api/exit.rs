//! How a process or a job ended: what was seen of it, and the one conclusion that every view shows.

use serde::{Deserialize, Serialize};

use crate::model::diagnosis::Frame;
use crate::text::named::named_enum;

/// A trace does not tell this. The `run` that started the process does, or the copier that saw it go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct Exit {
    /// The exit status, unless a signal killed the process or the kernel does not tell.
    pub code: Option<i32>,
    /// The signal that killed it, such as "SIGSEGV".
    pub signal: Option<String>,
    /// The signal by which a user, a launcher or a batch system had told it to end.
    pub requested_by: Option<String>,
    /// Whether that was for the job's time limit.
    pub is_at_limit: Option<bool>,
    /// It was the first of its job's processes to fail without having been told to end.
    pub is_first_failure: bool,
    /// When it was seen to be gone, in Unix seconds on its own host.
    pub time: Option<f64>,
    /// What the preloaded library has seen of a crash.
    pub fault: Option<Fault>,
}

/// The thread on which a crash began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct Fault {
    /// The worker's id, if the thread is a worker's.
    pub worker: Option<u32>,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

/// How a process or a job ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Ending {
    pub kind: EndingKind,
    /// Unless the end was clean, this is the headline too.
    pub sentence: String,
    /// The names of up to 64 tasks that were running: the faulting one, and then the youngest
    /// first.
    pub tasks: Vec<String>,
    /// The stack of the faulting thread, innermost first.
    pub frames: Vec<Frame>,
}

named_enum! {
    pub enum EndingKind {
        /// It shut StarPU down and is not known to have failed, or exited with 0.
        Clean = "clean",
        /// It exited with another status, also after its shutdown; or its command did.
        Failed = "failed",
        /// It died of a fault's signal, such as SIGSEGV or SIGABRT.
        Crashed = "crashed",
        /// It died of another signal, or of a batch system's SIGTERM whose reason `run` could not
        /// learn.
        Killed = "killed",
        /// It was told to end at its job's time limit, as `squeue` says or else the clock.
        TimeLimit = "time_limit",
        /// It was told to end before that.
        Cancelled = "cancelled",
        /// It hung, whatever ended it then.
        Hung = "hung",
        /// It is gone without a shutdown, and left no word of how.
        Lost = "lost",
    }
}

impl Exit {
    pub fn of(status: std::process::ExitStatus) -> Exit {
        use std::os::unix::process::ExitStatusExt;
        Exit { code: status.code(), signal: status.signal().map(signal_name), ..Exit::default() }
    }

    pub fn is_known(&self) -> bool {
        self.code.is_some() || self.signal.is_some()
    }

    pub fn is_failure(&self) -> bool {
        self.is_known() && self.code != Some(0)
    }

    /// "died of SIGSEGV", or "exited with status 3".
    pub fn clause(&self) -> String {
        match (&self.signal, self.code) {
            (Some(signal), _) => format!("died of {signal}"),
            (None, Some(code)) => format!("exited with status {code}"),
            (None, None) => "ended".to_owned(),
        }
    }
}

pub fn signal_name(number: i32) -> String {
    let signal = nix::sys::signal::Signal::try_from(number);
    signal.map_or(format!("signal {number}"), |signal| signal.to_string())
}
