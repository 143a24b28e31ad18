//! Tail files, written here as docs/developers/stored-formats.md describes them.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use support::records::word;
use support::site::{Following, Site};
use support::trace::Trace;
use support::{Daemon, wait_until};

const SLOT_BYTES: u64 = 4088;

struct TailFile {
    path: std::path::PathBuf,
    file: File,
    state: Value,
    sequence: u64,
}

impl TailFile {
    fn create(site: &Site, trace: &Trace) -> TailFile {
        let (pid, first_time) = (trace.pid(), word(&trace.records, 0));
        let path = site.traces.join(format!("fxtail-node1-{pid}-{first_time}.tail"));
        let file = File::create(&path).unwrap();
        file.write_all_at(b"fxtail tail\n\x01\0\0\0", 0).unwrap();
        let state = json!({
            "host": "node1", "pid": pid, "first_time": first_time, "start_time": 1.7e9,
            "big_endian": false, "wide": true, "program": "solver", "user": "ada", "hpc_job": "77",
            "trace": "prof_file_user_0", "job": "recording", "start": 0, "end": 0,
        });
        let mut tail = TailFile { path, file, state, sequence: 0 };
        tail.look(0);
        tail.file.set_len(16 + 2 * SLOT_BYTES).unwrap();
        tail
    }

    /// Holds `records[start..end]`.
    fn copy(&mut self, records: &[u8], start: usize, end: usize) {
        if self.state["start"] != start {
            (self.state["start"], self.state["end"]) = (start.into(), start.into());
            self.look(0);
        }
        self.file.write_all_at(&records[start..end], 16 + 2 * SLOT_BYTES).unwrap();
        self.state["end"] = end.into();
        self.look(0);
    }

    /// The copier has seen the job so many seconds into the run.
    fn look(&mut self, seconds: u64) {
        let monotonic = self.state["first_time"].as_u64().unwrap() + seconds * 1_000_000_000;
        let wall = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        self.state["look"] = json!({"monotonic": monotonic, "wall": wall});
        let text = self.state.to_string();
        let checked =
            [&(text.len() as u32).to_le_bytes()[..], &self.sequence.to_le_bytes(), text.as_bytes()]
                .concat();
        let mut checksum = flate2::Crc::new();
        checksum.update(&checked);
        let slot = [&checksum.sum().to_le_bytes()[..], &checked].concat();
        self.file.write_all_at(&slot, 16 + self.sequence % 2 * SLOT_BYTES).unwrap();
        self.sequence += 1;
    }

    fn report(&mut self, job: &str) {
        self.state["job"] = job.into();
        self.look(0);
    }
}

#[track_caller]
fn reads_until(daemon: &Daemon, trace: &Trace, end: usize) -> Value {
    let events = trace.events_until(end);
    daemon.wait_for_trace("the copied records", |run| run["events"] == events)
}

#[test]
fn a_run_goes_from_its_tail_to_its_trace_and_back() {
    for names_the_trace in [false, true] {
        let (site, trace) = (Site::new(), Trace::small());
        let daemon = Daemon::start(site.command("").arg(if names_the_trace {
            &site.path
        } else {
            &site.traces
        }));
        let mut tail = TailFile::create(&site, &trace);
        tail.copy(&trace.records, 0, trace.at(30));
        let run = reads_until(&daemon, &trace, trace.at(30));
        assert_eq!(
            [&run["path"], &run["user"], &run["hpc_job"]],
            [site.path.to_str().unwrap(), "ada", "77"]
        );
        let mut writer = trace.begin(&site.path);
        tail.copy(&trace.records, writer.flush(40).flushed, trace.at(80));
        reads_until(&daemon, &trace, trace.at(80));
        writer.finish();
        tail.report("closed");
        assert_eq!(daemon.ends(&trace, "finished")["tail_mismatches"], 0);
        assert_eq!((daemon.traces().len(), site.run_folders().len()), (1, 1));
    }
}

#[test]
fn a_flush_that_differs_from_the_copy_wins() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("");
    let mut wrong = trace.records.clone();
    wrong[trace.at(20)] ^= 1;
    let mut tail = TailFile::create(&site, &trace);
    tail.copy(&wrong, 0, trace.at(50));
    reads_until(&daemon, &trace, trace.at(50));
    trace.write(&site.path);
    tail.report("closed");
    let run = daemon.ends(&trace, "finished");
    assert_eq!(
        (&run["tail_mismatches"], &run["events"]),
        (&1.into(), &trace.events_until(trace.len()).into())
    );
}

#[test]
fn a_killed_job_keeps_what_was_copied_across_a_restart() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut daemon = site.watch("");
    let mut tail = TailFile::create(&site, &trace);
    tail.copy(&trace.records, 0, trace.at(20));
    reads_until(&daemon, &trace, trace.at(20));
    daemon.stop(Signal::SIGTERM);
    tail.copy(&trace.records, 0, trace.at(60));
    tail.report("gone");
    site.watch("").ends(&trace.cut(trace.at(60)), "aborted");
    assert_eq!(site.run_folders().len(), 1);
}

#[test]
fn silence_counts_only_while_the_copier_vouches_for_it() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("watch.stale_after = '1s'");
    let mut tail = TailFile::create(&site, &trace);
    tail.copy(&trace.records, 0, trace.at(50));
    let is_critical = |run: &Value| run["diagnoses"][0]["critical"] == true;
    for cause_of_silence in ["stopped", "recording"] {
        tail.report("recording");
        wait_until("a stuck or stalled job", || {
            tail.look(600);
            daemon
                .traces()
                .iter()
                .any(|run| run["live"] == true && run["status"] == "running" && is_critical(run))
        });
        // A copier that is killed goes on saying "recording".
        tail.report(cause_of_silence);
        let run = daemon.wait_for_trace("stale", |run| run["status"] == "stale");
        assert!(!is_critical(&run) && run["live"] == false, "{run}");
        assert_eq!(run["elapsed_seconds"], 600.0);
    }
    // Another host's job is given up after hours, and not because it has no trace yet.
    let other = Trace::recorded("1.4.7-opencl");
    other.write(&site.traces.join("later"));
    daemon.wait_for_log("later: finished");
    assert_eq!(daemon.traces()[0]["status"], "stale");
    fs::remove_file(&tail.path).unwrap();
    daemon.ends(&trace.cut(trace.at(50)), "aborted");
}

#[test]
fn a_tail_of_a_newer_version_is_refused() {
    let site = Site::new();
    let daemon = site.watch("");
    fs::write(site.traces.join("fxtail-node1-1-1.tail"), b"fxtail tail\n\x02\0\0\0").unwrap();
    daemon.wait_for_log("a tail file of version 2");
}

#[test]
fn a_link_to_a_trace_leads_to_the_tail_beside_its_target() {
    let (site, trace) = (Site::new(), Trace::small());
    let flushed = trace.begin(&site.path).flush(30).flushed;
    let mut tail = TailFile::create(&site, &trace);
    tail.copy(&trace.records, flushed, trace.at(60));
    std::os::unix::fs::symlink(&site.path, site.beside("link")).unwrap();
    reads_until(&Daemon::start(site.command("").arg(site.beside("link"))), &trace, trace.at(60));
}
