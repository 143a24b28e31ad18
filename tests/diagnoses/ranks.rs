//! The graph across a job's ranks, and what is known of a job without it.

use std::path::Path;

use serde_json::{Value, json};
use support::scene::{Scene, finish};
use support::{fxtail, starpu, stdout_of};

use crate::applications::{application, figures};
use crate::{job_of, number, sick};

/// The figures are those of a separate reader, which keeps the whole graph of all ranks.
#[test]
fn work_and_critical_path_cross_ranks() {
    let jobs = [
        (figures(&application("chameleon-mpi-1x4"))["jobs"][0].take(), 4.143381, 0.994058),
        (figures(&application("chameleon-mpi-2x2"))["jobs"][0].take(), 5.283976, 1.259386),
        (figures(&application("chameleon-mpi-2x1-chain"))["jobs"][0].take(), 19.888742, 1.375586),
        (job_of("ring_slowrank"), 7.035571, 4.017049),
    ];
    for (job, work, path) in jobs {
        let graph = &job["graph"];
        assert!((number(&graph["work_seconds"]) - work).abs() < 1e-6, "{graph}");
        assert!((number(&graph["critical_path_seconds"]) - path).abs() < 1e-6, "{graph}");
        assert_eq!(graph["partial"], false);
        let ratio = number(&graph["span_seconds"]) / number(&job["account"]["computation_seconds"]);
        assert!((0.99..1.02).contains(&ratio), "the chain does not cover the job: {graph}");
    }
}

#[test]
fn a_late_sender_is_told_from_a_slow_network_and_from_a_late_receiver() {
    let share_of_network = |messages: &Value| {
        let network = number(&messages["network_seconds"]);
        network / (network + number(&messages["late_sender_seconds"]))
    };
    let late = &job_of("late_sender")["graph"]["messages"];
    assert!(share_of_network(late) < 0.1, "{late}");
    assert_eq!([&late["costliest"]["task"], &late["costliest"]["data"]], ["step", "\"field\""]);
    assert!(share_of_network(&job_of("slow_network")["graph"]["messages"]) > 0.9);

    // Rank 2 sleeps for 2 s before it submits anything.
    let graph = &job_of("ring_latestart")["graph"];
    assert!((number(&graph["chain"]["submission_seconds"]) - 2.0).abs() < 0.05, "{graph}");
    assert_eq!(graph["messages"]["costliest"]["sender"], 2);
    assert!(share_of_network(&graph["messages"]) < 0.1, "{graph}");
}

fn first_job(paths: &[impl AsRef<Path>]) -> Value {
    let paths = paths.iter().map(AsRef::as_ref);
    let all = stdout_of(fxtail().args(["summary", "--json"]).args(paths));
    serde_json::from_str::<Value>(&all).unwrap()["jobs"][0].take()
}

/// Of four ranks with two workers each, one works for 2.0 s and three for 0.5 s, in 4.05 s.
#[test]
fn without_the_traces_a_job_has_its_efficiencies_and_no_graph() {
    let scene = Scene::new();
    let saved = stdout_of(fxtail().args(["summary", "--json"]).args(sick("ring_morework")));
    std::fs::write(scene.path("job.json"), saved).unwrap();
    let job = first_job(&[scene.path("job.json")]);
    assert_eq!(job["graph"], json!(null));
    let efficiency = &job["efficiency"];
    for (factor, expected) in [("load_balance", 0.4375), ("communication", 0.494)] {
        assert!((number(&efficiency[factor]) - expected).abs() < 0.01, "{efficiency}");
    }
    let executing = number(&job["account"]["kinds"][0]["shares"]["executing"]);
    assert!((number(&efficiency["parallel"]) - executing).abs() < 1e-9, "{efficiency}");
}

#[test]
fn a_job_that_lacks_a_rank_or_has_hung_has_no_graph() {
    let partial = first_job(&sick("ring_ok")[..3]);
    assert_eq!([&partial["graph"], &partial["efficiency"]], [&json!(null); 2]);
    assert_eq!(job_of("ring_nosend")["graph"], json!(null));
}

#[test]
#[ignore = "needs StarPU"]
fn run_and_a_later_summary_of_its_folder_join_the_ranks_on_their_node() {
    let scene = Scene::new();
    let mut command = scene.run_starpu("mpirun");
    command.args(["-np", "2"]).arg(starpu::program("mpi-cholesky")).args(["6", "2000"]);
    finish(command.env("STARPU_NCPU", "1"), 0);

    let is_job_file = |path: &Path| path.extension() == Some("json".as_ref());
    let files = scene.path("output").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let saved = files.into_iter().find(|path| is_job_file(path)).unwrap();
    let saved: Value = serde_json::from_slice(&std::fs::read(saved).unwrap()).unwrap();
    let graph = &saved["jobs"][0]["graph"];
    let ranks = saved["traces"].as_array().unwrap().iter();
    let longest =
        ranks.map(|rank| number(&rank["graph"]["critical_path_seconds"])).fold(0.0, f64::max);
    assert!(number(&graph["critical_path_seconds"]) > longest, "{graph}");
    let later = first_job(&[scene.path("output")]);
    assert_eq!(later["graph"]["critical_path_seconds"], graph["critical_path_seconds"]);
}
