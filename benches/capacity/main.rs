//! What the service holds within its unit's 1 GiB: `cargo bench --bench capacity [-- CASE...]`.
//!
//! Each case puts a load beside a small healthy run, with the default `limits.memory`, a viewer and
//! scrapes. It fails if the daemon's peak passes the cap, or a figure is wrong. It needs 3 GB of disk.

use std::path::Path;
use std::time::{Duration, Instant};

use support::made_up::MadeUpTrace;
use support::{Daemon, FXTAIL, clean_command};

const CAP_MIB: f64 = 1024.0;
const HEALTHY_TASKS: u64 = 100;

/// Writes the load into a folder, and returns how many tasks it executes.
type Load = fn(&Path) -> u64;

const CASES: [(&str, &str, Load); 3] = [
    ("wide", "512 traces of 256 workers", |folder| {
        for pid in 1..=512 {
            MadeUpTrace::begin(&folder.join(pid.to_string()), pid, 256).run(10_000).flush();
        }
        512 * 10_000
    }),
    ("pending", "20 million pending tasks", |folder| {
        MadeUpTrace::begin(&folder.join("pending"), 1, 2).submit(20_000_000).run(1).flush();
        1
    }),
    ("handles", "4 traces of 2 million handles", |folder| {
        for pid in 1..=4 {
            MadeUpTrace::begin(&folder.join(pid.to_string()), pid, 2)
                .register(2_000_000)
                .run(1)
                .flush();
        }
        4
    }),
];

fn main() {
    // `cargo test --all-targets` runs this too, on a debug build.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!("| Load | Peak memory | Of the budget | Processor time | Runs that lost detail |");
    println!("|---|---|---|---|---|");
    for (name, title, load) in CASES {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            measure(title, load);
        }
    }
}

fn measure(title: &str, load: Load) {
    let scratch = tempfile::tempdir().unwrap();
    let path = |name| scratch.path().join(name);
    for folder in ["traces", "load"] {
        std::fs::create_dir(path(folder)).unwrap();
    }
    let tasks = load(&path("load"));
    std::fs::write(path("config"), "limits.traces = 513\nlimits.traces_per_user = 513").unwrap();
    let mut command = clean_command(std::env::var_os("FXTAIL").unwrap_or((*FXTAIL).into()));
    command.args(["watch", "--listen", "127.0.0.1:0", "--config", "config", "--output", "output"]);
    let daemon = Daemon::start(command.arg("traces").current_dir(&scratch));
    let mut healthy = MadeUpTrace::begin(&path("traces/healthy"), 9999, 2);
    healthy.run(HEALTHY_TASKS / 2).flush();
    daemon.wait_for_trace("the healthy run", |run| run["tasks_executed"] == HEALTHY_TASKS / 2);
    let mut viewer = daemon.websocket();
    std::thread::spawn(move || while viewer.0.read().is_ok() {});

    // Moving a file gives it a new time, so none counts as old.
    for file in path("load").read_dir().unwrap().flatten() {
        std::fs::rename(file.path(), path("traces").join(file.file_name())).unwrap();
    }
    healthy.run(HEALTHY_TASKS / 2).flush();
    let began = Instant::now();
    let metrics = loop {
        std::thread::sleep(Duration::from_secs(5));
        let metrics = summed_metrics(&daemon);
        assert!(peak_mebibytes(&daemon) < CAP_MIB, "{title}: over the cap");
        assert!(began.elapsed() < Duration::from_secs(1800), "{title}: not done");
        if metrics.sum("starpu_tasks_submitted_total", &[]) >= Some((tasks + HEALTHY_TASKS) as f64)
            && metrics.sum("fxtail_backlog_bytes", &[]) == Some(0.0)
        {
            break metrics;
        }
    };
    let runs =
        serde_json::from_str::<Traces>(&whole_body(&daemon, "/api/v1/traces")).unwrap().traces;
    assert_eq!(runs.iter().map(|run| run.tasks_executed).sum::<u64>(), tasks + HEALTHY_TASKS);
    let healthy = runs.iter().find(|run| run.file == "healthy").unwrap();
    let has_lost = |run: &Entry| run.caveats.iter().any(|caveat| caveat == "memory_limit");
    assert!(healthy.tasks_executed == HEALTHY_TASKS && !has_lost(healthy));
    let peak = peak_mebibytes(&daemon);
    println!(
        "| {title} | {peak:.0} MiB | {:.0} MiB | {:.0} s | {} |",
        metrics.sum("fxtail_memory_used_bytes", &[]).unwrap() / f64::from(1 << 20),
        metrics.sum("fxtail_process_cpu_seconds_total", &[]).unwrap(),
        runs.iter().filter(|run| has_lost(run)).count(),
    );
    assert!(peak < CAP_MIB, "{title}: over the cap");
}

#[derive(serde::Deserialize)]
struct Traces {
    traces: Vec<Entry>,
}

#[derive(serde::Deserialize)]
struct Entry {
    file: String,
    tasks_executed: u64,
    caveats: Vec<String>,
}

/// An answer here can be far larger than the tests' client takes.
fn whole_body(daemon: &Daemon, route: &str) -> String {
    let mut response = support::agent().get(daemon.url(route)).call().unwrap();
    response.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap()
}

/// A whole scrape, of which the workers' many series are not parsed.
fn summed_metrics(daemon: &Daemon) -> support::Metrics {
    let text = whole_body(daemon, "/metrics");
    let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("starpu_worker"));
    support::Metrics::parse(lines.collect())
}

fn peak_mebibytes(daemon: &Daemon) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let kibibytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    kibibytes.parse::<f64>().unwrap() / 1024.0
}
