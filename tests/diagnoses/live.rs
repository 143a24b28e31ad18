//! Real jobs that hang under `fxtail run`.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use support::{Daemon, fxtail, starpu, stdout_of};

const TIMERS: &str = "[diagnoses]\nstalled_after = '2s'\n";

fn run(folder: &Path, config: &str, job: &str, arguments: &[&str]) -> Daemon {
    std::fs::write(folder.join("config.toml"), config).unwrap();
    let mut command = Daemon::command("run");
    starpu::environment(&mut command).current_dir(folder).env("TMPDIR", folder);
    command.args(["--config", "config.toml", "--output", "output", "--"]);
    Daemon::start(command.arg(starpu::program(job)).args(arguments))
}

/// Waits until every output has the diagnosis, first and alone.
fn diagnosed(daemon: &Daemon, name: &str, evidence: &str) -> Value {
    let shows = |trace: &Value| {
        let worst = &trace["diagnoses"][0];
        worst["name"] == name && worst["message"].as_str().unwrap().contains(evidence)
    };
    let trace = daemon.wait_for_trace(name, shows);
    let metrics = daemon.wait_for_metric("starpu_diagnosis", &[("name", name)], 1.0);
    assert_eq!(metrics.sum("starpu_diagnosis", &[]), Some(1.0));
    daemon.websocket().wait_for(name, |message| shows(&message["traces"][0]));
    trace
}

#[test]
#[ignore = "needs StarPU"]
fn a_hang_is_stuck_before_any_flush_and_its_summary_says_so_once_killed() {
    let folder = TempDir::new().unwrap();
    // With the default timer, which `summary` has too: this takes half a minute.
    let mut daemon = run(folder.path(), "", "known-job", &["20", "500", "2", "600"]);
    let trace = diagnosed(&daemon, "stuck_task", "\"hang\"");
    let path = Path::new(trace["path"].as_str().unwrap());
    assert!(!path.exists());
    assert_eq!((&trace["running"], &trace["submitted"]), (&1.into(), &10.into()));

    kill(Pid::from_raw(trace["pid"].as_i64().unwrap() as i32), Signal::SIGKILL).unwrap();
    daemon.wait();
    assert!(daemon.logs().contains("task \"hang\" has been running"));
    let summary = stdout_of(fxtail().arg("summary").arg(path));
    assert!(summary.contains("When the trace ends, task \"hang\" has been running"), "{summary}");
}

#[test]
#[ignore = "needs StarPU"]
fn a_deadlock_is_stalled() {
    let folder = TempDir::new().unwrap();
    let daemon = run(folder.path(), TIMERS, "sick-job", &["deadlock"]);
    diagnosed(&daemon, "stalled", "10 are pending");
}

#[test]
#[ignore = "needs StarPU"]
fn a_hang_names_its_root_live_and_from_the_files_that_it_leaves() {
    for (mode, kind, evidence) in [
        ("reacquire", "data", "\"pressure\""),
        ("lock", "unknown", "every thread of the application is blocked"),
    ] {
        let folder = TempDir::new().unwrap();
        let mut daemon = run(folder.path(), TIMERS, "hang", &[mode]);
        let trace = diagnosed(&daemon, "stalled", evidence);
        assert_eq!(trace["diagnoses"][0]["waits_for"]["kind"], kind);

        // The tail file has to hold a later look at the threads than the first that showed the hang.
        daemon.wait_for_trace("one more second", |later| elapsed(later) > elapsed(&trace) + 1.0);
        kill(Pid::from_raw(trace["pid"].as_i64().unwrap() as i32), Signal::SIGKILL).unwrap();
        daemon.wait();
        let mut summary = fxtail();
        summary.args(["summary", "--config"]).arg(folder.path().join("config.toml"));
        let summary = stdout_of(summary.arg(trace["path"].as_str().unwrap()));
        assert!(summary.contains("no task has run for") && summary.contains(evidence), "{summary}");
    }
}

fn elapsed(trace: &Value) -> f64 {
    trace["elapsed_seconds"].as_f64().unwrap()
}

#[test]
#[ignore = "needs StarPU"]
fn what_writes_is_a_hang_only_after_the_longer_time() {
    let timers = "[diagnoses]\nstalled_after = '4s'\nstuck_after = '4s'\nworking_after = '7s'\n";
    for (mode, name) in [("output", "stalled"), ("save", "stuck_task")] {
        let folder = TempDir::new().unwrap();
        let daemon = run(folder.path(), timers, "hang", &[mode]);
        let trace = daemon.wait_for_trace(name, |trace| trace["diagnoses"][0]["critical"] == true);
        let hang = &trace["diagnoses"][0];
        assert_eq!(hang["name"], name);
        assert!(
            elapsed(&trace) >= hang["waits_for"]["since_seconds"].as_f64().unwrap() + 6.99,
            "{trace}"
        );
    }
}

#[test]
#[ignore = "needs StarPU"]
fn workers_that_share_one_core_are_oversubscribed() {
    let folder = TempDir::new().unwrap();
    let daemon =
        run(folder.path(), "[diagnoses]\nwarm_up = '1s'\n", "sick-job", &["oversubscribed"]);
    let trace = daemon
        .wait_for_trace("the diagnosis", |trace| trace["diagnoses"][0]["name"] == "oversubscribed");
    let message = trace["diagnoses"][0]["message"].as_str().unwrap();
    assert!(message.contains("2 workers share one core"), "{message}");
}
