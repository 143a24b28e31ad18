//! The job comes first: its input, output, signals and exit status, whatever becomes of fxtail.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use support::scene::Scene;
use support::{Daemon, FXTAIL, Process, clean_command, fxtail, stdout_of, wait_until};

/// Names each signal that it gets, and ends at SIGUSR2.
const NAME_SIGNALS: &str = r#"
    for name in HUP INT QUIT TERM USR1; do trap "echo $name >> got" $name; done
    trap 'exit 5' USR2
    echo ready > got
    mkfifo idle; exec 3<> idle
    while :; do read -t 0.01 -u 3; done"#;

fn name_signals(scene: &Scene) -> Command {
    let mut command = scene.run();
    command.args(["bash", "-c", NAME_SIGNALS]);
    command
}

fn got(scene: &Scene) -> String {
    fs::read_to_string(scene.path("got")).unwrap_or_default().replace('\n', " ")
}

#[track_caller]
fn wait_for_signal(scene: &Scene, name: &str) {
    wait_until(name, || got(scene).ends_with(&format!("{name} ")));
}

#[test]
fn input_output_and_status_are_the_jobs() {
    let scene = Scene::new();
    fs::write(scene.path("input"), b"any \xff bytes").unwrap();
    let mut command = scene.run();
    command.args(["sh", "-c", "cat; echo complaint >&2; exit 7"]);
    let output = command.stdin(File::open(scene.path("input")).unwrap()).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"any \xff bytes"[..]));
    let logs = String::from_utf8(output.stderr).unwrap();
    assert!(logs.contains("complaint\n") && logs.contains("left no trace"), "{logs}");
    assert!(logs.contains(", and no StarPU worker was seen on this node\n"), "{logs}");
    assert_eq!(fs::read_dir(scene.path("traces")).unwrap().count(), 0);
}

#[test]
fn death_by_a_signal_and_a_missing_command_look_as_in_a_shell() {
    let scene = Scene::new();
    let status = |words: &[&str]| scene.run().args(words).output().unwrap().status;
    assert_eq!(status(&["sh", "-c", "kill -TERM $$"]).signal(), Some(libc::SIGTERM));
    assert_eq!(status(&["sh", "-c", "kill -KILL $$"]).signal(), Some(libc::SIGKILL));
    assert_eq!(status(&["./missing"]).code(), Some(127));
    assert_eq!(status(&["./traces"]).code(), Some(126));
}

#[test]
fn the_job_inherits_all_and_gains_only_the_variables_that_trace_it() {
    let scene = Scene::new();
    let report = "grep '^Sig[BI]' /proc/self/status; ls /proc/self/fd; umask; ulimit -a; nice; env";
    let under_nohup = |launcher: &[&str]| {
        let mut command = clean_command("nohup");
        let text = stdout_of(
            command.args(launcher).args(["bash", "-c", report]).current_dir(scene.path("")),
        );
        text.lines().map(String::from).collect::<Vec<_>>()
    };
    let alone = under_nohup(&[]);
    let (added, same): (Vec<_>, Vec<_>) =
        under_nohup(&[*FXTAIL, "run", "--listen", "127.0.0.1:0", "--"]).into_iter().partition(
            |line| {
                ["STARPU_", "FXTAIL_", "LD_PRELOAD=", "ASAN_OPTIONS="]
                    .iter()
                    .any(|it| line.contains(it))
            },
        );
    let sorted = |mut lines: Vec<String>| {
        lines.sort();
        lines
    };
    assert_eq!(sorted(same), sorted(alone));
    let added = sorted(added);
    let names: Vec<_> = added.iter().map(|line| line.split_once('=').unwrap().0).collect();
    let forwarding = ["OMPI_MCA_orte_launch_agent", "PMIX_MCA_pmdl_ompi_include_envars"];
    let tracing = ["STARPU_FXT_PREFIX", "STARPU_FXT_TRACE"];
    let own = ["ASAN_OPTIONS", "FXTAIL_JOB_ID", "FXTAIL_RUN_START", "LD_PRELOAD"];
    assert_eq!(names, [&own[..], &forwarding, &tracing].concat());
    assert!(added[6].starts_with("STARPU_FXT_PREFIX=/tmp/fxtail-") && added[7].ends_with("=1"));
}

#[test]
fn a_signal_reaches_the_job_once_whether_sent_to_fxtail_or_to_the_group() {
    let scene = Scene::new();
    let mut run = Process::spawn(&mut name_signals(&scene));
    wait_for_signal(&scene, "ready");
    let mut expected = "ready ".to_owned();
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM] {
        let name = &signal.as_str()[3..];
        for to_group in [false, true] {
            if to_group {
                killpg(Pid::from_raw(run.pid() as i32), signal).unwrap();
            } else {
                run.signal(signal);
            }
            wait_for_signal(&scene, name);
            // When this one has come through, fxtail has dealt with the one before.
            run.signal(Signal::SIGUSR1);
            wait_for_signal(&scene, "USR1");
            expected += &format!("{name} USR1 ");
        }
    }
    assert_eq!(run.stop(Signal::SIGUSR2).code(), Some(5));
    assert_eq!(got(&scene), expected);
}

#[test]
fn ctrl_c_in_a_terminal_reaches_the_job_once() {
    let scene = Scene::new();
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut command = name_signals(&scene);
    command.stdin(terminal.slave.try_clone().unwrap()).stderr(terminal.slave);
    // SAFETY: Both calls are async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            nix::unistd::setsid()?;
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            Ok(())
        });
    }
    let mut run = command.spawn().unwrap();
    let signal = |signal| nix::sys::signal::kill(Pid::from_raw(run.id() as i32), signal).unwrap();
    let mut keyboard = File::from(terminal.master);
    wait_for_signal(&scene, "ready");
    keyboard.write_all(b"\x03").unwrap();
    wait_for_signal(&scene, "INT");
    signal(Signal::SIGUSR1);
    wait_for_signal(&scene, "USR1");
    signal(Signal::SIGUSR2);
    assert_eq!(run.wait().unwrap().code(), Some(5));
    assert_eq!(got(&scene), "ready INT USR1 ");
}

#[test]
fn the_job_runs_whatever_is_wrong_with_fxtail() {
    let scene = Scene::new();
    fs::write(scene.path("file"), "no = [config").unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for flags in [
        &["--listen", "127.0.0.1:0", "--config", "file"][..],
        &["--listen", "127.0.0.1:0", "--output", "file/output"],
        &["--listen", "127.0.0.1:0", "--trace-dir", "file/traces"],
        &["--listen", &taken],
    ] {
        let mut command = fxtail();
        command.arg("run").args(flags).args(["--", "sh", "-c", "echo ran; exit 3"]);
        let output = command.current_dir(scene.path("")).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(3), &b"ran\n"[..]));
        let logs = String::from_utf8_lossy(&output.stderr);
        assert!(logs.contains(flags[flags.len() - 1]), "{flags:?}: {logs}");
    }
}

#[test]
fn the_job_runs_with_empty_or_wrong_variables() {
    let scene = Scene::new();
    let mut command = Daemon::command("run");
    command.env("FXTAIL_TRACE_DIR", "").env("FXTAIL_LOG", "verbose").args(["echo", "ran"]);
    let output = command.current_dir(scene.path("")).output().unwrap();
    assert_eq!(output.stdout, b"ran\n");
    assert!(String::from_utf8_lossy(&output.stderr).contains("FXTAIL_LOG is ignored"));
}

#[test]
fn signals_pass_while_fxtail_is_stuck_on_a_full_pipe() {
    let scene = Scene::new();
    let (_unread, mut full) = std::io::pipe().unwrap();
    let capacity = nix::fcntl::fcntl(&full, nix::fcntl::FcntlArg::F_GETPIPE_SZ).unwrap();
    full.write_all(&vec![b'\n'; capacity as usize]).unwrap();
    let mut run = name_signals(&scene).stderr(full).spawn().unwrap();
    let pid = Pid::from_raw(run.id() as i32);
    wait_for_signal(&scene, "ready");
    nix::sys::signal::kill(pid, Signal::SIGUSR2).unwrap();
    wait_until("fxtail to give up on its verdict", || {
        nix::sys::signal::kill(pid, Signal::SIGTERM).unwrap();
        run.try_wait().unwrap().is_some()
    });
    assert_eq!(run.wait().unwrap().code(), Some(5));
}

#[test]
fn the_job_outlives_a_killed_fxtail() {
    let scene = Scene::new();
    let run = Process::spawn(&mut name_signals(&scene));
    wait_for_signal(&scene, "ready");
    run.signal(Signal::SIGKILL);
    wait_until("fxtail to end", || !run.is_running());
    killpg(Pid::from_raw(run.pid() as i32), Signal::SIGUSR1).unwrap();
    wait_for_signal(&scene, "USR1");
}
