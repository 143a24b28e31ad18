//! What `run` tells early on: that the disk will fill, or that the time limit will be missed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use crate::disks::Disk;
use support::Daemon;
use support::scene::{Scene, finish};

#[test]
fn a_keep_that_is_too_small_for_the_buffer_is_raised() {
    let scene = Scene::new();
    let said = finish(scene.run_with(&["--keep", "10MB"]).arg("true"), 0);
    assert!(said.contains("too small for a trace buffer of 67.1 MB, and is raised to"), "{said}");
    let mut command = scene.run_with(&["--keep", "10MB"]);
    let said = finish(command.arg("true").env("STARPU_TRACE_BUFFER_SIZE", "1"), 0);
    assert!(!said.contains("raised"), "{said}");
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_a_disk_that_will_fill_is_told_with_the_time_and_the_flag() {
    let scene = Scene::new();
    let _disk = Disk::small(&scene, "traces", 200);
    let run = Daemon::start(&mut scene.run_job("steered-job", "init trickle=never"));
    run.wait_for_log("a second, the trace disk will be full in about ");
    assert!(run.logs().contains("--keep SIZE"), "{}", run.logs());
}

#[test]
#[ignore = "needs StarPU"]
fn a_time_limit_that_will_be_missed_is_told_whichever_way_slurm_gives_it() {
    let scene = Scene::new();
    fs::write(scene.path("squeue"), "#!/bin/sh\n[ \"$4\" = 7 ] && echo 71 0:01 && echo 7 10:00\n")
        .unwrap();
    fs::set_permissions(scene.path("squeue"), fs::Permissions::from_mode(0o755)).unwrap();
    let end = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 600;
    let path = scene.path("").display().to_string();
    for variable in [("SLURM_JOB_END_TIME", end.to_string()), ("PATH", path)] {
        // They take at least 5,000 s.
        let mut command = scene.steer(&["--iterations", "100000"], "init iterate=100000");
        let run = Daemon::start(command.env("SLURM_JOB_ID", "7").envs([variable]));
        run.wait_for_log("the job will miss its time limit: it needs at least ");
        run.wait_for_trace("the total", |run| run["forecast"]["basis"] == "iterations");
    }
}

#[test]
#[ignore = "needs StarPU"]
fn an_earlier_result_gives_the_total() {
    let scene = Scene::new();
    finish(&mut scene.steer(&[], "init iterate=40 shutdown"), 0);
    fs::rename(scene.path("output"), scene.path("earlier")).unwrap();
    let run =
        Daemon::start(&mut scene.steer(&["--like", "earlier"], "init iterate=20 await=never"));
    run.wait_for_trace("the forecast", |run| run["forecast"]["basis"] == "like");

    let said = finish(scene.run_with(&["--like", "absent"]).arg("true"), 0);
    assert!(said.contains("absent") && said.contains("--like is ignored"), "{said}");
}
