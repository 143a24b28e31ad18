//! Jobs in real mount and pid namespaces, and with a cleaned environment.

use std::fs;
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;

use support::scene::{EXECUTED, Scene, at_gate, finish, summaries, tail_state};
use support::{Daemon, FXTAIL, clean_command, starpu, stdout_of, wait_until};

/// A scene outside /tmp, which the containers cover.
fn scene() -> Scene {
    Scene::under("/var/tmp")
}

/// Runs the steered job in namespaces of its own, after `mounts`. The job, its library and its
/// home may lie under what is covered, so those are reached through handles opened before.
fn in_container(scene: &Scene, mounts: &str, steps: &str) -> Command {
    fs::copy(starpu::program("steered-job"), scene.path("job")).unwrap();
    let mut command = scene.run_starpu("unshare");
    command.args(["--mount", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-ec"]);
    fs::create_dir(scene.path("home")).unwrap();
    fs::create_dir(scene.path("lib")).unwrap();
    command.env("LD_LIBRARY_PATH", scene.path("lib")).env("LIB", starpu::prefix().join("lib"));
    command.arg(format!(
        "mount --bind $STARPU_HOME home; export STARPU_HOME=$PWD/home; mount --bind $LIB lib
         {mounts}; ./job {steps}"
    ));
    command
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_a_container_that_cannot_see_the_trace_folder_ends_as_alone_and_keeps_its_trace() {
    let hide_folder = "mount -t tmpfs -o ro none traces";
    let short = scene();
    let said = finish(&mut in_container(&short, hide_folder, "init work=20 shutdown"), 0);
    assert!(said.contains("20 tasks in") && !said.contains("no clean"), "{said}");
    assert_eq!(summaries(&short.traces())[0]["tasks_executed"], 20);

    // Here nothing in the command shows that it starts a container.
    let disguised = scene();
    let plain = in_container(&disguised, hide_folder, "init work=20 await=end shutdown");
    let unshare = stdout_of(clean_command("sh").args(["-c", "command -v unshare"]));
    std::os::unix::fs::symlink(unshare.trim(), disguised.path("enter")).unwrap();
    let mut command = clean_command(*FXTAIL);
    command.args(
        plain.get_args().map(|word| if word == "unshare" { "./enter".as_ref() } else { word }),
    );
    command.envs(plain.get_envs().map(|(name, value)| (name, value.unwrap())));
    let mut run = Daemon::start(command.current_dir(disguised.path("")));
    run.wait_for_metric(EXECUTED, &[], 20.0);
    disguised.open("end");
    assert!(run.wait().success());
    disguised.assert_paje_is_that_of_the_traces(1);
    let folder = disguised.traces()[0].parent().unwrap().file_name().unwrap().to_owned();
    assert!(Path::new("/tmp").join(folder).symlink_metadata().is_err());
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_a_container_with_its_own_tmp_gives_whole_figures_and_keeps_its_trace() {
    let own_tmp = "mount -t tmpfs none /tmp";
    for (mounts, tmp_has_trace) in
        [(own_tmp.into(), "! "), (format!("{own_tmp}; mount -t tmpfs -o ro none traces"), "")]
    {
        let scene = scene();
        let steps = format!(
            "init work=10 await=more work=1490 shutdown
             {tmp_has_trace}find /tmp -name 'prof_file_*' | grep -q . || exit 3"
        );
        let mut command = in_container(&scene, &mounts, &steps);
        let mut run = Daemon::start(command.env("STARPU_TRACE_BUFFER_SIZE", "1"));
        run.wait_for_metric(EXECUTED, &[], 10.0);
        scene.open("more");
        assert!(run.wait().success());
        let said = run.logs();
        assert!(said.contains("1500 tasks in") && !said.contains("no clean"), "{mounts}: {said}");
        assert_eq!(summaries(&scene.traces())[0]["tasks_executed"], 1500);
        scene.assert_paje_is_that_of_the_traces(1);
    }
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_a_container_with_nowhere_to_write_runs_untraced_and_is_told_so() {
    let scene = scene();
    let mounts =
        "mount -t tmpfs -o ro none /tmp; mkdir -p traces; mount -t tmpfs -o ro none traces";
    let said = finish(&mut in_container(&scene, mounts, "init work=20 shutdown"), 0);
    assert!(said.contains("/tmp is read-only") && said.contains("runs untraced"), "{said}");
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_a_job_in_a_pid_namespace_is_recorded_under_both_of_its_pids() {
    let scene = scene();
    let mut run = Daemon::start(&mut in_container(&scene, "true", "init work=10 await=never"));
    let inner = at_gate(&run, "never").as_raw();
    run.wait_for_metric(EXECUTED, &[], 10.0);
    let state = || tail_state(&scene.tails()[0]);
    let main_thread = format!("S{inner}:");
    let threads = || state()["threads"]["each"].as_str().unwrap_or_default().to_owned();
    wait_until("the main thread to sleep", || threads().starts_with(&main_thread));
    assert_eq!(state()["pid"], inner);
    let outer = state()["process"]["pid"].as_i64().unwrap();
    assert_eq!(fs::read_to_string(format!("/proc/{outer}/comm")).unwrap(), "job\n");
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(outer as i32), Signal::SIGKILL).unwrap();
    assert_eq!(run.wait().code(), Some(137));
    assert_eq!(state()["job"], "gone");
}

#[test]
#[ignore = "needs StarPU"]
fn a_job_with_a_cleaned_environment_runs_untraced() {
    let scene = Scene::new();
    let mut command = scene.run_starpu("sh");
    command.args(["-c", "env -i $(env | grep ^STARPU_ | grep -v _FXT_) $0 init work=5 shutdown"]);
    let said = finish(command.arg(starpu::program("steered-job")), 0);
    assert!(said.contains("left no trace"), "{said}");
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_the_copier_reaches_a_folder_by_the_jobs_supplementary_group() {
    const USER: u32 = 61_001;
    const PROJECT: u32 = 61_002;
    let scene = scene();
    let mut command = in_container(&scene, "true", "init work=10 await=never");
    let script = format!(
        "chmod 755 .; mkdir -m 770 project; chgrp {PROJECT} project; cp -r $STARPU_HOME/. home
         chown -R {USER} home; mount --bind $LIB lib
         STARPU_HOME=home STARPU_FXT_PREFIX=project exec setpriv --reuid {USER} --regid {USER} \
         --groups {PROJECT} ./job init work=10 await=never"
    );
    let variables: Vec<_> =
        command.get_envs().map(|it| (it.0.to_owned(), it.1.unwrap().to_owned())).collect();
    command = scene.run();
    command.envs(variables).args(["unshare", "--mount", "sh", "-ec", &script]);
    let run = Daemon::start(&mut command);
    run.wait_for_trace("live figures", |run| run["tasks_executed"] == 10 && run["live"] == true);
}
