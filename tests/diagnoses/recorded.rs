//! Whole runs, as `summary` judges them. scripts/record-sick-jobs makes the recordings.

use std::path::{Path, PathBuf};

use serde_json::Value;

use support::{fxtail, recordings, stdout_of};

fn sick(name: &str) -> PathBuf {
    crate::sick(name).remove(0)
}

fn ordinary(name: &str) -> PathBuf {
    recordings().join(name).join("prof_file_user_0.xz")
}

fn diagnoses(trace: &Path) -> Vec<Value> {
    let json = stdout_of(fxtail().args(["summary", "--json"]).arg(trace));
    let mut summary: Value = serde_json::from_str(&json).unwrap();
    serde_json::from_value(summary["traces"][0]["diagnoses"].take()).unwrap()
}

fn names(trace: &Path) -> Vec<Value> {
    diagnoses(trace).iter().map(|diagnosis| diagnosis["name"].clone()).collect()
}

#[test]
fn each_illness_is_the_only_diagnosis_of_its_job() {
    for illness in [
        "submission",
        "throttled",
        "synchronisation",
        "imbalance",
        "low_parallelism",
        "transfers",
        "overhead",
        "memory_pressure",
        "thrashing",
        "slow_worker",
    ] {
        assert_eq!(names(&sick(illness)), [illness]);
    }
}

#[test]
fn the_rank_that_waits_is_diagnosed_and_the_one_that_works_is_not() {
    assert_eq!(names(&sick("mpi_wait_1")), ["mpi_wait"]);
    assert_eq!(names(&sick("mpi_wait_0")), [""; 0]);
}

/// The recording's GPU is a fast CPU worker whose kind was changed afterwards.
#[test]
fn misplaced_tasks_rank_above_the_imbalance_that_they_cause() {
    assert_eq!(names(&sick("misplaced_tasks")), ["misplaced_tasks", "imbalance"]);
}

#[test]
fn healthy_jobs_raise_nothing() {
    let others =
        ["simulated-gpus", "parallel-tasks", "killed", "interrupted", "paused", "task-events-only"];
    for trace in others.map(|name| ordinary(&format!("1.4.7-{name}"))) {
        assert_eq!(names(&trace), [""; 0], "{trace:?}");
    }
    assert_eq!(names(&sick("healthy")), [""; 0]);
}

#[test]
fn mostly_idle_jobs_of_every_release_are_not_called_healthy() {
    for name in
        ["1.2.11-cholesky", "1.3.10-cholesky", "1.4.7-cholesky", "1.5-cholesky", "1.4.7-lu-modular"]
    {
        assert!(!names(&ordinary(name)).is_empty(), "{name}");
    }
    for name in ["1.3.10-out-of-core", "1.4.7-out-of-core"] {
        assert_eq!(names(&ordinary(name))[0], "thrashing");
    }
}

#[test]
fn the_evidence_is_the_jobs_own() {
    let slow = &diagnoses(&sick("slow_worker"))[0];
    let message = slow["message"].as_str().unwrap();
    assert!(message.starts_with("CPU2 takes 2.0 times as long") && message.contains("\"work\""));
    // One worker of four has tasks, and nothing else happens.
    let share = diagnoses(&sick("imbalance"))[0]["share"].as_f64().unwrap();
    assert!((0.65..0.76).contains(&share), "{share}");
    // Three rounds of four read what the first had already read.
    let pressure = &diagnoses(&sick("memory_pressure"))[0];
    assert!(pressure["message"].as_str().unwrap().contains("75% of the 25.2 MB"), "{pressure}");
}

#[test]
fn the_text_summary_gives_the_sentence_and_what_to_try() {
    let text = stdout_of(fxtail().arg("summary").arg(sick("throttled")));
    assert!(text.contains("throttled the application"), "{text}");
    assert!(text.contains("STARPU_LIMIT_MAX_SUBMITTED_TASKS"), "{text}");
}

#[test]
fn time_under_starpu_pause_is_not_called_overhead() {
    assert!(!names(&sick("starpu_pause")).contains(&"overhead".into()));
}

#[test]
fn the_hang_of_a_job_stopped_by_ctrl_c_is_in_its_trace_alone() {
    let found = &diagnoses(&sick("hang_after_ctrl_c"))[0];
    assert_eq!(found["name"], "stuck_task");
    assert!(found["message"].as_str().unwrap().contains("\"hang\" has been running"), "{found}");
}

#[test]
fn a_jobs_summary_names_its_slow_rank_and_no_rank_of_an_even_job() {
    for (mode, culprit) in [("slowrank", Value::from(2)), ("ok", Value::Null)] {
        let traces = (0..4).map(|rank| sick(&format!("ring_{mode}_{rank}")));
        let json = stdout_of(fxtail().args(["summary", "--json"]).args(traces));
        let summary: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(summary["jobs"][0]["culprit_rank"], culprit, "{}", summary["jobs"]);
        assert_eq!(summary["jobs"][0]["ranks_seen"], 4);
    }
}
