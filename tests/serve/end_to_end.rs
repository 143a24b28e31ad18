//! Real StarPU jobs under `watch`, with a real Prometheus scraping and a WebSocket client listening.

use std::collections::BTreeSet;
use std::thread::JoinHandle;

use serde_json::Value;

use crate::setup::Setup;
use support::{Daemon, Process, Prometheus, pj_dump, starpu, stdout_of};

const TASKS: u64 = 6000;

/// Gathers the trace's entry from every message, up to the one that shows it finished.
fn listen(daemon: &Daemon) -> JoinHandle<Vec<Value>> {
    let mut socket = daemon.websocket();
    assert_eq!(socket.receive().unwrap()["type"], "snapshot");
    std::thread::spawn(move || {
        let mut entries = Vec::new();
        socket.wait_for("the finished run", |message| {
            entries.extend(message["traces"].get(0).cloned());
            message["traces"][0]["status"] == "finished"
        });
        entries
    })
}

#[test]
#[ignore = "needs StarPU, Prometheus and pj_dump"]
fn the_figures_move_while_a_job_runs_and_end_at_its_own() {
    let setup = Setup::new("");
    let folder = setup.path("traces");
    std::fs::create_dir(&folder).unwrap();
    let mut command = starpu::job("known-job", &folder);
    command.args([&TASKS.to_string(), "2000", "4"]).env("STARPU_TRACE_BUFFER_SIZE", "1");
    let daemon = setup.start();
    let prometheus = Prometheus::scraping_every("1s", &[daemon.address], &[]);
    prometheus.wait_for("up == 1");
    let listener = listen(&daemon);

    let mut job = Process::spawn(&mut command);
    let midway = format!("0 < starpu_tasks_executed_total{{task='work'}} < {TASKS}");
    prometheus
        .wait_for(&format!("{midway} and on (trace) starpu_trace_status{{status='running'}} == 1"));
    assert!(job.wait().success());

    prometheus.wait_for("starpu_trace_status{status='finished'} == 1");
    let figure = |query: &str| prometheus.query(query)[0].value;
    for counter in ["tasks_executed_total", "tasks_submitted_total", "task_duration_seconds_count"]
    {
        assert_eq!(figure(&format!("sum(starpu_{counter})")), TASKS as f64, "{counter}");
    }
    for gauge in ["ready", "submitted", "running"] {
        assert_eq!(figure(&format!("starpu_{gauge}_tasks")), 0.0, "{gauge}");
    }
    assert!(figure("starpu_task_duration_seconds_sum") >= TASKS as f64 * 0.002);
    assert!(figure("changes(starpu_tasks_executed_total[10m])") >= 2.0);
    assert_eq!(figure("sum(resets(starpu_worker_state_seconds_total[10m]))"), 0.0);
    assert_eq!(figure("min_over_time(up[10m])"), 1.0);

    let entries = listener.join().unwrap();
    let counts: Vec<_> = entries.iter().filter_map(|run| run["tasks_executed"].as_u64()).collect();
    assert!(counts.is_sorted() && BTreeSet::from_iter(&counts).len() >= 3, "{counts:?}");
    assert_eq!(counts.last(), Some(&TASKS));

    let run = daemon.wait_for_trace("the Paje file", |run| run["output"]["state"] == "complete");
    let output = setup.path(run["output"]["folder"].as_str().unwrap());
    let dump = pj_dump(&output.join("paje.trace"));
    // Of a task's two states, the one with its details.
    let tasks =
        dump.lines().filter(|line| line.contains("Worker State") && line.contains(", work, "));
    assert_eq!(tasks.count() as u64, TASKS);
}

#[test]
#[ignore = "needs StarPU and Prometheus"]
fn the_bytes_of_an_out_of_core_job_equal_starpus_bus_statistics() {
    let setup = Setup::new("");
    let folder = setup.path("traces");
    std::fs::create_dir(&folder).unwrap();
    let mut command = starpu::job("out-of-core", &folder);
    command.args(["64", "64", "3"]).env("STARPU_TRACE_BUFFER_SIZE", "1");
    let daemon = setup.start();
    let prometheus = Prometheus::start(&[daemon.address], &[]);
    let listener = listen(&daemon);

    let statistics = stdout_of(&mut command);
    let last = listener.join().unwrap().pop().unwrap();
    prometheus.wait_for("starpu_trace_status{status='finished'} == 1");
    let buses: Vec<_> = statistics.lines().filter_map(|line| line.strip_prefix("bus ")).collect();
    assert_eq!(buses.len(), 2, "{statistics}");
    for bus in buses {
        let [src, dst, bytes, _] = bus.split(' ').collect::<Vec<_>>()[..] else { panic!("{bus}") };
        let bytes: u64 = bytes.parse().unwrap();
        assert!(bytes > 0);
        let scraped = format!("starpu_transfer_bytes_total{{src='{src}', dst='{dst}'}}");
        assert_eq!(prometheus.query(&scraped)[0].value, bytes as f64, "{bus}");
        assert_eq!(last["transfer_bytes"][format!("{src}>{dst}")], bytes, "{bus}");
    }
}
