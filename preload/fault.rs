//! Leaves a note of the thread that has crashed, when StarPU's signal handler ends the trace.
//!
//! The note is `.fxtail-fault-PID` in the trace's folder. The copier reads and removes it.

use core::ffi::c_int;

use crate::real::Real;
use crate::text::Text;
use crate::{c, folder};

/// SIGTRAP, SIGABRT and SIGSEGV, which StarPU catches.
const CAUGHT_FAULTS: [u64; 3] = [5, 6, 11];
const MOST_FRAMES: usize = 56;

static BACKTRACE: Real<extern "C" fn(*mut usize, c_int) -> c_int> = Real::new(c"backtrace");
static WORKER_ID: Real<extern "C" fn() -> c_int> = Real::new(c"starpu_worker_get_id");

/// StarPU starts. The first `backtrace` loads a library, which a signal handler must not.
pub fn prepare() {
    WORKER_ID.get();
    BACKTRACE.get().inspect(|backtrace| _ = backtrace(&mut 0, 1));
}

/// Does nothing outside the handler of a fault.
pub fn leave_note() {
    let (Some(signal), Some(prefix)) = (handled_fault(), folder::prefix()) else { return };
    let worker = WORKER_ID.found().map_or(-1, |id| id());
    let mut line = Text::EMPTY.and_number(signal).and(b" ").and_number((worker.max(-1) + 1) as u64);
    let mut addresses = [0; MOST_FRAMES];
    let count = BACKTRACE.found().map_or(0, |it| it(addresses.as_mut_ptr(), MOST_FRAMES as c_int));
    for &address in addresses.iter().take(count as usize) {
        line = line.and(b" ").and_number(address as u64);
    }
    let line = line.and(b"\n");
    let path = Text::of(prefix.to_bytes()).and(b"/.fxtail-fault-").and_number(c::getpid() as u64);
    let mut buffer = [0; 1024];
    // SAFETY: The paths are C strings, and no more bytes are read or written than there are.
    unsafe {
        let note = c::open(path.c().as_ptr(), c::CREATE_NEW, 0o600);
        c::write(note, line.bytes().as_ptr(), line.bytes().len());
        let maps = c::open(c"/proc/self/maps".as_ptr(), 0);
        while let count @ 1.. = c::read(maps, buffer.as_mut_ptr(), buffer.len()) {
            c::write(note, buffer.as_ptr(), count as usize);
        }
        c::close(maps);
        c::close(note);
    }
}

/// A handler runs with its own signal blocked. A thread that blocks them all is in none.
fn handled_fault() -> Option<u64> {
    let mut blocked = [0; 16];
    // SAFETY: It changes nothing, and writes one `sigset_t`.
    unsafe { c::sigprocmask(0, core::ptr::null(), &mut blocked) };
    let mut faults = CAUGHT_FAULTS.into_iter().filter(|signal| blocked[0] >> (signal - 1) & 1 != 0);
    faults.next().filter(|_| faults.next().is_none())
}
