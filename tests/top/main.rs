//! `fxtail top` against real daemons: once as text, and live in tmux.

mod access;
mod once;
mod screen;
mod tmux;

use std::path::Path;
use std::process::Command;

use support::{Daemon, Recording, starpu};
use tempfile::TempDir;

/// A daemon, and the files that it uses.
struct Node {
    daemon: Daemon,
    _folder: TempDir,
}

/// `watch` on a recording's files, with this configuration.
fn watch_command(recording: &Recording, listen: &str, config: &str) -> Command {
    std::fs::write(recording.path().join("config.toml"), config).unwrap();
    let mut command = support::fxtail();
    command.current_dir(recording.path()).args(["watch", "--listen", listen]);
    command.args(["--config", "config.toml", "--output", "output"]).args(&recording.traces);
    command
}

fn watching(name: &str) -> Node {
    let recording = Recording::unpack(name);
    let config = "[watch]\nstale_after = '1s'";
    let daemon = Daemon::start(&mut watch_command(&recording, "127.0.0.1:0", config));
    let has_all = || daemon.traces().len() == recording.traces.len();
    support::wait_until("every trace", has_all);
    Node { daemon, _folder: recording.folder }
}

/// A real job whose task "hang" has been found stuck.
fn stuck() -> Node {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("config.toml"), "[diagnoses]\nstuck_after = '1s'").unwrap();
    let mut command = Daemon::command("run");
    starpu::environment(&mut command).current_dir(&folder).env("TMPDIR", folder.path());
    command.args(["--config", "config.toml", "--output", "output", "--"]);
    let daemon =
        Daemon::start(command.arg(starpu::program("known-job")).args(["20", "500", "2", "600"]));
    daemon.wait_for_trace("the hang", |trace| {
        trace["diagnoses"][0]["name"] == "stuck_task" && trace["tasks_executed"] == 20
    });
    Node { daemon, _folder: folder }
}

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

fn once(folder: &Path, arguments: &[&str]) -> Outcome {
    let mut command = support::fxtail();
    command.current_dir(folder).args(["top", "--once"]);
    if !arguments.contains(&"--timeout") {
        command.args(["--timeout", "90s"]);
    }
    let output = command.args(arguments).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    Outcome { status: output.status.code().unwrap(), stdout, stderr }
}

impl Node {
    fn url(&self) -> String {
        self.daemon.url("")
    }
}
