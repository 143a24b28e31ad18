//! For a job that ends normally, copying changes nothing in the outputs and leaves nothing behind.

use support::scene::{EXECUTED, Scene};
use support::{Daemon, Process, starpu};

fn compare(arguments: &str, buffer_mebibytes: Option<&str>) {
    let scene = Scene::new();
    let mut command = scene.run_job("known-job", arguments);
    command.envs(buffer_mebibytes.map(|size| ("STARPU_TRACE_BUFFER_SIZE", size)));
    let mut run = Process::spawn(&mut command);
    assert!(run.wait().success());
    // It would report a copy that had to be mended.
    assert!(!run.logs().contains("WARN"), "{}", run.logs());
    scene.assert_paje_is_that_of_the_traces(1);
}

#[test]
#[ignore = "needs StarPU"]
fn with_a_small_buffer() {
    compare("4000 1000 4", Some("1"));
}

#[test]
#[ignore = "needs StarPU"]
fn with_the_default_buffer() {
    compare("2000 1000 4", None);
}

#[test]
#[ignore = "needs StarPU"]
fn with_empty_tasks_and_a_small_buffer() {
    compare("20000 0 16", Some("1"));
}

#[test]
#[ignore = "needs StarPU"]
fn with_empty_tasks_that_fill_the_default_buffer() {
    compare("50000 0 16", None);
}

#[test]
#[ignore = "needs StarPU with MPI"]
fn with_four_ranks_under_mpirun() {
    let scene = Scene::new();
    let mut command = scene.run_starpu("mpirun");
    command.args(["-np", "4"]).arg(starpu::program("mpi-cholesky")).args(["10", "40000", "end"]);
    let mut run = Daemon::start(command.env("STARPU_NCPU", "1"));
    for rank in 0..4 {
        run.wait_for_trace("a rank before its trace", |run| {
            run["rank"] == rank
                && run["file"] == format!("prof_file_user_{rank}")
                && run["live"] == true
        });
    }
    run.wait_for_metric(EXECUTED, &[], 220.0);
    scene.open("end");
    assert!(run.wait().success());
    assert!(run.logs().contains("rank 3: "), "{}", run.logs());
    scene.assert_paje_is_that_of_the_traces(4);
}
