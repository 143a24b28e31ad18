//! What tracing costs a job for each task: alone, and under `fxtail run`.
//!
//! usage: cargo bench --bench cost [-- --quick]

use std::process::Command;

use support::{Daemon, clean_command, starpu, stdout_of};

const FEWER_CLASSES: &str = "TASK|TASK_VERBOSE|WORKER|SCHED|MPI|EVENT";
/// Prints the seconds of the job alone, without the time that `run` takes afterwards.
const TIMER: &str = "TIMEFORMAT=%R; { time \"$@\" 2>/dev/null; } 2>&1";

#[derive(Clone, Copy)]
enum Case {
    Untraced,
    Traced,
    Run { flags: &'static [&'static str], classes: Option<&'static str> },
}

fn main() {
    let has = |flag: &str| std::env::args().any(|argument| argument == flag);
    if !has("--bench") {
        return;
    }
    let (tasks, rounds) = if has("--quick") { (30_000, 1) } else { (300_000, 9) };
    let cases = [
        ("untraced", Case::Untraced),
        ("traced", Case::Traced),
        ("under `run`", Case::Run { flags: &[], classes: None }),
        ("under `run`, with fewer classes", Case::Run { flags: &[], classes: Some(FEWER_CLASSES) }),
        ("under `run --no-preload`", Case::Run { flags: &["--no-preload"], classes: None }),
    ];
    // The cases take turns, so that a change in the machine's speed reaches them all.
    let mut times = cases.map(|_| Vec::new());
    let mut trace_bytes = cases.map(|_| 0);
    for _ in 0..rounds {
        for (index, (_, case)) in cases.iter().enumerate() {
            let (seconds, bytes) = measure(*case, tasks);
            times[index].push(seconds);
            trace_bytes[index] = bytes;
        }
    }
    let medians = times.map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    });
    println!("| The job | Seconds | Added for each task | Of what tracing adds | Trace |");
    println!("|---|---|---|---|---|");
    for (index, (name, _)) in cases.iter().enumerate() {
        let added = medians[index] - medians[0];
        println!(
            "| {name} | {:.2} | {:.1} µs | {:.0}% | {} MB |",
            medians[index],
            added * 1e6 / f64::from(tasks),
            100.0 * added / (medians[1] - medians[0]),
            trace_bytes[index] / 1_000_000
        );
    }
}

/// The job's seconds, and the size of its trace.
fn measure(case: Case, tasks: u32) -> (f64, u64) {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let traces = folder.path().join("traces");
    let mut command: Command = clean_command("bash");
    match case {
        Case::Untraced => {}
        Case::Traced => {
            command.env("STARPU_FXT_TRACE", "1").env("STARPU_FXT_PREFIX", traces.join("plain"));
        }
        Case::Run { flags, classes } => {
            command = Daemon::command("run");
            command.args(flags).arg("--output").arg(folder.path().join("output"));
            command.arg("--trace-dir").arg(&traces).args(["--", "bash"]);
            command.envs(classes.map(|classes| ("STARPU_FXT_EVENTS", classes)));
        }
    }
    starpu::environment(&mut command).env("STARPU_NCPU", "1");
    command.args(["-c", TIMER, "bash"]).arg(starpu::program("known-job"));
    let seconds = stdout_of(command.arg(tasks.to_string()).args(["0", "64"]));
    let subfolder = traces.read_dir().ok().and_then(|mut entries| entries.next()?.ok());
    let trace = subfolder.and_then(|it| starpu::trace(&it.path(), 0).metadata().ok());
    (seconds.trim().parse().unwrap(), trace.map_or(0, |trace| trace.len()))
}
