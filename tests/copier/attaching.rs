//! `watch --pid`, for a job that runs already.

use std::process::Command;

use nix::sys::signal::Signal;

use support::scene::{EXECUTED, Scene, at_gate};
use support::{Daemon, FXTAIL, Process, clean_command, wait_until};

fn watch(scene: &Scene, mut fxtail: Command, job: &Process) -> Daemon {
    fxtail.args(["watch", "--listen", "127.0.0.1:0", "--output", "output", "--pid"]);
    Daemon::start(fxtail.arg(job.pid().to_string()).current_dir(scene.path("")))
}

#[test]
#[ignore = "needs StarPU"]
fn a_job_is_joined_after_its_flushes_and_again_after_the_copier_is_killed() {
    let scene = Scene::new();
    let mut command = scene.job_alone("init work=3000 await=more work=10 await=end shutdown");
    let mut job =
        Process::spawn(command.env("STARPU_TRACE_BUFFER_SIZE", "1").env("PBS_JOBID", "9.pbs"));
    at_gate(&job, "more");
    let mut first = watch(&scene, clean_command(*FXTAIL), &job);
    first.wait_for_metric(EXECUTED, &[("hpc_job", "9.pbs")], 3000.0);
    first.stop(Signal::SIGKILL);
    scene.open("more");
    let second = watch(&scene, clean_command(*FXTAIL), &job);
    second.wait_for_metric(EXECUTED, &[], 3010.0);
    scene.open("end");
    assert!(job.wait().success());
    let run = second.wait_for_trace("the end", |run| run["output"]["state"] == "complete");
    assert_eq!(run["tail_mismatches"], 0);
    wait_until("the tail to go", || scene.tails().is_empty());
    scene.assert_paje_is_that_of_the_traces(1);
}

#[test]
#[ignore = "needs StarPU"]
fn a_wrong_copy_is_counted_and_mended_when_the_flush_arrives() {
    let scene = Scene::new();
    let mut job = Process::spawn(&mut scene.job_alone("init work=25 await=end shutdown"));
    at_gate(&job, "end");
    let mut first = watch(&scene, clean_command(*FXTAIL), &job);
    first.wait_for_metric(EXECUTED, &[], 25.0);
    first.stop(Signal::SIGTERM);
    std::fs::remove_dir_all(scene.path("output")).unwrap();
    let mut tail = std::fs::read(&scene.tails()[0]).unwrap();
    for at in memchr::memmem::find_iter(&tail.clone(), b"work\0") {
        tail[at] = b'f';
    }
    std::fs::write(&scene.tails()[0], tail).unwrap();

    let second = watch(&scene, clean_command(*FXTAIL), &job);
    second.wait_for_metric(EXECUTED, &[("task", "fork")], 25.0);
    scene.open("end");
    assert!(job.wait().success());
    let run = second.wait_for_trace("the end", |run| run["output"]["state"] == "complete");
    assert_eq!((&run["tail_mismatches"], &run["tasks"]["work"]), (&1.into(), &25.into()));
    wait_until("the tail to go", || scene.tails().is_empty());
    scene.assert_paje_is_that_of_the_traces(1);
}

#[test]
#[ignore = "needs StarPU"]
fn unreadable_memory_is_explained_and_the_file_is_followed() {
    let scene = Scene::new();
    let mut job = Process::spawn(&mut scene.job_alone("hide init work=25 await=end shutdown"));
    at_gate(&job, "end");
    let mut fxtail = clean_command(*FXTAIL);
    if nix::unistd::geteuid().is_root() {
        fxtail = clean_command("setpriv");
        fxtail.args(["--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace", *FXTAIL]);
    }
    fxtail.env("STARPU_FXT_PREFIX", scene.path("traces/alone"));
    let daemon = watch(&scene, fxtail, &job);
    daemon.wait_for_log("its memory may not be read");
    daemon.wait_for_log("CAP_SYS_PTRACE");
    assert!(scene.tails().is_empty());
    scene.open("end");
    assert!(job.wait().success());
    daemon.wait_for_metric(EXECUTED, &[], 25.0);
}

#[test]
#[ignore = "needs StarPU"]
fn a_job_with_tracing_off_is_told_so() {
    let scene = Scene::new();
    let job = Process::spawn(scene.job_alone("init await=never").env_remove("STARPU_FXT_TRACE"));
    at_gate(&job, "never");
    watch(&scene, clean_command(*FXTAIL), &job).wait_for_log("records nothing");
}

#[test]
fn a_pid_that_no_process_can_have_is_refused() {
    let scene = Scene::new();
    let mut command = Daemon::command("watch");
    command.args(["--pid", "99999999", "traces"]).current_dir(scene.path(""));
    let output = command.output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("no process 99999999"));
}

#[test]
#[ignore = "needs StarPU"]
fn it_ends_after_its_process_with_the_outputs_complete() {
    let scene = Scene::new();
    let mut job = Process::spawn(&mut scene.job_alone("init work=25 await=end shutdown"));
    at_gate(&job, "end");
    let mut watcher = watch(&scene, clean_command(*FXTAIL), &job);
    watcher.wait_for_metric(EXECUTED, &[], 25.0);
    scene.open("end");
    assert!(job.wait().success() && watcher.wait().success());
    scene.assert_paje_is_that_of_the_traces(1);
}
