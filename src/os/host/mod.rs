//! This machine: its name, its limits, and whether the process that records a trace lives.

mod recorder;

use std::sync::LazyLock;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{Pid, gethostname};

use super::clock::{monotonic_now, unix_now};
use super::process::read_stat;
pub use recorder::{Recorder, RunOrigin};

/// A header gives its start in whole seconds, and the wall clock may have been adjusted since.
const CLOCK_AGREEMENT_SECONDS: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Alive,
    Gone,
    /// It runs on another host, or its pid means nothing here.
    Unknown,
}

/// As an FxT header gives it.
pub fn name() -> &'static str {
    static NAME: LazyLock<String> =
        LazyLock::new(|| gethostname().unwrap_or_default().to_string_lossy().into_owned());
    &NAME
}

/// Each trace and each viewer takes a few files.
pub fn raise_open_files_limit() {
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
}

/// The Unix time of a run's first record: exact if the run is on this host's clock, else the
/// header's whole second.
pub fn start_time(host: &str, header_seconds: u64, first_time: u64) -> f64 {
    let exact = unix_now() - (monotonic_now() as f64 - first_time as f64) / 1e9;
    let rough = header_seconds as f64;
    let agrees = (exact - (rough + 0.5)).abs() < CLOCK_AGREEMENT_SECONDS;
    if host == name() && agrees { exact } else { rough }
}

/// Whether a thread of this process waits in a system call, rather than for a processor.
pub fn is_thread_waiting(thread: Pid) -> bool {
    read_stat(format!("/proc/self/task/{thread}").as_ref()).is_none_or(|stat| stat.state != 'R')
}
