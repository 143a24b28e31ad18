//! Finding traces, and staying with them.

use std::fs;

use nix::sys::signal::Signal;

use support::site::{Following, Site, paje_of, sleeper};
use support::trace::Trace;
use support::{Daemon, Recording, pj_dump, recording_names, wait_until};

#[test]
fn every_recording_gives_the_paje_file_of_convert_and_its_own_figures() {
    let site = Site::new();
    let daemon = site.watch("watch.give_up_after = '0s'");
    let start = |(name, pid): (String, u32)| {
        let job = Recording::unpack(&name);
        let trace = Trace::parse(job.bytes()).with_pid(pid);
        trace.write(&site.traces.join(&name));
        (name, trace, job.expected()["traces"][0].take())
    };
    let runs: Vec<_> = recording_names().into_iter().zip(1..).map(start).collect();
    for (name, trace, expected) in runs {
        let is_cut_off = name.ends_with("killed") || name.ends_with("interrupted");

        let run = daemon.ends(&trace, if is_cut_off { "aborted" } else { "finished" });

        for key in ["events", "workers", "tasks_executed"] {
            assert!(expected.get(key).is_none_or(|value| *value == run[key]), "{name}: {key}");
        }
    }
}

#[test]
fn a_folder_and_its_subfolders_may_appear_later() {
    let (site, trace) = (Site::new(), Trace::small());
    fs::remove_dir(&site.traces).unwrap();
    let daemon = site.watch("");
    wait_until("a hint", || daemon.hints().contains("does not exist yet"));
    fs::create_dir_all(site.traces.join("job/step")).unwrap();
    let mut writer = trace.begin(&site.traces.join("job/step/any name"));
    assert_eq!(daemon.reads(writer.flush(30))["status"], "running");
    assert_eq!(daemon.hints(), "[]");
    daemon.reads(writer.flush(60));
    writer.finish();
    daemon.ends(&trace, "finished");
}

#[test]
#[ignore = "needs pj_dump"]
fn pj_dump_reads_the_file_after_every_flush() {
    let site = Site::new();
    let daemon = site.watch("");
    let mut writer = Trace::recorded("1.4.7-simulated-gpus").begin(&site.path);
    for percent in [20, 45, 70, 100] {
        let run = daemon.reads(writer.flush(percent));
        let length = || paje_of(&run).metadata().unwrap().len();
        wait_until("the lines", || length() as usize > writer.trace.paje().len() * percent / 200);
        // A copy that is taken in the middle of a write ends anywhere.
        wait_until("a quiet moment", || {
            let copied = fs::copy(paje_of(&run), site.beside("copy")).unwrap();
            daemon.traces()[0]["output"]["paje_bytes"] == copied
        });
        assert!(pj_dump(&site.beside("copy")).contains("State"));
    }
}

#[test]
fn a_named_file_may_appear_later_and_its_neighbours_are_left_alone() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = Daemon::start(site.command("").arg(&site.path));
    trace.with_pid(1).write(&site.traces.join("neighbour"));
    trace.write(&site.path);
    daemon.ends(&trace, "finished");
    assert_eq!(daemon.traces().len(), 1);
}

#[test]
fn the_default_is_where_starpu_writes() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = Daemon::start(site.command("").env("STARPU_FXT_PREFIX", &site.traces));
    trace.write(&site.path);
    daemon.ends(&trace, "finished");
}

#[test]
fn old_traces_are_left_alone_unless_named_alive_or_written_again() {
    let (site, trace, job) = (Site::new(), Trace::small(), sleeper());
    let (named, old, replaced) =
        (site.traces.join("named"), site.path.clone(), site.traces.join("replaced"));
    for (path, pid) in [(&named, 1), (&old, 2), (&replaced, 3)] {
        trace.with_pid(pid).write(path);
    }
    let mut alive = trace.of_process(job.pid()).begin(&site.traces.join("alive"));
    alive.flush(50);
    let daemon = Daemon::start(site.command("").arg(&site.traces).arg(&named));
    daemon.ends(&trace.with_pid(1), "finished");
    daemon.reads(&alive);
    assert_eq!(daemon.traces().len(), 2);

    fs::remove_file(&replaced).unwrap();
    for (path, pid) in [(&old, 4), (&replaced, 5)] {
        trace.with_pid(pid).write(path);
        daemon.ends(&trace.with_pid(pid), "finished");
    }
}

#[test]
fn while_nothing_appears_it_says_why_that_may_be() {
    let site = Site::new();
    Trace::small().write(&site.traces.join("old"));
    fs::write(&site.path, "no trace at all, though it has the name of one").unwrap();
    let daemon = site.watch("");
    for cause in ["not an FxT trace", "Old traces", "STARPU_FXT_TRACE=1", "without FxT", "flushed"]
    {
        wait_until(cause, || daemon.hints().contains(cause));
        daemon.wait_for_log(cause);
    }
}

#[test]
fn a_renamed_trace_stays_one_run() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("");
    let mut writer = trace.begin(&site.path);
    daemon.reads(writer.flush(30));
    let (renamed, outside) = (site.traces.join("prof_file_user_1"), site.beside("outside"));
    for (from, to) in [(&site.path, &renamed), (&renamed, &outside)] {
        fs::rename(from, to).unwrap();
        daemon.wait_for_trace("the new path", |run| run["path"] == to.to_str().unwrap());
    }
    writer.finish();
    daemon.ends(&trace, "finished");
    fs::rename(&outside, site.traces.join("kept")).unwrap();
    daemon.wait_for_trace("the last name", |run| run["file"] == "kept");
    assert_eq!((daemon.traces().len(), site.run_folders().len()), (1, 1));
}

#[test]
fn a_deleted_trace_is_followed_while_its_process_lives() {
    let (site, job) = (Site::new(), sleeper());
    let (trace, remote) = (Trace::small().of_process(job.pid()), Trace::small());
    let daemon = site.watch("");
    let (mut writer, mut remote_writer) =
        (trace.begin(&site.path), remote.begin(&site.traces.join("remote")));
    daemon.reads(writer.flush(30));
    daemon.reads(remote_writer.flush(30));
    fs::remove_dir_all(&site.traces).unwrap();
    daemon.ends(&remote.cut(remote.at(30)), "aborted");
    writer.finish();
    daemon.ends(&trace, "finished");
}

#[test]
fn silence_is_stale_and_never_a_stall() {
    let (site, mut job) = (Site::new(), sleeper());
    let trace = Trace::small().of_process(job.pid());
    let daemon = site.watch("watch.stale_after = '1s'\ndiagnoses.stalled_after = '500ms'\ndiagnoses.stuck_after = '500ms'");
    let mut writer = trace.begin(&site.path);
    let read = daemon.reads(writer.flush(50));
    let stale = daemon.wait_for_trace("stale", |run| run["status"] == "stale");
    assert_eq!((&stale["known_until"], &stale["live"]), (&read["known_until"], &false.into()));
    assert!(stale["diagnoses"].as_array().unwrap().iter().all(|found| found["critical"] == false));
    job.stop(Signal::SIGKILL);
    daemon.ends(&trace.cut(writer.flushed), "aborted");
}

#[test]
fn a_trace_that_grows_without_its_process_goes_on() {
    let (site, mut job) = (Site::new(), sleeper());
    let trace = Trace::small().of_process(job.pid());
    job.stop(Signal::SIGKILL);
    let daemon = site.watch("");
    let mut writer = trace.begin(&site.path);
    daemon.ends(&trace.cut(writer.flush(40).flushed), "aborted");
    daemon.reads(writer.flush(70));
    writer.finish();
    daemon.ends(&trace, "finished");
    assert_eq!((daemon.traces().len(), site.run_folders().len()), (1, 1));
    assert!(!site.run_folders()[0].join("paje.trace.kept-1").exists());
}

#[test]
fn other_hosts_can_be_left_alone() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = Daemon::start(site.command("").arg("--this-host-only").arg(&site.traces));
    trace.write(&site.traces.join("theirs"));
    let ours = trace.of_process(std::process::id());
    ours.write(&site.path);
    daemon.ends(&ours, "finished");
    daemon.counts_refusals("other_host", 1);
    assert_eq!(daemon.traces().len(), 1);
}

#[test]
fn an_ended_run_leaves_after_a_while_and_does_not_come_back() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("watch.linger = '1s'");
    trace.write(&site.path);
    daemon.wait_for_log("finished");
    wait_until("its leaving", || daemon.traces().is_empty());
    assert_eq!(daemon.metrics().sum("starpu_ready_tasks", &[]), None);
    assert_eq!(daemon.logs().matches("following").count(), 1);
}
