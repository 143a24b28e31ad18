//! Both converters on real traces, and the two floors that no converter can go below.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::measure::{self, Cost};
use support::records::{events_offset, records};
use support::{clean_command, starpu, stdout_of};

/// The tools take turns, so that a slow spell of the machine hits both.
const ROUNDS: usize = 3;
const RUNS: usize = 2;
const CHUNK_BYTES: usize = 256 << 10;

/// The job, its arguments and its number of ranks.
const JOBS: [(&str, &[&str], usize); 4] = [
    ("known-job", &["300000", "0", "64"], 1),
    ("cholesky", &["90", "0"], 1),
    ("out-of-core", &["32", "64", "1000"], 1),
    ("mpi-cholesky", &["72", "0"], 4),
];

pub fn record(folder: &Path, name: &str, arguments: &[&str], ranks: usize) -> Vec<PathBuf> {
    let mut job =
        if ranks == 1 { starpu::job(name, folder) } else { starpu::mpi_job(name, ranks, folder) };
    stdout_of(job.env("TMPDIR", folder).args(arguments));
    (0..ranks).map(|rank| starpu::trace(folder, rank)).collect()
}

pub fn run(scratch: &Path) {
    for (name, arguments, ranks) in JOBS {
        let folder = tempfile::tempdir_in(scratch).unwrap();
        let traces = record(folder.path(), name, arguments, ranks);
        let ours = |one_core, arguments: &[&str]| {
            measure::command(scratch, RUNS, one_core, &measure::binary(), arguments, &traces)
        };
        let tool = starpu::tool("starpu_fxt_tool");
        let (input, output) = (
            traces.iter().map(|trace| size_of(trace)).sum::<u64>(),
            output_bytes(scratch, &traces),
        );
        let events: u64 = traces.iter().map(|trace| count_records(trace)).sum();
        let round = || {
            [
                ("starpu_fxt_tool", measure::command(scratch, 1, false, &tool, &["-i"], &traces)),
                ("`convert`, every output", ours(false, &["convert", "-i"])),
                ("`convert --only paje`", ours(false, &["convert", "--only", "paje", "-i"])),
                (
                    "`convert --only perfetto`",
                    ours(false, &["convert", "--only", "perfetto", "-i"]),
                ),
                ("`convert --only otf2`", ours(false, &["convert", "--only", "otf2", "-i"])),
                ("`convert --only parquet`", ours(false, &["convert", "--only", "parquet", "-i"])),
                ("the daemon catching up", measure::catching_up(scratch, RUNS, true, &traces)),
                ("`summary`, one core", ours(true, &["summary"])),
                (
                    "the daemon with Paje off, one core",
                    measure::catching_up(scratch, RUNS, false, &traces),
                ),
                (
                    "floor: stepping over the records",
                    floor(|| traces.iter().for_each(|trace| _ = count_records(trace))),
                ),
                ("floor: writing every output", floor(|| write_bytes(scratch, output))),
            ]
        };
        let rounds: [_; ROUNDS] = std::array::from_fn(|_| round());
        let best = |row: usize| {
            let mut costs = rounds.iter().map(|round| round[row].1);
            (rounds[0][row].0, measure::fastest(ROUNDS, || costs.next().unwrap()))
        };
        let (rows, reference) = ((0..rounds[0].len()).map(best), best(0).1);
        let millions = |count: u64| count as f64 / 1e6;
        println!(
            "`{name} {}`: {:.1} million events, {:.0} MB in, {:.0} MB out\n",
            arguments.join(" "),
            millions(events),
            millions(input),
            millions(output)
        );
        println!(
            "| Work | Seconds | Times as fast | CPU seconds | Peak MB |\n|---|---|---|---|---|"
        );
        for (work, cost) in rows {
            let peak =
                if cost.megabytes > 0.0 { format!("{:.0}", cost.megabytes) } else { String::new() };
            println!(
                "| {work} | {:.3} | {:.1} | {:.2} | {peak} |",
                cost.seconds,
                reference.seconds / cost.seconds,
                cost.cpu_seconds
            );
        }
        println!();
    }
}

fn size_of(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size_of(&entry.unwrap().path())).sum(),
        Err(_) => fs::metadata(path).unwrap().len(),
    }
}

fn output_bytes(scratch: &Path, traces: &[PathBuf]) -> u64 {
    let folder = tempfile::tempdir_in(scratch).unwrap();
    stdout_of(
        clean_command(measure::binary()).current_dir(&folder).args(["convert", "-i"]).args(traces),
    );
    size_of(folder.path())
}

fn floor(mut work: impl FnMut()) -> Cost {
    measure::fastest(RUNS, || {
        let start = Instant::now();
        work();
        let seconds = start.elapsed().as_secs_f64();
        Cost { seconds, cpu_seconds: seconds, ..Cost::default() }
    })
}

/// Reads a trace of this machine, and looks at nothing but each record's size.
fn count_records(trace: &Path) -> u64 {
    let (mut file, mut chunk) = (File::open(trace).unwrap(), vec![0; CHUNK_BYTES]);
    file.read_exact(&mut chunk[..12]).unwrap();
    let (mut offset, mut count) = (events_offset(&chunk) as u64, 0);
    loop {
        file.seek(SeekFrom::Start(offset)).unwrap();
        let (filled, mut at) = (file.read(&mut chunk).unwrap(), 0);
        for record in records(&chunk[..filled]) {
            (at, count) = (at + record.len(), count + 1);
        }
        if at == 0 {
            return count;
        }
        offset += at as u64;
    }
}

fn write_bytes(scratch: &Path, count: u64) {
    // Freeing the pages is not part of writing them.
    let (mut file, chunk) = (tempfile::tempfile_in(scratch).unwrap(), vec![b'x'; CHUNK_BYTES]);
    (0..count / CHUNK_BYTES as u64).for_each(|_| file.write_all(&chunk).unwrap());
    std::thread::spawn(move || drop(file));
}
