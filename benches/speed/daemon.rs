//! What the daemon costs when idle, beside a job, and for a scrape.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::measure::{core_percent, peak_megabytes, serving};
use support::synthetic::Trace;
use support::{Daemon, Process, starpu, wait_until};

const SPAN: Duration = Duration::from_secs(15);

pub fn run(scratch: &Path) {
    println!("| The daemon | Cost |\n|---|---|");
    idle(tempfile::tempdir_in(scratch).unwrap().path());
    for (copies, paje) in [(false, false), (false, true), (true, true)] {
        beside_a_job(tempfile::tempdir_in(scratch).unwrap().path(), copies, paje);
    }
    beside_a_quiet_job(tempfile::tempdir_in(scratch).unwrap().path());
    scrape(tempfile::tempdir_in(scratch).unwrap().path());
}

fn watch(path: &Path, folder: &Path) -> Daemon {
    Daemon::start(serving("watch", false).arg("--output").arg(folder.join("output")).arg(path))
}

fn idle(folder: &Path) {
    let daemon = watch(folder, folder);
    sleep(Duration::from_secs(1));
    let percent = core_percent(daemon.pid(), || sleep(SPAN));
    println!("| with no job | {percent:.3}% of a core, {:.1} MB |", peak_megabytes(daemon.pid()));
}

/// Two workers sleep some 200 µs a task. `run` copies the job's buffer; `watch` reads its flushes.
fn beside_a_job(folder: &Path, copies: bool, paje: bool) {
    let (name, arguments) = (if copies { "run" } else { "watch" }, ["400000", "120", "64"]);
    let mut command = serving(name, false);
    command.arg("--output").arg(folder.join("output")).args((!paje).then_some("--no-paje"));
    if copies {
        command
            .arg("--trace-dir")
            .arg(folder)
            .arg("--")
            .arg(starpu::program("known-job"))
            .args(arguments);
    } else {
        command.arg(folder);
    }
    let daemon = Daemon::start(starpu::environment(&mut command));
    let mut job = starpu::job("known-job", folder);
    // Small flushes keep the work within the measured span.
    let _job =
        (!copies).then(|| Process::spawn(job.env("STARPU_TRACE_BUFFER_SIZE", "4").args(arguments)));
    let executed =
        || daemon.traces().first().and_then(|run| run["tasks_executed"].as_f64()).unwrap_or(0.0);
    wait_until("tasks to end", || executed() > 0.0);
    let mut viewer = daemon.websocket();
    let (before, start) = (executed(), Instant::now());
    let percent = core_percent(daemon.pid(), || {
        for second in 1..=SPAN.as_secs() {
            daemon.get("/metrics");
            while start.elapsed().as_secs() < second {
                viewer.receive().unwrap();
            }
        }
    });
    let rate = (executed() - before) / start.elapsed().as_secs_f64();
    let paje = if paje { "Paje, " } else { "" };
    println!(
        "| `{name}` beside a job of {rate:.0} tasks a second, with {paje}a viewer and a scrape a second | {percent:.1}% of a core, or {:.1}% for 10,000 tasks a second |",
        percent * 1e4 / rate
    );
}

/// Its two tasks outlast the measurement.
fn beside_a_quiet_job(folder: &Path) {
    let mut command = serving("run", false);
    command.arg("--output").arg(folder.join("output")).arg("--trace-dir").arg(folder);
    command.arg("--").arg(starpu::program("known-job")).args(["2", "20000000", "64"]);
    let daemon = Daemon::start(starpu::environment(&mut command));
    sleep(Duration::from_secs(3));
    let percent = core_percent(daemon.pid(), || sleep(SPAN));
    println!("| `run` beside a job that records nothing | {percent:.2}% of a core |");
}

fn scrape(folder: &Path) {
    let mut trace = Trace::new();
    (0..256).for_each(|worker| _ = trace.worker(0x100, worker, true));
    for job in 0..2000 {
        trace
            .at(job)
            .submit(job)
            .start(job, job % 256, &format!("task_{}", job % 200))
            .at(job + 1)
            .end(job, job % 256);
    }
    std::fs::write(folder.join("trace"), trace.bytes()).unwrap();
    let daemon = watch(&folder.join("trace"), folder);
    daemon.wait_for_metric("starpu_tasks_submitted_total", &[], 2000.0);
    let timed = |_| {
        let start = Instant::now();
        let lines = daemon.get("/metrics").body.lines().count();
        (start.elapsed(), lines)
    };
    let mut scrapes: Vec<_> = (0..200).map(timed).collect();
    scrapes.sort();
    let [median, worst] = [100, 197].map(|index| scrapes[index].0.as_secs_f64() * 1e3);
    println!(
        "| a scrape with 256 workers and 200 task names ({} lines) | {median:.1} ms; 99th percentile {worst:.1} ms |",
        scrapes[0].1
    );
}
