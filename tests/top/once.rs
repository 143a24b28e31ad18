//! The text and the exit status of `--once`.

use std::net::TcpListener;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;
use tokio_tungstenite::tungstenite;

use crate::{Outcome, stuck, watching};
use support::{Daemon, Recording, fxtail, stdout_of};

fn once(arguments: &[&str]) -> Outcome {
    crate::once(Path::new("."), arguments)
}

/// What `--once` makes of a server that keeps sending these messages.
fn once_told(messages: Vec<String>, timeout: &str) -> Outcome {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut socket = tungstenite::accept(listener.accept().unwrap().0).unwrap();
        while messages.iter().all(|text| socket.send(text.as_str().into()).is_ok()) {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    });
    once(&["--timeout", timeout, &address])
}

fn snapshot(time: u64, traces: &[serde_json::Value]) -> String {
    let order: Vec<_> = traces.iter().map(|trace| &trace["id"]).collect();
    json!({
        "type": "snapshot", "version": 1, "time": time, "hints": [], "order": order, "traces": traces,
    })
    .to_string()
}

#[test]
fn a_daemon_that_is_still_reading_at_the_timeout_is_a_failure() {
    let outcome =
        once_told(vec![snapshot(0, &[json!({"id": "x", "job": "x", "caught_up": false})])], "5s");
    assert!(outcome.status == 1 && outcome.stderr.contains("still reading"), "{}", outcome.stderr);
}

#[test]
fn a_job_past_its_deadline_is_stale_and_newer_jobs_come_first() {
    let job = |program: &str, start_time: u64, mpi_key: u64, stale_at: u64| {
        json!({
            "id": program, "job": program, "program": program, "start_time": start_time, "mpi_key": mpi_key,
            "stale_at": stale_at, "caught_up": true, "severity": "healthy", "known_until": 700,
        })
    };
    let jobs = [job("older", 1, 9, 1100), job("newer", 2, 8, 1100), job("lagging", 0, 7, 900)];
    let stdout = once_told(vec![snapshot(1000, &jobs)], "90s").stdout;
    let rows = stdout.lines().skip(1).take(3);
    let rows: Vec<_> = rows.map(|row| row.split_whitespace().take(2).collect::<Vec<_>>()).collect();
    assert_eq!(rows, [["stale", "lagging"], ["healthy", "newer"], ["healthy", "older"]]);
}

#[test]
fn the_jobs_of_several_daemons_are_listed_worst_first_and_stale_is_no_failure() {
    let (gpus, killed) = (watching("1.4.7-simulated-gpus"), watching("1.4.7-killed"));
    killed.daemon.wait_for_trace("staleness", |trace| trace["status"] == "stale");
    gpus.daemon.wait_for_trace("its end", |trace| trace["status"] == "finished");
    let Outcome { status, stdout, stderr } = once(&[&gpus.url(), &killed.url(), &gpus.url()]);
    assert_eq!((status, &*stderr), (0, ""));
    let rows = stdout.lines().take_while(|line| !line.is_empty());
    let states: Vec<_> = rows.filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(states, ["STATE", "stale", "finished"]);
    let expected = Recording::unpack("1.4.7-simulated-gpus").expected();
    let done = format!("{} done", expected["traces"][0]["tasks_executed"]);
    for part in [&done, "3 CUDA", "95% busy", "0→1", "GEMM"] {
        assert!(stdout.contains(part), "{part}: {stdout}");
    }
}

#[test]
fn the_ranks_of_a_job_stand_side_by_side_once() {
    let node = watching("1.4.7-mpi-cholesky");
    // Without a terminal, --once is implied.
    let text = stdout_of(fxtail().args(["top", "--timeout", "90s", &node.url()]));
    let [_, table] = text.split("MEAN TASK").collect::<Vec<_>>()[..] else { panic!("{text}") };
    let ranks = table.lines().skip(1).take(4).filter_map(|line| line.split_whitespace().next());
    assert_eq!(ranks.collect::<Vec<_>>(), ["0", "1", "2", "3"]);
    let list: Vec<_> = text.lines().take_while(|line| !line.is_empty()).collect();
    assert!(list.len() == 2 && list[1].contains(" 4/4 "), "{text}");
}

#[test]
fn finished_traces_are_shown_without_a_daemon() {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let Outcome { status, stdout, stderr } = once(&[recording.path().to_str().unwrap()]);
    assert_eq!((status, &*stderr), (0, ""));
    assert!(stdout.contains("4 of 4 ranks") && stdout.contains("Finished after"), "{stdout}");
    let absent = once(&["./absent"]);
    assert!(absent.status == 1 && absent.stderr.contains("absent"), "{}", absent.stderr);
}

#[test]
fn the_time_left_is_shown_with_what_it_covers() {
    let forecast = json!({"progress": 0.25, "covers_whole_run": false, "sentence": "About 5 min."});
    let trace = json!({
        "id": "x", "job": "x", "caught_up": true, "status": "running", "severity": "healthy",
        "remaining_seconds": 300, "forecast": forecast,
    });
    let stdout = once_told(vec![snapshot(0, &[trace])], "90s").stdout;
    assert!(stdout.contains(" 5m+ ") && stdout.contains("25% done. About 5 min."), "{stdout}");
}

#[test]
#[ignore = "needs StarPU"]
fn a_stuck_job_gives_status_3_even_if_another_daemon_is_down() {
    let (node, folder) = (stuck(), TempDir::new().unwrap());
    let outcome = crate::once(folder.path(), &[&node.url(), "unix:absent"]);
    assert_eq!(outcome.status, 3);
    for part in ["Stuck: task \"hang\"", "1 running", "10 submitted"] {
        assert!(outcome.stdout.contains(part), "{}", outcome.stdout);
    }
    assert!(outcome.stderr.contains("unix:absent"));
}

#[test]
fn a_daemon_without_jobs_gives_its_hints() {
    let (traces, output) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let daemon = Daemon::watch(traces.path(), output.path());
    daemon.websocket().wait_for("a hint", |message| message["hints"][0].is_string());
    let Outcome { status, stdout, .. } = once(&[&daemon.url("")]);
    assert!(
        status == 0 && stdout.contains("Waiting for a job") && stdout.contains("Hint"),
        "{stdout}"
    );
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let outcome = once(&["--timeout", "500ms", &listener.local_addr().unwrap().to_string()]);
    assert!(outcome.status == 1 && outcome.stderr.contains("no answer for 500ms"));
}

#[test]
fn no_text_of_a_message_can_act_on_the_terminal() {
    let text = "a\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}b";
    let task = json!({"name": text, "kind": "cpu", "count": 1, "timed": 0, "seconds": 0});
    let worker = json!({
        "id": 0, "name": text, "kind": "cpu", "memory_node": 0, "state": "executing",
        "running": [{"name": text, "job": 1, "since_seconds": 0}],
        "tasks_executed": 0, "state_seconds": {},
    });
    let mut trace = json!({
        "id": "x", "job": "x", "caught_up": true, "severity": "a later one", "notes": [text],
        "task_details": [task], "worker_details": [worker],
        "diagnoses": [{"name": text, "message": text, "advice": text, "critical": false}],
    });
    for key in ["file", "path", "host", "program", "user", "hpc_job", "job", "status", "headline"] {
        trace[key] = text.into();
    }
    let messages = vec![json!({"type": "a later one"}).to_string(), snapshot(0, &[trace])];
    let outcome = once_told(messages, "90s");
    assert!(
        outcome.status == 0 && outcome.stdout.contains(r"a\u{1b}]0;title"),
        "{}",
        outcome.stderr
    );
    assert!(!outcome.stdout.contains(|c: char| c == '\u{202e}' || (c.is_control() && c != '\n')));
}

#[test]
fn foreign_older_and_newer_messages_are_refused() {
    let newer = json!({"type": "snapshot", "version": 2}).to_string();
    for (message, cause) in [
        ("hello".into(), "not fxtail's"),
        (newer, "use a newer fxtail"),
        (snapshot(0, &[json!({"id": "x"})]), "before 0.2.0"),
    ] {
        let outcome = once_told(vec![message], "90s");
        assert!(outcome.status == 1 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}
