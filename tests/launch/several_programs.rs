//! Programs under one `run` all get the same trace name from StarPU.

use std::fs;

use nix::sys::signal::{Signal, kill};

use support::scene::{EXECUTED, Scene, at_gate, finish, summaries};
use support::{Daemon, fxtail, starpu, stdout_of, wait_until};

/// Checks for one clean run of each of these sizes, in the trace folder and in the output folder.
#[track_caller]
fn assert_each_is_whole(scene: &Scene, said: &str, tasks: &[u64]) {
    let files = [scene.traces(), scene.tails()].concat();
    let runs = summaries(&files);
    let mut found: Vec<_> =
        runs.iter().map(|run| run["tasks_executed"].as_u64().unwrap()).collect();
    found.sort();
    assert_eq!(found, tasks, "{files:?}\n{said}");
    assert!(runs.iter().all(|run| run["status"] == "finished"), "{files:?}\n{said}");
    assert_eq!(scene.paje_files().len(), tasks.len(), "{said}");
    assert!(!said.contains("no clean shutdown") && !said.contains("aborted"), "{said}");
}

#[test]
#[ignore = "needs StarPU"]
fn programs_in_turn_keep_their_traces_and_each_finds_its_own_afterwards() {
    for scene in [Scene::new(), Scene::new().without_preload()] {
        let script = "for n in 11 12 13; do $0 $n 20000 1; test -s $STARPU_FXT_PREFIX/prof_file_user_0; done";
        let said = finish(
            scene.run_starpu("sh").args(["-ec", script]).arg(starpu::program("known-job")),
            0,
        );
        assert_each_is_whole(&scene, &said, &[11, 12, 13]);
        assert!(
            ["11", "12", "13"].iter().all(|count| said.contains(&format!("{count} tasks in"))),
            "{said}"
        );
        scene.assert_paje_is_that_of_the_traces(3);
    }
}

#[test]
#[ignore = "needs StarPU"]
fn programs_side_by_side_that_end_together_each_get_their_own_figures() {
    let scene = Scene::new();
    let script = "for n in 101 102 103 104; do $0 init work=$n await=end shutdown & done; wait";
    let mut command = scene.run_starpu("sh");
    command.args(["-c", script]).arg(starpu::program("steered-job")).env("STARPU_NCPU", "1");
    let mut run = Daemon::start(&mut command);
    run.wait_for_metric(EXECUTED, &[], 410.0);
    scene.open("end");
    assert!(run.wait().success());
    assert_each_is_whole(&scene, &run.logs(), &[101, 102, 103, 104]);
}

#[test]
#[ignore = "needs StarPU"]
fn programs_side_by_side_that_flush_as_they_go_are_followed_throughout() {
    for scene in [Scene::new(), Scene::new().without_preload()] {
        let script = "$0 init await=a work=2000 await=end shutdown & $0 init work=1 await=b work=3000 \
                  await=end shutdown; wait";
        let mut command = scene.run_starpu("sh");
        command.args(["-c", script]).arg(starpu::program("steered-job")).env("STARPU_NCPU", "1");
        let mut run = Daemon::start(command.env("STARPU_TRACE_BUFFER_SIZE", "1"));
        wait_until("both", || run.traces().len() == 2);
        scene.open("a");
        run.wait_for_metric(EXECUTED, &[], 2001.0);
        scene.open("b");
        run.wait_for_metric(EXECUTED, &[], 5001.0);
        scene.open("end");
        assert!(run.wait().success());
        assert_each_is_whole(&scene, &run.logs(), &[2000, 3001]);
        scene.assert_paje_is_that_of_the_traces(2);
    }
}

#[test]
#[ignore = "needs StarPU and Open MPI"]
fn two_mpi_jobs_side_by_side_have_the_same_ranks_and_stay_apart() {
    let scene = Scene::new();
    let script = "mkdir a b; TMPDIR=$PWD/a mpirun -np 2 $0 3 100000 & TMPDIR=$PWD/b mpirun -np 2 $0 3 100000; wait";
    let mut command = scene.run_starpu("sh");
    command.args(["-c", script]).arg(starpu::program("mpi-cholesky")).env("STARPU_NCPU", "1");
    let said = finish(&mut command, 0);
    let runs = summaries(&[scene.traces(), scene.tails()].concat());
    let tasks = |rank: u32| {
        Vec::from_iter(
            runs.iter()
                .filter(|it| it["rank"] == rank)
                .map(|it| it["tasks_executed"].as_u64().unwrap()),
        )
    };
    let (first, second) = (tasks(0)[0], tasks(1)[0]);
    // A factorisation of 3 tiles has 10 tasks.
    assert_eq!(first + second, 10);
    let mut expected = [first, first, second, second];
    expected.sort();
    assert_each_is_whole(&scene, &said, &expected);
    let names = fs::read_dir(scene.path("output")).unwrap().map(|entry| entry.unwrap().file_name());
    let names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
    let verdicts = names.iter().filter(|name| name.starts_with("job-") && name.ends_with(".txt"));
    assert_eq!(verdicts.count(), 2, "{names:?}");
}

#[test]
#[ignore = "needs StarPU"]
fn without_the_library_a_collision_in_a_folder_of_the_jobs_own_choice_is_told_and_left_alone() {
    let scene = Scene::new().without_preload();
    let script = "export STARPU_FXT_PREFIX=own; $0 init await=end shutdown & $0 init await=end shutdown; wait";
    let mut command = scene.run_starpu("sh");
    let mut run = Daemon::start(command.args(["-c", script]).arg(starpu::program("steered-job")));
    run.wait_for_log("will overwrite each other; give each its own STARPU_FXT_SUFFIX");
    scene.open("end");
    assert!(run.wait().success());
    assert!(scene.path("own/prof_file_user_0").exists());
    assert!(!scene.path("own/prof_file_user_0.1").exists());
}

#[test]
#[ignore = "needs StarPU"]
fn a_result_finds_its_trace_after_that_was_set_aside() {
    let scene = Scene::new();
    let script = "$0 init work=11 shutdown await=next; $0 init work=12 shutdown";
    let mut command = scene.run_starpu("sh");
    let mut run = Daemon::start(command.args(["-c", script]).arg(starpu::program("steered-job")));
    let first = run.wait_for_trace("its result", |run| run["output"]["state"] == "complete");
    scene.open("next");
    assert!(run.wait().success());
    let mut summary = fxtail();
    summary.args(["summary", "--from", "0.000001", first["output"]["folder"].as_str().unwrap()]);
    assert!(stdout_of(&mut summary).contains("11 tasks from"));
}

#[test]
#[ignore = "needs StarPU"]
fn without_the_library_a_trace_whose_first_flush_is_slow_is_kept() {
    let script = "$0 init work=100 await=end shutdown >/dev/null & \
                  $0 init await=go work=30000 shutdown; touch end; wait";
    // The job may finish its flush before the signal arrives, and then shows nothing.
    for _ in 0..10 {
        let scene = Scene::new().without_preload();
        let mut command = scene.run_with(&["--no-paje"]);
        starpu::environment(&mut command).args(["sh", "-c", script]);
        command.arg(starpu::program("steered-job")).env("STARPU_TRACE_BUFFER_SIZE", "32");
        let mut run = Daemon::start(command.env("STARPU_NCPU", "1"));
        let job = at_gate(&run, "go");
        wait_until("both", || run.traces().len() == 2);
        let hidden = scene.tails()[0].with_file_name(".fxtail-shared-0");
        scene.open("go");
        while !hidden.exists() && scene.traces().is_empty() {}
        kill(job, Signal::SIGSTOP).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(300));
        let is_caught = hidden.exists();
        if is_caught {
            // Longer than the copier lets the others wait.
            std::thread::sleep(std::time::Duration::from_secs(6));
        }
        kill(job, Signal::SIGCONT).unwrap();
        assert!(run.wait().success());
        let runs = summaries(&scene.traces());
        assert!(runs.iter().any(|run| run["tasks_executed"] == 30_000), "{}", run.logs());
        if is_caught {
            return;
        }
    }
    panic!("the job was never stopped within its flush");
}
