//! What is said of real applications, against what is known to be true of them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use support::scene::{Scene, finish, summaries};
use support::{fxtail, recording_names, recordings, source, stdout_of};

fn application(name: &str) -> PathBuf {
    source("tests/diagnoses/applications").join(name)
}

fn summary(folder: &Path, flags: &[&str]) -> String {
    let scene = Scene::new();
    std::fs::write(scene.path("config"), "[diagnoses]\nstalled_after = '8s'\n").unwrap();
    let traces = scene.path("traces");
    std::fs::create_dir(&traces).unwrap();
    for file in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension() == Some("xz".as_ref()) && !file.ends_with("reference.paje.xz") {
            std::fs::write(traces.join(file.file_stem().unwrap()), support::unxz(&file)).unwrap();
        }
    }
    stdout_of(
        fxtail().args(["summary", "--config"]).arg(scene.path("config")).args(flags).arg(traces),
    )
}

fn figures(path: &Path) -> Value {
    serde_json::from_str(&summary(path, &["--json"])).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn each_gets_what_is_true_of_it_and_none_of_what_is_false() {
    let cases: [(&str, &[&str], &[&str]); 15] = [
        ("chameleon-default-untraced", &["The program kept tracing off"], &[]),
        (
            "chameleon-getrf-iterations",
            &["163.1 ms of computation"],
            &["An iteration", "starpu_mpi_"],
        ),
        ("chameleon-mpi-2x1-chain", &["88% busy"], &["The chain", "the earliest"]),
        ("chameleon-mpi-2x2", &["the job's CPU workers lost 40%"], &["and 3 more"]),
        (
            "chameleon-mpi-hang",
            &["it waits for an MPI message"],
            &["never submitted", "larger tasks"],
        ),
        ("chameleon-pause-hang-untraced", &["no thread has worked for 30.1 s"], &[]),
        (
            "chameleon-potrf-healthy",
            &["914.3 ms of computation, 9.1 s with tracing off", "98% busy\n"],
            &["shutdown", "The chain", "the earliest"],
        ),
        ("ending-judged", &["62% busy"], &["Workers lost", "waited for tasks"]),
        (
            "opencl-slow-submitter",
            &["GPUs lost 78% of their time waiting for the application"],
            &["in the runtime"],
        ),
        ("starpu-cholesky-flops", &["16.1 GFlop/s", "94% busy"], &["declares its flops"]),
        ("start-up-in-busy-share", &["6.3 s before the first task", "90% busy"], &[]),
        ("tbfmm-arbiter-healthy", &["only faster tasks"], &["Workers lost", "The chain"]),
        (
            "tbfmm-commute-chain",
            &["78% in \"M2L-IN\"", "split that data into more blocks"],
            &["priority", "starpu_task_wait_for_all", "waiting for a worker"],
        ),
        ("tbfmm-commute-locks", &["locks on data (36%)", "arbiter"], &["use STARPU_COMMUTE"]),
        ("tbfmm-segv", &["M2L on CPU1"], &["priority"]),
    ];
    for (name, true_parts, false_parts) in cases {
        let text = summary(&application(name), &[]);
        for part in true_parts {
            assert!(text.contains(part), "{name} lacks {part:?}:\n{text}");
        }
        for part in false_parts {
            assert!(!text.contains(part), "{name} has {part:?}:\n{text}");
        }
    }
}

/// By the program's own timer, its 6 iterations take 0.183 s.
#[test]
fn iterations_that_overlap_share_the_time() {
    let all = figures(&application("chameleon-getrf-iterations"));
    let iterations = &all["traces"][0]["iterations"];
    assert!((0.02..0.031).contains(&number(&iterations["mean_seconds"])), "{iterations}");
    assert_eq!(iterations["drift"], json!(null));
}

#[test]
fn the_parts_of_every_account_add_up_and_each_diagnosis_has_its_share() {
    let applications = application("").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let ordinary = recording_names().into_iter().map(|name| recordings().join(name));
    let mut checked = 0;
    for path in applications.filter(|path| path.is_dir()).chain(ordinary) {
        let all = figures(&path);
        for entry in ["traces", "jobs"].iter().flat_map(|key| all[key].as_array().unwrap()) {
            let account = &entry["account"];
            let parts = ["start_up", "computation", "untraced", "ending"];
            let seconds = parts.map(|part| number(&account[format!("{part}_seconds")]));
            let missing = number(&entry["elapsed_seconds"]) - seconds.iter().sum::<f64>();
            assert!(
                missing.abs() < 1e-6 && seconds.iter().all(|&it| it >= 0.0),
                "{path:?}: {account}"
            );
            for kind in account["kinds"].as_array().unwrap() {
                let shares: Vec<_> =
                    kind["shares"].as_object().unwrap().values().map(number).collect();
                assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-9, "{path:?}: {kind}");
                assert!(shares.iter().all(|&share| share >= 0.0), "{path:?}: {kind}");
                checked += 1;
            }
            for diagnosis in entry["diagnoses"].as_array().unwrap() {
                let share = &account["kinds"][0]["shares"][diagnosis["name"].as_str().unwrap()];
                let is_same = |share: f64| (share - number(&diagnosis["share"])).abs() < 0.01;
                assert!(share.as_f64().is_none_or(is_same), "{path:?}: {diagnosis} in {account}");
            }
        }
    }
    assert!(checked > 60, "{checked}");
}

#[test]
#[ignore = "needs StarPU"]
fn a_convoy_on_locks_is_diagnosed_and_an_arbiter_cures_it() {
    let has_locks = |arguments: &[&str]| {
        let scene = Scene::new();
        let mut command = scene.run_starpu(support::starpu::program("commute-locks"));
        finish(command.args(arguments).env("STARPU_NCPU", "4"), 0);
        let run = summaries(&scene.traces()).remove(0);
        run["diagnoses"].as_array().unwrap().iter().any(|it| it["name"] == "data_locks")
    };
    assert_eq!([has_locks(&[]), has_locks(&["arbiter"])], [true, false]);
}
