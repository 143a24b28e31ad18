//! How soon a task's end shows under `fxtail run`, and how much that slows the job.
//!
//! usage: cargo bench --bench freshness [-- --quick]

use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, SystemTime};

use support::{Daemon, starpu, stdout_of};

const SCRAPE_PAUSE: Duration = Duration::from_millis(10);

/// A Unix time, and the number of ended tasks that a client saw then.
type Sighting = (f64, usize);

fn main() {
    let has = |flag: &str| std::env::args().any(|argument| argument == flag);
    if !has("--bench") {
        return;
    }
    let (divisor, pairs) = if has("--quick") { (10, 2) } else { (1, 9) };

    println!("| Tasks | Seen in | Median | 99th percentile | Worst |\n|---|---|---|---|---|");
    // The first fills the default buffer once.
    for (tasks, milliseconds) in [(50_000, 1), (400, 100)] {
        freshness(tasks / divisor, milliseconds);
    }

    let cores = thread::available_parallelism().map_or(1, usize::from);
    println!(
        "\n| Busy workers | Traced | Under `run` | Median slowdown | Range |\n|---|---|---|---|---|"
    );
    for workers in [cores - 1, cores].into_iter().filter(|&workers| workers > 0) {
        slowdown(workers, cores, 5000 / divisor * workers, pairs);
    }
}

fn under_run(job: &str, folder: &Path) -> Command {
    let mut command = Daemon::command("run");
    command.arg("--output").arg(folder.join("output")).arg("--trace-dir").arg(folder);
    starpu::environment(&mut command).arg("--").arg(starpu::program(job));
    command
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

fn freshness(tasks: usize, milliseconds: usize) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = under_run("known-job", folder.path());
    // The job hangs at its end, so that no final flush helps.
    command.args([tasks, milliseconds * 1000, 2, 600].map(|number| number.to_string()));
    let run = Daemon::start(command.env("KNOWN_JOB_LOG", "1"));
    let mut socket = run.websocket();
    let sightings = thread::scope(|scope| {
        let pushed = scope.spawn(|| {
            observe(tasks, || socket.receive().unwrap()["traces"][0]["tasks_executed"].as_f64())
        });
        let scraped = observe(tasks, || {
            thread::sleep(SCRAPE_PAUSE);
            run.metrics().sum("starpu_tasks_executed_total", &[])
        });
        [("/metrics", scraped), ("/ws", pushed.join().unwrap())]
    });
    let log = run.stdout();
    let ends = log.lines().map(|line| line.split_once(' ').unwrap().1.parse().unwrap());
    let ends = sorted(ends.collect());
    for (route, sightings) in sightings {
        let delays = ends.iter().enumerate().map(|(before, end)| {
            sightings[sightings.partition_point(|&(_, count)| count <= before)].0 - end
        });
        let delays = sorted(delays.collect());
        let [median, most, worst] = [0.5, 0.99, 1.0].map(|share| quantile(&delays, share) * 1e3);
        println!(
            "| {tasks} of {milliseconds} ms | {route} | {median:.0} ms | {most:.0} ms | {worst:.0} ms |"
        );
    }
}

fn observe(tasks: usize, mut count: impl FnMut() -> Option<f64>) -> Vec<Sighting> {
    let mut sightings: Vec<Sighting> = Vec::new();
    while sightings.last().is_none_or(|&(_, seen)| seen < tasks) {
        if let Some(seen) = count() {
            sightings.push((now(), seen as usize));
        }
    }
    sightings
}

/// Tasks that compute for 1 ms, with and without `run` in turn.
fn slowdown(workers: usize, cores: usize, tasks: usize, pairs: usize) {
    let seconds = |watched: bool| -> f64 {
        let folder = tempfile::tempdir().unwrap();
        let mut command = if watched {
            under_run("steered-job", folder.path())
        } else {
            starpu::job("steered-job", folder.path())
        };
        command.args(["init", &format!("compute={tasks}"), "shutdown"]);
        stdout_of(command.env("STARPU_NCPU", workers.to_string())).trim().parse().unwrap()
    };
    let (traced, watched): (Vec<_>, Vec<_>) =
        (0..pairs).map(|_| (seconds(false), seconds(true))).unzip();
    let percents =
        traced.iter().zip(&watched).map(|(traced, watched)| (watched / traced - 1.0) * 100.0);
    let percents = sorted(percents.collect());
    let [least, median, most] = [0.0, 0.5, 1.0].map(|share| quantile(&percents, share));
    let [traced, watched] = [traced, watched].map(|times| quantile(&sorted(times), 0.5));
    println!(
        "| {workers} on {cores} cores | {traced:.3} s | {watched:.3} s | {median:+.2}% | {least:+.2}% to {most:+.2}% |"
    );
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted[((sorted.len() - 1) as f64 * share).ceil() as usize]
}
