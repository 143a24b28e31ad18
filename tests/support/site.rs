//! A watched folder, an output folder, and a daemon between them.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::trace::{Trace, Writer};
use crate::{Daemon, Process, clean_command};

pub struct Site {
    root: TempDir,
    pub traces: PathBuf,
    pub output: PathBuf,
    /// The usual name of a trace.
    pub path: PathBuf,
}

impl Site {
    pub fn new() -> Site {
        let root = TempDir::new().unwrap();
        let (traces, output) = (root.path().join("traces"), root.path().join("output"));
        std::fs::create_dir(&traces).unwrap();
        Site { root, path: traces.join("prof_file_user_0"), traces, output }
    }

    /// A path outside both folders.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// `watch` with this configuration, and no path yet.
    pub fn command(&self, config: &str) -> Command {
        std::fs::write(self.beside("config.toml"), config).unwrap();
        let mut command = Daemon::command("watch");
        command.arg("--config").arg(self.beside("config.toml")).arg("--output").arg(&self.output);
        command
    }

    #[track_caller]
    pub fn watch(&self, config: &str) -> Daemon {
        Daemon::start(self.command(config).arg(&self.traces))
    }

    pub fn run_folders(&self) -> Vec<PathBuf> {
        let entries =
            self.output.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
        folders.sort();
        folders
    }

    /// Shows that the daemon has looked at all that is in the folder now.
    #[track_caller]
    pub fn let_daemon_look(&self, daemon: &Daemon) {
        let witness = Trace::recorded("1.4.7-opencl").with_pid(4_000_000);
        witness.write(&self.traces.join("witness"));
        daemon.ends(&witness, "finished");
    }
}

pub fn folder_of(run: &Value) -> &Path {
    run["output"]["folder"].as_str().unwrap().as_ref()
}

pub fn paje_of(run: &Value) -> PathBuf {
    folder_of(run).join("paje.trace")
}

#[track_caller]
pub fn assert_holds(file: &Path, expected: &[u8]) {
    let found = std::fs::read(file).unwrap();
    let same = found.iter().zip(expected).take_while(|(a, b)| a == b).count();
    assert!(
        found == expected,
        "{file:?} has {} bytes of {}; {same} agree",
        found.len(),
        expected.len()
    );
}

/// A process to name in a header.
pub fn sleeper() -> Process {
    Process::spawn(clean_command("sleep").arg("600"))
}

pub trait Following {
    /// Waits until all that was flushed is decoded.
    fn reads(&self, writer: &Writer) -> Value;
    /// Waits for the run's end, and checks its Paje file against `convert`'s.
    fn ends(&self, trace: &Trace, status: &str) -> Value;
    fn hints(&self) -> String;
    fn counts_refusals(&self, reason: &str, count: u32);
}

impl Following for Daemon {
    #[track_caller]
    fn reads(&self, writer: &Writer) -> Value {
        let events = writer.trace.events_until(writer.flushed);
        let is_read = |run: &Value| writer.trace.is(run) && run["events"] == events;
        self.wait_for_trace(&format!("{events} events"), is_read)
    }

    #[track_caller]
    fn ends(&self, trace: &Trace, status: &str) -> Value {
        let run = self.wait_for_trace(status, |run| {
            trace.is(run) && run["status"] == status && run["output"]["state"] == "complete"
        });
        assert_holds(&paje_of(&run), trace.paje());
        run
    }

    fn hints(&self) -> String {
        self.get("/api/v1/traces").json()["hints"].to_string()
    }

    #[track_caller]
    fn counts_refusals(&self, reason: &str, count: u32) {
        self.wait_for_metric("fxtail_refused_files_total", &[("reason", reason)], count.into());
    }
}
