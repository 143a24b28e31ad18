//! A crash or a hang leads to its function and its line, from the job's output alone.

use std::fs;
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use support::scene::{Scene, summaries};
use support::{Process, source, starpu};

/// "name.c:42", for the line of a test job that has this comment.
fn place_of(name: &str, comment: &str) -> String {
    let text = fs::read_to_string(source(format!("tests/jobs/{name}.c"))).unwrap();
    format!("{name}.c:{}", text.lines().position(|line| line.contains(comment)).unwrap() + 1)
}

fn impatient(scene: &Scene, flags: &[&str]) -> Command {
    fs::write(scene.path("config"), "[diagnoses]\nstuck_after = '3s'\nstalled_after = '3s'\n")
        .unwrap();
    let mut command = scene.run_with(&[&["--config", "config"], flags].concat());
    starpu::environment(&mut command);
    command
}

#[test]
#[ignore = "needs StarPU"]
fn a_crash_names_its_signal_its_task_its_line_and_the_other_tasks() {
    let scene = Scene::new();
    let mut command = scene.run_starpu(starpu::compile("steered-job", &["-g"]));
    let mut run = Process::spawn(command.args(["init", "work=20", "iterate=6", "segv"]));
    run.wait();
    let place = place_of("steered-job", "the faulting line");
    let words = format!(
        r#"died of SIGSEGV in task "bad", at write_to_nowhere ({place}), while task "nap" was running too."#
    );
    assert!(run.logs().contains(&words), "{}", run.logs());
    let ending = &summaries(&[scene.path("output")])[0]["ending"];
    assert_eq!((&ending["kind"], &ending["tasks"]), (&json!("crashed"), &json!(["bad", "nap"])));
    assert_eq!(ending["frames"][0]["function"], "write_to_nowhere");
    let folder = scene.traces()[0].parent().unwrap().read_dir().unwrap();
    assert!(folder.flatten().all(|file| !file.file_name().to_string_lossy().contains("fault")));
}

#[test]
#[ignore = "needs StarPU"]
fn a_task_that_deadlocks_is_traced_to_its_line_and_idle_workers_are_left_out() {
    let scene = Scene::new();
    let mut command = impatient(&scene, &["--end-after-hang", "1s"]);
    command.arg(starpu::compile("steered-job", &["-g"])).args(["init", "work=20", "selflock"]);
    let mut run = Process::spawn(&mut command);
    run.wait();
    let place = place_of("steered-job", "the hanging line");
    let line = format!("1 thread: pthread_mutex_lock, from lock_twice ({place})\n");
    // At the hang, and in the verdict.
    assert_eq!(run.logs().matches(&line).count(), 2, "{}", run.logs());
    let stacks = &summaries(&[scene.path("output")])[0]["diagnoses"][0]["stacks"];
    assert_eq!(stacks.as_array().unwrap().len(), 2, "{stacks}");
}

#[test]
#[ignore = "needs StarPU"]
fn a_job_goes_on_as_before_once_its_stacks_are_taken_and_has_names_without_debug_information() {
    let scene = Scene::new();
    let mut command = impatient(&scene, &[]);
    command.arg(starpu::program("steered-job")).args([
        "init",
        "work=20",
        "block=gate",
        "work=5",
        "shutdown",
    ]);
    let mut run = Process::spawn(&mut command);
    run.wait_for_log("where its threads are");
    scene.open("gate");
    assert!(run.wait().success());
    assert!(run.logs().contains("1 thread: usleep, from await, from block\n"), "{}", run.logs());
    assert_eq!(summaries(&[scene.path("output")])[0]["tasks_executed"], 26);
}

#[test]
#[ignore = "needs StarPU"]
fn a_job_that_a_debugger_has_is_left_alone() {
    let scene = Scene::new();
    let mut command = impatient(&scene, &[]);
    command.arg(starpu::program("steered-job")).args(["init", "work=20", "block=never"]);
    let mut run = Process::spawn(&mut command);
    let job = support::scene::at_gate(&run, "never").as_raw();
    // SAFETY: The request touches no memory. It leaves the job running, as gdb's `continue` does.
    assert_eq!(unsafe { libc::ptrace(libc::PTRACE_SEIZE, job, 0_usize, 0_usize) }, 0);
    run.wait_for_log("its stacks cannot be taken: a debugger has it");
    // SAFETY: The same. A tracer has to hear of the end before the job's parent can.
    unsafe {
        libc::kill(job, Signal::SIGKILL as i32);
        libc::waitpid(job, std::ptr::null_mut(), libc::__WALL);
    }
    run.wait();
}

#[test]
#[ignore = "needs StarPU"]
fn the_one_rank_of_eight_that_is_elsewhere_is_traced_to_its_line() {
    for has_run_on_each_rank in [false, true] {
        let scene = Scene::new();
        let mut command = impatient(&scene, &["--end-after-hang", "1s"]);
        if has_run_on_each_rank {
            let words: Vec<_> = command.get_args().map(|word| word.to_owned()).collect();
            command = support::clean_command("mpirun");
            command.args(["-np", "8", *support::FXTAIL]).args(words).current_dir(scene.path(""));
            starpu::environment(&mut command);
        } else {
            command.args(["mpirun", "-np", "8"]);
        }
        command.env("STARPU_NCPU", "1").arg(starpu::compile("mpi-hang", &["-g"])).arg("elsewhere");
        let mut run = Process::spawn(&mut command);
        run.wait();
        let (output, place) = (run.logs(), place_of("mpi-hang", "the hanging line"));
        let first =
            format!("first:\nfxtail:   rank 2, 1 thread: pause, from wait_for_input ({place})");
        assert!(output.contains(&first), "{output}");
        assert!(
            output.contains("ranks 0-1 and 3-7, 7 threads: _starpu_mpi_wait_for_all, from main"),
            "{output}"
        );
        assert!(output.contains("Hung after"), "{output}");

        let json = support::stdout_of(
            support::fxtail().args(["summary", "--json"]).arg(scene.path("output")),
        );
        let job = &serde_json::from_str::<Value>(&json).unwrap()["jobs"][0];
        let stacks = job["diagnoses"][0]["stacks"].as_array().unwrap();
        assert!(stacks.iter().any(|group| group["ranks"] == json!([2])), "{stacks:?}");
    }
}
