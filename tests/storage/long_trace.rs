//! A steady run of any length, and what `summary` says of a file.

use std::path::Path;

use serde_json::Value;

use support::synthetic;
use support::trace::Trace;
use support::{fxtail, stdout_of};

pub const WORKERS: u64 = 2;
/// What a restored run must agree on with one that was read from its start.
const TOTALS: [&str; 7] = [
    "events",
    "tasks",
    "tasks_submitted",
    "task_details",
    "worker_details",
    "last_record_seconds",
    "anomalies",
];

/// Each task takes a millisecond, and about 450 bytes. The first is the only one named "first".
pub fn long_trace(tasks: u64) -> Trace {
    let mut recorded = synthetic::Trace::new();
    (0..WORKERS).for_each(|worker| _ = recorded.worker(0x100, worker, true));
    for job in 1..=tasks {
        let worker = job % WORKERS;
        let name = if job == 1 { "first" } else { ["gemm", "trsm", "syrk"][job as usize % 3] };
        recorded.at(job).submit(job).start(job, worker, name).at(job + 1).end(job, worker);
    }
    for thread in (0..WORKERS).map(|worker| 1000 + worker) {
        recorded.add(0x5116, &[thread]).add(0x5117, &[0x100, thread]);
    }
    let mut trace = Trace::small().cut(0);
    trace.records = recorded.records;
    trace
}

#[track_caller]
pub fn summary_of(path: &Path) -> Value {
    let json = stdout_of(fxtail().args(["summary", "--json"]).arg(path));
    serde_json::from_str::<Value>(&json).unwrap()["traces"][0].take()
}

/// The figures of a file that has all of these records.
pub fn whole_summary(trace: &Trace) -> Value {
    let folder = tempfile::tempdir().unwrap();
    trace.write(&folder.path().join("trace"));
    summary_of(&folder.path().join("trace"))
}

#[track_caller]
pub fn assert_same_totals(found: &Value, expected: &Value) {
    assert!(expected["tasks_executed"].as_u64().unwrap() > 0);
    for key in TOTALS {
        assert_eq!(found[key], expected[key], "{key}");
    }
}

/// How many bytes a process has read, from files and sockets.
pub fn bytes_read_by(pid: u32) -> usize {
    let counts = std::fs::read_to_string(format!("/proc/{pid}/io")).unwrap();
    counts.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}
