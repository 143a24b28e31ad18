//! Child processes that keep their output and never outlive their test.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{SigHandler, Signal, kill, killpg, signal};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

/// A command with a fixed, minimal environment. Its user is called `user`.
pub fn clean_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", crate::scratch_folder()).env("USER", "user");
    command.env("LANG", "C.UTF-8").envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.stdin(Stdio::null());
    // `nohup` and `&` leave some signals ignored, which every child would inherit.
    let restore_signals = || {
        for ignored in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT] {
            // SAFETY: No handler is installed.
            unsafe { signal(ignored, SigHandler::SigDfl) }?;
        }
        Ok(())
    };
    // SAFETY: The calls in it are async-signal-safe.
    unsafe { command.pre_exec(restore_signals) };
    command
}

/// Runs a command that must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    let last_words = &stdout[stdout.ceil_char_boundary(stdout.len().saturating_sub(2000))..];
    assert!(output.status.success(), "{command:?}: {}\n{last_words}\n{stderr}", output.status);
    stdout
}

/// A child in a process group of its own, which is killed on drop.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    status: Option<ExitStatus>,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let file = || tempfile::Builder::new().append(true).tempfile().unwrap();
        let (stdout, stderr) = (file(), file());
        command.stdout(stdout.as_file().try_clone().unwrap());
        command.stderr(stderr.as_file().try_clone().unwrap()).process_group(0);
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, stdout, stderr, status: None }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.stdout).unwrap()).into_owned()
    }

    /// Its standard error so far.
    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.stderr).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        super::wait_until(&format!("{text:?} in the log"), || self.logs().contains(text));
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.status.is_none(), "the process has ended");
        kill(self.id(), signal).unwrap();
    }

    pub fn is_running(&self) -> bool {
        // Not reaped here: until it is, its id cannot pass to another process or group.
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        self.status.is_none() && waitid(Id::Pid(self.id()), flags) == Ok(WaitStatus::StillAlive)
    }

    /// Waits for its end, then ends what is left of its group.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        super::wait_until("the process to end", || !self.is_running());
        self.end_group()
    }

    #[track_caller]
    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.pid() as i32)
    }

    fn end_group(&mut self) -> ExitStatus {
        if self.status.is_none() {
            let _ = killpg(self.id(), Signal::SIGKILL);
        }
        *self.status.insert(self.child.wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // SIGTERM first, which mpirun and `fxtail run` pass on to children in other groups.
        if self.is_running() {
            self.signal(Signal::SIGTERM);
            for _ in 0..300 {
                if self.is_running() {
                    std::thread::sleep(std::time::Duration::from_millis(10));
                }
            }
        }
        self.end_group();
        if std::thread::panicking() {
            let logs = self.logs();
            let last = logs.lines().skip(logs.lines().count().saturating_sub(40));
            eprintln!("--- log of process {}\n{}", self.pid(), last.collect::<Vec<_>>().join("\n"));
        }
    }
}
