//! The bounds, the chain and the outliers of recorded jobs, against those of other readers.

use std::path::Path;

use serde_json::Value;

use support::{fxtail, recording_names, recordings, source, stdout_of};

fn graph_of(trace: &Path) -> Value {
    graph_with(trace, "")
}

fn graph_with(trace: &Path, config: &str) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config).unwrap();
    let json =
        stdout_of(fxtail().args(["summary", "--json", "--config"]).arg(file.path()).arg(trace));
    serde_json::from_str::<Value>(&json).unwrap()["traces"][0]["graph"].take()
}

fn ordinary(name: &str) -> Value {
    graph_of(&recordings().join(name).join("prof_file_user_0.xz"))
}

fn sick(name: &str) -> Value {
    graph_of(&source(format!("tests/diagnoses/recordings/{name}.xz")))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[track_caller]
fn assert_close(found: &Value, expected: f64, what: &str) {
    // The separate reader counts the tasks without code of StarPU 1.5 as work, which adds 0.12%.
    let tolerance = if what == "work_seconds of 1.5-cholesky" { 2e-3 } else { 1e-4 };
    assert!((number(found) / expected - 1.0).abs() < tolerance, "{what}: {found}, not {expected}");
}

/// The files come from a separate reader, which keeps the whole graph.
#[test]
fn work_and_critical_path_are_those_of_a_separate_reader() {
    let files: Vec<_> = source("tests/graph/expected").read_dir().unwrap().collect();
    assert_eq!(files.len(), 6);
    for file in files {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let expected: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let graph = ordinary(name);
        for key in ["work_seconds", "critical_path_seconds"] {
            assert_close(&graph[key], number(&expected[key]), &format!("{key} of {name}"));
        }
    }
}

#[test]
fn area_bounds_and_outliers_are_those_of_starvz() {
    // StarVZ counts 38 in the second, where it also takes the tasks that a flush has held up.
    for (name, area, outliers) in
        [("1.4.7-simulated-gpus", 1.147157, 11), ("1.4.7-cholesky", 0.023409, 36)]
    {
        let graph = ordinary(name);
        assert_close(&graph["area_bound_seconds"], area, name);
        assert_eq!(graph["outlier_tasks"], outliers, "{name}");
        assert!(
            graph["outliers"][0]["longest"]["source"].as_str().unwrap().contains(':'),
            "{graph}"
        );
    }
}

#[test]
fn no_run_is_faster_than_its_bounds() {
    let mut checked = 0;
    for name in recording_names() {
        let graph = ordinary(&name);
        if !graph.is_null() {
            checked += 1;
            for bound in ["critical_path_seconds", "area_bound_seconds"] {
                assert!(
                    number(&graph[bound]) <= number(&graph["span_seconds"]) * 1.001,
                    "{name}: {graph}"
                );
            }
        }
    }
    assert!(checked >= 15);
}

#[test]
fn the_chain_is_mostly_what_the_job_suffers_from() {
    for (job, part) in [
        ("healthy", "worker_wait_seconds"),
        ("imbalance", "worker_wait_seconds"),
        ("submission", "submission_seconds"),
        ("mpi_wait_1", "message_seconds"),
        ("ring_slowrank_3", "message_seconds"),
    ] {
        let graph = sick(job);
        assert!(
            number(&graph["chain"][part]) > number(&graph["span_seconds"]) * 0.6,
            "{job}: {graph}"
        );
    }
    assert!(number(&sick("transfers")["chain"]["transfer_seconds"]) > 0.19);
    for job in ["low_parallelism", "synchronisation", "ring_slowrank_2"] {
        let graph = sick(job);
        assert!(
            number(&graph["chain"]["tasks"][0]["seconds"]) > number(&graph["span_seconds"]) * 0.6,
            "{job}: {graph}"
        );
    }
}

#[test]
fn the_sentence_tells_a_run_at_its_bound_from_one_far_over_it() {
    let undiagnosed = "diagnoses.low_parallelism = 1.0\n";
    for (job, words) in [
        ("healthy", "of their area bound of 2.0 s: only faster tasks"),
        ("low_parallelism", "of their critical path of 1.7 s: more workers cannot help"),
        ("submission", "4.0 times their area bound of 416.4 ms."),
        ("opencl_submit", "times their critical path"),
    ] {
        let trace = source(format!("tests/diagnoses/recordings/{job}.xz"));
        let sentence = &graph_with(&trace, undiagnosed)["sentence"];
        assert!(sentence.as_str().unwrap().contains(words), "{job}: {sentence}");
    }
}

#[test]
fn beside_a_diagnosis_it_gives_no_advice_of_its_own() {
    let graph = sick("low_parallelism");
    assert_eq!(
        graph["sentence"],
        "The tasks took 1.7 s, within 1% of their critical path of 1.7 s."
    );
}
