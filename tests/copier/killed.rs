//! A killed job's last moments survive in the Paje file, `summary` and `convert`.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use nix::sys::signal::{Signal, kill};

use support::scene::{EXECUTED, Scene, at_gate, summaries, work_in_paje};
use support::{Daemon, Process, fxtail, stdout_of, wait_until};

/// Kills a job after this many tasks, and returns its tail file and its trace's path.
fn kill_after(scene: &Scene, tasks: u32, buffer_mebibytes: &str) -> (PathBuf, PathBuf) {
    let mut command = scene.run_job("steered-job", &format!("init work={tasks} await=never"));
    let mut run = Daemon::start(command.env("STARPU_TRACE_BUFFER_SIZE", buffer_mebibytes));
    run.wait_for_metric(EXECUTED, &[], tasks.into());
    kill(at_gate(&run, "never"), Signal::SIGKILL).unwrap();
    assert_eq!(run.wait().signal(), Some(libc::SIGKILL));
    let tail = scene.tails().remove(0);
    let trace = tail.with_file_name("prof_file_user_0");
    (tail, trace)
}

#[test]
#[ignore = "needs StarPU and pj_dump"]
fn sigkill_loses_nothing_that_was_seen_before_or_after_a_flush() {
    for (tasks, buffer, flushed) in [(100, "64", false), (3000, "1", true)] {
        let scene = Scene::new();
        let (tail, trace) = kill_after(&scene, tasks, buffer);
        assert_eq!(trace.exists(), flushed);
        assert_eq!(work_in_paje(&scene.paje_files()[0]), tasks as usize);
        for files in [&[&trace][..], &[&tail], &[&tail, &trace]] {
            let runs = summaries(files);
            assert_eq!((runs.len(), &runs[0]["tasks"]["work"]), (1, &tasks.into()), "{files:?}");
            stdout_of(fxtail().args(["convert", "-i"]).args(files).current_dir(scene.path("")));
            assert_eq!(work_in_paje(&scene.path("paje.trace")), tasks as usize);
        }
    }
}

#[test]
#[ignore = "needs StarPU and pj_dump"]
fn sigterm_takes_a_last_copy_of_a_busy_job() {
    let scene = Scene::new();
    let mut command = scene.run_job("known-job", "600 20000 1");
    let mut run = Process::spawn(command.env("KNOWN_JOB_LOG", "1"));
    wait_until("some tasks", || run.stdout().lines().count() > 50);
    // The last task to print may not have ended.
    let ended = run.stdout().lines().count() - 1;
    assert_eq!(run.stop(Signal::SIGTERM).signal(), Some(libc::SIGTERM));
    assert!(scene.traces().is_empty());
    assert!(summaries(&scene.tails())[0]["tasks_executed"].as_u64().unwrap() >= ended as u64);
    assert!(work_in_paje(&scene.paje_files()[0]) >= ended);
}

#[test]
#[ignore = "needs StarPU"]
fn without_fxtail_nothing_is_left() {
    let scene = Scene::new();
    let mut job = Process::spawn(&mut scene.job_alone("init work=100 await=never"));
    at_gate(&job, "never");
    job.stop(Signal::SIGTERM);
    assert_eq!(fs::read_dir(scene.path("traces/alone")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs StarPU"]
fn the_tail_of_another_run_is_never_used() {
    let scene = Scene::new();
    let (tail, trace) = kill_after(&scene, 100, "64");
    stdout_of(&mut scene.job_alone("init work=7 shutdown"));
    fs::rename(scene.path("traces/alone/prof_file_user_0"), &trace).unwrap();
    let runs = summaries(&[&trace, &tail]);
    assert_eq!([&runs[0]["tasks_executed"], &runs[1]["tasks_executed"]], [7, 100]);
    assert!(runs[0]["tail"].is_null());
}

#[test]
#[ignore = "needs StarPU"]
fn damage_to_either_file_is_named() {
    let scene = Scene::new();
    let (tail, trace) = kill_after(&scene, 3000, "1");
    let mut bytes = fs::read(&tail).unwrap();
    bytes[12] = 9;
    fs::write(&tail, &bytes).unwrap();
    assert!(summaries(&[&trace])[0]["warnings"].to_string().contains("version 9"));
    bytes[12] = 1;
    fs::write(&tail, &bytes).unwrap();
    fs::remove_file(&trace).unwrap();
    let output = fxtail().arg("summary").arg(&tail).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("prof_file_user_0, which is missing"));
}

#[test]
#[ignore = "needs StarPU and pj_dump"]
fn a_job_that_overwrites_its_trace_after_ctrl_c_keeps_its_tail() {
    let scene = Scene::new();
    let steps = "survive-sigint init work=40 await=end shutdown";
    let mut run = Daemon::start(&mut scene.run_job("steered-job", steps));
    run.wait_for_metric(EXECUTED, &[], 40.0);
    run.signal(Signal::SIGINT);
    run.wait_for_trace("the end of recording", |run| run["live"] == false);
    scene.open("end");
    assert!(run.wait().success());
    assert_eq!(summaries(&scene.traces())[0]["tasks_executed"], 40);
    assert_eq!(scene.paje_files().iter().map(|paje| work_in_paje(paje)).sum::<usize>(), 40);
}
