//! Output folders, tail files and configurations that a release wrote.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::{RELEASES, kept_from};
use support::{Daemon, Recording, fxtail, source, stdout_of, unxz};

const RUN: &str = "20261225T105534Z-node1-22274-ef42ce013e";

fn released(name: &str) -> PathBuf {
    kept_from("0.1.0", name)
}

pub fn unpack_tail(folder: &Path) -> PathBuf {
    let mut files = released("").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let packed = files.find(|path| path.to_string_lossy().ends_with(".tail.xz")).unwrap();
    let tail = folder.join(packed.file_stem().unwrap());
    fs::write(&tail, unxz(&packed)).unwrap();
    tail
}

/// A released output folder as this user would have it, for a trace that lies at `trace`.
struct OutputFolder {
    folder: TempDir,
    released_paje: Vec<u8>,
}

impl OutputFolder {
    fn unpack(name: &str, trace: &Path) -> OutputFolder {
        let packed = released(name).join(RUN);
        let folder = TempDir::new().unwrap();
        let run = folder.path().join(RUN);
        fs::create_dir(&run).unwrap();
        let manifest = fs::read(packed.join("run.json")).unwrap();
        let mut manifest: Value = serde_json::from_slice(&manifest).unwrap();
        manifest["owner"] = nix::unistd::geteuid().as_raw().into();
        manifest["trace"] = trace.to_str().into();
        fs::write(run.join("run.json"), manifest.to_string()).unwrap();
        let released_paje = unxz(&packed.join("paje.trace.xz"));
        fs::write(run.join("paje.trace"), &released_paje).unwrap();
        OutputFolder { folder, released_paje }
    }

    /// Lets a daemon finish with the trace, and gives the Paje file of the released run's folder.
    fn follow(&self, trace: &Path) -> Vec<u8> {
        let daemon = Daemon::watch(trace, self.folder.path());
        let entry = daemon.wait_for_trace("its end", |it| it["output"]["state"] == "complete");
        assert_eq!(entry["id"], RUN);
        let folders = self.folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        assert_eq!(folders.filter(|path| path.is_dir()).count(), 1);
        fs::read(self.folder.path().join(RUN).join("paje.trace")).unwrap()
    }
}

#[test]
fn a_finished_output_folder_is_kept_as_it_is() {
    let recording = Recording::unpack("1.4.7-opencl");
    let output = OutputFolder::unpack("finished", &recording.traces[0]);
    assert!(output.follow(&recording.traces[0]) == output.released_paje);
}

#[test]
fn an_unfinished_output_folder_is_continued() {
    let recording = Recording::unpack("1.4.7-opencl");
    let output = OutputFolder::unpack("unfinished", &recording.traces[0]);
    let whole = unxz(&released("finished").join(RUN).join("paje.trace.xz"));
    assert!(output.released_paje.len() < whole.len());
    assert!(output.follow(&recording.traces[0]) == whole);
}

#[test]
fn a_tail_file_gives_the_whole_of_its_run() {
    let folder = TempDir::new().unwrap();
    let json = stdout_of(fxtail().args(["summary", "--json"]).arg(unpack_tail(folder.path())));
    let summary: Value = serde_json::from_str(&json).unwrap();
    let trace = &summary["traces"][0];
    assert_eq!(trace["tasks"]["work"], 40);
    assert_eq!(trace["running"], 1);
    // The last record is from the first second; the rest is known from the copier's last look.
    assert!(trace["elapsed_seconds"].as_f64() > Some(10.0), "{trace}");
}

#[test]
fn the_installed_configuration_starts_a_daemon() {
    let recording = Recording::unpack("1.4.7-opencl");
    for release in RELEASES {
        let output = TempDir::new().unwrap();
        let mut watch = Daemon::command("watch");
        watch
            .arg("--config")
            .arg(kept_from(release, "config.toml"))
            .arg("--output")
            .arg(output.path());
        let daemon = Daemon::start(watch.args(&recording.traces));
        if release == "0.1.0" {
            daemon.wait_for_trace("its end", |trace| trace["status"] == "finished");
        } else {
            daemon.wait_for_log("recorded on node1, not on this host");
        }
    }
}

#[test]
fn an_output_folder_opens_from_its_trace_or_says_what_is_missing() {
    let recording = Recording::unpack("1.4.7-opencl");
    for name in ["finished", "unfinished"] {
        let output = OutputFolder::unpack(name, &recording.traces[0]);
        let server = Daemon::start(Daemon::command("open").arg(output.folder.path()));
        let trace = &server.traces()[0];
        assert_eq!(trace["id"], RUN);
        assert_eq!(trace["tasks"], recording.expected()["traces"][0]["tasks"]);
    }

    let output = OutputFolder::unpack("finished", &recording.path().join("removed"));
    let summary = fxtail().arg("summary").arg(output.folder.path()).output().unwrap();
    let errors = String::from_utf8_lossy(&summary.stderr);
    assert_eq!(summary.status.code(), Some(1));
    assert!(
        errors.contains("removed, is gone") && errors.contains("only its Paje file"),
        "{errors}"
    );
}

#[test]
fn an_event_map_gives_the_same_states() {
    for (name, trace) in [
        ("eztrace-0.8-pthread", "user_eztrace_log_rank_1.xz"),
        ("fxt-probes-logged", "trace.fxt.xz"),
        ("fxt-probes-parameter", "trace.fxt.xz"),
    ] {
        let kept = |extension| kept_from("0.2.0", &format!("maps/{name}.{extension}"));
        let mut summary = fxtail();
        summary.args(["summary", "--json", "--map"]).arg(kept("toml"));
        summary.arg(source("tests/foreign/recordings").join(name).join(trace));
        let found: Value = serde_json::from_str(&stdout_of(&mut summary)).unwrap();
        let expected: Value = serde_json::from_slice(&fs::read(kept("json")).unwrap()).unwrap();
        assert_eq!(found["other_trace"]["states"], expected, "{name}");
    }
}
