//! What a long job costs: a restart on a large trace, the checkpoints, and disk and memory under
//! `--keep`. docs/performance.md has the figures.
//!
//! usage: cargo bench --bench restart [-- restart|keep]
//!
//! FXTAIL_BENCH_GB sets the size of the restarted trace (10), which needs half as much again for
//! its Paje file. FXTAIL names another build of the program.

mod keep;
mod restart;

use std::ffi::OsString;

fn program() -> OsString {
    std::env::var_os("FXTAIL").unwrap_or_else(|| (*support::FXTAIL).into())
}

/// A figure of /proc/PID/status or /proc/PID/io.
fn count_in(pid: u32, file: &str, name: &str) -> Option<u64> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

fn main() {
    let parts: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    if is_wanted("restart") {
        restart::measure();
    }
    if is_wanted("keep") {
        keep::measure();
    }
}
