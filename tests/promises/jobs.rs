//! Whole jobs as 0.2.0 left them: trimmed traces with their checkpoints, results and job files.

use std::collections::BTreeMap;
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

/// 0.2.0 took the time in which a flush held a task up for busy. That shows at one moment of one job.
const BUSY_IN_FLUSH: (&str, [&str; 2], f64) =
    ("killed", ["/charts/kinds/0/busy_share/224", "/whole_run/busy_share/131"], 0.9863);
/// The shares of a chart are rounded to this.
const SHARE_UNIT: f64 = 1e-4;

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
    match (found, expected) {
        (_, Value::Object(members)) => {
            for (key, member) in members {
                assert_contains(&found[key], member, &format!("{path}/{key}"));
            }
        }
        (Value::Array(found), Value::Array(items)) => {
            assert_eq!(found.len(), items.len(), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_contains(&found[index], item, &format!("{path}/{index}"));
            }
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

/// Takes the idle causes out, and gives those of each column that are not 0.
fn take_idle_shares(curves: &mut Value) -> Vec<BTreeMap<String, f64>> {
    let shares = curves.as_object_mut().unwrap().remove("idle_share").unwrap();
    let of_column = |column: usize| {
        let causes = shares.as_object().unwrap().iter();
        let known =
            causes.filter_map(|(cause, curve)| Some((cause.clone(), curve[column].as_f64()?)));
        known.filter(|(_, share)| *share > 0.0).collect()
    };
    (0..curves["busy_share"].as_array().unwrap().len()).map(of_column).collect()
}

/// The columns that were stored keep their idle causes. The records that are left are decoded anew,
/// and the same time may then get other causes.
fn assert_same_timeline(job: &str, found: &mut Value, expected: &mut Value, stored_until: f64) {
    let times = expected["charts"]["time"].clone();
    let [now, then] = [&mut *found, &mut *expected].map(|run| &mut run["charts"]["kinds"][0]);
    let idle = take_idle_shares(now).into_iter().zip(take_idle_shares(then));
    for (column, (idle_now, idle_then)) in idle.enumerate() {
        if times[column + 1].as_f64().is_some_and(|end| end <= stored_until) {
            assert_eq!(idle_now, idle_then, "{job}: column {column}");
        }
        let whole = |curves: &Value, idle: BTreeMap<_, f64>| {
            curves["busy_share"][column].as_f64().unwrap_or(0.0) + idle.values().sum::<f64>()
        };
        let difference = whole(now, idle_now) - whole(then, idle_then);
        assert!(difference.abs() < 1.5 * SHARE_UNIT, "{job}: column {column}");
    }
    for place in BUSY_IN_FLUSH.1.into_iter().filter(|_| job == BUSY_IN_FLUSH.0) {
        *expected.pointer_mut(place).unwrap() = BUSY_IN_FLUSH.2.into();
    }
    assert_contains(found, expected, job);
}

#[test]
fn a_trimmed_trace_gives_the_same_totals_graph_figures_and_timeline() {
    for name in JOBS {
        let job = KeptJob::unpack(name);
        let summary = summary_of(&job.path("traces"));
        let runs = summary["traces"].as_array().unwrap();
        assert_same_figures(runs, &job.expected("traces.json"));
        let mut found = timelines_of(&job.path("traces"));
        for (id, expected) in job.expected("trace-timelines.json").as_object_mut().unwrap() {
            let run = runs.iter().find(|run| run["id"] == **id).unwrap();
            let stored_until = run["storage"]["dropped_seconds"].as_f64().unwrap();
            assert_same_timeline(name, &mut found[id], expected, stored_until);
        }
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
