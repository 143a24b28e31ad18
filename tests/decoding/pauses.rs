//! Pauses of tracing and of StarPU, and the silence at the end of a trace.

use crate::{assert_near, figures, special};
use support::synthetic::{ALL_CLASSES, MAIN, Trace};

#[test]
fn a_rate_is_over_the_time_that_was_traced() {
    let found = figures(&special("rate-across-pause"));
    assert_near(&found["traced_seconds"], 0.5476, 0.001);
    assert_near(&found["kinds"][0]["recent_tasks_per_second"], 183.0, 0.5);
    assert_near(&found["kinds"][0]["recent_flops_per_second"], 183e9, 0.5e9);
}

#[test]
fn bandwidth_is_too_and_a_long_pause_has_no_rate() {
    let mut trace = Trace::new();
    trace.add(0x5122, &[1, MAIN]).worker(0x100, 0, true).submit(1).start(1, 0, "a");
    trace.add(0x5133, &[0, 1, 500, 1, 0, 0]).at(500).add(0x5134, &[0, 1, 500, 1, 0]).end(1, 0);
    trace.at(1000).add(0xfffe, &[1, MAIN]).at(4000).text(0x513c, &[], "still paused");
    assert_eq!(figures(&trace.bytes())["transfers"][0]["bytes_per_second"], 500.0);
    trace.at(9000).text(0x513c, &[], "still paused");
    assert!(figures(&trace.bytes())["kinds"][0]["recent_tasks_per_second"].is_null());
}

#[test]
fn workers_that_starpu_pause_halts_are_no_overhead() {
    let found = figures(&special("starpu-pause-as-overhead"));
    let idle = &found["kinds"][0]["idle_seconds"];
    // Two workers for 8 s, less the ends of the tasks that they were running.
    assert_near(&idle["starpu_pause"], 15.977, 0.005);
    assert_near(&idle["overhead"], 0.0, 0.02);
    let is_overhead = |diagnosis: &serde_json::Value| diagnosis["name"] == "overhead";
    assert!(!found["diagnoses"].as_array().unwrap().iter().any(is_overhead));
}

#[test]
fn the_workers_are_halted_until_every_pause_is_answered() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).submit(1).add(0x5104, &[1, 0, MAIN]);
    trace.text(0x513c, &[], "starpu_pause").text(0x513c, &[], "starpu_pause");
    trace.at(1000).text(0x513c, &[], "starpu_resume").at(3000).text(0x513c, &[], "starpu_resume");
    trace.at(3500).add(0x5105, &[1, 0, 1000]);
    let idle = &figures(&trace.bytes())["kinds"][0]["idle_seconds"];
    assert_eq!([&idle["starpu_pause"], &idle["imbalance"]], [3.0, 0.0]);
    // No step of StarPU's takes the half second that follows.
    assert_eq!([&idle["overhead"], &idle["unknown"]], [0.0002, 0.4998]);
}

#[test]
fn a_hang_lasts_until_ctrl_c_wrote_the_trace() {
    let bytes = special("hang-lost-after-ctrl-c");
    let found = figures(&bytes);
    assert_near(&found["elapsed_seconds"], 31.82, 0.001);
    assert_near(&found["last_record_seconds"], 0.673, 0.001);
    let message = found["diagnoses"][0]["message"].as_str().unwrap();
    assert!(message.contains("\"hang\"") && message.contains("31.1 s"), "{message}");

    // A copy that lacks its last record says nothing of the time after the one before.
    let cut = figures(&bytes[..bytes.len() - 40]);
    assert_near(&cut["elapsed_seconds"], 0.673, 0.001);
}

#[test]
fn a_worker_whose_task_may_outlast_a_pause_is_not_called_asleep() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).submit(1).start(1, 0, "long").at(3000).add(0xfffe, &[1, MAIN]);
    trace.at(6000).add(0xfffe, &[ALL_CLASSES, MAIN]).at(9000).end(1, 0);
    let states = &figures(&trace.bytes())["worker_details"][0]["state_seconds"];
    assert_eq!([&states["executing"], &states["unknown"], &states["sleeping"]], [3.0, 6.0, 0.0]);
}
