//! `summary` on each kind of PATH, as a gate, and for a range.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Outcome, output_of, run_folders};
use support::Recording;

/// Each rank's number and tasks, in order.
fn tasks_by_rank(summary: &Value) -> Vec<(Option<u64>, Value)> {
    let traces = summary["traces"].as_array().unwrap().iter();
    let mut tasks: Vec<_> = traces.map(|it| (it["rank"].as_u64(), it["tasks"].clone())).collect();
    tasks.sort_by_key(|(rank, _)| *rank);
    tasks
}

#[test]
fn every_kind_of_path_gives_the_same_job() {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let from_traces = Outcome::of(&["summary", "--json"], &recording.traces);
    let expected = from_traces.json();
    assert!(expected["traces"][0]["start_time"].is_f64());
    let output = output_of(&recording);
    let saved = TempDir::new().unwrap();
    let json = saved.path().join("baseline.json");
    fs::write(&json, format!("\u{feff}{}", from_traces.text)).unwrap();

    let check = |paths: &[_]| {
        let found = Outcome::of(&["summary", "--json"], paths).json();
        assert_eq!(tasks_by_rank(&found), tasks_by_rank(&expected), "{paths:?}");
        assert_eq!(found["jobs"].as_array().unwrap().len(), 1, "{paths:?}");
        for key in ["id", "ranks_seen", "tasks_executed", "severity"] {
            assert_eq!(found["jobs"][0][key], expected["jobs"][0][key], "{key} of {paths:?}");
        }
    };
    check(&[recording.path().to_owned()]);
    recording.traces.iter().for_each(|trace| fs::remove_file(trace).unwrap());
    check(&[output.path().to_owned()]);
    check(&run_folders(output.path()));
    check(&[json]);
}

#[test]
fn a_path_that_holds_nothing_is_named_and_stops_no_other() {
    let recording = Recording::unpack("1.4.7-opencl");
    let folder = TempDir::new().unwrap();
    let json = folder.path().join("other.json");
    fs::write(&json, "{}").unwrap();
    let outcome = Outcome::of(&["summary", "--json"], &[folder.path(), &json, recording.path()]);
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.errors.contains(": this folder holds no trace"), "{}", outcome.errors);
    assert!(outcome.errors.contains("other.json: not the output of"), "{}", outcome.errors);
    assert_eq!(outcome.json()["traces"].as_array().unwrap().len(), 1);
}

#[test]
fn a_damaged_result_gives_way_to_its_trace() {
    let recording = Recording::unpack("1.4.7-cholesky");
    let output = output_of(&recording);
    fs::write(run_folders(output.path())[0].join("summary.json"), "{\"result_").unwrap();
    let outcome = Outcome::of(&["summary", "--json"], &[output.path()]);
    assert_eq!(outcome.json()["traces"][0]["tasks"], recording.expected()["traces"][0]["tasks"]);
    assert!(outcome.errors.contains("the trace was read in its place"), "{}", outcome.errors);

    fs::remove_file(&recording.traces[0]).unwrap();
    let outcome = Outcome::of(&["summary"], &[output.path()]);
    assert!(
        outcome.code == Some(1) && outcome.errors.contains("summary.json"),
        "{}",
        outcome.errors
    );
}

#[test]
fn fail_on_exits_with_3_for_what_it_names_and_for_any_unclean_end() {
    let killed = Recording::unpack("1.4.7-killed");
    let clean = Recording::unpack("1.4.7-cholesky");
    let status = |flags: &[&str], recording: &Recording| {
        Outcome::of(&[&["summary"], flags].concat(), &recording.traces).code
    };
    assert_eq!(status(&[], &killed), Some(0));
    assert_eq!(status(&["--fail-on", "hang,aborted"], &killed), Some(3));
    assert_eq!(status(&["--fail-on", "hang"], &killed), Some(3));
    assert_eq!(status(&["--fail-on", "hang,aborted,slow_rank"], &clean), Some(0));
    assert_eq!(status(&["--fail-on", "hung"], &clean), Some(2));

    let thrashing = Recording::unpack("1.4.7-out-of-core");
    let summary = Outcome::of(&["summary", "--json"], &thrashing.traces).json();
    let name = summary["traces"][0]["diagnoses"][0]["name"].as_str().unwrap();
    let outcome = Outcome::of(&["summary", "--fail-on", name], &thrashing.traces);
    assert!(outcome.code == Some(3) && outcome.errors.contains(name), "{}", outcome.errors);
}

#[test]
fn two_ranges_add_up_to_the_run_and_need_its_trace() {
    let recording = Recording::unpack("1.4.7-cholesky");
    let output = output_of(&recording);
    let figures = |flags: &[&str]| {
        let words = [&["summary", "--json"], flags].concat();
        Outcome::of(&words, &[output.path()]).json()["traces"][0].take()
    };
    let whole = figures(&[]);
    let middle = (whole["last_task_seconds"].as_f64().unwrap() * 0.8).to_string();
    let counts = [figures(&["--to", &middle]), figures(&["--from", &middle])]
        .map(|part| part["tasks_executed"].as_u64().unwrap());
    assert!(counts[0] > 0 && counts[1] > 0, "{counts:?}");
    assert_eq!(whole["tasks_executed"], counts[0] + counts[1]);

    let late = Outcome::of(&["summary", "--from", "1h"], &[output.path()]);
    assert!(late.code == Some(1) && late.errors.contains("before --from"), "{}", late.errors);
    fs::remove_file(&recording.traces[0]).unwrap();
    let gone = Outcome::of(&["summary", "--to", &middle], &[output.path()]);
    assert!(gone.code == Some(1) && gone.errors.contains("is gone"), "{}", gone.errors);
}
