//! A daemon that is stopped or killed, and started again.

use std::fs;
use std::time::Duration;

use nix::sys::signal::Signal;

use support::site::{Following, Site, assert_holds, paje_of};
use support::trace::Trace;
use support::{Daemon, wait_until};

const CHECKPOINTS: &str = "output.checkpoint_every = '300 kB'";

#[test]
fn sigkill_at_any_point_changes_no_byte() {
    let (site, trace) = (Site::new(), Trace::recorded("1.4.7-simulated-gpus"));
    let mut random = fastrand::Rng::with_seed(7);
    let mut daemon = site.watch(CHECKPOINTS);
    let mut writer = trace.begin(&site.path);
    for percent in (10..=100).step_by(10) {
        writer.flush(percent);
        std::thread::sleep(Duration::from_millis(random.u64(..300)));
        daemon.stop(Signal::SIGKILL);
        // A kill in the middle of a write leaves any part of it.
        for folder in site.run_folders() {
            if let Ok(paje) = fs::File::options().write(true).open(folder.join("paje.trace")) {
                paje.set_len(paje.metadata().unwrap().len().saturating_sub(random.u64(..200)))
                    .unwrap();
            }
        }
        daemon = site.watch(CHECKPOINTS);
    }
    daemon.ends(&trace, "finished");
    assert_eq!(site.run_folders().len(), 1);
    assert!(!site.run_folders()[0].join("paje.trace.kept-1").exists());
}

#[test]
fn a_clean_stop_ends_no_run() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let (site, trace) = (Site::new(), Trace::small());
        let mut daemon = site.watch("");
        let mut writer = trace.begin(&site.path);
        let run = daemon.reads(writer.flush(50));
        assert!(daemon.stop(signal).success());
        let written = fs::read(paje_of(&run)).unwrap();
        assert!(written.ends_with(b"\n") && trace.paje().starts_with(&written));
        // The job ends while no daemon runs.
        writer.finish();
        site.watch("").ends(&trace, "finished");
    }
}

#[test]
fn a_clean_stop_first_reads_what_has_arrived() {
    for is_followed in [false, true] {
        let (site, trace) = (Site::new(), Trace::small());
        let mut daemon = site.watch("");
        let writer = is_followed.then(|| {
            let mut writer = trace.begin(&site.path);
            daemon.reads(writer.flush(10));
            writer
        });
        daemon.signal(Signal::SIGSTOP);
        writer.unwrap_or_else(|| trace.begin(&site.path)).finish();
        daemon.signal(Signal::SIGTERM);
        assert!(daemon.stop(Signal::SIGCONT).success());
        assert_holds(&site.run_folders()[0].join("paje.trace"), trace.paje());
    }
}

#[test]
fn a_job_that_came_and_went_while_the_daemon_lay_killed_is_not_lost() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut daemon = site.watch("");
    site.let_daemon_look(&daemon);
    daemon.stop(Signal::SIGKILL);
    trace.write(&site.path);
    site.watch("").ends(&trace, "finished");
}

#[test]
fn a_finished_run_is_not_redone() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut daemon = site.watch("");
    trace.write(&site.path);
    let paje = paje_of(&daemon.ends(&trace, "finished"));
    let written = paje.metadata().unwrap().modified().unwrap();
    daemon.stop(Signal::SIGTERM);
    site.watch("").counts_refusals("old", 1);
    let named = Daemon::start(site.command("").arg(&site.path));
    assert_eq!(paje_of(&named.ends(&trace, "finished")), paje);
    assert_eq!(paje.metadata().unwrap().modified().unwrap(), written);
}

#[test]
fn output_of_other_options_or_another_version_is_kept() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut writer = trace.begin(&site.path);
    let mut kept = Vec::new();
    let changes =
        [("", ""), ("fxtail 0.1.0", "fxtail 0.0.1"), ("\"version\": 1", "\"version\": 2")];
    for ((ours, theirs), config) in changes.into_iter().zip(["watch.layout = '1.4'", "", ""]) {
        let mut daemon = Daemon::start(site.command(config).arg(&site.path));
        let paje = paje_of(&daemon.reads(writer.flush(30 + 10 * kept.len())));
        daemon.stop(Signal::SIGTERM);
        let manifest = paje.with_file_name("run.json");
        fs::write(&manifest, fs::read_to_string(&manifest).unwrap().replace(ours, theirs)).unwrap();
        kept.push((fs::read(&paje).unwrap(), paje));
    }
    writer.finish();
    let daemon = Daemon::start(site.command("").arg(&site.path));
    daemon.ends(&trace, "finished");
    daemon.wait_for_log("has version 2");
    assert_eq!(site.run_folders().len(), 4);
    kept.iter().for_each(|(bytes, paje)| assert_holds(paje, bytes));
}

#[test]
fn a_paje_file_that_differs_is_set_aside() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut daemon = site.watch("");
    let mut writer = trace.begin(&site.path);
    let paje = paje_of(&daemon.reads(writer.flush(50)));
    daemon.stop(Signal::SIGTERM);
    let mut edited = fs::read(&paje).unwrap();
    edited.splice(20_000..20_000, *b"# a note\n");
    fs::write(&paje, &edited).unwrap();
    writer.finish();
    site.watch("").ends(&trace, "finished");
    assert_holds(&paje.with_file_name("paje.trace.kept-1"), &edited);
}

#[test]
fn series_wait_until_the_replay_has_caught_up() {
    let (site, trace) = (Site::new(), Trace::recorded("1.4.7-simulated-gpus"));
    trace.write(&site.path);
    let daemon = Daemon::start(site.command("").arg(&site.path));
    wait_until("the series", || {
        let executed = daemon.metrics().sum("starpu_tasks_executed_total", &[]);
        executed.inspect(|&executed| assert_eq!(executed, 1540.0)).is_some()
    });
}

#[test]
fn two_daemons_never_write_one_file() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemons = [site.watch(""), site.watch("")];
    let mut writer = trace.begin(&site.path);
    writer.flush(50);
    daemons.iter().for_each(|daemon| drop(daemon.reads(&writer)));
    writer.finish();
    let [first, second] = daemons.map(|daemon| paje_of(&daemon.ends(&trace, "finished")));
    assert_ne!(first, second);
}

#[test]
fn a_hangup_stops_the_daemon_cleanly_unless_it_runs_under_nohup() {
    for (action, stops) in [("--default-signal=HUP", true), ("--ignore-signal=HUP", false)] {
        let (site, trace) = (Site::new(), Trace::small());
        let mut command = support::clean_command("env");
        command.args([action, *support::FXTAIL]).args(site.command("").get_args());
        let mut daemon = support::Daemon::start(command.arg(&site.traces));
        daemon.signal(Signal::SIGHUP);
        if stops {
            assert!(daemon.wait().success());
        } else {
            trace.write(&site.path);
            daemon.ends(&trace, "finished");
        }
    }
}
