//! The folder in which `run` would keep a job's traces: its room, and whether it can be trimmed.

use std::path::{Path, PathBuf};

use nix::sys::statfs::{TMPFS_MAGIC, statfs};

use super::{Checked, folders};
use crate::launch::{buffer_bytes, trace_parent};
use crate::os::disk;
use crate::text::bytes;

/// What a task usually adds to a trace.
const BYTES_PER_TASK: u64 = 2000;
const CHOOSE_ANOTHER: &str = "choose another folder with `run --trace-dir` or FXTAIL_TRACE_DIR";

pub fn check(trace_dir: Option<PathBuf>) -> Vec<Checked> {
    let (folder, _) = trace_parent(trace_dir);
    let shown = folder.display();
    match folders::try_writing(&folder).and_then(|()| folders::nearest_existing(&folder)) {
        Ok(existing) => vec![check_room(&folder, &existing), check_trimming(&folder, &existing)],
        Err(error) => {
            let fact = format!("`run` cannot keep traces in {shown}: {error}");
            vec![Checked::failure("run", fact, CHOOSE_ANOTHER)]
        }
    }
}

fn check_room(folder: &Path, existing: &Path) -> Checked {
    let place = format!("`run` keeps traces in {}", folder.display());
    let Some((free, _)) = disk::space(existing) else {
        return Checked::fine("run", format!("{place}, whose disk does not tell its room"));
    };
    let tasks = match free / BYTES_PER_TASK {
        count @ 10_000_000.. => format!("{} million", count / 1_000_000),
        count => format!("{} thousand", count / 1000),
    };
    let fact = format!("{place}, with {} free: room for about {tasks} tasks", bytes(free));
    // A flush takes one buffer, and the tail file another.
    if free < 2 * buffer_bytes() {
        let fact = format!("{fact}, and less than two trace buffers of {}", bytes(buffer_bytes()));
        Checked::warning(
            "run",
            fact,
            format!("lower STARPU_TRACE_BUFFER_SIZE, or {CHOOSE_ANOTHER}"),
        )
    } else if statfs(existing).is_ok_and(|disk| disk.filesystem_type() == TMPFS_MAGIC) {
        let fact = format!("{fact}; it lies in memory, which the job then lacks");
        Checked::warning("run", fact, format!("give `run` --keep SIZE, or {CHOOSE_ANOTHER}"))
    } else {
        Checked::fine("run", fact)
    }
}

fn check_trimming(folder: &Path, existing: &Path) -> Checked {
    let shown = folder.display();
    match disk::can_punch_holes(existing) {
        Ok(()) => Checked::fine("run", format!("traces in {shown} can be trimmed, for --keep")),
        Err(error) => Checked::warning(
            "run",
            format!("traces in {shown} cannot be trimmed, since holes cannot be punched: {error}"),
            format!("for long jobs, {CHOOSE_ANOTHER}"),
        ),
    }
}
