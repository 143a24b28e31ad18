//! The morning after: `summary`, `open`, `compare` and `predict` on what finished jobs have left.

mod compare;
mod keeping;
mod opening;
mod predict;
mod summary;
mod sweep;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde_json::Value;
use support::{Daemon, Recording, fxtail, wait_until};
use tempfile::TempDir;

struct Outcome {
    code: Option<i32>,
    text: String,
    errors: String,
}

impl Outcome {
    fn of(words: &[&str], paths: &[impl AsRef<OsStr>]) -> Outcome {
        let output = fxtail().args(words).args(paths).output().unwrap();
        Outcome {
            code: output.status.code(),
            text: String::from_utf8_lossy(&output.stdout).into_owned(),
            errors: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{}{}", self.text, self.errors))
    }
}

/// The output folder of a daemon that has read a recording to its end.
fn output_of(recording: &Recording) -> TempDir {
    let output = TempDir::new().unwrap();
    let mut watch = Daemon::command("watch");
    let daemon = Daemon::start(watch.arg("--output").arg(output.path()).args(&recording.traces));
    wait_until("every output to be complete", || {
        let is_complete = |trace: &&Value| trace["output"]["state"] == "complete";
        daemon.traces().iter().filter(is_complete).count() == recording.traces.len()
    });
    output
}

fn run_folders(output: &Path) -> Vec<PathBuf> {
    let paths = output.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}
