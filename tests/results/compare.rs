//! `compare` on real Cholesky runs, and on recordings whose clock is stretched.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Outcome;
use support::{Daemon, Recording, starpu, stdout_of};

/// A real run on four workers whose kernels sleep, and its output folder.
fn cholesky(
    scratch: &Path,
    name: &str,
    variables: &[(&str, &str)],
    slow_kernel: &[&str],
) -> PathBuf {
    let output = scratch.join(name);
    let mut run = Daemon::command("run");
    starpu::environment(&mut run).env("STARPU_NCPU", "4").envs(variables.iter().copied());
    run.arg("--trace-dir").arg(scratch).arg("--output").arg(&output).arg("--");
    stdout_of(run.arg(starpu::program("uneven-cholesky")).args(["7", "20000"]).args(slow_kernel));
    output
}

fn compare(flags: &[&str], before: &Path, after: &Path) -> (Option<i32>, Value) {
    let outcome = Outcome::of(&[&["compare", "--json"], flags].concat(), &[before, after]);
    (outcome.code, outcome.json())
}

#[test]
#[ignore = "needs StarPU"]
fn a_slow_kernel_and_a_poor_scheduler_are_each_named() {
    let scratch = TempDir::new().unwrap();
    let lws = [("STARPU_SCHED", "lws")];
    let base = cholesky(scratch.path(), "base", &lws, &[]);

    // Only seven of the 84 tasks are slow, but the others wait for them.
    let slow = cholesky(scratch.path(), "slow", &lws, &["potrf", "200000"]);
    let (code, found) = compare(&["--tolerance", "5%"], &base, &slow);
    assert_eq!((code, &found["verdict"]), (Some(3), &json!("slower")), "{found:#}");
    assert!(found["headline"].as_str().unwrap().contains("Tasks \"potrf\" take "), "{found:#}");
    assert_eq!(found["setup"][0]["name"], "command");
    let (code, reverse) = compare(&["--tolerance", "5%"], &slow, &base);
    assert_eq!((code, &reverse["verdict"]), (Some(0), &json!("faster")), "{reverse:#}");

    let other = cholesky(scratch.path(), "other", &[("STARPU_SCHED", "random")], &[]);
    let (_, found) = compare(&[], &base, &other);
    assert_eq!(
        found["setup"],
        json!([{"name": "STARPU_SCHED", "before": "lws", "after": "random"}])
    );
    let idle = found["changes"].as_array().unwrap().iter().find(|it| it["kind"] == "idle").unwrap();
    assert!(idle["effect_seconds"].as_f64() > Some(0.0), "{found:#}");
}

/// A copy of a recording in which everything takes `factor` times as long, as another process.
fn stretched(recording: &Recording, factor: f64, path: &Path) {
    let summary = Outcome::of(&["summary", "--json"], &recording.traces).json();
    let mut trace = summary["traces"][0].clone();
    fn stretch(value: &mut Value, factor: f64, is_time: bool) {
        match value {
            Value::Object(members) => {
                for (key, member) in members {
                    stretch(member, factor, is_time || key.ends_with("seconds"));
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| stretch(item, factor, is_time)),
            Value::Number(time) if is_time => *value = json!(time.as_f64().unwrap() * factor),
            _ => {}
        }
    }
    stretch(&mut trace, factor, false);
    let mut traces: Vec<Value> = fs::read(path).map_or(Vec::new(), |earlier| {
        serde_json::from_value(serde_json::from_slice::<Value>(&earlier).unwrap()["traces"].take())
            .unwrap()
    });
    for key in ["id", "job"] {
        trace[key] = json!(format!("repeat-{}", traces.len()));
    }
    traces.push(trace);
    fs::write(path, json!({"traces": traces}).to_string()).unwrap();
}

#[test]
fn repeats_tell_a_change_from_noise() {
    let recording = Recording::unpack("1.4.7-cholesky");
    let side = |name: &str, factors: &[f64]| {
        let path = recording.path().join(format!("{name}.json"));
        factors.iter().for_each(|&factor| stretched(&recording, factor, &path));
        path
    };
    let once = side("once", &[1.0]);
    let (code, found) = compare(&["--tolerance", "5%"], &once, &side("again", &[1.02]));
    assert_eq!((code, &found["verdict"]), (Some(0), &json!("same")), "{found:#}");

    let slower = side("slower", &[1.09, 1.1, 1.11]);
    let (_, found) = compare(&[], &side("steady", &[0.99, 1.0, 1.01]), &slower);
    assert_eq!(found["verdict"], "slower");
    assert!(
        found["headline"].as_str().unwrap().contains("tasks of every name take 1.10"),
        "{found:#}"
    );
    let (_, found) = compare(&[], &side("unsteady", &[0.8, 1.0, 1.2]), &slower);
    assert_eq!((&found["verdict"], &found["noise_is_measured"]), (&json!("same"), &json!(true)));
}

#[test]
fn a_killed_run_is_never_called_faster() {
    let clean = Recording::unpack("1.4.7-cholesky");
    let killed = Recording::unpack("1.4.7-killed");
    let (code, found) = compare(&["--tolerance", "50%"], clean.path(), killed.path());
    assert_eq!(
        (code, &found["verdict"], &found["change"]),
        (Some(3), &json!("unknown"), &Value::Null)
    );
    assert_eq!(compare(&["--tolerance", "50%"], killed.path(), clean.path()).0, Some(1));
}

#[test]
fn different_jobs_in_one_folder_and_a_bare_fraction_are_refused() {
    let cholesky = Recording::unpack("1.4.7-cholesky");
    fs::write(cholesky.path().join("other"), Recording::unpack("1.4.7-opencl").bytes()).unwrap();
    let mixed = Outcome::of(&["compare"], &[cholesky.path(), &cholesky.traces[0]]);
    assert!(
        mixed.code == Some(1) && mixed.errors.contains("2 jobs that are not repeats"),
        "{}",
        mixed.errors
    );
    let fraction = Outcome::of(&["compare", "--tolerance", "0.05"], &[&cholesky.traces[0]; 2]);
    assert!(
        fraction.code == Some(2) && fraction.errors.contains("0.05% or 5%"),
        "{}",
        fraction.errors
    );
}
