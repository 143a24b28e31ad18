//! This machine: its name, its clocks, its limits, and whether a process lives.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{Pid, SysconfVar, gethostname, sysconf};

/// A header gives its start in whole seconds, and the wall clock may have been adjusted since.
const CLOCK_AGREEMENT_SECONDS: f64 = 2.0;
/// A process that began this long after the run has only inherited its pid.
const PID_REUSE_SECONDS: f64 = 60.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Process {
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

fn read_clock(clock: ClockId) -> Duration {
    clock_gettime(clock).map(Duration::from).unwrap_or_default()
}

/// Nanoseconds on the clock that dates FxT's records.
pub fn monotonic_now() -> u64 {
    read_clock(ClockId::CLOCK_MONOTONIC).as_nanos() as u64
}

pub fn unix_now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

pub fn thread_cpu_time() -> Duration {
    read_clock(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// The Unix time of a run's first record: exact if the run is on this host's clock, else the
/// header's whole second.
pub fn start_time(host: &str, header_seconds: u64, first_time: u64) -> f64 {
    let exact = unix_now() - (monotonic_now() as f64 - first_time as f64) / 1e9;
    let rough = header_seconds as f64;
    let agrees = (exact - (rough + 0.5)).abs() < CLOCK_AGREEMENT_SECONDS;
    if host == name() && agrees { exact } else { rough }
}

/// Whether the process that began a run at the Unix time `start_time` is still there.
pub fn process(host: &str, pid: u32, start_time: f64) -> Process {
    let Some(pid) = i32::try_from(pid).ok().filter(|&pid| pid > 0 && host == name()) else {
        return Process::Unknown;
    };
    if nix::sys::signal::kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH) {
        return Process::Gone;
    }
    // A hardened service cannot see other users in /proc, and then the answer above stands.
    match read_stat(pid) {
        Some((true, _)) => Process::Gone,
        Some((_, began)) if began > start_time + PID_REUSE_SECONDS => Process::Gone,
        _ => Process::Alive,
    }
}

/// Whether a process has exited and only awaits its parent, and the Unix time at which it began.
fn read_stat(pid: i32) -> Option<(bool, f64)> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let fields: Vec<_> = after_name.split_whitespace().collect();
    let (state, threads, ticks) = (*fields.first()?, *fields.get(17)?, fields.get(19)?);
    let since_boot = ticks.parse::<f64>().ok()? / sysconf(SysconfVar::CLK_TCK).ok()?? as f64;
    let booted = unix_now() - read_clock(ClockId::CLOCK_BOOTTIME).as_secs_f64();
    Some((state == "Z" && threads == "1", booted + since_boot))
}
