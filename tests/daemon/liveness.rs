//! Whether a run lives, through clock steps, pid namespaces and restarts of the daemon.

use std::fs;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::Signal;

use support::site::{Following, Site, sleeper};
use support::trace::Trace;
use support::{Daemon, Process, clean_command, fxtail, source, starpu, wait_for, wait_until};

/// Longer than the daemon takes to end a run whose process seems gone.
const LONG_ENOUGH: Duration = Duration::from_secs(3);

/// Only the command's own wall clock moves.
fn with_false_clock(command: &mut Command) -> &mut Command {
    let folders = fs::read_dir("/usr/lib").unwrap().flatten();
    let mut libraries = folders.map(|folder| folder.path().join("faketime/libfaketimeMT.so.1"));
    let settings = ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"];
    command.env("LD_PRELOAD", libraries.find(|library| library.exists()).unwrap());
    command.envs(settings.map(|name| (name, "1")))
}

#[test]
#[ignore = "needs root, StarPU and faketime"]
fn as_root_a_copier_is_live_while_it_reports_whether_its_clock_is_behind_or_ahead() {
    for offset in ["-3600", "+3600"] {
        let site = Site::new();
        let daemon = site.watch("watch.stale_after = '1s'");
        let job =
            Process::spawn(starpu::job("known-job", &site.traces).args(["5", "0", "1", "600"]));
        let mut copier = fxtail();
        copier.args(["watch", "--listen", "off", "--pid", &job.pid().to_string()]);
        with_false_clock(&mut copier).env("FAKETIME", offset).current_dir(site.beside(""));
        let mut copier = Process::spawn(&mut copier);
        daemon.wait_for_trace("a live silence", |run| {
            run["live"] == true
                && run["elapsed_seconds"].as_f64() > Some(2.0)
                && run["status"] == "running"
        });
        copier.stop(Signal::SIGKILL);
        daemon.wait_for_trace("stale", |run| run["live"] == false && run["status"] == "stale");
    }
}

#[test]
#[ignore = "needs faketime"]
fn a_step_of_the_wall_clock_neither_ends_a_run_nor_hides_a_new_one() {
    let (site, mut job) = (Site::new(), sleeper());
    let step = |seconds: &str| {
        fs::write(site.beside("draft"), seconds).unwrap();
        fs::rename(site.beside("draft"), site.beside("offset")).unwrap();
    };
    step("+0");
    let mut command = site.command("");
    with_false_clock(&mut command).env("FAKETIME_TIMESTAMP_FILE", site.beside("offset"));
    let daemon = Daemon::start(command.arg(&site.traces));
    let trace = Trace::small().of_process(job.pid());
    let mut writer = trace.begin(&site.path);
    daemon.reads(writer.flush(30));

    step("+7200");
    std::thread::sleep(LONG_ENOUGH);
    assert!(!daemon.logs().contains("aborted"), "{}", daemon.logs());
    let later = Trace::recorded("1.4.7-opencl");
    fs::create_dir(site.traces.join("later")).unwrap();
    later.write(&site.traces.join("later/trace"));
    daemon.ends(&later, "finished");

    step("-7200");
    job.stop(Signal::SIGKILL);
    daemon.ends(&trace.cut(writer.flushed), "aborted");
}

#[test]
#[ignore = "needs root and StarPU"]
fn as_root_a_job_in_a_pid_namespace_runs_until_it_is_killed() {
    let site = Site::new();
    let daemon = site.watch("");
    // As pid 1 it has the number of the host's init, and as pid 2 that of a kernel thread.
    let jobs = ["exec \"$@\"", "\"$@\"; true"].map(|script| {
        let folder = tempfile::tempdir_in(&site.traces).unwrap().keep();
        let inner = starpu::job("known-job", &folder);
        let mut command = clean_command("unshare");
        command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.args(["--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script, "sh"]);
        command.arg(inner.get_program()).args(["100000", "2000", "1"]);
        Process::spawn(command.env("STARPU_TRACE_BUFFER_SIZE", "1"))
    });
    for pid in [1, 2] {
        daemon.wait_for_trace("its first flush", |run| run["pid"] == pid);
    }
    let signal_all = |signal| {
        for job in &jobs {
            nix::sys::signal::killpg(nix::unistd::Pid::from_raw(job.pid() as i32), signal).unwrap();
        }
    };
    signal_all(Signal::SIGSTOP);
    std::thread::sleep(LONG_ENOUGH);
    assert!(!daemon.logs().contains("aborted"), "{}", daemon.logs());
    signal_all(Signal::SIGKILL);
    daemon.wait_for_metric("fxtail_runs", &[("status", "aborted")], 2.0);
}

#[test]
fn a_job_that_came_and_went_during_a_restart_of_either_kind_is_followed() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let (site, trace) = (Site::new(), Trace::small());
        trace.with_pid(1).write(&site.traces.join("old"));
        std::thread::sleep(Duration::from_millis(50));
        site.watch("").stop(signal);
        trace.write(&site.path);
        let daemon = site.watch("");
        daemon.ends(&trace, "finished");
        daemon.counts_refusals("old", 1);
    }
}

#[test]
fn the_shipped_configuration_leaves_other_nodes_jobs_to_their_own_service() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch(&fs::read_to_string(source("systemd/config.toml")).unwrap());
    trace.write(&site.traces.join("of another node"));
    let ours = trace.of_process(std::process::id());
    ours.write(&site.path);
    daemon.ends(&ours, "finished");
    daemon.counts_refusals("other_host", 1);
}

#[test]
fn a_run_is_published_with_the_time_at_which_it_turns_stale() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("watch.stale_after = '1h'");
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let before = now();
    let mut writer = trace.begin(&site.path);
    let stale_at = daemon.reads(writer.flush(50))["stale_at"].as_f64().unwrap();
    assert!((before - 1.0..now() + 1.0).contains(&(stale_at - 3600.0)));
    writer.finish();
    assert!(daemon.ends(&trace, "finished")["stale_at"].is_null());
}

#[test]
fn the_debug_log_says_why_a_file_was_taken_or_left_and_why_a_status_changed() {
    let (site, mut job) = (Site::new(), sleeper());
    let trace = Trace::small().of_process(job.pid());
    Trace::small().write(&site.traces.join("earlier"));
    let daemon = Daemon::start(site.command("").args(["--log", "debug"]).arg(&site.traces));
    daemon.reads(trace.begin(&site.path).flush(50));
    job.stop(Signal::SIGKILL);
    for line in [
        "earlier: left: old",
        "taken if it is StarPU's, since it has changed",
        "now running, since",
        "over, since its process is gone",
        "now aborted, since",
    ] {
        daemon.wait_for_log(line);
    }
}

#[test]
fn a_named_trace_stays_on_show_until_a_rerun_takes_its_path() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut command = site.command("watch.linger = '0s'");
    let daemon = Daemon::start(command.arg(&site.path));
    for pid in [1, 2] {
        trace.with_pid(pid).write(&site.path);
        wait_until("its end", || daemon.logs().matches("finished").count() == pid as usize);
        let shown = || daemon.traces().into_iter().filter(|run| run["is_past"] == false).collect();
        let shown: Vec<_> =
            wait_for("one run", || Some(shown()).filter(|it: &Vec<_>| it.len() == 1));
        assert_eq!(shown[0]["pid"], pid);
    }
}
