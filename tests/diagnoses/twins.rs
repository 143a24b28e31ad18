//! Advice is a claim: a real program gets it, its twin that follows it does not, and the twin gains
//! no more than was promised. scripts/record-sick-jobs and scripts/record-gpu-jobs make the pairs.

use serde_json::Value;
use support::scene::{Scene, finish, summaries};

use crate::{impatient_job_of, job_of, number};

/// The recording, its twin, the diagnosis that leads its verdict, and a part of the advice.
const PAIRS: &[[&str; 4]] = &[
    ["submission", "submission_cured", "submission", "Submit further ahead"],
    ["serial", "serial_cured", "submission", "in tasks"],
    ["throttled", "throttled_cured", "throttled", "Raise STARPU_LIMIT"],
    ["synchronisation", "synchronisation_cured", "synchronisation", "waits for tasks out"],
    ["imbalance", "imbalance_cured", "imbalance", "bind none"],
    ["low_parallelism", "low_parallelism_cured", "low_parallelism", "more blocks"],
    ["short_chain", "short_chain_cured", "low_parallelism", "fewer workers"],
    ["oversubscribed", "oversubscribed_cured", "oversubscribed", "a core of its own"],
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

/// The same, where no trace can tell the gain.
const PAIRS_WITHOUT_GAIN: &[[&str; 4]] = &[
    ["cuda_cpu_only", "cuda_cpu_only_cured", "imbalance", "a GPU implementation"],
    ["untraced", "untraced_cured", "untraced", "starpu_fxt_start_profiling"],
    ["hang_tag", "hang_tag_cured", "stalled", "a task with each tag"],
    ["hang_tagwait", "hang_tagwait_cured", "stalled", "a task with each tag"],
    ["hang_acquire", "hang_acquire_cured", "stalled", "starpu_data_release"],
    ["hang_reacquire", "hang_reacquire_cured", "stalled", "starpu_data_release"],
    ["hang_cycle", "hang_cycle_cured", "stalled", "Take one of those dependencies out"],
    ["hang_paused", "hang_paused_cured", "stalled", "starpu_resume"],
    ["blocked", "hang_lock_cured", "stalled", "Look for a lock"],
    ["hang_save", "hang_save_cured", "stuck_task", "what that task can wait for"],
];

/// Returns the diagnosis.
#[track_caller]
fn assert_cured<'a>(sick: &'a Value, twin: &Value, name: &str, advice: &str) -> &'a Value {
    let lead = &sick["diagnoses"][0];
    assert_eq!(lead["name"], name, "{sick}");
    assert!(lead["advice"].as_str().unwrap().contains(advice), "{lead}");
    let left = twin["diagnoses"].as_array().unwrap();
    assert!(left.iter().all(|diagnosis| diagnosis["name"] != name), "{left:?}");
    assert_eq!(twin["ending"]["kind"], "clean");
    lead
}

#[test]
fn each_twin_is_cured_and_gains_no_more_than_was_promised() {
    for &[sick, twin, name, advice] in PAIRS {
        println!("{sick}");
        let [sick, twin] = [sick, twin].map(job_of);
        let lead = assert_cured(&sick, &twin, name, advice);
        let [before, after] =
            [&sick, &twin].map(|it| number(&it["account"]["computation_seconds"]));
        let promised = number(&lead["gain_seconds"]);
        assert!(before - after <= promised, "{lead}: from {before} to {after}");
        assert!(promised <= before * 1.01, "{lead}: of {before}");
    }
}

#[test]
fn the_other_twins_are_cured_and_no_gain_is_promised() {
    for &[sick, twin, name, advice] in PAIRS_WITHOUT_GAIN {
        println!("{sick}");
        let [sick, twin] = [sick, twin].map(impatient_job_of);
        assert_eq!(assert_cured(&sick, &twin, name, advice)["gain_seconds"], Value::Null);
    }
}

#[test]
fn every_diagnosis_has_a_pair() {
    let refusal = support::fxtail().args(["summary", "--fail-on", "x", "."]).output().unwrap();
    let refusal = String::from_utf8(refusal.stderr).unwrap();
    let (_, names) = refusal.split_once("possible values: ").unwrap();
    for name in names.split_once(']').unwrap().0.split(',').map(str::trim) {
        let has_pair = PAIRS.iter().chain(PAIRS_WITHOUT_GAIN).any(|pair| pair[2] == name);
        // These two are endings, and no diagnoses.
        assert!(has_pair || ["aborted", "hang"].contains(&name), "{name}");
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
