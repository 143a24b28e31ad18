//! The recording process is found however it was started and linked.

use std::path::PathBuf;
use std::process::Command;

use support::scene::{EXECUTED, Scene, at_gate};
use support::{Daemon, clean_command, source, starpu, stdout_of, wait_until};

const STEPS: [&str; 4] = ["init", "work=25", "await=end", "shutdown"];

/// The steered job, built with these flags.
fn build(scene: &Scene, flags: &[&str]) -> PathBuf {
    let (program, prefix) = (scene.path("built.so"), starpu::prefix().display());
    let mut compiler = clean_command("cc");
    compiler.arg("-o").arg(&program).arg(source("tests/jobs/steered-job.c")).args(flags);
    compiler.args([format!("-I{prefix}/include/starpu/1.4"), format!("-L{prefix}/lib")]);
    stdout_of(compiler.arg(format!("-Wl,-rpath,{prefix}/lib")).arg("-lstarpu-1.4"));
    program
}

/// Checks that the command shows as one run of 25 tasks before it has a trace.
fn assert_seen(scene: &Scene, command: &mut Command) -> Daemon {
    let mut run = Daemon::start(command);
    let pid = at_gate(&run, "end");
    run.wait_for_metric(EXECUTED, &[], 25.0);
    assert!(matches!(&run.traces()[..], [only] if only["pid"] == pid.as_raw()));
    assert_eq!((scene.traces().len(), scene.tails().len()), (0, 1));
    scene.open("end");
    assert!(run.wait().success());
    assert_eq!((scene.traces().len(), scene.tails().len(), scene.paje_files().len()), (1, 0, 1));
    run
}

#[test]
#[ignore = "needs StarPU"]
fn under_two_shells_that_choose_another_folder_and_name() {
    let scene = Scene::new();
    let script = r#"sleep 0.2; STARPU_FXT_PREFIX=traces/own STARPU_FXT_SUFFIX=prof_file_x sh -c '"$@"; true' - "$@"; true"#;
    let mut command = scene.run_starpu("sh");
    assert_seen(
        &scene,
        command.args(["-c", script, "-"]).arg(starpu::program("steered-job")).args(STEPS),
    );
    assert_eq!(scene.traces(), [scene.path("traces/own/prof_file_x_0")]);
}

#[test]
#[ignore = "needs StarPU and Python"]
fn under_python_which_loads_it_late_and_changes_the_environment() {
    let scene = Scene::new();
    let script = "import ctypes, os, sys, time\n\
        time.sleep(0.3)\n\
        os.environ['STARPU_FXT_PREFIX'] = 'traces/own'\n\
        job = ctypes.CDLL(sys.argv[1])\n\
        for step in sys.argv[2:]: job.step(step.encode())";
    let library = build(&scene, &["-shared", "-fPIC"]);
    assert_seen(&scene, scene.run_starpu("python3").args(["-c", script]).arg(library).args(STEPS));
}

#[test]
#[ignore = "needs StarPU"]
fn with_fxt_linked_into_a_stripped_program_at_a_fixed_address() {
    let scene = Scene::new();
    let whole_fxt = ["-Wl,--whole-archive", "-l:libfxt.a", "-Wl,--no-whole-archive"];
    let program = build(&scene, &[&["-no-pie", "-s", "-rdynamic"][..], &whole_fxt].concat());
    assert_seen(&scene, scene.run_starpu(program).args(STEPS));
}

#[test]
#[ignore = "needs StarPU"]
fn a_forked_child_is_no_second_run() {
    for (before, buffer) in [(5, "64"), (3000, "1")] {
        let scene = Scene::new();
        let steps = format!("init work={before} fork await=more work=20 await=end shutdown");
        let mut command = scene.run_job("steered-job", &steps);
        let mut run = Daemon::start(command.env("STARPU_TRACE_BUFFER_SIZE", buffer));
        at_gate(&run, "more");
        run.wait_for_metric(EXECUTED, &[], before.into());
        scene.open("more");
        run.wait_for_metric(EXECUTED, &[], f64::from(before + 20));
        assert_eq!((run.traces().len(), scene.tails().len()), (1, 1));
        scene.open("end");
        assert!(run.wait().success());
        scene.assert_paje_is_that_of_the_traces(1);
    }
}

#[test]
#[ignore = "needs StarPU"]
fn starpu_init_twice_gives_two_runs() {
    let scene = Scene::new();
    let steps = "init work=10 await=again shutdown init work=20 await=end shutdown";
    let mut run = Daemon::start(&mut scene.run_job("steered-job", steps));
    run.wait_for_metric(EXECUTED, &[], 10.0);
    scene.open("again");
    run.wait_for_trace("the second run", |run| run["tasks_executed"] == 20 && run["live"] == true);
    run.wait_for_trace("the first", |run| {
        run["tasks_executed"] == 10 && run["status"] == "finished"
    });
    wait_until("the first tail to go", || scene.tails().len() == 1);
    scene.open("end");
    assert!(run.wait().success());
    assert_eq!((scene.tails().len(), scene.paje_files().len()), (0, 2));
    assert!(["10 tasks in", "20 tasks in"].iter().all(|verdict| run.logs().contains(verdict)));
}
