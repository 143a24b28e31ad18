//! Several `run`s as the ranks of one job, started as srun would. Their programs replay a recording.

use std::path::PathBuf;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use support::{Daemon, FXTAIL, Process, Recording, clean_command, fxtail, wait_for};

/// It writes the rank's trace, and ends with the status in a file once that is there.
const PROGRAM: &str = r#""$0" replay --log off --speed "$2" "$1" "$STARPU_FXT_PREFIX" &
    until [ -s "end-$SLURM_PROCID" ]; do sleep 0.05; done
    kill $! 2>/dev/null; exit "$(cat "end-$SLURM_PROCID")""#;

pub struct Step {
    pub folder: TempDir,
    pub listen: String,
    /// Further flags of each `run`.
    pub flags: Vec<String>,
    pub recording: Recording,
    /// Each rank has a pid namespace of its own, so that none sees another's process, as on four nodes.
    pub is_apart: bool,
}

impl Step {
    pub fn new() -> Step {
        let recording = Recording::unpack("1.4.7-mpi-cholesky");
        Step {
            folder: TempDir::new().unwrap(),
            listen: "127.0.0.1:0".into(),
            flags: Vec::new(),
            recording,
            is_apart: false,
        }
    }

    pub fn output(&self, name: &str) -> PathBuf {
        self.folder.path().join("fxtail-output").join(name)
    }

    pub fn command(&self, rank: usize, speed: &str) -> std::process::Command {
        let mut command = fxtail();
        if self.is_apart {
            command = clean_command("unshare");
            command.args(["--pid", "--mount-proc", "--kill-child", "sh", "-c", r#""$@"; exit"#]);
            command.args(["sh", *FXTAIL]);
        }
        command
            .args(["run", "--listen", &self.listen])
            .args(&self.flags)
            .env("XDG_RUNTIME_DIR", self.folder.path());
        command.current_dir(&self.folder).env("TMPDIR", self.folder.path());
        command.envs([
            ("SLURM_JOB_ID", "7"),
            ("SLURM_STEP_ID", "0"),
            ("SLURM_STEP_NUM_NODES", "1"),
        ]);
        command.env("SLURM_STEP_NUM_TASKS", "4").env("SLURM_PROCID", rank.to_string());
        command
            .args(["--", "sh", "-c", PROGRAM, *FXTAIL])
            .arg(&self.recording.traces[rank])
            .arg(speed);
        command
    }

    /// Rank 0, and the three others.
    pub fn start(&self, speeds: [&str; 4]) -> (Daemon, [Process; 3]) {
        let others = [1, 2, 3].map(|rank| Process::spawn(&mut self.command(rank, speeds[rank])));
        (Daemon::start(&mut self.command(0, speeds[0])), others)
    }

    pub fn end(&self, rank: usize, status: u8) {
        std::fs::write(self.folder.path().join(format!("end-{rank}")), status.to_string()).unwrap();
    }

    pub fn saved_job(&self) -> Value {
        let saved = std::fs::read(self.output("job-7.0.json")).unwrap();
        serde_json::from_slice::<Value>(&saved).unwrap()["jobs"][0].take()
    }

    pub fn tasks(&self) -> u64 {
        let expected = self.recording.expected();
        let ranks = expected["traces"].as_array().unwrap().iter();
        ranks.map(|rank| rank["tasks_executed"].as_u64().unwrap()).sum()
    }
}

#[track_caller]
pub fn wait_for_job(daemon: &Daemon, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    wait_for(what, || Some(daemon.get("/api/v1/jobs").json()["jobs"][0].clone()).filter(&wanted))
}

pub fn is_finished(job: &Value) -> bool {
    job["severity"] == "finished" && job["ranks_seen"] == 4
}

pub fn kill_with_its_program(run: &mut Process) {
    killpg(Pid::from_raw(run.pid() as i32), Signal::SIGKILL).unwrap();
    run.wait();
}
