//! The stacks of a job's threads.
//!
//! `snapshot` copies each thread's registers and stack, and lets it go on. Only then does `unwind`
//! find the calls in the copy, and `names` their functions and lines.

mod names;
mod snapshot;
mod unwind;

use std::fs;

use super::modules::Module;
use crate::model::diagnosis::{Frame, StackGroup, merge_stacks};
use crate::os::process::{Process, Status};
pub use names::Names;

/// A job's entry carries these, so their size is bounded.
const MOST_GROUPS: usize = 32;
pub const MOST_FRAMES: usize = 48;
/// Where a worker of a StarPU that is part of the program waits for a task.
const IDLE_FUNCTIONS: [&str; 2] = ["_starpu_get_worker_task", "_starpu_get_multi_worker_task"];

/// All threads but the idle ones, merged. It is empty if a debugger has the process, or if we may not
/// look. It has to be called on a thread that ends soon afterwards.
pub fn stacks_of(process: &Process, names: &mut Names) -> Vec<StackGroup> {
    let is_free =
        Status::of(process.pid).is_ok_and(|status| status.field("TracerPid") == Some("0"));
    let (true, Ok(maps)) = (is_free, fs::read(process.file("maps"))) else { return Vec::new() };
    let threads = snapshot::take(process);
    let modules = Module::all_in(&maps);
    let file_of = |module: &Module| process.through_root(module.path);
    let mut unwinder = unwind::Unwinder::new(&modules, &file_of);
    let groups = threads.iter().filter_map(|thread| {
        let frames = names.frames(&unwinder.calls(thread), &modules, &file_of);
        (thread.is_main || !is_idle(&frames)).then_some(StackGroup {
            ranks: Vec::new(),
            threads: 1,
            frames,
        })
    });
    let mut groups = merge_stacks(groups);
    groups.truncate(MOST_GROUPS);
    groups
}

fn is_idle(frames: &[Frame]) -> bool {
    let functions = || frames.iter().filter_map(|frame| frame.function.as_deref());
    // A task that ends in a call to the runtime leaves no frame of its own.
    let is_in_task = functions().any(|name| name.starts_with("execute_job_on_"));
    functions().any(|name| IDLE_FUNCTIONS.contains(&name))
        || (!is_in_task && frames.iter().all(|frame| frame.is_runtime))
}
