//! What the supervisor gives the observer, and what their threads share.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::options::JobOptions;
use super::trace_plan::TracePlan;
use crate::api::board::BoardFeed;
use crate::os::clock;
use crate::pipeline::job_identity::Launch;

/// The job that is to be watched.
pub struct Assignment {
    pub options: JobOptions,
    pub plan: TracePlan,
    pub launch: Launch,
    /// The front's pid, by which the user knows this `run`.
    pub run_pid: u32,
    pub job: Pid,
    /// Just before the job's start.
    pub began: SystemTime,
}

/// What the observer's thread shares with the supervisor's.
#[derive(Default)]
pub struct ObserverState {
    /// The first signal by which the job was told to end, and its Unix time.
    pub request: OnceLock<(Signal, f64)>,
    pub board: OnceLock<BoardFeed>,
    pub folder: Option<PathBuf>,
    pub will_convert: AtomicBool,
    pub has_said_verdict: AtomicBool,
}

impl ObserverState {
    pub fn note_request(&self, signal: Signal) {
        let _ = self.request.set((signal, clock::unix_now()));
    }
}
