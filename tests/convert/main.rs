//! `fxtail convert`, against starpu_fxt_tool and against the programs that read its files.

#[path = "../support/mod.rs"]
mod support;

mod files;
mod ranks;
mod readers;
mod reference;
mod side_files;

use std::path::{Path, PathBuf};

use support::{clean_command, fxtail, source, starpu, stdout_of};
use tempfile::TempDir;

/// The outputs of one conversion.
pub struct Converted {
    pub folder: TempDir,
    pub stderr: String,
}

impl Converted {
    fn by(mut command: std::process::Command, traces: &[PathBuf], flags: &[&str]) -> Converted {
        let folder = tempfile::tempdir().unwrap();
        let output =
            command.current_dir(&folder).args(flags).arg("-i").args(traces).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{command:?}: {stderr}");
        Converted { folder, stderr }
    }

    pub fn ours(traces: &[PathBuf], flags: &[&str]) -> Converted {
        let mut command = fxtail();
        command.arg("convert");
        Converted::by(command, traces, flags)
    }

    pub fn theirs(traces: &[PathBuf], flags: &[&str]) -> Converted {
        Converted::by(clean_command(starpu::tool("starpu_fxt_tool")), traces, flags)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }
}

/// Fails unless our file says all that the reference says.
pub fn paje_diff(flags: &[&str], reference: &Path, ours: &Path) {
    let report = stdout_of(
        clean_command("python3")
            .arg(source("scripts/paje-diff"))
            .args(flags)
            .args([reference, ours]),
    );
    assert!(report.starts_with("0 differences"), "{report}");
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
