//! What goes wrong with trace files in ordinary use, while they are followed.

use std::fs;

use nix::sys::signal::Signal;

use support::Recording;
use support::site::{Following, Site, assert_holds, paje_of, sleeper};
use support::trace::Trace;

#[test]
fn bytes_past_the_size_count_once_the_killed_job_is_gone() {
    let (site, mut job) = (Site::new(), sleeper());
    let trace = Trace::small().of_process(job.pid());
    let daemon = site.watch("watch.stale_after = '500ms'");
    let mut writer = trace.begin(&site.path);
    writer.flush(40).append_until(trace.at(70) + 13);
    let events = trace.events_until(trace.at(40));
    daemon.wait_for_trace("the flush", |run| run["status"] == "stale" && run["events"] == events);
    job.stop(Signal::SIGKILL);
    let run = daemon.ends(&trace.cut(writer.flushed), "aborted");
    assert_eq!(run["events"], trace.events_until(writer.flushed));
    daemon.wait_for_log("killed during a flush");
}

#[test]
fn a_job_killed_in_its_first_flush_leaves_what_it_wrote() {
    let (site, mut job) = (Site::new(), sleeper());
    let trace = Trace::small().of_process(job.pid());
    let daemon = site.watch("");
    fs::write(site.traces.join("half a header"), &trace.bytes()[..100]).unwrap();
    trace.begin(&site.path).append_until(trace.at(30));
    job.stop(Signal::SIGKILL);
    daemon.ends(&trace.cut(trace.at(30)), "aborted");
    assert_eq!(daemon.traces().len(), 1);
}

#[test]
fn a_header_may_arrive_in_pieces() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("");
    for length in [0, 3, 19, 100, 230, 240] {
        fs::write(&site.path, &trace.bytes()[..length]).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(80));
    }
    trace.write(&site.path);
    daemon.ends(&trace, "finished");
    assert!(!daemon.logs().contains("WARN"), "{}", daemon.logs());
}

#[test]
fn damaged_traces_give_what_convert_gives() {
    let (site, mut job) = (Site::new(), sleeper());
    let daemon = site.watch("watch.give_up_after = '0s'");
    let names = ["killed-in-flush", "sigint-torn", "two-writers"];
    let traces = names.map(Trace::damaged);
    for (name, trace) in names.iter().zip(&traces) {
        fs::write(site.traces.join(name), trace.bytes()).unwrap();
    }
    // The disk filled in the middle of a record, and the job went on.
    let full = Trace::small().of_process(job.pid());
    let mut writer = full.begin(&site.path);
    writer.append_until(full.at(50) + 30);
    writer.declare(full.len());
    job.stop(Signal::SIGKILL);
    let statuses = ["aborted", "aborted", "finished", "aborted"];
    for (trace, status) in traces.iter().chain([&full.cut(writer.flushed)]).zip(statuses) {
        let run = daemon.ends(trace, status);
        assert!(run["warnings"].to_string().contains("at offset"), "{run}");
    }
}

#[test]
fn another_hosts_run_ends_when_its_trace_shows_that_nothing_follows() {
    let site = Site::new();
    let daemon = site.watch("watch.stale_after = '3s'");
    let cases = [
        (Trace::damaged("killed-in-flush"), "aborted", "past the size in the header"),
        (Trace::damaged("two-writers"), "finished", "two jobs wrote this file"),
        (Trace::recorded("1.2.11-cholesky"), "finished", ""),
        (Trace::recorded("1.3.10-cholesky"), "finished", ""),
    ];
    for (index, (trace, ..)) in cases.iter().enumerate() {
        fs::write(site.traces.join(index.to_string()), trace.bytes()).unwrap();
    }
    for (trace, status, warning) in cases {
        let run = daemon.ends(&trace, status);
        assert!(run["warnings"].to_string().contains(warning), "{run}");
    }
}

#[test]
fn the_stub_after_ctrl_c_does_not_replace_the_run() {
    let (site, stub) = (Site::new(), Trace::damaged("after-sigint"));
    let trace = Trace::recorded("1.4.7-interrupted").with_pid(stub.pid());
    let mut daemon = site.watch("");
    let mut writer = trace.begin(&site.path);
    daemon.reads(writer.flush(100));
    stub.write(&site.path);
    let run = daemon.ends(&trace, "aborted");
    daemon.wait_for_log("Ctrl-C");
    daemon.stop(Signal::SIGKILL);
    site.watch("").counts_refusals("stub", 1);
    assert_holds(&paje_of(&run), trace.paje());
    assert_eq!(site.run_folders().len(), 1);
}

#[test]
fn a_rerun_with_the_same_pid_and_second_is_another_run() {
    let (site, job) = (Site::new(), sleeper());
    let first = Trace::small().of_process(job.pid());
    let second = Trace::recorded("1.4.7-cholesky").of_process(job.pid());
    let daemon = site.watch("");
    let mut writer = first.begin(&site.path);
    daemon.reads(writer.flush(50));
    // Between two looks, the file is truncated and grows past its old length.
    daemon.signal(Signal::SIGSTOP);
    second.write(&site.path);
    daemon.signal(Signal::SIGCONT);
    daemon.ends(&first.cut(writer.flushed), "aborted");
    let run = daemon.ends(&second, "finished");
    let executed = daemon.metrics().sum("starpu_tasks_executed_total", &[]);
    assert_eq!(executed, run["tasks_executed"].as_f64());
}

#[test]
fn a_trace_that_is_truncated_and_written_again_is_not_doubled() {
    let (site, job) = (Site::new(), sleeper());
    let trace = Trace::small().of_process(job.pid());
    let daemon = site.watch("watch.stale_after = '300ms'");
    let read = daemon.reads(trace.begin(&site.path).flush(60));
    let mut again = trace.begin(&site.path);
    again.flush(20);
    let stale = daemon.wait_for_trace("stale", |run| run["status"] == "stale");
    assert_eq!(stale["events"], read["events"]);
    again.finish();
    assert_eq!(daemon.ends(&trace, "finished")["events"], trace.events_until(trace.len()));
    assert_eq!(site.run_folders().len(), 1);
}

#[test]
fn two_jobs_that_write_one_file_are_two_runs() {
    let site = Site::new();
    let (first, second) = (Trace::recorded("1.4.7-cholesky"), Trace::small());
    let daemon = site.watch("watch.give_up_after = '0s'");
    let mut first_writer = first.begin(&site.path);
    daemon.reads(first_writer.flush(80));
    let mut second_writer = second.begin(&site.path);
    daemon.reads(second_writer.flush(30));
    // The first job goes on at its own offset, beyond a hole that the second then fills in part.
    first_writer.finish();
    daemon.wait_for_log("two jobs wrote this file");
    second_writer.finish();
    daemon.ends(&first.cut(first.at(80)), "aborted");
    daemon.ends(&Trace::parse(fs::read(&site.path).unwrap()), "finished");
}

#[test]
fn a_rank_that_begins_as_rank_0_keeps_its_run() {
    let (site, job) = (Site::new(), Recording::unpack("1.4.7-mpi-cholesky"));
    let [zero, one] = [0, 1].map(|rank| Trace::parse(fs::read(&job.traces[rank]).unwrap()));
    let daemon = site.watch("");
    let mut writer = one.begin(&site.path);
    daemon.reads(writer.flush(10));
    fs::rename(&site.path, site.traces.join("prof_file_user_1")).unwrap();
    zero.write(&site.path);
    writer.finish();
    for (trace, rank) in [(zero, 0), (one, 1)] {
        let run = daemon.ends(&trace, "finished");
        assert_eq!(
            (&run["rank"], &run["file"]),
            (&rank.into(), &format!("prof_file_user_{rank}").into())
        );
    }
}

#[test]
fn zeros_at_the_end_wait_for_their_bytes() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("watch.stale_after = '500ms'");
    let mut writer = trace.begin(&site.path);
    writer.append_until(trace.at(40) + 28);
    writer.put(writer.flushed, &vec![0; trace.len() - writer.flushed]);
    writer.declare(trace.len());
    daemon.wait_for_trace("stale", |run| run["status"] == "stale" && run["events"] != 0);
    writer.finish();
    assert_eq!(daemon.ends(&trace, "finished")["warnings"], serde_json::json!([]));
}

#[test]
fn a_hole_that_is_filled_later_is_read_again() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("");
    let mut writer = trace.begin(&site.path);
    let hole = trace.at(30) + 5..trace.at(40);
    writer.append_until(trace.at(70));
    writer.put(hole.start, &vec![0; hole.len()]);
    writer.declare(writer.flushed);
    daemon.wait_for_log("skipped");
    writer.put(hole.start, &trace.records[hole]);
    daemon.reads(&writer);
    writer.finish();
    assert!(daemon.ends(&trace, "finished")["anomalies"]["damaged_bytes"].is_null());
}

#[test]
fn folders_may_be_removed_and_made_again_with_or_without_events() {
    for config in ["", "watch.notify = false"] {
        let (site, trace) = (Site::new(), Trace::small());
        let daemon = site.watch(config);
        for pid in [1, 2] {
            let mut writer = trace.with_pid(pid).begin(&site.path);
            daemon.reads(writer.flush(50));
            fs::remove_dir_all(&site.output).unwrap();
            writer.finish();
            daemon.ends(&writer.trace, "finished");
            fs::remove_dir_all(&site.traces).unwrap();
            fs::create_dir(&site.traces).unwrap();
        }
    }
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("");
    let mut kernel = trace.bytes();
    kernel[0x24] = 0;
    fs::write(site.traces.join("kernel"), kernel).unwrap();
    let mut other = trace.cut(trace.at(1));
    other.records.truncate(80);
    let record = [other.records[..8].to_vec(), vec![0; 8], 0x10_0001u64.to_le_bytes().into()];
    other.records.extend(record.concat().repeat(10));
    other.write(&site.traces.join("other"));
    daemon.wait_for_log("kernel: not followed: an FxT trace of the kernel");
    daemon.wait_for_log("other: not followed: an FxT trace of a program other than StarPU");
    assert!(daemon.traces().is_empty() && site.run_folders().is_empty());
}
