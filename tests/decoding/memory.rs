//! A run with a share of memory loses detail and says so, and its counts stay exact.

use fxtail::fuzzing::Plan;
use serde_json::{Value, json};

use crate::figures_by;
use support::Recording;
use support::synthetic::{MAIN, Trace};

const SHARE: usize = 1 << 20;
/// What can come between two checks of the share.
const OVERSHOOT: usize = 1 << 20;
const MANY: u64 = 40_000;
const COUNTS: [&str; 8] = [
    "ready",
    "ready_peak",
    "submitted",
    "running",
    "tasks_submitted",
    "tasks_executed",
    "tasks",
    "transfer_bytes",
];

fn within_share() -> Plan {
    Plan { sizes: vec![100_000], memory_share: Some(SHARE), ..Plan::default() }
}

fn one_worker() -> Trace {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true);
    trace
}

/// Returns the figures within the share, having compared them with those without one.
#[track_caller]
fn assert_loses_only_detail(trace: &Trace, anomaly: &str) -> Value {
    let bytes = trace.bytes();
    let whole = Plan { memory_share: None, ..within_share() }.decode(&bytes).unwrap();
    let limited = within_share().decode(&bytes).unwrap();
    assert!(whole.peak_memory > SHARE + OVERSHOOT, "{}", whole.peak_memory);
    assert!(limited.peak_memory < SHARE + OVERSHOOT, "{}", limited.peak_memory);
    let [whole, limited] =
        [whole, limited].map(|run| serde_json::from_str::<Value>(&run.figures).unwrap()[1].take());
    for key in COUNTS {
        assert_eq!(limited[key], whole[key], "{key}");
    }
    assert_eq!([&whole["caveats"], &limited["caveats"]], [&json!([]), &json!(["memory_limit"])]);
    assert!(limited["anomalies"][anomaly].as_u64() > Some(0), "{}", limited["anomalies"]);
    limited
}

#[test]
fn forgotten_tasks_stay_in_the_counts_until_they_run() {
    let mut trace = one_worker();
    // Each third task is ready at once, and each seventh has no codelet.
    let has_codelet = |job: u64| !job.is_multiple_of(7);
    for job in 1..=MANY {
        if has_codelet(job) {
            trace.submit(job);
        } else {
            trace.add(0x511a, &[job, u64::MAX, u64::MAX, job, 0, 0, MAIN]);
        }
        if has_codelet(job) && job % 3 == 0 {
            trace.add(0x5104, &[job, 0, MAIN]);
        }
    }
    for job in 1..MANY / 4 {
        if !has_codelet(job) {
            trace.add(0x5125, &[job, MAIN]);
            continue;
        }
        if job % 3 != 0 {
            trace.add(0x5104, &[job, 0, MAIN]);
        }
        trace.at(job).add(0x5105, &[job, 0, 1000]).text(0x512b, &[job, 1000], "work");
        trace.add(0x5102, &[job, 0, 0, 0]).end(job, 0);
    }
    let found = assert_loses_only_detail(&trace, "pending_tasks_over_memory");
    assert_eq!(found["submitted"], (MANY / 4..=MANY).filter(|&job| has_codelet(job)).count());
}

#[test]
fn handles_are_forgotten() {
    let mut trace = one_worker();
    for handle in 1..MANY / 2 {
        trace.text(0x517c, &[handle << 10, 4, u64::MAX, 0], "M960x960x1x8");
    }
    trace.submit(1).start(1, 0, "work").end(1, 0);
    assert_loses_only_detail(&trace, "handles_over_memory");
}

#[test]
fn forgotten_transfers_count_when_they_end() {
    let mut trace = one_worker();
    trace.add(0x5122, &[1, MAIN]);
    (1..MANY).for_each(|id| _ = trace.add(0x5133, &[0, 1, 10, id, 0, 0]));
    (1..MANY).for_each(|id| _ = trace.add(0x5134, &[0, 1, 10, id, 0]));
    let found = assert_loses_only_detail(&trace, "transfers_over_memory");
    assert_eq!(found["transfer_bytes"], json!({"0>1": 10 * (MANY - 1)}));
}

#[test]
fn threads_and_names_stop_growing() {
    let mut trace = one_worker();
    for thread in 5000..5000 + MANY / 2 {
        trace.add(0x516e, &[thread]).add(0x516f, &[thread]);
    }
    assert_loses_only_detail(&trace, "threads_over_limit");

    let mut trace = one_worker();
    for job in 1..3000 {
        trace.submit(job).start(job, 0, &format!("{job:x<900}")).end(job, 0);
    }
    let limited = within_share().decode(&trace.bytes()).unwrap();
    assert!(limited.peak_memory < SHARE + OVERSHOOT, "{}", limited.peak_memory);
    assert!(limited.figures.contains(r#""tasks_executed":2999"#));
}

#[test]
fn a_run_that_fits_loses_nothing() {
    let bytes = Recording::unpack("1.4.7-out-of-core").bytes();
    assert_eq!(figures_by(&within_share(), &bytes), figures_by(&Plan::default(), &bytes));
}

#[test]
fn real_runs_keep_their_counts_with_no_share_at_all() {
    let starved = Plan { memory_share: Some(0), ..Plan::default() };
    let mut forgotten = 0;
    for name in ["1.4.7-killed", "1.4.7-simulated-gpus"] {
        let bytes = Recording::unpack(name).bytes();
        for part in [&bytes[..bytes.len() / 2], &bytes] {
            let limited = figures_by(&starved, part);
            let whole = figures_by(&Plan::default(), part);
            for key in COUNTS {
                assert_eq!(limited[key], whole[key], "{name}: {key}");
            }
            forgotten += limited["anomalies"]["pending_tasks_over_memory"].as_u64().unwrap_or(0);
        }
    }
    assert!(forgotten > 100, "{forgotten}");
}
