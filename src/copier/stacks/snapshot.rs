//! Copies the registers and the stack of each thread, one thread at a time.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use crate::os::process::{HeldThread, Process, read_stat};

const MOST_THREADS: usize = 1024;
/// The frames beyond this much of a stack are lost.
const STACK_BYTES: usize = 256 << 10;

pub struct ThreadSnapshot {
    pub is_main: bool,
    pub address: u64,
    pub stack_pointer: u64,
    /// Both are 0 for a thread that was not stopped.
    pub frame_pointer: u64,
    pub link_register: u64,
    /// From the stack pointer up.
    pub stack: Vec<u8>,
}

pub fn take(process: &Process) -> Vec<ThreadSnapshot> {
    let Ok(memory) = File::open(process.file("mem")) else { return Vec::new() };
    let tids = process.thread_ids().into_iter().take(MOST_THREADS);
    tids.filter_map(|tid| of_thread(process, tid, &memory)).collect()
}

fn of_thread(process: &Process, tid: u32, memory: &File) -> Option<ThreadSnapshot> {
    let folder = process.file(&format!("task/{tid}"));
    let mut stack = vec![0; STACK_BYTES];
    let call = fs::read_to_string(folder.join("syscall")).ok()?;
    let words: Vec<_> = call.split_whitespace().collect();
    let may_stop = match (read_stat(&folder)?.state, words.first()?.parse()) {
        ('R', _) | (_, Err(_)) => true,
        ('S', Ok(number)) => goes_on_after_a_stop(number),
        _ => false,
    };
    let held = may_stop.then(|| HeldThread::stop(tid)).flatten();
    let [address, stack_pointer, frame_pointer, link_register] = match (&held, &words[..]) {
        (Some(held), _) => places_in(&held.registers()?)?,
        // The kernel tells these two of a thread that sleeps.
        (None, [_, .., stack_pointer, address]) => [number(address)?, number(stack_pointer)?, 0, 0],
        (None, _) => return None,
    };
    let count = memory.read_at(&mut stack, stack_pointer).unwrap_or(0);
    drop(held);
    stack.truncate(count);
    stack.shrink_to_fit();
    let is_main = tid == process.pid;
    Some(ThreadSnapshot { is_main, address, stack_pointer, frame_pointer, link_register, stack })
}

fn number(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()
}

/// Other calls, such as `epoll_wait`, would return early with an error.
fn goes_on_after_a_stop(call: libc::c_long) -> bool {
    use libc::*;
    #[cfg(target_arch = "x86_64")]
    if [SYS_pause, SYS_poll, SYS_select].contains(&call) {
        return true;
    }
    [
        SYS_futex,
        SYS_nanosleep,
        SYS_clock_nanosleep,
        SYS_ppoll,
        SYS_pselect6,
        SYS_rt_sigsuspend,
        SYS_wait4,
        SYS_waitid,
    ]
    .contains(&call)
}

/// The address, the stack pointer, the frame pointer and the link register.
fn places_in(registers: &[u64; 64]) -> Option<[u64; 4]> {
    match std::env::consts::ARCH {
        "x86_64" => Some([registers[16], registers[19], registers[4], 0]),
        "aarch64" => Some([registers[32], registers[31], registers[29], registers[30]]),
        _ => None,
    }
}
