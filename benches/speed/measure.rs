//! Time and memory of a command, and of a daemon.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use support::{Daemon, clean_command};

/// The binary that is measured: `$FXTAIL`, or else the one that cargo has built.
pub fn binary() -> PathBuf {
    std::env::var_os("FXTAIL").map_or((*support::FXTAIL).into(), PathBuf::from)
}

/// A command of that binary that serves on a free port.
pub fn serving(subcommand: &str, on_one_core: bool) -> Command {
    let mut command = pinned(&binary(), on_one_core);
    command.args([subcommand, "--listen", "127.0.0.1:0"]);
    command
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub seconds: f64,
    /// Of all its threads, with the kernel's share. A busy machine changes this far less.
    pub cpu_seconds: f64,
    pub megabytes: f64,
    pub written_bytes: u64,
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
        let mut command = pinned("/usr/bin/time".as_ref(), on_one_core);
        command.args(["-f", "%M %U %S", "-o", "cost"]).arg(program).args(arguments).args(traces);
        command.current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null());
        let start = Instant::now();
        assert!(command.status().unwrap().success(), "{command:?}");
        let seconds = start.elapsed().as_secs_f64();
        let printed = std::fs::read_to_string(folder.path().join("cost")).unwrap();
        let figures: Vec<f64> = printed.split_whitespace().map(|it| it.parse().unwrap()).collect();
        Cost {
            seconds,
            cpu_seconds: figures[1] + figures[2],
            megabytes: figures[0] * 1024e-6,
            written_bytes: size_of(folder.path()),
        }
    })
}

/// From a daemon's start until it has read these traces and written their Paje files.
pub fn catching_up(scratch: &Path, runs: usize, paje: bool, traces: &[PathBuf]) -> Cost {
    fastest(runs, || {
        let folder = tempfile::tempdir_in(scratch).unwrap();
        let mut command = serving("watch", !paje);
        command.arg("--output").arg(folder.path());
        command.args((!paje).then_some("--no-paje")).args(traces);
        let start = Instant::now();
        let daemon = Daemon::start(&mut command);
        let is_done = |run: &serde_json::Value| run["status"] == "finished";
        while daemon.traces().iter().filter(|run| is_done(run)).count() < traces.len() {
            assert!(start.elapsed().as_secs() < 300, "{}", daemon.logs());
            std::thread::sleep(Duration::from_millis(5));
        }
        Cost {
            seconds: start.elapsed().as_secs_f64(),
            cpu_seconds: cpu_time(daemon.pid()).as_secs_f64(),
            megabytes: peak_megabytes(daemon.pid()),
            written_bytes: size_of(folder.path()),
        }
    })
}

/// Of a file, or of all in a folder.
pub fn size_of(path: &Path) -> u64 {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size_of(&entry.unwrap().path())).sum(),
        // A daemon renames its files into place.
        Err(_) => std::fs::metadata(path).map_or(0, |file| file.len()),
    }
}

fn pinned(program: &Path, on_one_core: bool) -> Command {
    if !on_one_core {
        return clean_command(program);
    }
    let mut command = clean_command("taskset");
    command.args(["-c", "0"]).arg(program);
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
    let before = cpu_time(pid);
    let start = Instant::now();
    work();
    (cpu_time(pid) - before).as_secs_f64() / start.elapsed().as_secs_f64() * 100.0
}

/// With that of its children that are fxtail too, since `run` is two processes.
fn cpu_time(pid: u32) -> Duration {
    let program = |pid: u32| std::fs::read_link(format!("/proc/{pid}/exe")).ok();
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let children = children.split_whitespace().map(|child| child.parse().unwrap());
    let theirs: Duration = children.filter(|&it| program(it) == program(pid)).map(cpu_time).sum();
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid as i32)).unwrap();
    theirs + Duration::from(nix::time::clock_gettime(clock).unwrap())
}
