//! Steps in turn, a process that starts StarPU again, and two `run`s in one step.

use std::fs;

use serde_json::{Value, json};
use support::scene::{Scene, finish};
use support::{fxtail, starpu, stdout_of};

fn jobs_in(scene: &Scene) -> Vec<Value> {
    let json = stdout_of(fxtail().args(["summary", "--json"]).arg(scene.path("output")));
    serde_json::from_str::<Value>(&json).unwrap()["jobs"].as_array().unwrap().clone()
}

/// Two programs in turn. The second runs this many tasks of 50 ms.
fn steps(later: u32) -> (Scene, String) {
    let scene = Scene::new();
    for name in ["prepare", "solve"] {
        fs::copy(starpu::program("steered-job"), scene.path(name)).unwrap();
    }
    let script =
        format!("./prepare init iterate=30 shutdown; ./solve init iterate={later} shutdown");
    let output = finish(scene.run_starpu("sh").args(["-c", &script]), 0);
    (scene, output)
}

#[test]
#[ignore = "needs StarPU"]
fn steps_are_no_ranks_and_their_times_add_up() {
    let ((quick, _), (slow, output)) = (steps(6), steps(30));
    let job = &jobs_in(&slow)[0];
    assert_eq!(
        json!([job["ranks"], job["processes"], job["ending"]["kind"]]),
        json!([1, 2, "clean"])
    );
    assert!(job["elapsed_seconds"].as_f64() >= Some(3.0), "{job}");
    assert!(output.contains("2 processes on") && output.contains(" (solve): 30 tasks"), "{output}");
    let mut compare = fxtail();
    compare
        .args(["compare", "--tolerance", "10%"])
        .args([quick.path("output"), slow.path("output")]);
    assert_eq!(compare.output().unwrap().status.code(), Some(3));
}

#[test]
#[ignore = "needs StarPU"]
fn a_process_that_starts_starpu_again_is_one_process() {
    let scene = Scene::new();
    let output = finish(&mut scene.steer(&[], &["init iterate=10 shutdown"; 3].join(" ")), 0);
    let job = &jobs_in(&scene)[0];
    assert_eq!(json!([job["ranks"], job["processes"], job["tasks_executed"]]), json!([1, 1, 30]));
    assert!(job["elapsed_seconds"].as_f64() >= Some(1.5), "{job}");
    assert!(output.contains("1 process on") && output.contains(" (start 3): 10 tasks"), "{output}");
    assert!(!output.contains("6 CPU workers"), "{output}");
}

#[test]
#[ignore = "needs StarPU"]
fn two_runs_in_one_step_are_two_jobs() {
    let scene = Scene::new();
    let step = [("JOB_ID", "4711"), ("STEP_ID", "0"), ("PROCID", "0"), ("STEP_NUM_TASKS", "1")];
    for (steps, status) in
        [("init work=111 iterate=6 shutdown exit=3", 3), ("init work=222 iterate=6 shutdown", 0)]
    {
        let mut run = scene.steer(&[], steps);
        finish(run.envs(step.map(|(name, value)| (format!("SLURM_{name}"), value))), status);
    }
    let verdict = |id| fs::read_to_string(scene.path(&format!("output/job-{id}.txt"))).unwrap();
    assert!(verdict("4711.0").contains("Failed after 117 tasks"), "{}", verdict("4711.0"));
    assert!(verdict("4711.0-run-2").starts_with("228 tasks"));
    assert_eq!(jobs_in(&scene).len(), 2);
}
