//! Real StarPU jobs that record twenty times their `--keep`.

use std::fs;
use std::path::PathBuf;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::long_trace::summary_of;
use crate::recorder::{BUFFER_BYTES, bytes_on_disk, segments_in};
use support::site::Site;
use support::{Daemon, pj_dump, starpu, wait_for, wait_until};

const KEEP_BYTES: u64 = 4_000_000;
/// A round records about two buffers. The job waits after each, so that even an unoptimised fxtail
/// on a busy machine keeps up: nothing is dropped before it is decoded.
const ROUNDS: u64 = 42;
const TASKS_PER_ROUND: u64 = 1500;

fn record_twenty_times_the_keep(is_killed: bool) {
    let site = Site::new();
    let mut command = Daemon::command("run");
    command.args(["--keep", "4MB", "--output", "output", "--trace-dir", "traces", "--"]);
    // Idle workers spin, and must leave the cores to fxtail while the job waits for it.
    command.args(["nice", "-n", "10"]);
    command.arg(starpu::program("steered-job")).arg("init").current_dir(site.beside(""));
    for round in 0..ROUNDS {
        command.arg(format!("work={TASKS_PER_ROUND}")).arg(format!("await=gate{round}"));
    }
    starpu::environment(command.arg("shutdown")).env("STARPU_TRACE_BUFFER_SIZE", "1");
    let mut run = Daemon::start(&mut command);

    let mut peak = 0;
    for round in 0..ROUNDS {
        wait_until("the round's tasks", || {
            // An unoptimised fxtail would spend more on answers than on the trace.
            std::thread::sleep(std::time::Duration::from_millis(60));
            peak = peak.max(bytes_on_disk(&site.traces) + bytes_on_disk(&site.output));
            run.traces().iter().any(|run| run["tasks_executed"] == (round + 1) * TASKS_PER_ROUND)
        });
        if is_killed && round == ROUNDS - 1 {
            let pid =
                wait_for("the job's pid", || run.stdout().split_whitespace().last()?.parse().ok());
            kill(Pid::from_raw(pid), Signal::SIGKILL).unwrap();
        } else {
            fs::write(site.beside(&format!("gate{round}")), "").unwrap();
        }
    }
    assert_eq!(run.wait().success(), !is_killed);
    assert!(peak <= KEEP_BYTES + 4 * BUFFER_BYTES as u64, "{peak}");

    let folder = site.traces.read_dir().unwrap().next().unwrap().unwrap().path();
    let trace: PathBuf = starpu::trace(&folder, 0);
    assert!(trace.metadata().unwrap().len() >= 20 * KEEP_BYTES);
    let tasks = ROUNDS * TASKS_PER_ROUND;
    assert_eq!(summary_of(&trace)["tasks_executed"], tasks);
    let output = &site.run_folders()[0];
    let result: serde_json::Value =
        serde_json::from_slice(&fs::read(output.join("summary.json")).unwrap()).unwrap();
    assert_eq!(result["tasks_executed"], tasks);
    assert_eq!(result["status"], if is_killed { "aborted" } else { "finished" });
    assert_eq!(result["setup"]["variables"]["STARPU_NCPU"], "2");
    let dumps: Vec<_> = segments_in(output).iter().map(|segment| pj_dump(segment)).collect();
    assert!(dumps.len() > 1 && dumps.iter().all(|dump| dump.contains("CPU1")));
}

#[test]
#[ignore = "needs StarPU and pj_dump"]
fn a_job_stays_within_its_keep_and_ends_with_its_exact_count() {
    record_twenty_times_the_keep(false);
}

#[test]
#[ignore = "needs StarPU and pj_dump"]
fn so_does_one_that_is_killed() {
    record_twenty_times_the_keep(true);
}
