//! How time and memory grow with a trace of each format, with pending tasks and with open transfers.

use std::path::{Path, PathBuf};

use crate::converters::record;
use crate::measure::{self, Cost};
use support::synthetic::{MAIN, Trace};
use support::{clean_command, stdout_of};

const RUNS: usize = 1;
/// Reads a trace of StarPU as any program's.
const TASKS_AS_STATES: &str = r#"version = 1
thread = "last"
[events]
0x5103 = { push = "task", pop = true }
"#;

pub fn run(scratch: &Path) {
    println!("| Work | Size | Seconds | Peak MB |\n|---|---|---|---|");
    let row = |work: &str, size: u64, cost: Cost| {
        println!("| {work} | {size} | {:.2} | {:.0} |", cost.seconds, cost.megabytes);
    };
    let ours = |arguments: &[&str], traces: &[PathBuf]| {
        measure::command(scratch, RUNS, false, &measure::binary(), arguments, traces)
    };
    for tasks in [300_000, 3_000_000] {
        let folder = tempfile::tempdir_in(scratch).unwrap();
        let traces = record(folder.path(), "known-job", &[&tasks.to_string(), "0", "64"], 1);
        row("the daemon, by tasks", tasks, measure::catching_up(scratch, RUNS, true, &traces));
        row("`summary`, by tasks", tasks, ours(&["summary"], &traces));
        for format in ["perfetto", "otf2", "csv", "parquet"] {
            let cost = ours(&["convert", "--only", format, "-i"], &traces);
            row(&format!("`convert --only {format}`, by tasks"), tasks, cost);
        }

        let mut convert = clean_command(measure::binary());
        convert.current_dir(&folder).args(["convert", "--only", "otf2", "-i"]);
        stdout_of(convert.args(&traces));
        let archive = [folder.path().join("otf2/traces.otf2")];
        row("OTF2 to Paje, by tasks", tasks, ours(&["convert", "-i"], &archive));
        let map = folder.path().join("map.toml");
        std::fs::write(&map, TASKS_AS_STATES).unwrap();
        let cost = ours(&["convert", "--map", map.to_str().unwrap(), "-i"], &traces);
        row("mapped FxT to Paje, by tasks", tasks, cost);
        let ranks = [0, 1].map(|rank| write_rastro(folder.path(), rank, tasks));
        row("rastro to Paje, by messages", tasks, ours(&["convert", "-i"], &ranks));
    }
    for (job, arguments) in
        [("known-job", &["1000000", "0", "64"][..]), ("cholesky", &["181", "0"])]
    {
        let folder = tempfile::tempdir_in(scratch).unwrap();
        let traces = record(folder.path(), job, arguments, 1);
        for words in [&["predict"][..], &["predict", "--workers", "16"]] {
            row(&format!("`{}`, {job}", words.join(" ")), 1_000_000, ours(words, &traces));
        }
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
            row(work, size, ours(&["convert", "-i"], &traces));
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

/// Rank 0 sends every message to rank 1, each from within a call.
fn write_rastro(folder: &Path, rank: u32, messages: u64) -> PathBuf {
    const LAST_DESCRIPTOR: u32 = 1 << 17;
    let wide = |number: u64| [number as u32, (number >> 32) as u32];
    let mut words = vec![0xffff_4410];
    words.extend([1_700_000_000, 1_000_000_000, 0, rank.into(), 0].map(wide).as_flattened());
    words.push(u32::from_ne_bytes(*b"n1\0\0"));
    let mut ticks = u64::from(rank) * 500;
    let mut add = |kind: u32, types: u32, fields: &[u32]| {
        ticks += 1000;
        words.push(kind << 18 | LAST_DESCRIPTOR | types);
        words.extend(wide(ticks).iter().chain(fields));
    };
    add(1000, 0, &[]);
    for serial in 0..messages as u32 {
        let call = if rank == 0 { 161 } else { 155 };
        add(call, 0, &[]);
        match rank {
            0 => add(5000, 0x4770, &[serial, 0, 1, 64]),
            _ => add(5001, 0x7000, &[0]),
        }
        add(call + 1, 0, &[]);
    }
    add(0x3ffe, 0, &[]);
    let path = folder.join(format!("rastro-{rank}-0.rst"));
    std::fs::write(&path, Vec::from_iter(words.into_iter().flat_map(u32::to_ne_bytes))).unwrap();
    path
}
