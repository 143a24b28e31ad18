//! The oldest StarPU that is read, those before it, and the traces of other programs.

use serde_json::json;

use crate::{assert_near, convert, figures, special, summarise};
use support::synthetic::{ALL_CLASSES, MAIN, Trace};
use support::{Daemon, fxtail, pj_dump};

#[test]
fn starpu_1_1_is_read() {
    let found = figures(&special("starpu-1.1"));
    assert_eq!(found["tasks"], json!({"alpha": 60, "beta_with_a_long_name": 30}));
    assert_eq!([&found["layout"], &found["phase"]], ["1.1", "finished"]);
    assert_eq!([&found["workers"], &found["anomalies"]], [&json!({"cpu": 2}), &json!({})]);
    assert_eq!([&found["tasks_submitted"], &found["submitted"], &found["ready"]], [90, 0, 0]);
    assert_near(&found["task_details"][0]["min_seconds"], 0.002, 0.0002);
    assert_eq!(found["caveats"], json!(["no_dependencies"]));
    assert!(found["graph"].is_null());
}

#[test]
#[ignore = "needs pj_dump"]
fn starpu_1_1_is_converted() {
    let (folder, output) = convert(&[special("starpu-1.1")], &[]);
    assert!(output.status.success(), "{output:?}");
    let dump = pj_dump(&folder.path().join("paje.trace"));
    let is_alpha = |line: &&str| line.contains("Worker State") && line.ends_with("alpha");
    assert_eq!(dump.lines().filter(is_alpha).count(), 60);
}

fn assert_refused(bytes: Vec<u8>, reason: &str) {
    let summary = summarise(&bytes, &[]);
    let (_, output) = convert(&[bytes], &[]);
    assert!(!summary.succeeded && !output.status.success());
    for stderr in [summary.stderr, String::from_utf8(output.stderr).unwrap()] {
        assert!(stderr.contains(reason), "{stderr}");
        assert!(!stderr.contains("skip") && !stderr.contains("damage"), "{stderr}");
    }
}

#[test]
fn starpu_1_0_is_refused_by_name() {
    let mut trace = Trace::new();
    trace.add(0x5100, &[0x101, 0, 0, 1000]).add(0x5101, &[1000]);
    assert_refused(trace.bytes(), "StarPU 1.0");

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("old"), trace.bytes()).unwrap();
    for arguments in [
        "report old -o old.html",
        "open --listen off old",
        "compare old old",
        "run --listen off --trace-dir . -- sh -c",
    ] {
        let mut command = fxtail();
        command.current_dir(&folder).args(arguments.split(' '));
        command
            .args(arguments.ends_with("-c").then_some("cp old $STARPU_FXT_PREFIX/prof_file_ada_0"));
        let said = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(said.contains("StarPU 1.0"), "{arguments}: {said}");
    }
    let daemon = Daemon::watch(&folder.path().join("old"), &folder.path().join("output"));
    daemon.wait_for_log("StarPU 1.0");
}

#[test]
fn a_program_that_fills_the_thread_word_is_not_called_damaged() {
    for records_before in [0, 1] {
        let mut trace = Trace::empty(false, true);
        trace.add(0xffff, &[ALL_CLASSES, MAIN]).add(0x2_0033, &[1, 2]).add(0x2_0034, &[1, 2]);
        for record in trace.records.chunks_mut(40).skip(records_before) {
            record[8..16].copy_from_slice(&0x7efe_7fa4_4c40_u64.to_le_bytes());
        }
        let stderr = summarise(&trace.bytes(), &[]).stderr;
        assert!(stderr.contains("other than StarPU") || stderr.contains("--map"), "{stderr}");
        assert!(!stderr.contains("skip") && !stderr.contains("damage"), "{stderr}");
    }
}
