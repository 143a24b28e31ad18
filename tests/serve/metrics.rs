//! What a scrape and the API say of recorded jobs.

use std::collections::BTreeSet;
use std::fs::File;

use serde_json::Value;

use crate::setup::Setup;
use support::{
    Daemon, Metrics, Recording, clean_command, fxtail, recordings, source, stdout_of, unxz,
};

const STATE_SECONDS: &str = "starpu_worker_state_seconds_total";

fn scrape(recording: &Recording, config: &str) -> Metrics {
    Setup::new(config).follow(&recording.traces).metrics()
}

fn summary(recording: &Recording) -> Value {
    let json = stdout_of(fxtail().args(["summary", "--json"]).args(&recording.traces));
    serde_json::from_str::<Value>(&json).unwrap()["traces"][0].take()
}

/// Blanks what depends on the machine, the moment or the release.
fn steady(line: &str) -> String {
    let unsteady = [
        "fxtail_output_total_bytes",
        "fxtail_output_max_total_bytes",
        "_process_",
        "_disk_",
        "fxtail_memory_used",
        "fxtail_heartbeat",
        "fxtail_output_bytes",
        "fxtail_connections",
        "_time_seconds",
        "_timestamp_seconds",
    ];
    let mut line = match line.rsplit_once(' ') {
        Some((series, _))
            if !line.starts_with('#') && unsteady.iter().any(|part| series.contains(part)) =>
        {
            format!("{series} _")
        }
        _ => line.to_owned(),
    };
    for label in [",user=\"", ",run=\"", "{version=\""] {
        if let Some((before, rest)) = line.split_once(label) {
            line = format!("{before}{label}_\"{}", rest.split_once('"').unwrap().1);
        }
    }
    line + "\n"
}

#[test]
fn a_whole_scrape_equals_the_committed_one() {
    let (gpus, mpi) =
        (Recording::unpack("1.4.7-simulated-gpus"), Recording::unpack("1.4.7-mpi-cholesky"));
    let setup = Setup::new("");
    let text = setup.follow(&[gpus.traces[0].clone(), mpi.traces[1].clone()]).metrics().text;
    let text = text.replace(gpus.path().to_str().unwrap(), "gpus");
    let text = text.replace(mpi.path().to_str().unwrap(), "mpi");
    let mut lines: Vec<_> = text.lines().map(steady).collect();
    // The two runs come in the order in which they were found.
    for family in lines.split_mut(|line| line.starts_with('#')) {
        family.sort_by_key(|line| line.contains("trace=\"mpi"));
    }
    let file = source("tests/serve/scrape.prom");
    if std::env::var_os("FXTAIL_BLESS").is_some() {
        std::fs::write(&file, lines.concat()).unwrap();
    }
    let expected = std::fs::read_to_string(file).unwrap();
    for (line, expected) in lines.iter().zip(expected.split_inclusive('\n')) {
        assert_eq!(line, expected, "if this change is meant, run the test with FXTAIL_BLESS=1");
    }
    assert_eq!(lines.len(), expected.lines().count());
}

#[test]
fn the_figures_equal_those_of_the_recordings() {
    for name in ["1.4.7-simulated-gpus", "1.4.7-odd-names", "1.3.10-out-of-core"] {
        let recording = Recording::unpack(name);
        let metrics = scrape(&recording, "");
        let expected = &recording.expected()["traces"][0];
        let total = metrics.sum("starpu_tasks_executed_total", &[]);
        assert_eq!(total, expected["tasks_executed"].as_f64(), "{name}");
        // The recording with odd names does not list them, but the summary does.
        let summary = summary(&recording);
        for (task, count) in expected.get("tasks").unwrap_or(&summary["tasks"]).as_object().unwrap()
        {
            for metric in ["starpu_tasks_executed_total", "starpu_task_duration_seconds_count"] {
                assert_eq!(metrics.sum(metric, &[("task", task)]), count.as_f64(), "{task:?}");
            }
        }
        for (pair, bytes) in expected["transfer_bytes"].as_object().unwrap() {
            let (src, dst) = pair.split_once('>').unwrap();
            let found = metrics.sum("starpu_transfer_bytes_total", &[("src", src), ("dst", dst)]);
            assert_eq!(found, bytes.as_f64(), "{name}: {pair}");
        }
        let elapsed = metrics.sum("starpu_trace_seconds_total", &[]).unwrap();
        for worker in metrics.select("starpu_worker_info", &[]) {
            let time = metrics.sum(STATE_SECONDS, &[("worker", &worker.labels["worker"])]);
            assert!((time.unwrap() - elapsed).abs() < 1e-6, "{name}: {worker:?}");
        }
    }
}

#[test]
fn a_figure_that_the_trace_cannot_give_is_absent() {
    let metrics = scrape(&Recording::unpack("1.4.7-task-events-only"), "");
    assert!(metrics.sum("starpu_tasks_executed_total", &[]) > Some(0.0));
    for metric in ["starpu_ready_tasks", "starpu_transfer_bytes_total", "starpu_mpi_ranks"] {
        assert_eq!(metrics.sum(metric, &[]), None, "{metric}");
    }
    assert_eq!(metrics.sum("starpu_trace_caveat", &[("caveat", "no_scheduler_events")]), Some(1.0));
}

#[test]
fn workers_can_be_summed_by_kind() {
    let recording = Recording::unpack("1.4.7-simulated-gpus");
    let each = scrape(&recording, "");
    let summed = scrape(&recording, "[metrics]\nsum_workers_by_kind = true");
    assert!(!summed.text.contains("worker=\""));
    assert!(summed.sum(STATE_SECONDS, &[("kind", "cuda"), ("state", "executing")]) > Some(0.0));
    for sample in summed.select(STATE_SECONDS, &[]) {
        let labels = ["kind", "state"].map(|label| (label, sample.labels[label].as_str()));
        assert!((each.sum(STATE_SECONDS, &labels).unwrap() - sample.value).abs() < 1e-9);
    }
}

#[test]
fn a_rerun_takes_over_the_series_of_its_path() {
    let [first, second] = ["1.4.7-cholesky", "1.3.10-out-of-core"].map(Recording::unpack);
    let setup = Setup::new("");
    let daemon = setup.follow(&first.traces);
    std::fs::rename(&second.traces[0], &first.traces[0]).unwrap();
    let tasks = second.expected()["traces"][0]["tasks_executed"].as_f64().unwrap();
    let metrics = daemon.wait_for_metric("starpu_tasks_executed_total", &[], tasks);
    let series: BTreeSet<_> = metrics.samples.iter().map(|s| (&s.name, &s.labels)).collect();
    assert_eq!(series.len(), metrics.samples.len());
    assert_eq!(daemon.traces().len(), 2);
}

#[test]
fn the_api_holds_what_the_summary_does() {
    let recording = Recording::unpack("1.4.7-out-of-core");
    let setup = Setup::new("");
    let run = setup.follow(&recording.traces).traces().remove(0);
    let of_results_alone = ["result_version", "setup", "strip"];
    for key in summary(&recording).as_object().unwrap().keys() {
        let is_exempt = of_results_alone.contains(&key.as_str());
        assert!(is_exempt || run.get(key).is_some(), "no {key} in the API");
    }
    for (key, value) in recording.expected()["traces"][0].as_object().unwrap() {
        assert_eq!(&run[key], value, "{key}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_a_scrape_of_every_recording() {
    let recordings: Vec<_> =
        support::recording_names().iter().map(|name| Recording::unpack(name)).collect();
    let traces: Vec<_> = recordings.iter().flat_map(|recording| &recording.traces).collect();
    let setup = Setup::new("");
    let daemon = Daemon::start(setup.command("127.0.0.1:0").args(&traces));
    let metrics = daemon.wait_for_metric("starpu_run_info", &[], traces.len() as f64);
    setup.write("scrape", &metrics.text);
    let scrape = File::open(setup.path("scrape")).unwrap();
    stdout_of(clean_command("promtool").args(["check", "metrics"]).stdin(scrape));
}

#[test]
fn nothing_runs_in_a_job_that_was_killed_within_two_tasks() {
    let folder = tempfile::tempdir().unwrap();
    let tail = folder.path().join("fxtail-node1-7938-1541134123177.tail");
    std::fs::write(&tail, unxz(&recordings().join("special/killed-in-two-tasks.tail.xz"))).unwrap();
    let daemon = Daemon::watch(&tail, &folder.path().join("output"));
    daemon.wait_for_trace("the end", |run| run["status"] == "aborted");
    assert_eq!(daemon.metrics().sum("starpu_running_tasks", &[]), Some(0.0));
}
