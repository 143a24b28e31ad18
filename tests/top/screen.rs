//! The live view in tmux.

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::tmux::Tmux;
use crate::{stuck, watch_command, watching};
use support::{Daemon, Process, Recording, fxtail, wait_until};

#[test]
#[ignore = "needs tmux and StarPU"]
fn at_80_by_24_the_worst_job_shows_with_its_essentials_and_the_keys_reach_the_others() {
    let (hung, ranks) = (stuck(), watching("1.4.7-mpi-cholesky"));
    let tmux = Tmux::top(80, 24, &[&ranks.url(), &hung.url()]);
    tmux.wait_for(&[
        "2 nodes · 2 jobs: 1 stuck, 1 finished",
        "›stuck",
        "Stuck: task \"hang\"",
        "Try ",
        "20 done",
        "1 running · 0 ready · 10 submitted",
        "last task ended",
        "% busy",
        "job 1 of 2",
    ]);
    tmux.press("Down");
    tmux.wait_for(&["4 of 4 ranks", "rank 0 of 4", "job 2 of 2"]);
    tmux.press("Left");
    tmux.wait_for(&["rank 3 of 4", "more below"]);
    tmux.press("Enter");
    tmux.wait_until(|screen| screen.contains("MEAN TASK") && !screen.contains("PROGRAM"));
    tmux.press("PageDown");
    tmux.wait_until(|screen| screen.contains("chol_model_gemm") && !screen.contains("more below"));
    tmux.press("Escape");
    tmux.wait_for(&["›stuck"]);
}

#[test]
#[ignore = "needs tmux"]
fn the_demo_moves_and_is_green_only_while_its_daemon_answers() {
    let folder = TempDir::new().unwrap();
    let socket = format!("unix:{}/socket", folder.path().display());
    let tmux = Tmux::top(120, 40, &[&socket]);
    tmux.wait_for(&["No connection", "retrying"]);
    let demo = Process::spawn(fxtail().args(["demo", "--listen", &socket]));
    let tasks =
        |screen: &str| screen.lines().find(|line| line.starts_with("Tasks")).map(String::from);
    let first = tasks(&tmux.wait_for(&["›healthy", "3 CUDA", "CUDA0_0", "0→1", "GEMM", " done"]));
    tmux.wait_until(|screen| tasks(screen).is_some_and(|now| Some(now) != first));
    wait_until("green", || tmux.shows_green());

    // The connection stays open, but nothing comes.
    demo.signal(Signal::SIGSTOP);
    tmux.wait_for(&["›offline", "last figures"]);
    wait_until("the green to go", || !tmux.shows_green());
    demo.signal(Signal::SIGCONT);
    tmux.wait_for(&["›healthy"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_stale_job_is_not_green_and_a_restarted_daemon_is_found_again() {
    let (killed, other) = (Recording::unpack("1.4.7-killed"), Recording::unpack("1.4.7-odd-names"));
    let socket = format!("unix:{}/socket", killed.path().display());
    let mut daemon =
        Process::spawn(&mut watch_command(&killed, &socket, "[watch]\nstale_after = '1s'"));
    let tmux = Tmux::top(80, 24, &[&socket]);
    tmux.wait_for(&["›stale", "Last seen", "99% busy"]);
    assert!(!tmux.shows_green());
    daemon.stop(Signal::SIGKILL);
    tmux.wait_for(&["›offline", "No connection"]);
    let _daemon = Process::spawn(&mut watch_command(&other, &socket, ""));
    tmux.wait_for(&["1 job: 1 finished", "45 done"]);
}

#[test]
#[ignore = "needs tmux"]
fn odd_names_keep_to_their_lines_at_any_size() {
    let node = watching("1.4.7-odd-names");
    let tmux = Tmux::top(80, 40, &[&node.url()]);
    let names =
        [r"new\nline", r"tab\there", "<b>bold</b>&amp;", "réduction_行列", "xxx…", "q quit"];
    tmux.wait_for(&names);
    for (width, height) in [("2", "2"), ("11", "5"), ("300", "3")] {
        tmux.run(&["resize-window", "-x", width, "-y", height]);
        tmux.press("PageDown");
        tmux.wait_until(|screen| screen.starts_with(" f"));
    }
    tmux.run(&["resize-window", "-x", "100", "-y", "40"]);
    tmux.press("Escape");
    tmux.wait_for(&names);
}

#[test]
#[ignore = "needs tmux"]
fn the_terminal_is_given_back_after_a_key_or_a_signal() {
    let (traces, output) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let daemon = Daemon::watch(traces.path(), output.path());
    let signals = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];
    for ending in [Ok("q"), Ok("C-c")].into_iter().chain(signals.map(Err)) {
        let tmux = Tmux::top(80, 24, &[&daemon.url("")]);
        tmux.wait_for(&["Waiting for a job"]);
        match ending {
            Ok(key) => tmux.press(key),
            Err(signal) => tmux.signal(signal),
        }
        let status = ending.map_or_else(|signal| 128 + signal as i32, |_| 0);
        tmux.wait_for(&["before", &format!("restored after status {status}")]);
        assert_eq!(tmux.run(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
    }
}

#[test]
#[ignore = "needs tmux"]
fn it_can_be_suspended_and_ends_with_its_terminal() {
    let tmux = Tmux::top(80, 24, &["unix:absent"]);
    tmux.wait_for(&["No connection"]);
    let status = format!("/proc/{}/status", tmux.pid());
    let is = |state| std::fs::read_to_string(&status).map(|text| text.contains(state));
    tmux.press("C-z");
    tmux.wait_for(&["before"]);
    wait_until("top to stop", || is("(stopped)").unwrap());
    tmux.signal(Signal::SIGCONT);
    tmux.wait_for(&["No connection"]);
    drop(tmux);
    wait_until("top to end", || is("(zombie)").unwrap_or(true));
}
