//! Runs a real job under `--keep`, and the same job ten times as long.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use crate::{count_in, program};
use support::{Process, clean_command, starpu};

const KEEP: &str = "100MB";
const BUFFER_MEBIBYTES: &str = "8";
const TASKS_PER_ROUND: u64 = 10_000;
const ROUNDS: usize = 25;

pub fn measure() {
    println!("Under --keep {KEEP}, with a buffer of {BUFFER_MEBIBYTES} MiB:");
    println!("| tasks | GB recorded | most MB on disk | MB left | MB of memory | MB of result |");
    println!("|---|---|---|---|---|---|");
    for rounds in [ROUNDS, 10 * ROUNDS] {
        let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut command = clean_command(program());
        command.args(["run", "--keep", KEEP, "--listen", "off", "--trace-dir", "traces", "--"]);
        command.arg(starpu::program("steered-job")).arg("init");
        command
            .args(std::iter::repeat_n(format!("work={TASKS_PER_ROUND}"), rounds))
            .arg("shutdown");
        starpu::environment(&mut command).env("STARPU_TRACE_BUFFER_SIZE", BUFFER_MEBIBYTES);
        let mut run = Process::spawn(command.current_dir(&scratch));
        let mut most_on_disk = 0;
        let mut most_memory = 0;
        while run.is_running() {
            most_on_disk = most_on_disk.max(bytes_on_disk(scratch.path()));
            most_memory = most_memory.max(memory_of_fxtail(run.pid()));
            std::thread::sleep(Duration::from_millis(20));
        }
        assert!(run.wait().success(), "{}", run.logs());

        let folders = scratch.path().join("fxtail-output").read_dir().unwrap().flatten();
        let folder = folders.map(|entry| entry.path()).find(|path| path.is_dir()).unwrap();
        let result: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.join("summary.json")).unwrap()).unwrap();
        assert_eq!(result["tasks_executed"], rounds as u64 * TASKS_PER_ROUND);
        let of_result =
            ["summary.json", "timeline.bin"].map(|name| bytes_on_disk(&folder.join(name)));
        println!(
            "| {} | {:.1} | {:.0} | {:.0} | {:.0} | {:.1} |",
            result["tasks_executed"],
            result["storage"]["trace_bytes"].as_f64().unwrap() / 1e9,
            most_on_disk as f64 / 1e6,
            bytes_on_disk(scratch.path()) as f64 / 1e6,
            most_memory as f64 / 1e6,
            of_result.iter().sum::<u64>() as f64 / 1e6,
        );
    }
}

fn bytes_on_disk(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| bytes_on_disk(&entry.path())).sum(),
        Err(_) => path.symlink_metadata().map_or(0, |found| found.blocks() * 512),
    }
}

/// The peak of `run` and of those of its children that are fxtail too.
fn memory_of_fxtail(pid: u32) -> u64 {
    let program_of = |pid: u32| std::fs::read_link(format!("/proc/{pid}/exe")).ok();
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
    let children = children.unwrap_or_default();
    let family = children.split_whitespace().filter_map(|child| child.parse().ok()).chain([pid]);
    let own = family.filter(|&member| program_of(member) == program_of(pid));
    own.filter_map(|member| count_in(member, "status", "VmHWM:")).sum::<u64>() * 1024
}
