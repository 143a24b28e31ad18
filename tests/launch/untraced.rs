//! A program that keeps tracing off, where no library turns it on.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use support::scene::{Scene, finish, summaries};
use support::{Daemon, Process};

const FLAGS: [&str; 5] = ["--no-preload", "--config", "config", "--end-after-hang", "1s"];

fn impatient(scene: &Scene, steps: &str) -> Command {
    fs::write(scene.path("config"), "[diagnoses]\nstalled_after = '3s'\n").unwrap();
    scene.steer(&FLAGS, steps)
}

#[test]
#[ignore = "needs StarPU"]
fn it_is_told_while_it_runs_and_in_the_verdict_with_the_remedy() {
    let scene = Scene::new();
    let mut run = Daemon::start(&mut impatient(&scene, "manual init work=20 await=end shutdown"));
    run.wait_for_log("fxtail: The program has kept tracing off so far");
    run.wait_for_metric("starpu_diagnosis", &[("name", "untraced")], 1.0);
    scene.open("end");
    assert!(run.wait().success());
    let said = run.logs();
    assert_eq!(said.matches("starpu_fxt_start_profiling").count(), 2, "{said}");
    assert_eq!(summaries(&scene.traces())[0]["diagnoses"][0]["name"], "untraced");

    let said =
        finish(&mut Scene::new().steer(&FLAGS[..1], "manual init start work=2 stop shutdown"), 0);
    assert!(!said.contains("kept tracing off"), "{said}");
}

#[test]
#[ignore = "needs StarPU"]
fn its_threads_show_a_deadlock_also_in_a_later_pause() {
    for steps in ["manual init work=20 deadlock", "init work=20 stop deadlock"] {
        let scene = Scene::new();
        let mut run = Process::spawn(&mut impatient(&scene, steps));
        assert_eq!(run.wait().signal(), Some(libc::SIGTERM));
        let said = run.logs();
        assert!(said.contains("the job hangs: No thread has worked for"), "{said}");
        assert!(said.contains("the main thread is blocked, and every worker is idle"), "{said}");
        assert_eq!(summaries(&[scene.path("output")])[0]["diagnoses"][0]["name"], "stalled");
    }
}

#[test]
#[ignore = "needs StarPU"]
fn a_long_task_that_computes_or_that_wakes_now_and_then_is_no_deadlock() {
    let scenes = [Scene::new(), Scene::new()];
    let steps = ["manual init crunch=end shutdown", "manual init block=end shutdown"];
    let runs = [0, 1].map(|index| Daemon::start(&mut impatient(&scenes[index], steps[index])));
    for (scene, mut run) in scenes.iter().zip(runs) {
        run.wait_for_trace("three times the limit", |run| {
            run["elapsed_seconds"].as_f64() > Some(9.0)
        });
        scene.open("end");
        assert!(run.wait().success() && !run.logs().contains("hangs"), "{}", run.logs());
    }
}
