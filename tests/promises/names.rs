//! Flags, configuration keys, routes, JSON keys and metric names.

use std::collections::BTreeSet;

use serde_json::Value;
use tempfile::TempDir;

use crate::{RELEASES, kept_from};
use support::{Daemon, Recording, fxtail, stdout_of, wait_until};

/// Between them, they give every key and every metric a value.
const RECORDINGS: [&str; 5] = [
    "1.4.7-opencl",
    "1.4.7-mpi-cholesky",
    "1.4.7-out-of-core",
    "1.4.7-task-events-only",
    "1.4.7-interrupted",
];

/// The lines of this list, of every release that has it.
fn lines_of(name: &str) -> Vec<String> {
    let lists =
        RELEASES.iter().flat_map(|release| std::fs::read_to_string(kept_from(release, name)));
    let lines: Vec<_> = lists.collect::<String>().lines().map(String::from).collect();
    assert!(lines.len() > 20, "{name} is nearly empty");
    lines
}

/// Adds the path of every key, such as `/traces/kinds/workers`. Lists take no part in a path.
fn collect_keys(value: &Value, path: &str, keys: &mut BTreeSet<String>) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                let path = format!("{path}/{key}");
                collect_keys(member, &path, keys);
                keys.insert(path);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect_keys(item, path, keys)),
        _ => {}
    }
}

#[track_caller]
fn assert_has_keys(value: &Value, list: &str) {
    let mut keys = BTreeSet::new();
    collect_keys(value, "", &mut keys);
    let missing: Vec<_> = lines_of(list).into_iter().filter(|key| !keys.contains(key)).collect();
    assert!(missing.is_empty(), "keys of {list} are gone: {missing:?}");
}

#[test]
fn every_flag_is_still_offered() {
    let lines = lines_of("flags.txt");
    let flags: Vec<_> = lines.iter().map(|line| line.split_once(' ').unwrap()).collect();
    for of_command in flags.chunk_by(|a, b| a.0 == b.0) {
        let help = stdout_of(fxtail().args([of_command[0].0, "--help"]));
        let definitions = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let offered: Vec<_> = definitions.flat_map(|line| line.split([' ', ',']).take(3)).collect();
        for (command, flag) in of_command {
            assert!(offered.contains(flag), "`{command} {flag}` is gone");
        }
    }
}

#[test]
fn every_configuration_key_is_still_taken() {
    let recording = Recording::unpack("1.4.7-opencl");
    // `summary` reads and checks the whole file, and opens none of the paths that it names.
    for release in RELEASES {
        let mut summary = fxtail();
        summary.args(["summary", "--config"]).arg(kept_from(release, "every-key.toml"));
        assert!(stdout_of(summary.args(&recording.traces)).contains("layout of StarPU"));
    }
}

#[test]
fn the_summary_and_the_comparison_keep_their_keys() {
    let recordings = RECORDINGS.map(Recording::unpack);
    let traces = recordings.iter().flat_map(|recording| &recording.traces);
    let folder = TempDir::new().unwrap();
    let tail = crate::stored::unpack_tail(folder.path());
    let json = stdout_of(fxtail().args(["summary", "--json"]).arg(tail).args(traces));
    assert_has_keys(&serde_json::from_str(&json).unwrap(), "keys-summary.txt");

    let sides = [recordings[0].path(), recordings[2].path()];
    let json = stdout_of(fxtail().args(["compare", "--json"]).args(sides));
    assert_has_keys(&serde_json::from_str(&json).unwrap(), "keys-compare.txt");
}

#[test]
fn the_daemon_keeps_its_routes_keys_and_metrics() {
    let recordings = RECORDINGS.map(Recording::unpack);
    let mut traces: Vec<_> = recordings.iter().flat_map(|recording| &recording.traces).collect();
    // Only iterations that are alike have a drift.
    let ring = recordings[0].path().join("ring");
    let packed = support::source("tests/diagnoses/recordings/ring_ok_0.xz");
    std::fs::write(&ring, support::unxz(&packed)).unwrap();
    traces.push(&ring);
    let output = TempDir::new().unwrap();
    let mut watch = Daemon::command("watch");
    let daemon = Daemon::start(watch.arg("--output").arg(output.path()).args(&traces));
    wait_until("every trace to be read", || {
        daemon.traces().iter().filter(|trace| trace["caught_up"] == true).count() == traces.len()
    });

    for route in ["/", "/healthz"] {
        assert_eq!(daemon.get(route).status, 200, "{route}");
    }
    assert_has_keys(&daemon.get("/api/v1/traces").json(), "keys-traces.txt");
    assert_has_keys(&daemon.get("/api/v1/jobs").json(), "keys-jobs.txt");
    let first_message = daemon.websocket().receive().unwrap();
    assert_eq!(first_message["type"], "snapshot");
    assert_eq!(first_message["version"], 1);
    assert_has_keys(&first_message, "keys-ws.txt");

    let metrics = daemon.metrics();
    for series in lines_of("series.txt") {
        let mut words = series.split(' ');
        let samples = metrics.select(words.next().unwrap(), &[]);
        let is_served = samples.iter().any(|sample| sample.labels.keys().eq(words.clone()));
        assert!(is_served, "no series has the name and labels `{series}`");
    }
}
