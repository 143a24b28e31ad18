//! Advice is a claim: a real program gets it, its twin that follows it does not, and the twin gains
//! no more than was promised. scripts/record-sick-jobs and scripts/record-gpu-jobs make the pairs.

use serde_json::Value;
use support::scene::{Scene, finish, summaries};

use crate::{job_of, number};

/// The recording, its twin, the diagnosis that leads its verdict, and a part of the advice.
const PAIRS: &[[&str; 4]] = &[
    ["submission", "submission_cured", "submission", "Submit further ahead"],
    ["serial", "serial_cured", "submission", "in tasks"],
    ["throttled", "throttled_cured", "throttled", "Raise STARPU_LIMIT"],
    ["synchronisation", "synchronisation_cured", "synchronisation", "waits for tasks out"],
    ["imbalance", "imbalance_cured", "imbalance", "bind none"],
    ["low_parallelism", "low_parallelism_cured", "low_parallelism", "more blocks"],
    ["data_locks", "data_locks_cured", "data_locks", "arbiter"],
    ["overhead", "overhead_cured", "overhead", "callbacks' work into tasks"],
    ["tracing", "tracing_cured", "tracing", "larger tasks"],
    ["flushes", "flushes_cured", "tracing", "STARPU_TRACE_BUFFER_SIZE"],
    ["transfers", "transfers_cured", "transfers", "keep the data"],
    ["memory_pressure", "memory_pressure_cured", "memory_pressure", "more memory"],
    ["thrashing", "thrashing_cured", "thrashing", "more memory"],
    ["slow_worker", "slow_worker_cured", "slow_worker", "core or device"],
    ["slowdown", "slowdown_cured", "slowdown", "what changed"],
    ["late_sender", "late_sender_cured", "mpi_wait", "other tasks to run"],
    ["slow_network", "slow_network_cured", "mpi_wait", "Send less data"],
    ["ring_slowrank", "ring_ok", "slow_rank", "that rank's node"],
    ["ring_morework", "ring_morework_cured", "slow_rank", "Distribute the data"],
    ["ring_latestart", "ring_ok", "slow_rank", "before its first task"],
    ["opencl_submit", "opencl_submit_cured", "submission", "Submit further ahead"],
    ["opencl_chain", "opencl_chain_cured", "low_parallelism", "more blocks"],
    ["opencl_wait", "opencl_wait_cured", "synchronisation", "waits for tasks out"],
    ["cuda_streams_submit", "cuda_streams_submit_cured", "submission", "Submit further ahead"],
    ["cuda_unpinned", "cuda_unpinned_cured", "unpinned_memory", "starpu_malloc"],
    ["cuda_allocation", "cuda_allocation_cured", "allocation", "fixed sizes"],
    ["cuda_spoiled_model", "cuda_spoiled_model_cured", "idle_device", "STARPU_CALIBRATE=2"],
    ["cuda_misplaced", "cuda_misplaced_cured", "misplaced_tasks", "performance models"],
];

#[track_caller]
fn assert_cured(sick: &Value, twin: &Value, name: &str, advice: &str) {
    let lead = &sick["diagnoses"][0];
    assert_eq!(lead["name"], name, "{lead}");
    assert!(lead["advice"].as_str().unwrap().contains(advice), "{lead}");
    let left = twin["diagnoses"].as_array().unwrap();
    assert!(left.iter().all(|diagnosis| diagnosis["name"] != name), "{left:?}");

    let [before, after] = [sick, twin].map(|it| number(&it["account"]["computation_seconds"]));
    let promised = number(&lead["gain_seconds"]);
    assert!(before - after <= promised, "{lead}: from {before} to {after}");
    assert!(promised <= before * 1.01, "{lead}: of {before}");
}

#[test]
fn each_twin_is_cured_and_gains_no_more_than_was_promised() {
    for &[sick, twin, name, advice] in PAIRS {
        println!("{sick}");
        assert_cured(&job_of(sick), &job_of(twin), name, advice);
    }
}

/// The others need the job's threads, or are no loss of time. They have live tests.
#[test]
fn every_diagnosis_of_lost_time_has_a_pair() {
    let live = ["oversubscribed", "untraced", "stuck_task", "stalled", "hang", "aborted"];
    let refusal = support::fxtail().args(["summary", "--fail-on", "x", "."]).output().unwrap();
    let refusal = String::from_utf8(refusal.stderr).unwrap();
    let (_, names) = refusal.split_once("possible values: ").unwrap();
    for name in names.split_once(']').unwrap().0.split(',').map(str::trim) {
        assert!(live.contains(&name) || PAIRS.iter().any(|pair| pair[2] == name), "{name}");
    }
}

#[test]
#[ignore = "needs StarPU"]
fn a_convoy_on_locks_is_diagnosed_and_an_arbiter_cures_it() {
    let has_locks = |arguments: &[&str]| {
        let scene = Scene::new();
        let mut command = scene.run_starpu(support::starpu::program("commute-locks"));
        finish(command.args(arguments).env("STARPU_NCPU", "4"), 0);
        let run = summaries(&scene.traces()).remove(0);
        run["diagnoses"].as_array().unwrap().iter().any(|it| it["name"] == "data_locks")
    };
    assert_eq!([has_locks(&[]), has_locks(&["arbiter"])], [true, false]);
}
