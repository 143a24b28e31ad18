//! Whole jobs as 0.2.0 left them: trimmed traces with their checkpoints, results and job files.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::kept_from;
use support::{Daemon, clean_command, fxtail, stdout_of, wait_for};

const JOBS: [&str; 3] = ["clean", "killed", "mpi"];
/// What the records say, as opposed to what is concluded from them.
const FIGURES: [&str; 21] = [
    "/events",
    "/rank",
    "/last_record_seconds",
    "/ready_peak",
    "/submitted_peak",
    "/tasks_submitted",
    "/tasks",
    "/task_details",
    "/workers",
    "/transfer_bytes",
    "/mpi_sent_bytes",
    "/mpi_received_bytes",
    "/flushes",
    "/anomalies",
    "/iterations/completed",
    "/graph/work_seconds",
    "/graph/critical_path_seconds",
    "/graph/area_bound_seconds",
    "/graph/chain/tasks",
    "/graph/outliers",
    "/storage/dropped_bytes",
];

/// 0.2.0 took the time in which a flush held a task up for busy.
const BUSY_SHARE_IN_FLUSHES: f64 = 0.01;

struct KeptJob(TempDir);

impl KeptJob {
    fn unpack(name: &str) -> KeptJob {
        let folder = TempDir::new().unwrap();
        let mut tar = clean_command("tar");
        tar.args(["--no-same-owner", "-xf"]).arg(kept_from("0.2.0", &format!("{name}.tar.xz")));
        stdout_of(tar.current_dir(&folder));
        KeptJob(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn expected(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path("expected").join(name)).unwrap()).unwrap()
    }
}

fn summary_of(path: &Path) -> Value {
    serde_json::from_str(&stdout_of(fxtail().args(["summary", "--json"]).arg(path))).unwrap()
}

/// Each run's timeline, as `report` embeds it.
fn timelines_of(path: &Path) -> Value {
    let page = stdout_of(fxtail().args(["report", "-o", "-"]).arg(path));
    let (_, rest) = page.split_once(r#"<script id="recording" type="application/json">"#).unwrap();
    let (json, _) = rest.split_once("</script>").unwrap();
    serde_json::from_str::<Value>(json).unwrap()["runs"].take()
}

/// A later release may add keys.
#[track_caller]
fn assert_contains(found: &Value, expected: &Value, path: &str) {
    assert_contains_with(found, expected, path, 0.0);
}

/// A busy share may be lower by this much.
#[track_caller]
fn assert_contains_with(found: &Value, expected: &Value, path: &str, less_busy: f64) {
    match (found, expected) {
        (_, Value::Object(members)) => {
            for (key, member) in members {
                assert_contains_with(&found[key], member, &format!("{path}/{key}"), less_busy);
            }
        }
        (Value::Array(found), Value::Array(items)) => {
            assert_eq!(found.len(), items.len(), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_contains_with(&found[index], item, &format!("{path}/{index}"), less_busy);
            }
        }
        (Value::Number(now), Value::Number(then)) if path.contains("/busy_share/") => {
            let less = then.as_f64().unwrap() - now.as_f64().unwrap();
            assert!((0.0..=less_busy).contains(&less), "{path}: {now}, not {then}");
        }
        _ => assert_eq!(found, expected, "{path}"),
    }
}

#[track_caller]
fn assert_same_figures(found: &[Value], expected: &Value) {
    let expected = expected["traces"].as_array().unwrap();
    assert_eq!(found.len(), expected.len());
    for run in expected {
        let same = found.iter().find(|found| found["pid"] == run["pid"]).unwrap();
        assert!(run["storage"]["dropped_bytes"].as_u64() > Some(0));
        for figure in FIGURES {
            assert_contains(same.pointer(figure).unwrap(), run.pointer(figure).unwrap(), figure);
        }
    }
}

/// The records that are left are decoded anew, and their idle time may then get other causes.
fn take_idle_time(curves: &mut Value) -> f64 {
    let shares = curves.as_object_mut().unwrap().remove("idle_share").unwrap();
    let weights = curves["observed_seconds"].as_array().unwrap();
    let curves = shares.as_object().unwrap().values().map(|curve| curve.as_array().unwrap());
    let parts = curves.flat_map(|curve| curve.iter().zip(weights));
    parts.filter_map(|(share, weight)| Some(share.as_f64()? * weight.as_f64()?)).sum()
}

#[test]
fn a_trimmed_trace_gives_the_same_totals_graph_figures_and_timeline() {
    for job in JOBS.map(KeptJob::unpack) {
        let summary = summary_of(&job.path("traces"));
        assert_same_figures(summary["traces"].as_array().unwrap(), &job.expected("traces.json"));
        let mut found = timelines_of(&job.path("traces"));
        let mut expected = job.expected("trace-timelines.json");
        for (id, run) in expected.as_object_mut().unwrap() {
            for (index, kind) in
                run["charts"]["kinds"].as_array_mut().unwrap().iter_mut().enumerate()
            {
                let [now, then] =
                    [&mut found[id]["charts"]["kinds"][index], kind].map(take_idle_time);
                assert!((now - then).abs() < 0.005 * then, "{id}: {now} s idle, not {then}");
            }
        }
        assert_contains_with(&found, &expected, "", BUSY_SHARE_IN_FLUSHES);
    }
}

#[test]
fn a_daemon_reads_a_trimmed_trace_too() {
    for job in ["clean", "mpi"].map(KeptJob::unpack) {
        let expected = job.expected("traces.json");
        let paths = expected["traces"].as_array().unwrap().iter();
        let paths: Vec<_> = paths.map(|run| job.path(run["path"].as_str().unwrap())).collect();
        let mut watch = Daemon::command("watch");
        let daemon = Daemon::start(watch.arg("--output").arg(job.path("new")).args(&paths));
        let runs = wait_for("every end", || {
            let mut runs = daemon.traces();
            runs.retain(|run| run["status"] == "finished" && run["caught_up"] == true);
            (runs.len() == paths.len()).then_some(runs)
        });
        assert_same_figures(&runs, &expected);
    }
}

#[test]
fn results_and_job_files_open_without_their_traces() {
    for job in JOBS.map(KeptJob::unpack) {
        fs::remove_dir_all(job.path("traces")).unwrap();
        let expected = job.expected("results.json");
        let job_file = format!("job-{}.json", expected["jobs"][0]["id"].as_str().unwrap());
        let alone = job.path(&job_file);
        fs::copy(job.path("output").join(&job_file), &alone).unwrap();
        for path in [job.path("output"), job.path("output").join(&job_file), alone] {
            let summary = summary_of(&path);
            assert_same_figures(summary["traces"].as_array().unwrap(), &expected);
            assert_eq!(summary["jobs"][0]["id"], expected["jobs"][0]["id"]);
        }
        assert_contains(
            &timelines_of(&job.path("output")),
            &job.expected("result-timelines.json"),
            "",
        );
    }
}
