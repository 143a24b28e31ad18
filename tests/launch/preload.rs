//! The library that `run` preloads: what it gives, and that the job is otherwise as it is alone.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use support::scene::{Scene, finish, summaries};
use support::{Process, clean_command, starpu, stdout_of};

const CHAMELEON: &str = "manual init stop work=5 start work=20 stop work=7 start work=3 shutdown";

fn counts(runs: &[Value]) -> Vec<u64> {
    let mut counts: Vec<_> = runs.iter().map(|it| it["tasks_executed"].as_u64().unwrap()).collect();
    counts.sort();
    counts
}

/// The lines that are not fxtail's. StarPU's own name the trace, and the loader's are errors.
fn lines_of_job(said: &str) -> Vec<&str> {
    let is_ours = |line: &str| line.starts_with("fxtail: ") || line.starts_with("[starpu]");
    said.lines().filter(|line| !is_ours(line)).collect()
}

/// Runs a job of 20 tasks, and checks that it had the library and said nothing of its own.
#[track_caller]
fn assert_is_seen(scene: &Scene, command: &mut Command) {
    let said = finish(command, 0);
    assert_eq!(counts(&summaries(&scene.traces())), [20], "{said}");
    assert_eq!(lines_of_job(&said), [""; 0]);
}

fn installed_library(scene: &Scene) -> PathBuf {
    let mut command = scene.run();
    command.env("XDG_CACHE_HOME", scene.path("cache")).args(["printenv", "LD_PRELOAD"]);
    stdout_of(&mut command).trim_end().into()
}

#[test]
#[ignore = "needs StarPU"]
fn tracing_stays_on_and_the_programs_own_spans_are_its_phases() {
    let scene = Scene::new();
    let said = finish(&mut scene.steer(&[], CHAMELEON), 0);
    assert!(said.contains("35 tasks in") && said.contains("2 phases that the program"), "{said}");
    let run = &summaries(&scene.traces())[0];
    assert_eq!(run["caveats"], json!([]));
    assert_eq!(counts(run["phases"].as_array().unwrap()), [3, 20]);
    let paje = fs::read_to_string(&scene.paje_files()[0]).unwrap();
    assert_eq!(paje.matches("program starts profiling").count(), 2);

    let scene = Scene::new();
    finish(&mut scene.steer(&[], "init work=4 stop work=2 shutdown"), 0);
    let phases = &summaries(&scene.traces())[0]["phases"];
    assert_eq!(
        (&phases[0]["start_seconds"], &phases[0]["tasks_executed"]),
        (&json!(0.0), &json!(4))
    );
}

#[test]
#[ignore = "needs StarPU"]
fn with_keep_pauses_or_no_preload_the_program_chooses_as_it_does_alone() {
    for flag in ["--keep-pauses", "--no-preload"] {
        let scene = Scene::new();
        finish(&mut scene.steer(&[flag], CHAMELEON), 0);
        let run = &summaries(&scene.traces())[0];
        assert_eq!((&run["tasks_executed"], &run["phases"]), (&json!(23), &json!([])), "{flag}");
    }
}

#[test]
#[ignore = "needs StarPU"]
fn the_classes_of_events_can_be_chosen() {
    for steps in ["init work=20 shutdown", "manual init start work=20 shutdown"] {
        let scene = Scene::new();
        finish(scene.steer(&[], steps).env("STARPU_FXT_EVENTS", "TASK|WORKER|SCHED|EVENT"), 0);
        let run = &summaries(&scene.traces())[0];
        assert_eq!(run["tasks_executed"], 20);
        assert_eq!(run["caveats"], json!(["no_transfer_events"]));
    }
}

#[test]
#[ignore = "needs StarPU"]
fn fifty_short_programs_at_once_leave_fifty_whole_traces() {
    let scene = Scene::new();
    let script = "for n in $(seq 50); do $0 init work=$n shutdown & done; wait";
    let mut command = scene.run_starpu("sh");
    command.args(["-c", script]).arg(starpu::program("steered-job")).env("STARPU_NCPU", "1");
    let said = finish(command.env("STARPU_TRACE_BUFFER_SIZE", "1"), 0);
    for runs in [summaries(&scene.traces()), summaries(&[scene.path("output")])] {
        assert_eq!(counts(&runs), Vec::from_iter(1..=50), "{said}");
        assert!(runs.iter().all(|run| run["status"] == "finished"), "{said}");
    }
}

#[test]
#[ignore = "needs StarPU"]
fn each_start_of_starpu_has_a_trace_and_the_last_keeps_the_usual_name() {
    let scene = Scene::new();
    let steps = "init work=1 shutdown init work=2 shutdown init work=3 shutdown";
    let said = finish(&mut scene.steer(&[], steps), 0);
    assert_eq!(lines_of_job(&said), [""; 0]);
    assert_eq!(counts(&summaries(&scene.traces())), [1, 2, 3]);
    assert!(scene.traces()[0].ends_with("prof_file_user_0"));
    assert_eq!(counts(&summaries(&scene.traces()[..1])), [3]);
}

#[test]
#[ignore = "needs StarPU and Open MPI"]
fn ranks_that_start_starpu_twice_print_what_they_do_alone() {
    for (scene, has_library) in [(Scene::new(), true), (Scene::new().without_preload(), false)] {
        let mut command = scene.run_starpu("mpirun");
        command.args(["-np", "2"]).arg(starpu::program("mpi-restart")).args(["2", "30000"]);
        let said = finish(command.env("STARPU_NCPU", "1"), 0);
        assert!(!said.contains("could not rename"), "{said}");
        if has_library {
            assert_eq!(counts(&summaries(&scene.traces())), [10, 10, 20, 20], "{said}");
        }
    }
}

#[test]
#[ignore = "needs StarPU"]
fn threads_that_abort_together_leave_one_whole_trace() {
    for _ in 0..5 {
        let scene = Scene::new();
        let mut run = Process::spawn(&mut scene.steer(&[], "init work=200 abort"));
        assert_eq!(run.wait().signal(), Some(libc::SIGABRT));
        // The copy has no tail file beside it.
        fs::copy(&scene.traces()[0], scene.path("copy")).unwrap();
        let run = &summaries(&[scene.path("copy")])[0];
        assert_eq!((&run["tasks_executed"], &run["running"]), (&json!(200), &json!(2)));
        assert_eq!(run["warnings"], json!([]));
    }
}

#[test]
#[ignore = "needs StarPU"]
fn a_forked_child_that_aborts_leaves_its_parents_trace_alone() {
    let scene = Scene::new();
    let mut command = scene.steer(&[], "manual init work=1500 child-aborts work=1500 shutdown");
    finish(command.env("STARPU_TRACE_BUFFER_SIZE", "1"), 0);
    let runs = summaries(&scene.traces());
    assert_eq!((counts(&runs), &runs[0]["warnings"]), (vec![3000], &json!([])));
}

#[test]
#[ignore = "needs StarPU"]
fn python_that_loads_starpu_locally_is_seen() {
    let scene = Scene::new();
    let script = "import ctypes, sys
job = ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL)
for step in b'manual init work=20 shutdown'.split(): job.step(step)";
    let library = starpu::compile("steered-job", &["-shared", "-fPIC"]);
    assert_is_seen(&scene, scene.run_starpu("python3").args(["-c", script]).arg(library));
}

#[test]
#[ignore = "needs StarPU"]
fn a_program_with_address_sanitizer_is_seen_whatever_its_script_sets() {
    let scene = Scene::new();
    let mut command = scene.run_starpu("env");
    command.arg("ASAN_OPTIONS=detect_leaks=0");
    command.arg(starpu::compile("steered-job", &["-fsanitize=address"]));
    assert_is_seen(&scene, command.args(["manual", "init", "work=20", "shutdown"]));
}

#[test]
fn the_users_own_libraries_stay_first_and_an_outer_runs_gives_way() {
    let scene = Scene::new();
    let ours = installed_library(&scene).display().to_string();
    let mut command = scene.run();
    command.env("XDG_CACHE_HOME", scene.path("cache"));
    command.env("LD_PRELOAD", format!("libm.so.6 {ours}:libutil.so.1"));
    let list = stdout_of(command.args(["printenv", "LD_PRELOAD"]));
    assert_eq!(list, format!("libm.so.6:libutil.so.1:{ours}\n"));
}

#[test]
fn a_damaged_library_is_replaced_and_a_folder_that_others_can_write_is_not_used() {
    let scene = Scene::new();
    let library = installed_library(&scene);
    let whole = fs::read(&library).unwrap();
    fs::remove_file(&library).unwrap();
    fs::write(&library, &whole[..100]).unwrap();
    assert_eq!(fs::read(installed_library(&scene)).unwrap(), whole);

    fs::set_permissions(scene.path("cache"), fs::Permissions::from_mode(0o777)).unwrap();
    let temporary = installed_library(&scene);
    assert!(temporary.starts_with(scene.path("traces")) && !temporary.exists(), "{temporary:?}");
}

#[test]
fn the_library_is_small_and_asks_for_no_version_of_the_c_library() {
    let scene = Scene::new();
    let library = installed_library(&scene);
    let listing = stdout_of(clean_command("objdump").arg("-pT").arg(&library));
    assert!(listing.contains("_starpu_gettid") && !listing.contains("GLIBC_"), "{listing}");
    assert!(!listing.contains("NEEDED"), "{listing}");
    assert!(library.metadata().unwrap().len() < 100_000);
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_a_noexec_folder_is_passed_over_and_with_only_such_the_job_runs_without() {
    for (folders, has_library) in [("traces", true), ("cache", true), ("traces cache", false)] {
        let scene = Scene::new();
        let run = scene.steer(&[], "manual init work=20 shutdown");
        let script = format!(
            "for f in {folders}; do mkdir $f; mount --bind $f $f; mount -o remount,bind,noexec $f; done
             exec \"$@\""
        );
        let mut command = clean_command("unshare");
        command.args(["--mount", "sh", "-ec", &script, "sh"]).arg(run.get_program());
        command.args(run.get_args()).envs(run.get_envs().map(|it| (it.0, it.1.unwrap())));
        command.env("XDG_CACHE_HOME", scene.path("cache")).current_dir(scene.path(""));
        if has_library {
            assert_is_seen(&scene, &mut command);
        } else {
            let said = finish(&mut command, 0);
            assert!(said.contains("mounted noexec") && !said.contains("ld.so"), "{said}");
        }
    }
}

#[test]
#[ignore = "needs StarPU"]
fn a_process_that_cannot_write_its_trace_runs_untraced_and_says_so() {
    let scene = Scene::new();
    let mut command = scene.run_starpu("env");
    command.arg("STARPU_FXT_PREFIX=/proc/none").arg(starpu::program("steered-job"));
    let said = finish(command.args(["init", "start", "work=20", "stop", "shutdown"]), 0);
    assert!(said.contains("runs untraced, because it cannot write to /proc/none"), "{said}");
}

#[test]
#[ignore = "needs StarPU and Open MPI"]
fn a_rank_that_cannot_write_its_trace_does_not_hold_up_the_others() {
    let scene = Scene::new();
    let script = "[ $OMPI_COMM_WORLD_RANK = 0 ] || export STARPU_FXT_PREFIX=/proc/none; exec $0 1";
    let mut command = scene.run_starpu("mpirun");
    command.args(["-np", "2", "sh", "-c", script]).arg(starpu::program("mpi-restart"));
    let said = finish(command.env("STARPU_NCPU", "1"), 0);
    assert_eq!(said.matches("runs untraced").count(), 1, "{said}");
    assert_eq!((counts(&summaries(&scene.traces())), lines_of_job(&said)), (vec![10], vec![]));
}

#[test]
#[ignore = "needs StarPU"]
fn a_comment_in_the_jobs_script_changes_nothing() {
    let scene = Scene::new();
    fs::write(scene.path("job.sh"), "# bwrap --ro-bind / / ./job\n$1 manual init work=20 shutdown")
        .unwrap();
    assert_is_seen(
        &scene,
        scene.run_starpu("sh").arg("job.sh").arg(starpu::program("steered-job")),
    );
}

#[test]
fn a_container_that_a_script_starts_does_not_look_for_a_library_that_it_hides() {
    let scene = Scene::new();
    // Only the launcher's name and words count, so `env` stands in for each.
    for name in ["apptainer", "bwrap"] {
        std::os::unix::fs::symlink("/usr/bin/env", scene.path(name)).unwrap();
    }
    for (words, has_library) in [
        ("apptainer -u --no-home", false),
        ("apptainer -u --nv", true),
        ("bwrap -u --ro-bind", false),
        ("bwrap sh -c env / /", true),
    ] {
        fs::write(scene.path("job.sh"), format!("./{words}")).unwrap();
        let seen = stdout_of(scene.run().args(["sh", "job.sh"]).env("LD_PRELOAD", "libm.so.6"));
        assert!(seen.contains("LD_PRELOAD=libm.so.6"), "{seen}");
        assert_eq!(seen.contains("fxtail-preload"), has_library, "{words}");
    }
}
