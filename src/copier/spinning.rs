//! Tells a worker that computes from one that spins while it waits for a task.
//!
//! The kernel's counters are the same for both, and only the address at which a thread runs differs.
//! To read that, the thread is stopped for some microseconds, as a sampling profiler does. So this is
//! used only while tracing is off, and everything else in the process is already waiting.

use std::ops::Range;
use std::time::Duration;

use super::modules::{Code, Module};
use crate::os::executor::{Executor, Task};
use crate::os::process::{HeldThread, Process, read_stat};

/// A thread spins if it is found this often in the runtime, and never in other code.
const LOOKS: usize = 8;
/// A thread that is found only in shared code this often may be copying memory for a task.
const MAX_TRIES: usize = 64;
/// For the thread to get away from where it was.
const LOOK_INTERVAL: Duration = Duration::from_micros(200);
pub struct SpinProbe {
    /// StarPU's code, if the program itself holds it.
    static_runtime: Option<Range<u64>>,
    /// The running threads, if the latest probe has found that they all spin.
    spinning: Vec<u32>,
    probe: Option<Task<Vec<u32>>>,
}

impl SpinProbe {
    pub fn new(static_runtime: Option<Range<u64>>) -> SpinProbe {
        SpinProbe { static_runtime, spinning: Vec::new(), probe: None }
    }

    pub fn spinning(&mut self) -> &[u32] {
        if let Some(probe) = self.probe.take_if(|probe| probe.is_over()) {
            self.spinning = probe.wait(Duration::ZERO).unwrap_or_default();
        }
        &self.spinning
    }

    /// Looks at these threads, unless a probe is under way. With `None`, the process is at work.
    pub fn start(&mut self, process: &Process, running: Option<Vec<u32>>) {
        let Some(tids) = running else {
            self.spinning.clear();
            self.probe = None;
            return;
        };
        let (process, static_runtime) = (process.clone(), self.static_runtime.clone());
        let probe =
            move || if do_all_spin(&process, &tids, static_runtime) { tids } else { Vec::new() };
        // Each has a thread of its own, whose end lets go of whatever it may still hold.
        self.probe.get_or_insert_with(|| Executor::new("probe").start((), probe));
    }
}

fn do_all_spin(process: &Process, tids: &[u32], static_runtime: Option<Range<u64>>) -> bool {
    let Ok(maps) = std::fs::read(process.file("maps")) else { return false };
    let modules = Module::all_in(&maps);
    let code_at = |address: u64| match &static_runtime {
        Some(code) if code.contains(&address) => Code::Runtime,
        _ => modules.iter().find(|module| module.holds(address)).map_or(Code::Other, Module::code),
    };
    let is_in_runtime = |tid: u32| {
        for _ in 0..MAX_TRIES {
            match address_of(process, tid).map_or(Code::Other, code_at) {
                Code::Shared => std::thread::sleep(LOOK_INTERVAL),
                code => return code == Code::Runtime,
            }
        }
        false
    };
    (0..LOOKS).all(|_| {
        std::thread::sleep(LOOK_INTERVAL);
        tids.iter().all(|&tid| is_in_runtime(tid))
    })
}

/// Where a running thread is. `None` if it sleeps or has ended, or if it may not be stopped.
fn address_of(process: &Process, tid: u32) -> Option<u64> {
    let folder = process.file(&format!("task/{tid}"));
    // Stopping a thread that sleeps would end some calls early.
    if read_stat(&folder)?.state != 'R' {
        return None;
    }
    let held = HeldThread::stop(tid)?;
    // The last word is the address, whether or not the thread is in a system call.
    let call = std::fs::read_to_string(folder.join("syscall"));
    drop(held);
    u64::from_str_radix(call.ok()?.split_whitespace().last()?.strip_prefix("0x")?, 16).ok()
}
