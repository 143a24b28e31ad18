//! Kills a service that follows a real job's trace, and times the next one.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;

use crate::{count_in, program};
use support::records::{BLOCK_HEADER_BYTES, events_offset};
use support::{Daemon, clean_command, starpu, stdout_of};

/// A round of the job records about 14 MB.
const TASKS_PER_ROUND: u64 = 10_000;
const ROUNDS_PER_GIGABYTE: f64 = 72.0;
/// The service is killed this often, evenly over the second half of the trace.
const KILLS: u64 = 8;

pub fn measure() {
    let gigabytes: f64 = std::env::var("FXTAIL_BENCH_GB").map_or(10.0, |it| it.parse().unwrap());
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let rounds = (gigabytes * ROUNDS_PER_GIGABYTE) as usize;
    let steps = std::iter::repeat_n(format!("work={TASKS_PER_ROUND}"), rounds);
    stdout_of(starpu::job("steered-job", scratch.path()).arg("init").args(steps).arg("shutdown"));
    let path = starpu::trace(scratch.path(), 0);
    let trace = DeclaredTrace::open(&path);
    println!("A trace of {:.1} GB. After SIGKILL at:", trace.length as f64 / 1e9);
    println!("| GB | seconds to current figures | processor seconds | MB read | MB of memory |");
    println!("|---|---|---|---|---|");

    // Bytes past the declared size must not make the run seem to have died in a flush.
    let config = scratch.path().join("config.toml");
    std::fs::write(&config, "watch.stale_after = '1h'").unwrap();
    let serve = || {
        let mut command = clean_command(program());
        command.args(["watch", "--log", "debug", "--listen", "127.0.0.1:0", "--config"]);
        command.arg(&config).arg("--output");
        Daemon::start(command.arg(scratch.path().join("output")).arg(&path))
    };
    let mut daemon = None;
    for kill in 0..KILLS {
        // The last bytes are held back, so that the job seems to go on.
        let declared = trace.length / 2 + (trace.length / 2 - (1 << 20)) * kill / (KILLS - 1);
        trace.declare(declared);
        let mut killed = daemon.take().unwrap_or_else(serve);
        let events = catch_up(&killed, declared);
        killed.stop(Signal::SIGKILL);
        if kill == 0 {
            report_checkpoints(&killed.logs());
        }

        let start = Instant::now();
        let next = serve();
        assert_eq!(catch_up(&next, declared), events);
        let seconds = start.elapsed().as_secs_f64();
        let clock = clock_getcpuclockid(Pid::from_raw(next.pid() as i32)).unwrap();
        println!(
            "| {:.1} | {seconds:.2} | {:.2} | {:.0} | {:.0} |",
            declared as f64 / 1e9,
            Duration::from(clock_gettime(clock).unwrap()).as_secs_f64(),
            count_in(next.pid(), "io", "rchar:").unwrap() as f64 / 1e6,
            count_in(next.pid(), "status", "VmHWM:").unwrap() as f64 * 1024e-6,
        );
        daemon = Some(next);
    }
}

/// Waits until the service has decoded so many bytes, and returns their number of records.
fn catch_up(daemon: &Daemon, declared: u64) -> u64 {
    loop {
        let mut runs = daemon.traces().into_iter();
        let is_current = |run: &serde_json::Value| {
            run["storage"]["trace_bytes"] == declared
                && run["backlog_bytes"] == 0
                && run["caught_up"] == true
        };
        if let Some(run) = runs.find(is_current) {
            return run["events"].as_u64().unwrap();
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The service's own account, from the log line of its last checkpoint.
fn report_checkpoints(logs: &str) {
    let lines: Vec<_> =
        logs.lines().filter_map(|line| line.split_once(": a checkpoint of")).collect();
    let Some((_, last)) = lines.last() else { return };
    let numbers: Vec<f64> = last.split([' ', ';']).filter_map(|word| word.parse().ok()).collect();
    let [bytes, _, spent, decoding] = numbers[..] else { panic!("{last}") };
    println!(
        "({} checkpoints, the last of {:.2} MB, cost {:.2}% of {decoding:.1} s of decoding)",
        lines.len(),
        bytes / 1e6,
        100.0 * spent / decoding
    );
}

/// A finished trace that is made to look as it did while it grew: by the size in its header.
struct DeclaredTrace {
    file: File,
    size_offset: u64,
    length: u64,
}

impl DeclaredTrace {
    fn open(path: &Path) -> DeclaredTrace {
        let mut file = File::options().read(true).write(true).open(path).unwrap();
        let mut front = vec![0; 4096];
        file.read_exact(&mut front).unwrap();
        let events = events_offset(&front) as u64;
        // A service takes a run whose process is gone for ended, unless it is of another host.
        let host = nix::unistd::gethostname().unwrap().into_encoded_bytes();
        let uname = [b"Linux ", &host[..], b" "].concat();
        let at = front.windows(uname.len()).position(|bytes| bytes == uname).unwrap();
        file.write_all_at(b"_", at as u64 + 6).unwrap();
        let length = file.seek(SeekFrom::End(0)).unwrap() - events;
        DeclaredTrace { file, size_offset: events - BLOCK_HEADER_BYTES as u64, length }
    }

    fn declare(&self, bytes: u64) {
        let size = bytes + BLOCK_HEADER_BYTES as u64;
        self.file.write_all_at(&size.to_le_bytes(), self.size_offset).unwrap();
    }
}
