//! A trace that `run` trims is still a trace.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::long_trace::{WORKERS, assert_same_totals, long_trace, summary_of, whole_summary};
use crate::mounts::Disk;
use crate::recorder::{BUFFER_BYTES, Recorder, bytes_on_disk, segments_in};
use support::site::{Following, Site, folder_of, paje_of};
use support::trace::{Trace, converted};
use support::{Daemon, clean_command, fxtail, pj_dump, stdout_of, wait_until};

const KEEP: [&str; 2] = ["--keep", "4MB"];
const KEEP_BYTES: u64 = 4_000_000;
const TASKS: u64 = 18_000;

/// A run of 8 MB that has ended under `--keep`, and what `run` said.
pub fn trimmed() -> (Recorder, Trace, String) {
    let trace = long_trace(TASKS);
    let mut recorder = Recorder::start(Site::new(), &KEEP);
    let site = &recorder.site;
    recorder.flush_until(&mut trace.begin(&recorder.trace), trace.len(), |_| {
        wait_until("the trimming", || {
            bytes_on_disk(&site.traces) + bytes_on_disk(&site.output) <= KEEP_BYTES
        });
    });
    let said = recorder.end();
    (recorder, trace, said)
}

fn base_of(trace: &Path) -> PathBuf {
    let mut files = trace.parent().unwrap().read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension() == Some("checkpoint".as_ref())).unwrap()
}

#[track_caller]
fn assert_is_trimmed_and_not_damaged(run: &Value) {
    assert!(run["storage"]["dropped_bytes"].as_u64().unwrap() > 0, "{}", run["storage"]);
    let warnings = run["warnings"].to_string();
    assert!(!warnings.contains("skipp") && !warnings.contains("offset"), "{warnings}");
}

/// The start and the worker of each execution that `pj_dump` finds.
fn executions(paje: &Path) -> Vec<(u64, String)> {
    let dump = pj_dump(paje).replace('"', "");
    let states = dump.lines().map(|line| line.split(", ").collect::<Vec<_>>());
    let mut found: Vec<_> = states
        .filter(|it| it[0] == "State" && it[2] == "Worker State")
        .filter(|it| ["first", "gemm", "trsm", "syrk"].contains(&it[7]))
        .map(|it| (it[3].parse::<f64>().unwrap().round() as u64, it[1].to_owned()))
        .collect();
    found.sort();
    found.dedup();
    found
}

/// These are the tasks from some point of the run to its end, each on its worker.
#[track_caller]
fn assert_is_the_end(executions: &[(u64, String)]) {
    let first = executions[0].0;
    let expected: Vec<_> =
        (first..=TASKS).map(|job| (job, format!("CPU{}", job % WORKERS))).collect();
    assert!(first > TASKS / 4 && first < TASKS - 1000, "{first}");
    assert!(executions == expected, "{} of {} from {first}", executions.len(), expected.len());
}

#[test]
#[ignore = "needs pj_dump"]
fn every_command_reads_a_trimmed_trace() {
    let (recorder, trace, said) = trimmed();
    let path = &recorder.trace;
    let whole = whole_summary(&trace);
    assert!(said.contains("dropped") && !said.contains("skipp"), "{said}");
    assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 2, "the trace and its base");

    let summary = summary_of(path);
    assert_same_totals(&summary, &whole);
    assert!(summary["warnings"].to_string().contains("were dropped"), "{}", summary["warnings"]);
    assert_eq!(summary["tasks"]["first"], 1);
    let of_all = stdout_of(fxtail().args(["summary", "--json"]).args([path, &base_of(path)]));
    assert_eq!(
        serde_json::from_str::<Value>(&of_all).unwrap()["traces"].as_array().unwrap().len(),
        1
    );

    let kept = recorder.site.beside("kept.trace");
    fs::write(&kept, converted(path)).unwrap();
    assert_is_the_end(&executions(&kept));

    let segments = segments_in(&recorder.site.run_folders()[0]);
    assert!(segments.len() > 1 && segments[segments.len() - 1].ends_with("paje.trace"));
    let mut in_segments: Vec<_> = segments.iter().flat_map(|path| executions(path)).collect();
    // A task that runs across a cut begins again in the next segment.
    in_segments.retain(|(start, worker)| *worker == format!("CPU{}", start % WORKERS));
    in_segments.dedup();
    assert_is_the_end(&in_segments);

    let late = Site::new();
    let service = Daemon::start(late.command("").arg(path));
    let run = service.wait_for_trace("the end", |run| run["output"]["state"] == "complete");
    assert_same_totals(&run, &whole);
    assert_is_trimmed_and_not_damaged(&run);
    service.wait_for_log("were dropped");
    assert!(fs::read(paje_of(&run)).unwrap() == fs::read(&kept).unwrap());
}

/// A checkpoint with the same head and right checksums, whose state is an empty list.
fn with_other_state(checkpoint: &[u8]) -> Vec<u8> {
    let head_bytes = u64::from_le_bytes(checkpoint[22..30].try_into().unwrap()) as usize;
    let state = zstd::encode_all(&[0x90][..], 1).unwrap();
    let mut edited = [&checkpoint[..58 + head_bytes], &state].concat();
    edited[34..42].copy_from_slice(&(state.len() as u64).to_le_bytes());
    edited[42..46].copy_from_slice(&crc32fast::hash(&state).to_le_bytes());
    edited
}

#[test]
fn a_trimmed_trace_may_be_packed_and_moved_but_needs_its_checkpoint() {
    let (recorder, trace, _) = trimmed();
    let base = base_of(&recorder.trace);
    let moved = recorder.site.beside("moved.zst");
    fs::write(&moved, zstd::encode_all(fs::File::open(&recorder.trace).unwrap(), 1).unwrap())
        .unwrap();
    let moved_base = moved.with_file_name(base.file_name().unwrap());
    fs::rename(&base, &moved_base).unwrap();
    assert_same_totals(&summary_of(&moved), &whole_summary(&trace));

    let name = base.file_name().unwrap().to_str().unwrap();
    let mut damaged = fs::read(&moved_base).unwrap();
    damaged.truncate(damaged.len() - 10);
    let senseless = with_other_state(&fs::read(&moved_base).unwrap());
    for contents in [None, Some(damaged), Some(senseless)] {
        contents.iter().for_each(|bytes| fs::write(&base, bytes).unwrap());
        let warnings = summary_of(&recorder.trace)["warnings"].to_string();
        assert!(warnings.contains("is trimmed") && warnings.contains(name), "{warnings}");
        assert!(!warnings.contains("interrupted"), "{warnings}");
    }
}

#[test]
fn a_service_that_the_hole_overtakes_goes_on_from_the_checkpoint() {
    let (trace, other) = (long_trace(TASKS), Site::new());
    let recorder = Recorder::start(Site::new(), &KEEP);
    let service = Daemon::start(other.command("").arg(&recorder.trace));
    let mut writer = trace.begin(&recorder.trace);
    recorder.flush_until(&mut writer, BUFFER_BYTES, drop);
    service.reads(&writer);
    service.signal(nix::sys::signal::Signal::SIGSTOP);
    recorder.flush_until(&mut writer, trace.at(70), drop);
    service.signal(nix::sys::signal::Signal::SIGCONT);
    recorder.flush_until(&mut writer, trace.len(), drop);
    let run = service.wait_for_trace("the end", |run| run["output"]["state"] == "complete");
    assert_same_totals(&run, &whole_summary(&trace));
    assert_is_trimmed_and_not_damaged(&run);
    assert!(segments_in(folder_of(&run)).len() > 1, "what it had written is kept");
}

#[test]
fn nothing_is_trimmed_without_keep_nor_by_a_service_nor_outside_the_folder() {
    let trace = long_trace(10_000);
    let mut plain = Recorder::start(Site::new(), &[]);
    trace.write(&plain.trace);
    let mut keeping = Recorder::start(Site::new(), &KEEP);
    let outside = keeping.site.beside("outside");
    let mut writer = trace.begin(&keeping.trace);
    keeping.flush_until(&mut writer, 100_000, drop);
    fs::rename(&keeping.trace, &outside).unwrap();
    writer.finish();
    let served = Site::new();
    let service = served.watch("output.min_free = '1000 PB'");
    trace.write(&served.path);
    service.wait_for_trace("the end", |run| run["status"] == "finished");
    plain.end();
    keeping.end();
    let mut whole = trace.bytes();
    whole.drain(..whole.len() - trace.len());
    for path in [&plain.trace, &outside, &served.path] {
        assert!(fs::read(path).unwrap().ends_with(&whole), "{path:?}");
    }
    assert_eq!(plain.trace.parent().unwrap().read_dir().unwrap().count(), 1);
    assert_eq!(segments_in(&plain.site.run_folders()[0]).len(), 1);
}

#[test]
#[ignore = "needs root"]
fn as_root_the_oldest_records_go_rather_than_fill_the_disk() {
    let (site, trace) = (Site::new(), long_trace(32_000));
    let _disk = Disk::in_memory(&site.traces, 14);
    let mut recorder = Recorder::start(site, &[]);
    let mut forecast = None;
    recorder.flush_until(&mut trace.begin(&recorder.trace), trace.len(), |run| {
        forecast = forecast.or(run["storage"]["full_in_seconds"].as_f64());
        wait_until("room for a flush", || bytes_on_disk(&recorder.site.traces) < 11 << 20);
    });
    // The run records 450 kB a second.
    assert!((20.0..32.0).contains(&forecast.unwrap()), "{forecast:?}");
    assert!(recorder.end().contains("the trace disk is nearly full"));
    assert!(bytes_on_disk(&recorder.trace) > 5 << 20, "no more is dropped than must be");
    assert_same_totals(&summary_of(&recorder.trace), &whole_summary(&trace));
}

#[test]
#[ignore = "needs root"]
fn as_root_a_full_trace_disk_is_named_as_that() {
    let (site, trace) = (Site::new(), Trace::recorded("1.4.7-cholesky"));
    let _disk = Disk::in_memory(&site.traces, 1);
    fs::write(site.beside("whole"), trace.bytes()).unwrap();
    assert!(
        !clean_command("cp")
            .arg(site.beside("whole"))
            .arg(&site.path)
            .output()
            .unwrap()
            .status
            .success()
    );
    let service = Daemon::start(site.command("watch.give_up_after = '0s'").arg(&site.path));
    let followed = service.wait_for_trace("the end", |run| run["status"] == "aborted");
    assert_eq!(followed["storage"]["is_full"], true);
    for run in [followed, summary_of(&site.path)] {
        let warnings = run["warnings"].to_string();
        assert!(
            warnings.contains("the trace disk is full") && !warnings.contains("two jobs"),
            "{warnings}"
        );
    }
}
