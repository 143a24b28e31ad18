//! Files that an earlier fxtail wrote, and that are all that is left of a part of a run.
//!
//! `stored/` has version 1 of each: what `fxtail run --keep 4MB` left of a replay of the recording
//! 1.4.7-simulated-gpus. They must stay readable, so never write them again; add the next version.

use std::fs;

use nix::sys::signal::Signal;

use crate::long_trace::summary_of;
use support::{Daemon, Recording, source};

const BASE: &str = "fxtail-node1-23083-999.checkpoint";
/// Within what was dropped.
const HOLE: std::ops::Range<usize> = 3 << 16..2 << 20;

#[test]
fn a_checkpoint_of_version_1_still_stands_for_its_records() {
    let recording = Recording::unpack("1.4.7-simulated-gpus");
    let mut bytes = recording.bytes();
    bytes[HOLE].fill(0);
    fs::write(&recording.traces[0], bytes).unwrap();
    let base = fs::read(source("tests/storage/stored").join(BASE)).unwrap();
    fs::write(recording.path().join(BASE), base).unwrap();
    let run = summary_of(&recording.traces[0]);
    assert_eq!(run["warnings"].as_array().unwrap().len(), 1, "{}", run["warnings"]);
    assert!(run["warnings"][0].as_str().unwrap().contains("were dropped"));
    for key in ["tasks", "transfer_bytes", "workers"] {
        assert_eq!(run[key], recording.expected()["traces"][0][key], "{key}");
    }
}

#[test]
fn a_result_of_version_1_opens_without_its_trace() {
    let mut daemon = Daemon::start(Daemon::command("open").arg(source("tests/storage/stored/run")));
    let run = daemon.wait_for_trace("the result", |run| run["status"] == "finished");
    assert_eq!(run["tasks"]["GEMM"], 1140);
    assert!(!run["warnings"].to_string().contains("timeline"), "{}", run["warnings"]);
    daemon.stop(Signal::SIGTERM);
}
