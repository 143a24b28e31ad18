//! The recorded jobs of tests/recordings.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

/// The folder that holds them, packed.
pub fn recordings() -> PathBuf {
    super::source("tests/recordings")
}

/// Every recorded job that has an expected.json.
pub fn recording_names() -> Vec<String> {
    let jobs = entries(&recordings()).into_iter().filter(|job| job.join("expected.json").exists());
    jobs.map(|job| job.file_name().unwrap().to_str().unwrap().to_owned()).collect()
}

pub fn unxz(path: &Path) -> Vec<u8> {
    let file = std::fs::File::open(path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    let mut bytes = Vec::new();
    liblzma::read::XzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

/// The bytes of a file of tests/recordings/damaged, such as "sigint-torn".
pub fn damaged(name: &str) -> Vec<u8> {
    unxz(&recordings().join(format!("damaged/{name}.xz")))
}

/// One job's traces, alone in a temporary folder.
pub struct Recording {
    pub folder: TempDir,
    /// By rank.
    pub traces: Vec<PathBuf>,
    packed: PathBuf,
}

impl Recording {
    pub fn unpack(name: &str) -> Self {
        let (packed, folder) = (recordings().join(name), TempDir::new().unwrap());
        let mut traces = Vec::new();
        for file in entries(&packed) {
            let name = file.file_stem().unwrap().to_str().unwrap();
            if name.starts_with("prof_file") {
                traces.push(folder.path().join(name));
                std::fs::write(folder.path().join(name), unxz(&file)).unwrap();
            }
        }
        Self { folder, traces, packed }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The bytes of the first rank's trace.
    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(&self.traces[0]).unwrap()
    }

    pub fn expected(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.packed.join("expected.json")).unwrap()).unwrap()
    }

    /// Unpacks starpu_fxt_tool's Paje file beside the traces, if the job has one.
    pub fn reference(&self) -> Option<PathBuf> {
        let (packed, path) = (self.packed.join("reference.paje.xz"), self.path().join("reference"));
        packed.exists().then(|| {
            std::fs::write(&path, unxz(&packed)).unwrap();
            path
        })
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}
