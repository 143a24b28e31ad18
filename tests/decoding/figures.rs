//! The model, on traces whose figures are known by construction.

use serde_json::{Value, json};

use crate::figures;
use support::synthetic::{ALL_CLASSES, MAIN, Trace};

fn nonzero(object: &Value) -> Value {
    object.as_object().unwrap().clone().into_iter().filter(|(_, value)| value != 0.0).collect()
}

#[test]
fn a_gpu_with_several_tasks_in_flight_is_busy_once() {
    let mut trace = Trace::new();
    trace.worker(0x101, 0, false).submit(1).submit(2).start(1, 0, "a").at(1000).start(2, 0, "b");
    assert_eq!(figures(&trace.bytes())["running"], 2);
    trace.at(2000).end(1, 0).at(3000).end(2, 0).at(4000).add(0x5118, &[1000]);
    let found = figures(&trace.bytes());
    assert_eq!(
        nonzero(&found["worker_details"][0]["state_seconds"]),
        json!({"executing": 3.0, "overhead": 1.0})
    );
    assert_eq!(
        [&found["task_details"][0]["seconds"], &found["task_details"][1]["seconds"]],
        [2.0, 2.0]
    );
}

#[test]
fn each_second_of_sleep_gets_its_cause() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).add(0x5201, &[0, 2, 77]).add(0x5118, &[1000]);
    trace.at(100).add(0x517a, &[MAIN]).at(300).add(0x517b, &[MAIN]);
    trace.add(0x5180, &[MAIN]).at(600).add(0x5181, &[MAIN]).submit(1).submit(2);
    trace.at(1000).add(0x5104, &[1, 0, 77]).at(1500).add(0x5105, &[1, 0, 1000]);
    trace.at(2100).add(0x5104, &[2, 0, MAIN]);
    let expected = json!({
        "submission": 0.1, "synchronisation": 0.2, "throttled": 0.3, "mpi_wait": 0.4, "imbalance": 0.5, "low_parallelism": 0.6,
    });
    assert_eq!(nonzero(&figures(&trace.bytes())["kinds"][0]["idle_seconds"]), expected);
}

#[test]
fn transfers_may_be_huge_overlap_and_take_no_time() {
    let (huge, mut trace) = (5 << 30, Trace::new());
    trace.add(0x5122, &[1, MAIN]).worker(0x100, 0, true).add(0x5133, &[0, 1, huge, 1, 0, 0]);
    trace.at(6000).add(0x5133, &[0, 1, 500, 2, 0, 0]).add(0x5134, &[0, 1, 500, 2, 0]);
    trace.at(7000).add(0x5134, &[0, 1, huge, 1, 0]).add(0x512a, &[1, huge, MAIN]);
    trace.at(11_500).add(0x5133, &[0, 1, 9, 3, 0, 0]);
    let found = figures(&trace.bytes());
    assert_eq!(
        (&found["transfer_bytes"], &found["memory_used_bytes"]),
        (&json!({"0>1": huge + 500}), &json!({"1": huge}))
    );
    assert_eq!(found["transfers"][0]["bytes_per_second"], huge as f64 / 5.0);
}

#[test]
fn counts_are_unknown_in_a_pause_and_start_afresh_after_it() {
    let mut trace = Trace::new();
    trace
        .worker(0x100, 0, true)
        .submit(1)
        .submit(2)
        .start(1, 0, "a")
        .add(0x5104, &[2, 0, MAIN])
        .at(1000)
        .add(0xfffe, &[1, MAIN]);
    let paused = figures(&trace.bytes());
    assert_eq!(paused["phase"], "paused");
    assert!(paused["ready"].is_null() && paused["running"].is_null());
    trace.at(3000).add(0xfffe, &[ALL_CLASSES, MAIN]).add(0x5105, &[7, 0, 1000]).end(6, 0);
    let resumed = figures(&trace.bytes());
    assert_eq!(
        [&resumed["ready"], &resumed["submitted"], &resumed["running"], &resumed["tasks_executed"]],
        [0, 0, 0, 1]
    );
    assert_eq!(
        nonzero(&resumed["worker_details"][0]["state_seconds"]),
        json!({"executing": 1.0, "unknown": 2.0})
    );
}

#[test]
fn flushes_and_the_iteration_are_reported() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).add(0x511a, &[1, 42, u64::MAX, 1, 0, 0, MAIN]).start(1, 0, "a");
    trace.at(500).add(0xfff5, &[]).at(750).add(0xfff4, &[]).at(10).end(1, 0);
    let found = figures(&trace.bytes());
    assert_eq!([&found["iteration"], &found["flushes"]], [42, 1]);
    assert_eq!([&found["flush_seconds"], &found["elapsed_seconds"]], [0.25, 0.01]);
}

#[test]
fn a_task_that_runs_nowhere_leaves_the_submitted_count_when_it_is_done() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).submit(1).add(0x5125, &[1, MAIN]).submit(2).submit(3);
    trace.start(2, 0, "a");
    let found = figures(&trace.bytes());
    assert_eq!([&found["submitted"], &found["submitted_peak"]], [1, 3]);
}

#[test]
fn a_continuation_is_submitted_until_it_is_taken_again() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).submit(1).start(1, 0, "a").end(1, 0);
    for _ in 0..3 {
        trace.add(0x5106, &[0, 1000]).add(0x5104, &[1, 0, 1000]);
        assert_eq!(figures(&trace.bytes())["submitted"], 1);
        trace.add(0x5105, &[1, 0, 1000]).add(0x5102, &[1, 0, 0, 0]).end(1, 0);
    }
    let found = figures(&trace.bytes());
    assert_eq!([&found["submitted"], &found["submitted_peak"]], [0, 1]);
}

#[test]
fn a_task_that_is_pushed_once_and_started_on_two_workers_counts_once() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).worker(0x100, 1, true).submit(1).start(1, 0, "a");
    trace.add(0x5102, &[1, 0, 1, 0]).text(0x5103, &[1, 0, 0, 1, 1000], "cpu0_impl0").end(1, 0);
    assert_eq!(figures(&trace.bytes())["tasks"], json!({"a": 1}));
}

#[test]
fn a_job_finishes_when_the_main_thread_ends_the_mpi_threads_worker() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).worker(0x100, 1, true).add(0x5201, &[0, 2, 1000]);
    trace.add(0x5202, &[0, 2, MAIN]).add(0x5116, &[MAIN]).add(0x5117, &[0x100, MAIN]);
    assert_eq!(figures(&trace.bytes())["phase"], "running");
    trace.add(0x5116, &[1001]).add(0x5117, &[0x100, 1001]);
    assert_eq!(figures(&trace.bytes())["phase"], "finished");
}
