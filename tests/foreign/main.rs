//! Other programs' traces: OTF2, rastro, and FxT through an event map.

mod bad_input;
mod figures;
mod paje;
mod watching;

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::Value;
use support::{clean_command, fxtail, source, stdout_of, unxz};
use tempfile::TempDir;

/// One of the folders in `recordings`, unpacked.
struct Foreign {
    packed: PathBuf,
    folder: TempDir,
    /// The files that a user names.
    traces: Vec<PathBuf>,
}

impl Foreign {
    fn unpack(name: &str) -> Foreign {
        let packed = source("tests/foreign/recordings").join(name);
        let folder = TempDir::new().unwrap();
        for file in packed.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            match file.file_name().unwrap().to_str().unwrap() {
                "expected.json" | "map.toml" | "reference.paje.xz" => {}
                "archive.tar.xz" => {
                    stdout_of(clean_command("tar").arg("-xf").arg(&file).current_dir(&folder));
                }
                _ => std::fs::write(folder.path().join(file.file_stem().unwrap()), unxz(&file))
                    .unwrap(),
            }
        }
        let files = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        let is_named = |path: &PathBuf| path.is_file() && path.extension() != Some("def".as_ref());
        let mut traces: Vec<_> = files.filter(is_named).collect();
        traces.sort();
        Foreign { packed, folder, traces }
    }

    /// `--map`, if these traces need one.
    fn map_flags(&self) -> Vec<OsString> {
        let own = self.packed.join("map.toml");
        match self.packed.file_name().unwrap().to_str().unwrap() {
            name if name.starts_with("eztrace") => vec!["--map".into(), "eztrace".into()],
            _ if own.exists() => vec!["--map".into(), own.into()],
            _ => Vec::new(),
        }
    }

    fn summary(&self, flags: &[&str]) -> Value {
        let mut command = fxtail();
        command.args(["summary", "--json"]).args(flags).args(self.map_flags()).args(&self.traces);
        serde_json::from_str::<Value>(&stdout_of(&mut command)).unwrap()["other_trace"].take()
    }

    fn expected(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.packed.join("expected.json")).unwrap()).unwrap()
    }
}
