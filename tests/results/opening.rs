//! `open` serves what is kept of a job.

use nix::sys::signal::Signal;
use serde_json::json;
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::Message;

use crate::{Outcome, output_of};
use support::{Daemon, Recording, recordings};

#[test]
fn a_result_is_served_with_its_timeline_after_its_trace_is_gone() {
    let recording = Recording::unpack("1.4.7-cholesky");
    let output = output_of(&recording);
    std::fs::remove_file(&recording.traces[0]).unwrap();
    let mut server = Daemon::start(Daemon::command("open").arg(output.path()));

    let trace = &server.traces()[0];
    assert_eq!(trace["tasks"], recording.expected()["traces"][0]["tasks"]);
    assert_eq!(server.get("/api/v1/jobs").json()["jobs"][0]["severity"], "finished");
    assert_eq!(server.get("/healthz").status, 200);
    let mut socket = server.websocket();
    let span = &trace["elapsed_seconds"];
    let request = json!({"type": "view", "trace": trace["id"], "span_seconds": span, "end_seconds": span, "columns": 100});
    socket.0.send(Message::text(request.to_string())).unwrap();
    let view = socket.wait_for("the view", |message| message["type"] == "view");
    assert!(view["legend"]["names"].to_string().contains("GEMM"), "{view}");
    assert!(server.stop(Signal::SIGINT).success());
}

#[test]
fn a_folder_of_compressed_traces_is_served_as_one_job() {
    let server =
        Daemon::start(Daemon::command("open").arg(recordings().join("1.4.7-mpi-cholesky")));
    let jobs = server.get("/api/v1/jobs").json()["jobs"].take();
    assert_eq!(jobs.as_array().unwrap().len(), 1);
    assert_eq!(jobs[0]["ranks_seen"], jobs[0]["ranks"]);
    assert_eq!(jobs[0]["ranks"], server.traces().len());
}

#[test]
fn nothing_is_served_when_there_is_no_run() {
    let empty = TempDir::new().unwrap();
    let outcome = Outcome::of(&["open", "--listen", "127.0.0.1:0"], &[empty.path()]);
    assert!(
        outcome.code == Some(1) && outcome.errors.contains("holds no trace"),
        "{}",
        outcome.errors
    );
}
