//! `fxtail run` around a command that only waits, so that a test can write the job's trace.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use support::site::{Following, Site};
use support::trace::Writer;
use support::{Daemon, wait_for};

/// The job's buffer, as `run` is told of it.
pub const BUFFER_BYTES: usize = 1 << 20;

pub struct Recorder {
    pub run: Daemon,
    pub site: Site,
    /// In the folder that `run` has made.
    pub trace: PathBuf,
}

impl Recorder {
    pub fn start(site: Site, flags: &[&str]) -> Recorder {
        let mut command = Daemon::command("run");
        command.arg("--output").arg(&site.output).arg("--trace-dir").arg(&site.traces).args(flags);
        let script = "echo \"$STARPU_FXT_PREFIX\"; until [ -e \"$0\" ]; do sleep 0.1; done";
        command.args(["--", "sh", "-c", script]).arg(site.beside("end"));
        let run = Daemon::start(command.env("STARPU_TRACE_BUFFER_SIZE", "1"));
        let folder =
            wait_for("the trace folder", || Some(run.stdout().strip_suffix('\n')?.to_owned()));
        Recorder {
            run,
            site,
            trace: Path::new(&folder).canonicalize().unwrap().join("prof_file_user_0"),
        }
    }

    /// Flushes a buffer at a time, no faster than they are decoded, and calls `after` for each.
    pub fn flush_until(&self, writer: &mut Writer, end: usize, mut after: impl FnMut(Value)) {
        while writer.flushed < end {
            writer.flush_until(end.min(writer.flushed + BUFFER_BYTES));
            after(self.run.reads(writer));
        }
    }

    /// Ends the job, and returns all that `run` has said.
    pub fn end(&mut self) -> String {
        std::fs::write(self.site.beside("end"), "").unwrap();
        assert!(self.run.wait().success(), "{}", self.run.logs());
        self.run.logs()
    }
}

/// The room that the files in a folder take, as `du` counts it.
pub fn bytes_on_disk(path: &Path) -> u64 {
    let Ok(found) = path.symlink_metadata() else { return 0 };
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| bytes_on_disk(&entry.path())).sum(),
        Err(_) => found.blocks() * 512,
    }
}

/// The Paje files in a run's folder, the oldest first.
pub fn segments_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension() == Some("trace".as_ref()));
    paths.sort();
    paths
}
