//! Both converters on real traces, each beside its floor: the time that its bytes alone take.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::measure::{self, Cost, size_of};
use support::{starpu, stdout_of};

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
            ]
        };
        let rounds: [_; ROUNDS] = std::array::from_fn(|_| round());
        let best = |row: usize| {
            let mut costs = rounds.iter().map(|round| round[row].1);
            (rounds[0][row].0, measure::fastest(ROUNDS, || costs.next().unwrap()))
        };
        let (rows, reference) = ((0..rounds[0].len()).map(best), best(0).1);
        let megabytes = |bytes: u64| bytes as f64 / 1e6;
        let input = megabytes(traces.iter().map(|trace| size_of(trace)).sum());
        println!("`{name} {}`: {input:.0} MB in\n", arguments.join(" "));
        println!("| Work | Seconds | Times as fast | Floor | CPU seconds | Peak MB | MB out |");
        println!("|---|---|---|---|---|---|---|");
        for (work, cost) in rows {
            println!(
                "| {work} | {:.3} | {:.1} | {:.3} | {:.2} | {:.0} | {:.0} |",
                cost.seconds,
                reference.seconds / cost.seconds,
                floor(scratch, &traces, cost.written_bytes),
                cost.cpu_seconds,
                cost.megabytes,
                megabytes(cost.written_bytes),
            );
        }
        println!();
    }
}

/// The seconds in which one thread reads the traces and writes so many bytes, with no work between.
fn floor(scratch: &Path, traces: &[PathBuf], written_bytes: u64) -> f64 {
    #[repr(align(4096))]
    struct Chunk([u8; CHUNK_BYTES]);
    let chunk = &mut Box::new(Chunk([0; CHUNK_BYTES])).0;
    let once = || {
        let (mut output, start) = (tempfile::tempfile_in(scratch).unwrap(), Instant::now());
        for trace in traces {
            let mut input = File::open(trace).unwrap();
            while input.read(chunk).unwrap() > 0 {}
        }
        (0..written_bytes / CHUNK_BYTES as u64).for_each(|_| output.write_all(chunk).unwrap());
        Cost { seconds: start.elapsed().as_secs_f64(), ..Cost::default() }
    };
    measure::fastest(RUNS, once).seconds
}
