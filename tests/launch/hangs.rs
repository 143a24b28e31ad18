//! What `run` says and does when a job hangs.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use nix::sys::signal::{Signal, kill};

use support::scene::{Scene, at_gate, summaries, tail_state};
use support::{Daemon, Process, starpu, wait_until};

/// The steered job, whose hangs are told after three seconds. Threads are sampled once a second.
fn impatient(scene: &Scene, flags: &[&str], steps: &str) -> Command {
    fs::write(scene.path("config"), "[diagnoses]\nstuck_after = '3s'\n").unwrap();
    scene.steer(&[&["--config", "config"], flags].concat(), steps)
}

#[test]
#[ignore = "needs StarPU"]
fn each_hang_is_told_when_it_begins_and_ends_and_runs_the_command_once() {
    let scene = Scene::new();
    let hook = r#"echo "$FXTAIL_HANG_NAME $FXTAIL_HANG_PIDS $FXTAIL_HANG_TASK" >> hangs"#;
    let steps = "init work=50 block=a;>pwned trickle=again block=b work=5 shutdown";
    let mut run = Process::spawn(&mut impatient(&scene, &["--on-hang", hook], steps));
    let pid = at_gate(&run, "a;>pwned");
    let count = |text| run.logs().matches(text).count();
    wait_until("the first hang", || count("the job hangs: ") == 1);
    scene.open("a;>pwned");
    wait_until("its end", || count("the hang is over") == 1);
    scene.open("again");
    let hangs = || fs::read_to_string(scene.path("hangs")).unwrap_or_default();
    wait_until("the second hang", || hangs().lines().count() == 2);
    assert_eq!(count("the job hangs: "), 2);
    scene.open("b");
    assert!(run.wait().success());
    assert_eq!(hangs(), format!("stuck_task {pid} a;>pwned\nstuck_task {pid} b\n"));
    assert!(!scene.path("pwned").exists());
}

#[test]
#[ignore = "needs StarPU"]
fn a_hung_job_is_ended_after_the_command_and_leaves_its_diagnosis() {
    let scene = Scene::new();
    let flags =
        ["--end-after-hang", "1s", "--on-hang", "sleep 2; kill -0 $FXTAIL_HANG_PIDS && touch seen"];
    let mut run = Process::spawn(&mut impatient(&scene, &flags, "init work=50 block=never"));
    assert_eq!(run.wait().signal(), Some(libc::SIGTERM));
    assert!(run.logs().contains("--end-after-hang sends the job SIGTERM"), "{}", run.logs());
    assert!(scene.path("seen").exists());
    let result = &summaries(&[scene.path("output")])[0];
    assert_eq!(result["tasks_executed"], 50);
    assert_eq!(result["diagnoses"][0]["name"], "stuck_task");
}

#[test]
#[ignore = "needs StarPU"]
fn the_length_of_a_hang_survives_ctrl_c() {
    let scene = Scene::new();
    let mut run = Daemon::start(&mut impatient(&scene, &[], "init work=50 block=never"));
    run.wait_for_log("the job hangs: ");
    let seconds = |run: &serde_json::Value| run["elapsed_seconds"].as_f64().unwrap();
    let seen = seconds(&run.wait_for_trace("four seconds", |run| seconds(run) > 4.0));
    run.stop(Signal::SIGINT);
    // The tail file has given its records up to the trace, and keeps the time of the last look.
    assert_eq!(scene.tails()[0].metadata().unwrap().len(), 8192);
    assert!(seconds(&summaries(&scene.traces())[0]) >= seen);
}

#[test]
#[ignore = "needs StarPU"]
fn the_time_of_a_stopped_job_stands_still_while_its_copier_lives() {
    let scene = Scene::new();
    let run = Daemon::start(&mut impatient(&scene, &[], "init work=50 block=never"));
    let job = at_gate(&run, "never");
    run.wait_for_log("the job hangs: ");
    kill(job, Signal::SIGSTOP).unwrap();
    let state = || tail_state(&scene.tails()[0]);
    wait_until("the stop", || state()["job"] == "stopped");
    let stopped = state();
    wait_until("more looks", || {
        state()["looks"].as_u64() > stopped["looks"].as_u64().map(|it| it + 3)
    });
    assert_eq!(state()["look"], stopped["look"]);
    kill(job, Signal::SIGCONT).unwrap();
    wait_until("time to go on", || state()["look"] != stopped["look"]);
    assert!(!run.logs().contains("the hang is over"), "{}", run.logs());
}

#[test]
#[ignore = "needs StarPU"]
fn the_tail_file_has_the_set_up_and_the_threads_and_no_other_variable() {
    let scene = Scene::new();
    let program = scene.path("a-solver-with-a-very-long-name");
    std::os::unix::fs::symlink(starpu::program("steered-job"), &program).unwrap();
    let mut command = scene.run_starpu(&program);
    command.args(["init", "block=never"]).env("STARPU_SCHED", "eager").env("API_KEY", "s3cret");
    let run = Daemon::start(&mut command);
    let job = at_gate(&run, "never");
    run.wait_for_trace("the name", |run| run["program"] == "a-solver-with-a-very-long-name");
    let state = || tail_state(&scene.tails()[0]);
    let threads = || state()["threads"]["each"].as_str().unwrap_or_default().to_owned();
    wait_until("the main thread to wait for its task", || {
        threads().starts_with(&format!("F{job}:"))
    });
    let invocation = &state()["invocation"];
    assert_eq!(invocation["command"], serde_json::json!([program, "init", "block=never"]));
    assert_eq!(invocation["variables"]["STARPU_SCHED"], "eager");
    assert!(memchr::memmem::find(&fs::read(&scene.tails()[0]).unwrap(), b"s3cret").is_none());
}
