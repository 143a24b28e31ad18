//! Files that are damaged, or no StarPU traces at all.

use serde_json::json;

use crate::{figures, summarise};
use support::synthetic::{ALL_CLASSES, MAIN, Trace};
use support::{Recording, damaged, fxtail};

#[test]
fn each_damaged_recording_gives_what_it_holds_and_says_why() {
    for (name, tasks, events, warning, cause) in [
        ("after-sigint", 0, 8, "trace: at offset 235", "Ctrl-C"),
        ("killed-in-flush", 2645, 99_913, "trace: at offset 4194579", "killed during a flush"),
        ("sigint-torn", 1057, 47_056, "trace: at offset 2097291", "interrupted"),
        ("two-writers", 50, 1805, "trace: at offset 80339", "two jobs"),
    ] {
        let outcome = summarise(&damaged(name), &[]);
        assert!(
            outcome.succeeded && outcome.stderr.contains(warning) && outcome.stderr.contains(cause),
            "{}",
            outcome.stderr
        );
        assert_eq!(
            [&outcome.figures["tasks_executed"], &outcome.figures["events"]],
            [tasks, events],
            "{name}"
        );
    }
}

fn run_tasks(trace: &mut Trace, jobs: std::ops::Range<u64>) {
    for job in jobs {
        trace.at(job).submit(job).start(job, 0, "work").add(0x5164, &[1000]).end(job, 0);
    }
}

#[test]
fn reading_goes_on_after_zeros_garbage_and_stale_records() {
    let mut first = Trace::new();
    first.worker(0x100, 0, true);
    run_tasks(&mut first, 1..2000);
    let mut stale = Trace::empty(false, true);
    run_tasks(&mut stale, 1..3);
    for (filler, cause) in [
        (vec![0; 4099], "zeros"),
        (vec![0xab; 101], "no records"),
        (stale.records, "earlier buffer"),
    ] {
        let mut trace =
            Trace { records: [first.records.clone(), filler.clone()].concat(), ..first };
        run_tasks(&mut trace, 2000..2100);
        let outcome = summarise(&trace.bytes(), &[]);
        assert_eq!(outcome.figures["tasks_executed"], 2099, "{cause}");
        assert_eq!(outcome.figures["anomalies"], json!({"damaged_bytes": filler.len()}));
        assert!(
            outcome.stderr.contains(cause) && outcome.stderr.contains("reading goes on"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn a_second_writers_records_are_not_this_jobs() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true);
    run_tasks(&mut trace, 1..51);
    trace.records.extend([0; 1001]);
    // The other job has the same worker and job numbers, but threads of its own.
    for job in 60..90 {
        trace.at(job).add(0x516e, &[2222]).submit(job).start(job, 0, "other").end(job, 0);
    }
    let outcome = summarise(&trace.bytes(), &[]);
    assert_eq!([&outcome.figures["tasks_executed"], &outcome.figures["tasks_submitted"]], [50, 50]);
    assert!(outcome.stderr.contains("another job's"), "{}", outcome.stderr);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let mut other = Trace::empty(false, true);
    other.add(0xffff, &[ALL_CLASSES, MAIN]).add(0x101, &[1]).add(0x5103, &[1]).add(0x201, &[]);
    let whole = Trace::new().bytes();
    for (bytes, message) in [
        (b"#!/bin/sh\necho this is no trace\n".to_vec(), "not an FxT trace"),
        (Vec::new(), "empty"),
        (whole[..100].to_vec(), "header is unfinished"),
        (Trace::new().with_blocks(0, 0x101), "kernel"),
        (Trace::new().with_blocks(1, 0x100), "kernel"),
        (other.bytes(), "other than StarPU"),
    ] {
        let outcome = summarise(&bytes, &[]);
        assert!(!outcome.succeeded && outcome.figures.is_null(), "{message}");
        assert!(
            outcome.stderr.contains("trace: ") && outcome.stderr.contains(message),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn a_trace_cut_anywhere_is_not_taken_for_another_programs() {
    let bytes = Recording::unpack("1.4.7-opencl").bytes();
    for length in (235..1200).step_by(41) {
        let outcome = summarise(&bytes[..length], &[]);
        assert!(
            outcome.succeeded && outcome.stderr.contains("short of the size"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn a_bad_file_does_not_stop_the_others() {
    let recording = Recording::unpack("1.4.7-opencl");
    let output = fxtail().args(["summary", "missing"]).args(&recording.traces).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("missing: "));
    assert!(String::from_utf8_lossy(&output.stdout).contains("vector_scal"));
}

#[test]
fn unknown_and_short_records_are_counted() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true).add(0x5abc, &[1]).add(0x5abc, &[]).add(0x5102, &[1]);
    let found = figures(&trace.bytes());
    assert_eq!(found["unknown_codes"], json!({"0x5abc": 2}));
    assert_eq!(found["anomalies"], json!({"unknown_records": 2, "malformed_records": 1}));
}

/// These are the ways in which FxT leaves a trace when threads of a real job abort together.
#[test]
fn records_behind_a_ruined_or_doubled_header_count_once_each() {
    for name in ["1.4.7-killed", "1.4.7-task-events-only"] {
        let sound = Recording::unpack(name).bytes();
        let (header, records) = sound.split_at(support::records::events_offset(&sound));
        let block = &header[header.len() - 16..];
        let ruined = [&(sound.len() as u64).to_le_bytes(), &header[8..]].concat();
        let cases: [(&[&[u8]], &str); 4] = [
            (&[&ruined, records], "header is ruined"),
            (&[header, block, records], "header is ruined"),
            (&[header, records, records], "repeat earlier records"),
            (&[&ruined, records, block, records], "repeat earlier records"),
        ];
        let expected = summarise(&sound, &[]).figures;
        for (parts, warning) in cases {
            let outcome = summarise(&parts.concat(), &[]);
            assert!(outcome.stderr.contains(warning), "{name}: {}", outcome.stderr);
            assert_eq!(outcome.figures["tasks"], expected["tasks"], "{name}: {warning}");
        }
    }
}

#[test]
fn a_later_buffer_that_is_written_twice_counts_once() {
    let mut trace = Trace::new();
    trace.worker(0x100, 0, true);
    let run_tasks = |trace: &mut Trace, jobs: std::ops::Range<u64>| {
        for job in jobs {
            trace.at(2 * job).submit(job).start(job, 0, "work").at(2 * job + 1).end(job, 0);
        }
    };
    run_tasks(&mut trace, 1..50);
    // The start and the end of a flush.
    let flushed = trace.add(0xfff5, &[]).add(0xfff4, &[]).records.len();
    // On a real clock, no two records have the same time.
    trace.at(99).add(0x5122, &[1, MAIN]);
    run_tasks(&mut trace, 50..80);
    trace.records.extend_from_within(flushed..);
    let outcome = summarise(&trace.bytes(), &[]);
    assert!(outcome.stderr.contains("repeat earlier records"), "{}", outcome.stderr);
    assert_eq!(outcome.figures["tasks_executed"], 79);
}
