//! What a client gets that sends nothing.

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::Message;

use crate::watch_finished;
use support::{Daemon, Recording};

/// An entry without the figures of disk and memory, which may still move after the run's end.
fn settled(entry: &Value) -> Value {
    let mut entry = entry.clone();
    for key in ["storage", "memory_bytes"] {
        entry.as_object_mut().unwrap().remove(key).unwrap();
    }
    entry
}

#[test]
fn the_snapshot_has_all_that_the_api_has_and_updates_follow() {
    let recording = Recording::unpack("1.4.7-simulated-gpus");
    let (daemon, _output) = watch_finished(&recording.traces);
    let mut socket = daemon.websocket();
    let snapshot = socket.receive().unwrap();
    let api = settled(&daemon.traces()[0]);
    assert_eq!((&snapshot["type"], &snapshot["order"]), (&json!("snapshot"), &json!([api["id"]])));
    let trace = &settled(&snapshot["traces"][0]);
    for (key, value) in api.as_object().unwrap() {
        assert_eq!(trace.get(key), Some(value), "{key}");
    }
    assert_eq!(trace["severity"], "finished");
    let headline = trace["headline"].as_str().unwrap();
    assert!(headline.starts_with("Finished after 1,540 tasks in 1."), "{headline}");
    let recent = trace["recent_tasks"].as_array().unwrap();
    assert_eq!(recent.len(), 32);
    assert_eq!(
        (&recent[31]["name"], &recent[31]["end_seconds"]),
        (&json!("POTRF"), &api["last_task_seconds"])
    );
    for _ in 0..3 {
        let update = socket.receive().unwrap();
        assert_eq!(update["type"], "update");
        assert_eq!(&settled(&update["traces"][0]), trace);
    }
}

#[test]
fn the_updates_of_the_demo_move() {
    let output = TempDir::new().unwrap();
    let daemon = Daemon::start(Daemon::command("demo").arg("--output").arg(output.path()));
    let mut socket = daemon.websocket();
    let executed = |message: &Value| message["traces"][0]["tasks_executed"].as_u64();
    let first = socket.wait_for("a task's end", |message| executed(message) > Some(0));
    let later = socket.wait_for("more tasks, and a worker at work", |message| {
        executed(message) > executed(&first) && message["traces"][0]["running"].as_u64() > Some(0)
    });
    let (first, later) = (&first["traces"][0], &later["traces"][0]);
    assert_ne!(first["recent_tasks"], later["recent_tasks"]);
    assert!(
        later["worker_details"].as_array().unwrap().iter().any(|one| one["state"] == "executing")
    );
}

#[test]
fn the_worst_trace_comes_first() {
    let recordings = ["1.4.7-opencl", "1.4.7-killed", "1.4.7-lu-modular"].map(Recording::unpack);
    let (folder, mut command) = (TempDir::new().unwrap(), Daemon::command("watch"));
    let config = folder.path().join("config.toml");
    std::fs::write(&config, "[watch]\nstale_after = '1s'\n[output]\npaje = false").unwrap();
    command.arg("--config").arg(config).arg("--output").arg(folder.path().join("output"));
    let daemon = Daemon::start(command.args(recordings.iter().map(|one| &one.traces[0])));
    let message = daemon.websocket().wait_for("one bad end before two good ones", |message| {
        let severity = |index: usize| message["traces"][index]["severity"].as_str();
        matches!(
            [0, 1, 2].map(severity),
            [Some("stale" | "aborted"), Some("finished"), Some("finished")]
        )
    });
    assert_eq!(message["order"][0], message["traces"][0]["id"]);
}

#[test]
fn text_that_is_no_request_is_ignored_and_an_oversized_one_ends_only_that_client() {
    let recording = Recording::unpack("1.4.7-opencl");
    let (daemon, _output) = watch_finished(&recording.traces);
    let (mut chatty, mut oversized) = (daemon.websocket(), daemon.websocket());
    for text in ["ping", "{}", r#"{"type":"view","trace":7}"#, r#"{"type":"view","trace":"none"}"#]
    {
        chatty.0.send(Message::text(text)).unwrap();
    }
    oversized.0.send(Message::text("x".repeat(5000))).unwrap();
    assert!((0..600).any(|_| oversized.receive().is_none()));
    assert_eq!(chatty.receive().unwrap()["type"], "snapshot");
    assert!((0..5).all(|_| chatty.receive().unwrap()["type"] == "update"));
}
