//! Speed and memory, beside starpu_fxt_tool: `cargo bench --bench speed [-- SECTION...]`.
//!
//! It records its traces with the StarPU of the tests, in /dev/shm, and prints Markdown tables.
//! `$FXTAIL` names another binary to measure.

mod converters;
mod daemon;
mod measure;
mod scaling;

use std::path::Path;

type Section = fn(&Path);

const SECTIONS: [(&str, Section); 3] =
    [("converters", converters::run), ("scaling", scaling::run), ("daemon", daemon::run)];

fn main() {
    // `cargo test --all-targets` runs this too, on a debug build.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")).unwrap_or("");
    println!("{} cores{}", std::thread::available_parallelism().unwrap(), model.trim_start());
    for (name, run) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n## {name}\n");
            run(tempfile::tempdir_in("/dev/shm").unwrap().path());
        }
    }
}
