//! Time and memory of a command, and of a daemon.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::{Daemon, clean_command};

pub const FXTAIL: &str = env!("CARGO_BIN_EXE_fxtail");

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

/// The fastest of some runs, each in a new folder. `on_one_core` binds it to a core.
pub fn command(
    scratch: &Path,
    runs: usize,
    on_one_core: bool,
    program: &Path,
    arguments: &[&str],
    traces: &[PathBuf],
) -> Cost {
    fastest(runs, || {
        let folder = tempfile::tempdir_in(scratch).unwrap();
        let mut command = pinned("/usr/bin/time", on_one_core);
        command.args(["-f", "%M", "-o", "peak"]).arg(program).args(arguments).args(traces);
        command.current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null());
        let start = Instant::now();
        assert!(command.status().unwrap().success(), "{command:?}");
        let seconds = start.elapsed().as_secs_f64();
        let kibibytes: f64 =
            std::fs::read_to_string(folder.path().join("peak")).unwrap().trim().parse().unwrap();
        Cost { seconds, megabytes: kibibytes * 1024e-6 }
    })
}

/// From a daemon's start until it has read these traces and written their Paje files.
pub fn catching_up(scratch: &Path, runs: usize, paje: bool, traces: &[PathBuf]) -> Cost {
    fastest(runs, || {
        let folder = tempfile::tempdir_in(scratch).unwrap();
        let mut command = pinned(FXTAIL, !paje);
        command.args(["watch", "--listen", "127.0.0.1:0", "--output"]).arg(folder.path());
        command.args((!paje).then_some("--no-paje")).args(traces);
        let start = Instant::now();
        let daemon = Daemon::start(&mut command);
        let is_done = |run: &serde_json::Value| run["status"] == "finished";
        while daemon.traces().iter().filter(|run| is_done(run)).count() < traces.len() {
            assert!(start.elapsed().as_secs() < 300, "{}", daemon.logs());
            std::thread::sleep(Duration::from_millis(5));
        }
        Cost { seconds: start.elapsed().as_secs_f64(), megabytes: peak_megabytes(daemon.pid()) }
    })
}

fn pinned(program: &str, on_one_core: bool) -> Command {
    if !on_one_core {
        return clean_command(program);
    }
    let mut command = clean_command("taskset");
    command.args(["-c", "0", program]);
    command
}

pub fn fastest(runs: usize, run: impl FnMut() -> Cost) -> Cost {
    std::iter::repeat_with(run).take(runs).min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap()
}

pub fn peak_megabytes(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024e-6
}

/// The percentage of one core that a process uses while `work` runs.
pub fn core_percent(pid: u32, work: impl FnOnce()) -> f64 {
    use nix::time::{clock_getcpuclockid, clock_gettime};
    let clock = clock_getcpuclockid(nix::unistd::Pid::from_raw(pid as i32)).unwrap();
    let used = || Duration::from(clock_gettime(clock).unwrap());
    let (before, start) = (used(), Instant::now());
    work();
    (used() - before).as_secs_f64() / start.elapsed().as_secs_f64() * 100.0
}
