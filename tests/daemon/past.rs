//! The runs that the service lists from its output folder.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::Value;

use support::site::{Following, Site, folder_of};
use support::trace::Trace;
use support::{Daemon, wait_for};

/// Waits until a new viewer is told of these past runs, by their pids, and of no other run.
#[track_caller]
fn lists(daemon: &Daemon, pids: &[u32]) -> Vec<Value> {
    wait_for("the past runs", || {
        let runs = daemon.websocket().receive()?["traces"].as_array()?.clone();
        let mut found: Vec<_> =
            runs.iter().map(|run| run["pid"].as_u64().unwrap() as u32).collect();
        found.sort();
        (found == pids && runs.iter().all(|run| run["is_past"] == true)).then_some(runs)
    })
}

#[test]
fn an_ended_run_stays_listed_without_series_after_a_restart_and_without_its_trace() {
    let (site, trace) = (Site::new(), Trace::small().with_pid(1));
    let mut daemon = site.watch("watch.linger = '2s'");
    trace.write(&site.path);
    let ended = daemon.ends(&trace, "finished");
    lists(&daemon, &[1]);
    daemon.stop(Signal::SIGKILL);
    fs::remove_file(&site.path).unwrap();

    let daemon = site.watch("");
    let past = lists(&daemon, &[1]).remove(0);
    for key in ["id", "job", "status", "tasks_executed", "elapsed_seconds"] {
        assert_eq!(past[key], ended[key], "{key}");
    }
    let metrics = daemon.metrics();
    assert_eq!(metrics.sum("starpu_run_info", &[]), None);
    assert_eq!(metrics.sum("fxtail_runs", &[]), Some(0.0));

    fs::remove_dir_all(folder_of(&ended)).unwrap();
    lists(&daemon, &[]);
}

#[test]
fn the_latest_results_are_listed_and_a_damaged_one_is_named() {
    let (site, trace) = (Site::new(), Trace::recorded("1.4.7-opencl"));
    let mut daemon = site.watch("");
    let runs = [1, 2, 3, 4].map(|pid| {
        trace.with_pid(pid).write(&site.traces.join(pid.to_string()));
        daemon.ends(&trace.with_pid(pid), "finished")
    });
    daemon.stop(Signal::SIGTERM);
    fs::remove_dir_all(&site.traces).unwrap();
    fs::write(folder_of(&runs[3]).join("summary.json"), "{").unwrap();
    let daemon = site.watch("watch.past_runs = 2");
    lists(&daemon, &[2, 3]);
    daemon.wait_for_log("summary.json: not a result of fxtail");
}
