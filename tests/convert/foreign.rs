//! Other programs' traces into Perfetto and OTF2, and our own archives back in.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Converted, names_in, otf2, perfetto};
use support::{Recording, clean_command, fxtail, source, stdout_of, unxz};

/// A folder with the files of one of tests/foreign/recordings.
fn unpack(name: &str) -> tempfile::TempDir {
    let packed = source("tests/foreign/recordings").join(name);
    let folder = tempfile::tempdir().unwrap();
    for file in names_in(&packed) {
        if file.ends_with(".tar.xz") {
            stdout_of(clean_command("tar").arg("-xf").arg(packed.join(file)).current_dir(&folder));
        } else if let Some(rank) = file.strip_suffix(".xz").filter(|it| it.ends_with(".rst")) {
            std::fs::write(folder.path().join(rank), unxz(&packed.join(&file))).unwrap();
        }
    }
    folder
}

fn summary(path: &Path) -> Value {
    let printed = stdout_of(fxtail().args(["summary", "--json"]).arg(path));
    serde_json::from_str::<Value>(&printed).unwrap()["other_trace"].take()
}

#[test]
#[ignore = "needs otf2-print and Perfetto's trace processor"]
fn states_and_messages_reach_both_outputs_and_come_back_from_otf2() {
    let folders = ["rastro-mpi", "otf2-mapped", "otf2-eztrace-mpi"].map(unpack);
    let convert = |folder: &tempfile::TempDir| {
        Converted::ours(&[folder.path().into()], &["--only", "perfetto,otf2"])
    };
    let converted = folders.each_ref().map(convert);
    let files: Vec<PathBuf> = converted.iter().map(|ours| ours.path("trace.pftrace")).collect();
    let slices = "select name, count(*), sum(dur) from slice group by name";
    let found = perfetto::query(&files, &[(3, slices)]);
    for ((folder, ours), found) in folders.iter().zip(&converted).zip(found) {
        let original = summary(folder.path());
        let messages = &original["messages"]["matched"];
        assert!(messages.as_u64().unwrap() >= 60);
        assert!(found[0].contains(&json!(["send", messages, 0])));
        for (state, total) in original["states"].as_object().unwrap() {
            let nanoseconds = (total["seconds"].as_f64().unwrap() * 1e9).round() as u64;
            assert!(found[0].contains(&json!([state, total["count"], nanoseconds])), "{state}");
        }
        let sends = otf2::events(ours).into_iter().filter(|event| event.0 == "MPI_SEND");
        assert_eq!(*messages, sends.count());
        let read_back = summary(&ours.path("otf2"));
        assert_eq!(read_back["states"], original["states"]);
        assert_eq!(read_back["messages"]["matched"], *messages);
    }
}

#[test]
fn a_starpu_job_comes_back_from_otf2_with_its_tasks_and_messages() {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let ours = Converted::ours(&recording.traces, &["--only", "otf2"]);
    let read_back = summary(&ours.path("otf2/traces.otf2"));
    assert_eq!(read_back["messages"]["matched"], 106);
    for (name, count) in [("potrf", 10), ("trsm", 45), ("syrk", 45), ("gemm", 120)] {
        assert_eq!(read_back["states"][format!("chol_model_{name}")]["count"], count);
    }
}

#[test]
fn a_cut_trace_fails_and_replaces_no_earlier_result() {
    let folder = unpack("rastro-mpi");
    let convert = |flags: &[&str]| {
        let mut command = fxtail();
        let output = command.current_dir(&folder).args(["convert", "-i", "."]).args(flags).output();
        let output = output.unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
    };
    let paje = |name: &str| std::fs::read(folder.path().join(name).join("paje.trace")).unwrap();
    assert!(convert(&["--only", "tasks"]).1.contains("only of StarPU's traces"));
    assert!(convert(&["-d", "whole"]).0);
    let whole = paje("whole");
    let rank = folder.path().join("rastro-1-0.rst");
    let bytes = std::fs::read(&rank).unwrap();
    std::fs::write(&rank, &bytes[..bytes.len() / 2 + 1]).unwrap();
    for name in ["whole", "new"] {
        let (has_succeeded, stderr) = convert(&["-d", name]);
        assert!(!has_succeeded && stderr.contains("rastro-1-0.rst: cut short"), "{stderr}");
    }
    assert!(paje("whole") == whole && paje("new").len() > whole.len() / 2);
}
