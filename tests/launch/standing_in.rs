//! `run` looks like its job to a shell and to a pipe, and costs little beside it.

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use support::scene::{Scene, children_of};
use support::{Process, starpu, wait_for, wait_until};

fn is_stopped(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T ")
}

fn number_in(scene: &Scene, file: &str) -> u32 {
    wait_for(file, || fs::read_to_string(scene.path(file)).ok()?.trim().parse().ok())
}

#[test]
fn run_stops_with_its_job_and_either_can_be_continued() {
    let scene = Scene::new();
    let script = "echo $$ > first; kill -STOP $$; echo $$ > second; kill -STOP $$; exit 6";
    let mut run = Process::spawn(scene.run().args(["sh", "-c", script]));
    number_in(&scene, "first");
    wait_until("run to stop", || is_stopped(run.pid()));
    run.signal(Signal::SIGCONT);
    let job = number_in(&scene, "second");
    wait_until("both to stop", || is_stopped(job) && is_stopped(run.pid()));
    kill(Pid::from_raw(job as i32), Signal::SIGCONT).unwrap();
    assert_eq!(run.wait().code(), Some(6));
}

#[test]
fn a_reader_sees_the_end_of_the_output_when_the_job_closes_it() {
    let scene = Scene::new();
    let script =
        "echo last; exec >&-; for _ in $(seq 900); do [ -e end ] && exit; sleep 0.1; done; exit 1";
    let mut command = scene.run();
    command.args(["sh", "-c", script]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut run = command.spawn().unwrap();
    let mut output = String::new();
    run.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    scene.open("end");
    assert_eq!((output.as_str(), run.wait().unwrap().code()), ("last\n", Some(0)));
}

#[test]
fn run_dies_of_the_jobs_real_time_signal() {
    let scene = Scene::new();
    let output = scene.run().args(["bash", "-c", "kill -40 $$"]).output().unwrap();
    assert_eq!(output.status.signal(), Some(40));
}

#[test]
fn signals_and_the_status_still_pass_once_the_watching_process_is_killed() {
    let scene = Scene::new();
    let script = "trap 'exit 9' USR1; echo $PPID > parent; while :; do sleep 0.05; done";
    let mut run = Process::spawn(scene.run().args(["sh", "-c", script]));
    let watching = number_in(&scene, "parent");
    run.wait_for_log("watch the job at");
    assert!(children_of(run.pid()).contains(&watching));
    kill(Pid::from_raw(watching as i32), Signal::SIGKILL).unwrap();
    wait_until("it to be reaped", || !children_of(run.pid()).contains(&watching));
    assert_eq!(run.stop(Signal::SIGUSR1).code(), Some(9));
}

#[test]
#[ignore = "needs StarPU"]
fn a_program_that_the_command_leaves_behind_can_still_write_its_trace() {
    let scene = Scene::new();
    let script = "($0 init work=5 await=end shutdown; echo $? > status) > said 2>&1 &";
    let mut command = scene.run_starpu("sh");
    let run = Process::spawn(command.args(["-c", script]).arg(starpu::program("steered-job")));
    wait_until("run to end", || !run.is_running());
    scene.open("end");
    assert_eq!(number_in(&scene, "status"), 0);
    let [trace] = &scene.traces()[..] else { panic!("{:?}", scene.traces()) };
    let link = std::path::Path::new("/tmp").join(trace.parent().unwrap().file_name().unwrap());
    fs::remove_file(link).unwrap();
}

/// Counted in system calls, which a loaded machine does not change.
#[test]
fn idle_children_are_seldom_looked_at() {
    const CHILDREN: u64 = 400;
    let scene = Scene::new();
    let script =
        format!("for _ in $(seq {CHILDREN}); do sleep 600 & done; echo $PPID > parent; wait");
    let run = Process::spawn(scene.run().args(["sh", "-c", &script]));
    let watching = number_in(&scene, "parent");
    let reads = || {
        let counts = fs::read_to_string(format!("/proc/{watching}/io")).unwrap();
        let count = counts.lines().find_map(|line| line.strip_prefix("syscr: ")).unwrap();
        count.parse::<u64>().unwrap()
    };
    // A look at every child ten times a second takes at least 20 reads for each.
    let mut quiet_seconds = 0;
    wait_until("the looks to thin out", || {
        let before = reads();
        std::thread::sleep(std::time::Duration::from_secs(1));
        quiet_seconds = if reads() - before < 3 * CHILDREN { quiet_seconds + 1 } else { 0 };
        quiet_seconds == 2
    });
    assert!(run.is_running());
}
