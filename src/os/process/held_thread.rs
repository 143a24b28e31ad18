//! Stops one thread of another process for a moment, as a sampling profiler does.
//!
//! It is used on a thread of its own, whose end lets go of whatever could not be stopped in time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::os::{clock, timeouts};

const LOOK_INTERVAL: Duration = Duration::from_micros(20);

/// A thread that was let go may wait this long for a core, before it is back in its call.
const RETURN_NANOSECONDS: u64 = 500_000_000;
const MOST_REMEMBERED: usize = 1 << 16;

/// When each thread was last stopped or let go, on the monotonic clock.
static LAST_HELD: Mutex<BTreeMap<u32, u64>> = Mutex::new(BTreeMap::new());

/// Whether we may have made this thread run since then. A stop wakes a thread that sleeps.
pub(super) fn was_woken_since(tid: u32, time: u64) -> bool {
    LAST_HELD.lock().get(&tid).is_some_and(|held| held + RETURN_NANOSECONDS >= time)
}

fn note_held(tid: libc::pid_t) {
    let mut held = LAST_HELD.lock();
    if held.len() >= MOST_REMEMBERED {
        held.clear();
    }
    held.insert(tid as u32, clock::monotonic_now());
}

/// The thread goes on when this is dropped.
pub struct HeldThread {
    tid: libc::pid_t,
    /// A signal that came before our stop, and must still reach the thread.
    signal: libc::c_int,
}

impl HeldThread {
    /// `None` if it has ended, or may not be stopped, as when a debugger has it.
    pub fn stop(tid: u32) -> Option<HeldThread> {
        let tid = tid as libc::pid_t;
        note_held(tid);
        // SAFETY: Only the last request touches our memory, and fills in a `siginfo_t`.
        unsafe {
            if libc::ptrace(libc::PTRACE_SEIZE, tid, 0_usize, 0_usize) != 0 {
                return None;
            }
            libc::ptrace(libc::PTRACE_INTERRUPT, tid, 0_usize, 0_usize);
            // `waitpid` would not do: the thread that waits for the job may get the news first.
            let began = Instant::now();
            let mut stop: libc::siginfo_t = std::mem::zeroed();
            while libc::ptrace(libc::PTRACE_GETSIGINFO, tid, 0_usize, &mut stop) != 0 {
                if began.elapsed() > timeouts::THREAD_STOP {
                    return None;
                }
                std::thread::sleep(LOOK_INTERVAL);
            }
            let is_ours = stop.si_code >> 8 == libc::PTRACE_EVENT_STOP;
            Some(HeldThread { tid, signal: if is_ours { 0 } else { stop.si_signo } })
        }
    }

    /// The general registers, in the order of the kernel's `user_regs_struct`.
    pub fn registers(&self) -> Option<[u64; 64]> {
        let mut registers = [0; 64];
        let mut room = libc::iovec {
            iov_base: registers.as_mut_ptr().cast(),
            iov_len: size_of_val(&registers),
        };
        // SAFETY: The kernel writes no more than `room` allows.
        let outcome = unsafe {
            libc::ptrace(libc::PTRACE_GETREGSET, self.tid, libc::NT_PRSTATUS as usize, &mut room)
        };
        (outcome == 0).then_some(registers)
    }
}

impl Drop for HeldThread {
    fn drop(&mut self) {
        // SAFETY: The request touches none of our memory.
        unsafe { libc::ptrace(libc::PTRACE_DETACH, self.tid, 0_usize, self.signal as usize) };
        note_held(self.tid);
    }
}
