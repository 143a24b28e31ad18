//! `predict` against real reruns, which scripts/record-sick-jobs has made of tests/jobs/shapes.c.

use std::path::PathBuf;

use serde_json::{Value, json};
use support::source;

use crate::Outcome;

fn recording(name: &str) -> PathBuf {
    source(format!("tests/diagnoses/recordings/{name}.xz"))
}

fn ranks(name: &str) -> Vec<PathBuf> {
    (0..2).map(|rank| recording(&format!("{name}_{rank}"))).collect()
}

fn predict(flags: &[&str], paths: &[PathBuf]) -> Value {
    Outcome::of(&[&["predict", "--json"], flags].concat(), paths).json()
}

#[track_caller]
fn assert_within_a_tenth(predicted: &Value, rerun: &[PathBuf]) {
    let real = predict(&[], rerun)["recorded_seconds"].as_f64().unwrap();
    let predicted = predicted.as_f64().unwrap();
    assert!((predicted / real - 1.0).abs() < 0.1, "{rerun:?}: {predicted} s, and really {real} s");
}

#[test]
fn five_shapes_on_other_workers_and_with_a_faster_kernel_are_within_a_tenth_of_their_reruns() {
    for shape in ["cholesky", "wavefront", "fork_join", "tree", "locks"] {
        let run = |variant: &str| [recording(&format!("shape_{shape}_{variant}"))];
        for workers in ["1", "2", "4", "8", "16"] {
            let found = predict(&["--workers", workers], &run("on4"));
            assert_within_a_tenth(&found["predicted_seconds"], &run(&format!("on{workers}")));
        }
        let found = predict(&["--workers", "CPU=16"], &run("on1"));
        assert_within_a_tenth(&found["predicted_seconds"], &run("on16"));
        let found = predict(&["--speedup", "main=2"], &run("on4"));
        assert_within_a_tenth(&found["predicted_seconds"], &run("faster"));
    }
}

#[test]
fn waits_in_mpi_calls_are_not_taken_for_the_applications_own_work() {
    for mode in ["wait", "barrier"] {
        let [one, four] = [1, 4].map(|workers| ranks(&format!("rounds_{mode}_on{workers}")));
        assert_within_a_tenth(&predict(&["--workers", "4"], &one)["predicted_seconds"], &four);
        assert_within_a_tenth(&predict(&["--workers", "1"], &four)["predicted_seconds"], &one);
    }
}

#[test]
fn with_no_option_it_gives_the_curve_where_it_ends_and_the_kernels() {
    let locks = [recording("shape_locks_on4")];
    let found = predict(&[], &locks);
    // There are six locks.
    assert_eq!(found["scaling"]["enough_workers"], 8, "{found:#}");
    assert_within_a_tenth(
        &found["scaling"]["points"][0]["seconds"],
        &[recording("shape_locks_on1")],
    );
    let names = found["kernels"].as_array().unwrap().iter().map(|kernel| &kernel["name"]);
    assert_eq!(Vec::from_iter(names), ["main", "side"]);
    let text = Outcome::of(&["predict"], &locks).text;
    for words in ["Replayed unchanged", "Beyond 8 CPU workers, more gain little", "It assumes"] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_free_network_helps_against_slow_messages_and_not_against_a_late_sender() {
    let gain = |name| {
        let found = predict(&["--free-network"], &ranks(name));
        1.0 - found["predicted_seconds"].as_f64().unwrap()
            / found["replayed_seconds"].as_f64().unwrap()
    };
    assert!(gain("slow_network") > 0.5 && gain("late_sender") < 0.05);
}

#[test]
fn a_partial_graph_or_a_poor_replay_gives_bounds_and_no_prediction() {
    for (paths, why) in [
        (vec![recording("imbalance")], "misses the recorded time"),
        (vec![recording("across_pause")], "tracing was off"),
        (vec![recording("hang")], "did not end cleanly"),
        (ranks("late_sender")[..1].to_vec(), "ranks are missing"),
        (ranks("rounds_relay_on1"), "may have waited in MPI calls"),
    ] {
        let found = predict(&["--workers", "8"], &paths);
        assert!(found["doubt"].as_str().unwrap().contains(why), "{found:#}");
        assert_eq!((&found["predicted_seconds"], &found["scaling"]), (&json!(null), &json!(null)));
        assert!(found["area_bound_seconds"].as_f64() > Some(0.0), "{found:#}");
    }
}

#[test]
fn its_times_and_bounds_are_those_of_summary() {
    for paths in [vec![recording("shape_cholesky_on4")], ranks("late_sender")] {
        let ours = predict(&[], &paths);
        let graph = &Outcome::of(&["summary", "--json"], &paths).json()["jobs"][0]["graph"];
        for [key, theirs] in [["recorded_seconds", "span_seconds"], ["critical_path_seconds"; 2]] {
            let ratio = ours[key].as_f64().unwrap() / graph[theirs].as_f64().unwrap();
            assert!((ratio - 1.0).abs() < 1e-3, "{key}: {ours} against {graph}");
        }
    }
}

#[test]
fn what_cannot_be_asked_is_refused_with_its_cause() {
    let run = [recording("shape_tree_on4")];
    let two_jobs = [run[0].clone(), recording("shape_tree_on2")];
    for (flags, paths, words) in [
        (
            &["--speedup", "gemm=2"][..],
            &run[..],
            r#"no task is called "gemm"; those with the most time are "main", "side""#,
        ),
        (&["--speedup", "main=0"], &run, "a factor above 0"),
        (&["--workers", "cuda=2"], &run, "no task ran on CUDA workers"),
        (&["--workers", "4,8"], &run, "two numbers of CPU workers"),
        (&["--speedup", "main=2", "--speedup", "main=3"], &run, "two factors"),
        (&["--workers", "0"], &run, "from 1 on"),
        (&[], &two_jobs, "it is another run"),
        (&[], &[recording("untraced")], "no task of it was recorded"),
    ] {
        let outcome = Outcome::of(&[&["predict"], flags].concat(), paths);
        assert!(outcome.code != Some(0) && outcome.errors.contains(words), "{}", outcome.errors);
    }
}

#[test]
fn a_trace_with_wrong_numbers_ends_neither_predict_nor_the_tables_in_a_panic() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    for name in ["shape_locks_on4", "shape_fork_join_on4", "late_sender_1", "hang_cycle"] {
        let sound = support::unxz(&recording(name));
        let first = support::records::events_offset(&sound);
        for _ in 0..8 {
            let mut bytes = sound.clone();
            for _ in 0..200 {
                let word = first + 8 * random.usize(8..(bytes.len() - first) / 8);
                bytes[word + [0, 0, 0, 7][random.usize(..4)]] = random.u8(..);
            }
            let trace = folder.path().join("trace");
            std::fs::write(&trace, bytes).unwrap();
            let convert =
                ["convert", "--only", "parquet", "-d", folder.path().to_str().unwrap(), "-i"];
            for words in [&["predict"][..], &convert] {
                let outcome = Outcome::of(words, &[&trace]);
                assert!(matches!(outcome.code, Some(0 | 1)), "{name}: {}", outcome.errors);
            }
        }
    }
}
