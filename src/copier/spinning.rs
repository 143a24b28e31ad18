//! Tells a worker that computes from one that spins while it waits for a task.
//!
//! The kernel's counters are the same for both, and only the address at which a thread runs differs.
//! To read that, the thread is stopped for some microseconds, as a sampling profiler does. So this is
//! used only while tracing is off, and everything else in the process is already waiting.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use procfs_core::FromRead;
use procfs_core::process::{MMapPath, MemoryMaps};

use crate::os::executor::{Executor, Task};
use crate::os::process::{Process, read_stat};

/// A thread spins if it is found this often in the runtime, and never in other code.
const LOOKS: usize = 8;
/// A thread that is found only in shared code this often may be copying memory for a task.
const MAX_TRIES: usize = 64;
/// For the thread to get away from where it was.
const LOOK_INTERVAL: Duration = Duration::from_micros(200);
/// Libraries in which a thread only waits for work or for a message.
const RUNTIME: [&str; 9] = [
    "libstarpu",
    "libfxt",
    "libmpi",
    "libopen-pal",
    "mca_",
    "libuc",
    "libfabric",
    "libpsm",
    "fxtail-",
];
/// Those that both the runtime and tasks call.
const SHARED: [&str; 5] = ["libc.so", "libc-", "libpthread", "ld-", "libm.so"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Code {
    Runtime,
    Shared,
    Other,
}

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

/// It waits for as long as a thread cannot be stopped.
fn do_all_spin(process: &Process, tids: &[u32], static_runtime: Option<Range<u64>>) -> bool {
    let Ok(maps) = MemoryMaps::from_file(process.file("maps")) else { return false };
    let code_at = |address: u64| {
        let map = maps.iter().find(|map| (map.address.0..map.address.1).contains(&address));
        match map.map(|map| &map.pathname) {
            _ if static_runtime.as_ref().is_some_and(|code| code.contains(&address)) => {
                Code::Runtime
            }
            Some(MMapPath::Path(path)) => code_of(path),
            Some(MMapPath::Vdso) => Code::Shared,
            _ => Code::Other,
        }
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

fn code_of(file: &Path) -> Code {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_among = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    match name.contains(".so") {
        true if is_among(&RUNTIME) => Code::Runtime,
        true if is_among(&SHARED) => Code::Shared,
        _ => Code::Other,
    }
}

/// Where a running thread is. `None` if it sleeps or has ended, or if it may not be stopped.
fn address_of(process: &Process, tid: u32) -> Option<u64> {
    let folder = process.file(&format!("task/{tid}"));
    // Stopping a thread that sleeps would end some calls early.
    if read_stat(&folder)?.state != 'R' {
        return None;
    }
    let tid = tid as libc::pid_t;
    // SAFETY: None of these requests touches our memory. nix's own `waitpid` and `detach` have no
    // names for the real-time signals.
    let request = |request, data: libc::c_int| unsafe {
        libc::ptrace(request, tid, 0_usize, data as usize) == 0
    };
    if !request(libc::PTRACE_SEIZE, 0) {
        return None;
    }
    request(libc::PTRACE_INTERRUPT, 0);
    let mut status = 0;
    // SAFETY: The call writes only the status.
    while unsafe { libc::waitpid(tid, &mut status, libc::__WALL) } != tid {
        if nix::errno::Errno::last() != nix::errno::Errno::EINTR {
            return None;
        }
    }
    // The last word is the address, whether or not the thread is in a system call.
    let call = std::fs::read_to_string(folder.join("syscall"));
    // A signal may have come first, and must still reach the thread.
    let is_signal = libc::WIFSTOPPED(status) && status >> 16 == 0;
    request(libc::PTRACE_DETACH, if is_signal { libc::WSTOPSIG(status) } else { 0 });
    u64::from_str_radix(call.ok()?.split_whitespace().last()?.strip_prefix("0x")?, 16).ok()
}
