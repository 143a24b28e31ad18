//! A scratch folder in which jobs run under fxtail.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Daemon, Process, fxtail, starpu, stdout_of, wait_for};

pub const EXECUTED: &str = "starpu_tasks_executed_total";

pub struct Scene(TempDir, &'static [&'static str]);

impl Scene {
    pub fn new() -> Scene {
        Scene(tempfile::tempdir().unwrap(), &[])
    }

    pub fn under(folder: &str) -> Scene {
        Scene(tempfile::tempdir_in(folder).unwrap(), &[])
    }

    /// Every `run` in it leaves the job's traces to the copier alone.
    pub fn without_preload(self) -> Scene {
        Scene(self.0, &["--no-preload"])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `fxtail run`, to add a command to.
    pub fn run(&self) -> Command {
        self.run_with(&[])
    }

    pub fn run_with(&self, flags: &[&str]) -> Command {
        let mut command = Daemon::command("run");
        command.args(flags).args(self.1);
        command.args(["--output", "output", "--trace-dir", "traces", "--"]);
        command.current_dir(&self.0);
        command
    }

    /// The same with what StarPU needs.
    pub fn run_starpu(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.run();
        starpu::environment(&mut command).arg(program);
        command
    }

    /// The steered job, with these flags for `run`.
    pub fn steer(&self, flags: &[&str], steps: &str) -> Command {
        let mut command = self.run_with(flags);
        starpu::environment(&mut command)
            .arg(starpu::program("steered-job"))
            .args(steps.split(' '));
        command
    }

    pub fn run_job(&self, name: &str, arguments: &str) -> Command {
        let mut command = self.run_starpu(starpu::program(name));
        command.args(arguments.split(' '));
        command
    }

    /// The steered job without fxtail, which traces to traces/alone.
    pub fn job_alone(&self, steps: &str) -> Command {
        let mut command = starpu::job("steered-job", &self.path("traces/alone"));
        command.args(steps.split(' ')).current_dir(&self.0);
        command
    }

    /// Lets a steered job pass `await=GATE`.
    pub fn open(&self, gate: &str) {
        fs::write(self.path(gate), "").unwrap();
    }

    pub fn traces(&self) -> Vec<PathBuf> {
        files_below(&self.path("traces"), |name| name.starts_with("prof_file_"))
    }

    pub fn tails(&self) -> Vec<PathBuf> {
        files_below(&self.path("traces"), |name| name.ends_with(".tail"))
    }

    pub fn paje_files(&self) -> Vec<PathBuf> {
        files_below(&self.path("output"), |name| name == "paje.trace")
    }

    /// Checks that each Paje file is what a daemon makes of the finished trace alone.
    #[track_caller]
    pub fn assert_paje_is_that_of_the_traces(&self, count: usize) {
        assert_eq!((self.traces().len(), self.tails()), (count, vec![]));
        let again = self.path("again");
        let daemon =
            Daemon::start(Daemon::command("watch").arg("--output").arg(&again).args(self.traces()));
        for trace in self.traces() {
            daemon.wait_for_trace("the second Paje file", |run| {
                run["path"] == trace.to_str().unwrap() && run["output"]["state"] == "complete"
            });
        }
        let contents = |paths: Vec<PathBuf>| {
            let mut contents: Vec<_> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
            contents.sort();
            contents
        };
        let expected = contents(files_below(&again, |name| name == "paje.trace"));
        assert_eq!(expected.len(), count);
        assert!(contents(self.paje_files()) == expected, "the Paje files differ");
    }
}

/// The files in the subfolders of `folder`.
fn files_below(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries(folder).flat_map(|subfolder| entries(&subfolder.path()));
    let files = files.filter(|file| wanted(file.file_name().to_str().unwrap()));
    let mut paths: Vec<_> = files.map(|file| file.path()).collect();
    paths.sort();
    paths
}

/// Waits until a steered job has reached `await=GATE`, and returns its pid.
#[track_caller]
pub fn at_gate(process: &Process, gate: &str) -> Pid {
    wait_for(&format!("the job to reach {gate}"), || {
        let output = process.stdout();
        let (pid, _) = output.split_once(&format!("awaiting {gate} "))?.1.split_once('\n')?;
        pid.parse().ok().map(Pid::from_raw)
    })
}

/// The runs in `summary --json`.
#[track_caller]
pub fn summaries(files: &[impl AsRef<OsStr>]) -> Vec<Value> {
    let json = stdout_of(fxtail().args(["summary", "--json"]).args(files));
    serde_json::from_str::<Value>(&json).unwrap()["traces"].as_array().unwrap().clone()
}

/// How many "work" tasks `pj_dump` finds. Each has one state with details, and one without.
pub fn work_in_paje(paje: &Path) -> usize {
    let is_work = |line: &&str| {
        let fields: Vec<_> = line.split(", ").collect();
        fields[0] == "State"
            && fields[2] == "Worker State"
            && fields[7] == "work"
            && fields.len() > 8
    };
    crate::pj_dump(paje).replace('"', "").lines().filter(is_work).count()
}

/// Runs a command to its end, checks its status, and returns its standard error.
#[track_caller]
pub fn finish(command: &mut Command, code: i32) -> String {
    let mut process = Process::spawn(command);
    assert_eq!(process.wait().code(), Some(code));
    process.logs()
}

/// The newer whole state of a tail file, as docs/developers/stored-formats.md describes it.
pub fn tail_state(path: &Path) -> Value {
    let bytes = fs::read(path).unwrap();
    let slots = bytes[16..8192].chunks(4088).filter_map(|slot| {
        let length = u32::from_le_bytes(slot[4..8].try_into().unwrap()) as usize;
        let sequence = u64::from_le_bytes(slot[8..16].try_into().unwrap());
        Some((sequence, serde_json::from_slice(slot.get(16..16 + length)?).ok()?))
    });
    slots.max_by_key(|(sequence, _)| *sequence).unwrap().1
}

pub fn children_of(pid: u32) -> Vec<u32> {
    let parent_of = |child: u32| {
        let stat = fs::read_to_string(format!("/proc/{child}/stat")).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse::<u32>().ok()
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|&child| parent_of(child) == Some(pid)).collect()
}
