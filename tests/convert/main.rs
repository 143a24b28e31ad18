//! `fxtail convert`, against starpu_fxt_tool and against the programs that read its files.

mod files;
mod foreign;
mod newest_tool;
mod otf2;
mod perfetto;
mod ranks;
mod readers;
mod reference;
mod side_files;
mod tables;

use std::collections::BTreeMap;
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

    /// With the clocks of ranks aligned as starpu_fxt_tool aligns them.
    pub fn as_the_tool(traces: &[PathBuf], flags: &[&str]) -> Converted {
        Converted::ours(traces, &[flags, &["--align", "barrier"]].concat())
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

/// The files of a folder of tests/convert/recordings, in a temporary one.
pub fn unpack(name: &str) -> (TempDir, Vec<PathBuf>) {
    let packed = source("tests/convert/recordings").join(name);
    let folder = tempfile::tempdir().unwrap();
    let unpack = |file: &String| {
        let path = folder.path().join(file).with_extension("");
        std::fs::write(&path, support::unxz(&packed.join(file))).unwrap();
        path
    };
    let files = names_in(&packed).iter().map(unpack).collect();
    (folder, files)
}

/// The records of a rec file, each as its fields.
pub fn records(text: &str) -> Vec<BTreeMap<&str, &str>> {
    let records = text.split_terminator("\n\n");
    records
        .map(|record| record.lines().filter_map(|line| line.split_once(": ")).collect())
        .collect()
}

/// Of a time in milliseconds.
pub fn nanoseconds(text: &str) -> u64 {
    (text.parse::<f64>().unwrap() * 1e6).round() as u64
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
