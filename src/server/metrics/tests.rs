//! Boards that no recording gives.

use std::collections::BTreeSet;

use super::*;
use crate::api::board::Status;
use crate::model::Snapshot;
use crate::model::snapshot::{TaskFigures, WorkerFigures};
use crate::model::vocabulary::DURATION_BOUNDS;
use crate::model::vocabulary::WorkerState;
use crate::server::ServerSettings;
use crate::starpu::WorkerKind;

fn run(path: &str, workers: &[&str], tasks: &[&str]) -> Run {
    let workers = workers.iter().zip(0..).map(|(&name, id)| WorkerFigures {
        id,
        name: name.into(),
        kind: WorkerKind::Cpu,
        memory_node: 0,
        state: WorkerState::Executing,
        running: Vec::new(),
        tasks_executed: 0,
        state_seconds: WorkerState::ALL.map(|state| (state, 1234.567891)).into(),
    });
    let details = tasks.iter().map(|&name| TaskFigures {
        name: name.into(),
        kind: WorkerKind::Cpu,
        count: 3,
        timed: 3,
        seconds: 0.5,
        flops: None,
        min_seconds: None,
        p50_seconds: None,
        p90_seconds: None,
        p99_seconds: None,
        max_seconds: None,
        buckets: [3; DURATION_BOUNDS.len()],
    });
    let snapshot = Snapshot {
        ready: Some(5),
        tasks: Some(tasks.iter().map(|&name| (name.into(), 3)).collect()),
        task_details: details.collect(),
        worker_details: workers.collect(),
        ..Snapshot::default()
    };
    Run {
        id: "run".into(),
        file: path.into(),
        path: path.into(),
        host: "node".into(),
        pid: 1,
        user: Some("ada".into()),
        hpc_job: Some("42".into()),
        status: Status::Running,
        caught_up: true,
        snapshot,
        ..Run::default()
    }
}

fn scrape_with(settings: MetricsSettings, runs: Vec<Run>) -> String {
    let board = Board { runs: runs.into_iter().map(Arc::new).collect(), ..Board::default() };
    let clients = Clients::new(&ServerSettings::default(), Arc::default());
    Exporter::new(&settings, Arc::default(), Arc::new(clients)).scrape(board, None)
}

fn scrape(runs: Vec<Run>) -> String {
    let text = scrape_with(MetricsSettings::default(), runs);
    let mut seen = BTreeSet::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        assert!(seen.insert(line.rsplit_once(' ').unwrap().0), "twice: {line}");
    }
    text
}

#[test]
fn a_rerun_replaces_the_series_of_its_path_and_waits_until_it_has_caught_up() {
    let runs = |caught_up| {
        let first = Run { status: Status::Aborted, ..run("t", &[], &["first"]) };
        vec![first, Run { caught_up, ..run("t", &[], &["second"]) }]
    };
    let replaying = scrape(runs(false));
    assert!(!replaying.contains("\nstarpu_"), "{replaying}");
    assert!(replaying.contains("fxtail_caught_up{trace=\"t\",user=\"ada\",hpc_job=\"42\"} 0"));
    let caught_up = scrape(runs(true));
    assert!(caught_up.contains("task=\"second\"") && !caught_up.contains("task=\"first\""));
}

#[test]
fn equal_names_give_no_series_twice() {
    let text = scrape(vec![run("t", &["CPU0", "CPU0"], &["é", "é"])]);
    assert!(text.contains("worker=\"CPU0#1\""));
    assert!(text.contains("task=\"é\",kind=\"cpu\",le=\"+Inf\"} 6"), "{text}");
}

#[test]
fn files_whose_paths_read_the_same_keep_their_own_series() {
    let latin = |id: &str| Run { id: id.into(), ..run("caf\u{fffd}", &[], &[]) };
    let rank = |host: &str| Run { host: host.into(), job: "7".into(), ..run("t", &[], &[]) };
    let beside = |id: &str| Run { id: id.into(), ..run("p", &[], &[]) };
    let text =
        scrape(vec![latin("a"), latin("b"), rank("n1"), rank("n2"), beside("c"), beside("d")]);
    for trace in ["caf\u{fffd}#a", "caf\u{fffd}#b", "n1:t", "n2:t", "p", "p#d"] {
        assert!(text.contains(&format!("starpu_run_info{{trace=\"{trace}\"")), "{trace}");
    }
}

#[test]
fn nothing_runs_waits_or_remains_in_a_run_that_was_killed() {
    let value = |status, metric: &str| {
        let mut run = Run { status, ..run("t", &[], &[]) };
        run.snapshot.running = Some(2);
        run.snapshot.remaining_seconds = Some(60.0);
        let text = scrape(vec![run]);
        let line = text.lines().find(|line| line.starts_with(metric));
        line.map(|line| line.rsplit_once(' ').unwrap().1.parse::<u32>().unwrap())
    };
    let metrics = ["starpu_running_tasks", "starpu_ready_tasks", "starpu_remaining_seconds"];
    assert_eq!(metrics.map(|name| value(Status::Stale, name)), [Some(2), Some(5), Some(60)]);
    assert_eq!(metrics.map(|name| value(Status::Aborted, name)), [Some(0), Some(0), None]);
}

#[test]
fn the_limit_on_series_takes_a_wide_runs_details_first_and_is_never_passed() {
    let names: Vec<_> = (0..100).map(|number| format!("CPU{number}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let runs = vec![run("wide", &names, &[]), run("narrow", &["CPU0"], &["work"])];
    let series = |text: &str| text.lines().filter(|line| line.contains("{trace=")).count();
    let limited = |max_series| {
        scrape_with(MetricsSettings { max_series, ..MetricsSettings::default() }, runs.clone())
    };
    let all = series(&scrape(runs.clone()));
    for max_series in [0, 15, 60, 250, all - 1, all] {
        let text = limited(max_series);
        let published = series(&text);
        assert!(published <= max_series);
        assert!(text.contains(&format!("\nfxtail_series {published}\n")));
        assert!(text.contains(&format!("\nfxtail_omitted_series {}\n", all - published)));
    }
    let text = limited(250);
    assert!(text.contains("starpu_ready_tasks{trace=\"wide\""));
    assert!(text.contains("starpu_worker_info{trace=\"narrow\""));
    assert!(!text.contains("starpu_worker_info{trace=\"wide\""));
}
