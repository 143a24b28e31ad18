//! One account: its parts add up, and every view gives its figures.

use std::path::PathBuf;

use serde_json::Value;
use support::account::assert_adds_up;
use support::scene::Scene;
use support::{Daemon, fxtail, recording_names, recordings, stdout_of};

use crate::applications::{applications, unpacked};
use crate::{job_of, number, sick, summary_of};

fn all_recordings() -> impl Iterator<Item = PathBuf> {
    applications().into_iter().chain(recording_names().into_iter().map(|it| recordings().join(it)))
}

fn percent(share: &Value) -> String {
    format!("{:.0}%", number(share) * 100.0)
}

/// The daemon follows the traces by itself, so this also holds its figures against `summary`'s.
#[test]
fn on_every_recording_the_parts_add_up_and_the_views_agree() {
    let mut checked = 0;
    for folder in all_recordings() {
        println!("{folder:?}");
        let scene = Scene::new();
        let traces = unpacked(&folder, &scene);
        let output =
            |command: &[&str]| fxtail().args(command).arg(&traces).output().unwrap().stdout;
        let all: Value = serde_json::from_slice(&output(&["summary", "--json"])).unwrap();
        let entries = ["traces", "jobs"].iter().flat_map(|key| all[key].as_array().unwrap());
        entries.for_each(assert_adds_up);

        let text = String::from_utf8(output(&["summary"])).unwrap();
        let server = Daemon::start(Daemon::command("open").arg(&traces));
        let (served, metrics) = (server.traces(), server.metrics());
        for run in all["traces"].as_array().unwrap() {
            let entry = served.iter().find(|entry| entry["id"] == run["id"]).unwrap();
            assert_eq!(entry["account"], run["account"]);
            assert_eq!(entry["diagnoses"], run["diagnoses"]);
            let is_alone = served.len() == 1;
            let top = is_alone.then(|| String::from_utf8(output(&["top", "--once"])).unwrap());
            for kind in run["account"]["kinds"].as_array().unwrap() {
                let busy = format!("{} busy", percent(&kind["shares"]["executing"]));
                assert!(text.contains(&busy), "no {busy} in {text}");
                assert!(top.as_ref().is_none_or(|top| top.contains(&busy)), "no {busy} in {top:?}");
                for (part, share) in kind["shares"].as_object().unwrap() {
                    let labels = [("kind", kind["kind"].as_str().unwrap()), ("part", part)];
                    let series = metrics.select("starpu_account_ratio", &labels);
                    let is_there = series.iter().any(|it| (it.value - number(share)).abs() < 1e-6);
                    assert!(is_there || number(share) < 1e-6, "{labels:?} is not {share}");
                }
                checked += 1;
            }
        }
    }
    assert!(checked > 60, "{checked}");
}

#[test]
fn top_and_compare_name_the_accounts_losses() {
    let [locks, cured] = ["data_locks", "data_locks_cured"].map(|name| sick(name).remove(0));
    let share = percent(&job_of("data_locks")["account"]["kinds"][0]["shares"]["data_locks"]);
    let top = stdout_of(fxtail().args(["top", "--once"]).arg(&locks));
    assert!(top.contains(&format!("data locks {share}")), "{top}");
    let comparison = stdout_of(fxtail().arg("compare").args([cured, locks]));
    assert!(comparison.lines().next().unwrap().contains("locks on data"), "{comparison}");
}

#[test]
fn a_device_that_never_rests_is_busy_whatever_its_streams_do() {
    for name in ["cuda_streams_one", "cuda_streams_all"] {
        let job = job_of(name);
        assert!(number(&job["account"]["kinds"][0]["shares"]["executing"]) > 0.99, "{job}");
        assert!(job["headline"].as_str().unwrap().contains("1 CUDA device with 4 streams 100%"));
    }
    // By the program's own timer, the device is idle for half of the time.
    let shares = &job_of("cuda_streams_submit")["account"]["kinds"][0]["shares"];
    assert!((0.47..0.51).contains(&number(&shares["submission"])), "{shares}");
}

#[test]
fn tasks_without_data_lose_nothing_to_transfers() {
    for name in ["healthy", "tracing", "flushes", "submission", "overhead"] {
        assert_eq!(job_of(name)["account"]["kinds"][0]["shares"]["transfers"], 0.0, "{name}");
    }
}

/// Its two flushes take 2.1 s by FxT's own records, and both begin within a task.
#[test]
fn a_flush_within_a_task_is_tracing_and_no_outlier() {
    let run = &summary_of("flushes")["traces"][0];
    let account = &run["account"];
    let tracing =
        number(&account["kinds"][0]["shares"]["tracing"]) * number(&account["computation_seconds"]);
    assert!((tracing - number(&run["flush_seconds"])).abs() < 0.05, "{account}");
    assert_eq!(run["graph"]["outlier_sentence"], Value::Null);
}

#[test]
fn phases_that_differ_are_judged_apart_and_those_that_are_alike_are_not() {
    let job = job_of("two_phases");
    let phases = job["account"]["phases"].as_array().unwrap();
    assert_eq!(phases.iter().map(|phase| &phase["tasks"]).collect::<Vec<_>>(), [60, 145]);
    let message = job["diagnoses"][0]["message"].as_str().unwrap();
    assert!(message.starts_with("In the phase from 1.5 s to 3.0 s, workers lost 73%"), "{message}");
    for name in ["synchronisation", "steady_phases", "healthy"] {
        assert_eq!(job_of(name)["account"]["phases"], serde_json::json!([]), "{name}");
    }
}

#[test]
fn a_task_has_one_length_in_the_table_the_work_and_the_outliers() {
    let parallel = recordings().join("1.4.7-parallel-tasks/prof_file_user_0.xz");
    for trace in [sick("across_pause").remove(0), parallel] {
        let all = stdout_of(fxtail().args(["summary", "--json"]).arg(&trace));
        let run = &serde_json::from_str::<Value>(&all).unwrap()["traces"][0];
        let tasks = run["task_details"].as_array().unwrap();
        let total: f64 = tasks.iter().map(|tasks| number(&tasks["seconds"])).sum();
        assert!((total - number(&run["graph"]["work_seconds"])).abs() < 1e-6, "{trace:?}");
        for group in run["graph"]["outliers"].as_array().unwrap() {
            let own = tasks.iter().find(|tasks| tasks["name"] == group["name"]).unwrap();
            assert!(number(&group["longest"]["seconds"]) <= number(&own["max_seconds"]), "{group}");
        }
    }
}
