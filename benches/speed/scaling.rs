//! How time and memory grow with the trace, with pending tasks and with open transfers.

use std::path::Path;

use crate::converters::{count_records, record};
use crate::measure::{self, Cost};
use crate::synthetic::{MAIN, Trace};

const RUNS: usize = 2;

pub fn run(scratch: &Path) {
    println!("| Work | Size | ns per event | Peak MB |\n|---|---|---|---|");
    let row = |work: &str, size: u64, trace: &Path, cost: Cost| {
        println!(
            "| {work} | {size} | {:.0} | {:.0} |",
            cost.seconds * 1e9 / count_records(trace) as f64,
            cost.megabytes
        );
    };
    for tasks in [300_000, 3_000_000] {
        let folder = tempfile::tempdir_in(scratch).unwrap();
        let traces = record(folder.path(), "known-job", &[&tasks.to_string(), "0", "64"], 1);
        row(
            "the daemon, by tasks in `known-job`",
            tasks,
            &traces[0],
            measure::catching_up(scratch, RUNS, true, &traces),
        );
    }
    let traces = [scratch.join("trace")];
    type Build = fn(&mut Trace, u64);
    let cases: [(&str, Build, u64); 2] = [
        ("`convert`, by tasks pending", all_pending, 1_000_000),
        ("`convert`, by transfers open", all_open, 100_000),
    ];
    for (work, build, largest) in cases {
        for size in [largest / 10, largest] {
            let mut trace = Trace::new();
            build(trace.worker(0x100, 0, true), size);
            std::fs::write(&traces[0], trace.bytes()).unwrap();
            row(
                work,
                size,
                &traces[0],
                measure::command(
                    scratch,
                    RUNS,
                    false,
                    &measure::binary(),
                    &["convert", "-i"],
                    &traces,
                ),
            );
        }
    }
}

/// Every task is submitted, with a dependency, before the first one runs.
fn all_pending(trace: &mut Trace, tasks: u64) {
    for job in 1..=tasks {
        trace.now += 1000;
        trace.submit(job).text(0x5113, &[job.saturating_sub(64), job, 0, 1], "task");
    }
    for job in 1..=tasks {
        trace.start(job, 0, "work").now += 1000;
        trace.end(job, 0);
    }
}

/// A million transfers, of which this many are open at any time.
fn all_open(trace: &mut Trace, open: u64) {
    const TRANSFERS: u64 = 1_000_000;
    trace.add(0x5122, &[1, MAIN]);
    for id in 1..=TRANSFERS + open {
        trace.now += 1000;
        if id <= TRANSFERS {
            trace.add(0x5133, &[0, 1, 4096, id, 0, 0]);
        }
        if id > open {
            trace.add(0x5134, &[0, 1, 4096, id - open, 0]);
        }
    }
}
