//! The recordings, against their known figures.

use serde_json::{Value, json};

use crate::figures;
use support::{Recording, fxtail, recording_names, stdout_of};

fn total(object: &Value) -> f64 {
    object.as_object().unwrap().values().map(|value| value.as_f64().unwrap()).sum()
}

#[test]
fn summaries_agree_with_the_expected_figures() {
    for name in recording_names() {
        let recording = Recording::unpack(&name);
        let json = stdout_of(fxtail().args(["summary", "--json"]).args(&recording.traces));
        let found: Value = serde_json::from_str(&json).unwrap();
        for (rank, expected) in
            recording.expected()["traces"].as_array().unwrap().iter().enumerate()
        {
            let found = &found["traces"][rank];
            for (key, value) in expected.as_object().unwrap() {
                assert_eq!(found.get(key), Some(value), "{name}, rank {rank}: {key}");
            }
            assert_eq!(found["layout"], name[..3], "{name}");
            assert_eq!(
                (&found["warnings"], &found["unknown_codes"]),
                (&json!([]), &json!({})),
                "{name}"
            );
            check_times(&name, found);
        }
    }
}

/// States sum to the elapsed time, and each second is busy or has one cause.
fn check_times(name: &str, trace: &Value) {
    let mut observed = 0.0;
    for worker in trace["worker_details"].as_array().unwrap() {
        let states = &worker["state_seconds"];
        assert!(
            (total(states) - trace["elapsed_seconds"].as_f64().unwrap()).abs() < 1e-6,
            "{name}"
        );
        observed += ["executing", "fetching", "scheduling", "overhead", "sleeping"]
            .iter()
            .filter_map(|state| states[state].as_f64())
            .sum::<f64>();
    }
    let of_kind =
        |kind: &Value| total(&kind["idle_seconds"]) + kind["busy_seconds"].as_f64().unwrap();
    let explained: f64 = trace["kinds"].as_array().unwrap().iter().map(of_kind).sum();
    assert!(
        name.ends_with("task-events-only") || (explained - observed).abs() < 1e-6,
        "{name}: {explained} of {observed}"
    );
}

#[test]
fn a_parallel_task_counts_once() {
    let found = figures(&Recording::unpack("1.4.7-parallel-tasks").bytes());
    assert_eq!(
        [&found["tasks_submitted"], &found["tasks_executed"], &found["ready"], &found["submitted"]],
        [100, 100, 0, 0]
    );
}

#[test]
fn pauses_and_missing_classes_are_flagged() {
    let paused = figures(&Recording::unpack("1.4.7-paused").bytes());
    assert_eq!(paused["caveats"], json!(["paused"]));
    assert_eq!([&paused["ready"], &paused["submitted"], &paused["running"]], [0, 0, 0]);

    let tasks_only = figures(&Recording::unpack("1.4.7-task-events-only").bytes());
    assert_eq!(
        tasks_only["caveats"],
        json!(["no_scheduler_events", "no_worker_events", "no_transfer_events"])
    );
    assert!(tasks_only["ready"].is_null() && tasks_only["transfer_bytes"].is_null());
    assert!(tasks_only["worker_details"][0]["state_seconds"].get("sleeping").is_none());
    assert!(tasks_only["kinds"][0]["idle_seconds"]["unknown"].as_f64().unwrap() > 0.0);
}

#[test]
fn odd_names_stay_text() {
    let recording = Recording::unpack("1.4.7-odd-names");
    let tasks = &figures(&recording.bytes())["tasks"];
    for name in [
        "new\nline",
        "quo\"te",
        "latin1_\u{fffd}",
        "réduction_行列",
        "(empty)",
        "unknown",
        &"x".repeat(599),
    ] {
        assert_eq!(tasks[name], 3, "{name}");
    }
    let text = stdout_of(fxtail().arg("summary").args(&recording.traces));
    assert!(text.contains("new\\nline") && !text.contains('\t'), "{text}");
}
