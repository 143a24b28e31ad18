//! `fxtail run`: starts a job with tracing on, watches it, and ends as it does.
//!
//! A thread that waits for a frozen disk keeps its whole process from exiting. So `run` is two
//! processes, and the one that the user knows touches no file:
//!
//! ```text
//! front ─ supervisor ─ the job
//! ```
//!
//! The `front` passes signals on, and exits with the job's status. The `supervisor` starts the job
//! in the environment of `trace_plan` and `preload`, reports on it over a `channel`, and runs the `observer`,
//! which is the copier and the daemon. It is the job's parent, since many kernels let only an
//! ancestor read a process's memory.

mod alerts;
mod apptainer;
mod assignment;
mod channel;
mod command_text;
mod containers;
mod front;
mod group_signals;
mod hangs;
mod job;
mod launchers;
mod notices;
mod observer;
mod options;
mod preload;
mod progress;
mod settings;
mod stacks;
mod supervisor;
mod time_limit;
mod trace_plan;

use std::process::ExitCode;

use anyhow::Context;
use nix::unistd::{ForkResult, fork, getpid};

use crate::daemon::Flags;
use channel::Channel;
use front::{Front, HeldSignals};
pub use notices::tunnel_command;
pub use options::JobOptions;
pub use preload::likely_folder as likely_preload_folder;
pub use trace_plan::{buffer_bytes, trace_parent};

/// Forks the two processes. To be called before any thread is started.
pub fn start(job: JobOptions, flags: Flags) -> anyhow::Result<ExitCode> {
    let signals = HeldSignals::hold()?;
    let (front_end, supervisor_end) = Channel::pair()?;
    let front_pid = getpid();
    // If the supervisor dies, the job passes to us, and its status is not lost.
    let _ = nix::sys::prctl::set_child_subreaper(true);
    // SAFETY: The process has only this thread, so the child may do anything.
    match unsafe { fork() }.context("cannot start a process")? {
        ForkResult::Child => {
            drop(front_end);
            supervisor::supervise(job, flags, front_pid, signals.inherited, &supervisor_end)
        }
        ForkResult::Parent { child } => {
            drop(supervisor_end);
            Front::stand_in(signals, front_end, child)
        }
    }
}
