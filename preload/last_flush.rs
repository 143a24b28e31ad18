//! FxT's last flush, which StarPU asks for at its shutdown and in its signal handler.
//!
//! FxT guards it with no lock. Two threads that abort together would both write the header, a forked
//! child would write its stale copy, and the shutdown after a Ctrl-C would leave only a stub.

use core::ffi::{c_char, c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicUsize};

use crate::real::{self, Real};
use crate::{c, fault, thread_id};

/// For a flush that is under way, on a slow disk.
const FLUSH_MILLISECONDS: u32 = 60_000;
/// For the records that other threads have begun. The thread that has crashed may never end its own.
const RECORD_MILLISECONDS: u32 = 200;
/// Where glibc's mutex has the id of the thread that holds it.
const MUTEX_OWNER: usize = 2;

static END: Real<extern "C" fn(*const c_char) -> u64> = Real::new(c"fut_endup");

/// The process whose StarPU has started last.
static OWNER: AtomicI32 = AtomicI32::new(0);
/// One of the two below, or else the thread that is writing.
static WRITER: AtomicUsize = AtomicUsize::new(DONE);
const DUE: usize = 0;
const DONE: usize = 1;
static HAS_HAPPENED: AtomicBool = AtomicBool::new(false);

/// FxT's own, in the order of `expect`.
static VARIABLES: [AtomicPtr<c_void>; 5] = [const { AtomicPtr::new(null_mut()) }; 5];

/// StarPU starts. A signal handler cannot look anything up, so that is done now.
pub fn expect() {
    END.get();
    fault::prepare();
    thread_id::of_this_thread();
    let names =
        [c"fut_active", c"fut_flush_lock", c"fut_first_slot", c"fut_next_slot", c"fut_filled_slot"];
    for (variable, name) in VARIABLES.iter().zip(names) {
        variable.store(real::variable(name), SeqCst);
    }
    OWNER.store(c::getpid(), SeqCst);
    WRITER.store(DUE, SeqCst);
}

/// Whether StarPU has started, and its trace is not ended.
pub fn is_due() -> bool {
    WRITER.load(SeqCst) == DUE
}

pub fn has_happened() -> bool {
    HAS_HAPPENED.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn fut_endup(path: *const c_char) -> u64 {
    let Some(real) = END.get() else { return 0 };
    match OWNER.load(SeqCst) {
        0 => return real(path),
        owner if owner != c::getpid() => return 0,
        _ => {}
    }
    let fxt = Fxt::find();
    // A signal has interrupted this thread's own flush. What that has written so far is sound.
    if fxt.as_ref().is_some_and(Fxt::is_flushing_here) {
        return 0;
    }
    match WRITER.compare_exchange(DUE, c::pthread_self(), SeqCst, SeqCst) {
        Ok(_) => {
            fxt.inspect(Fxt::stop_recording);
            let outcome = real(path);
            // After the trace, since walking a ruined stack may crash again.
            fault::leave_note();
            HAS_HAPPENED.store(true, SeqCst);
            WRITER.store(DONE, SeqCst);
            outcome
        }
        // This thread may end the process when it returns.
        Err(writer) => {
            if writer != c::pthread_self() {
                c::wait_until(2 * FLUSH_MILLISECONDS, || WRITER.load(SeqCst) == DONE);
            }
            0
        }
    }
}

struct Fxt {
    active: *mut u32,
    flush_lock: *const c_int,
    /// The start of the buffer, the end of what is taken of it, and how much of that is written.
    slots: [*const usize; 3],
}

impl Fxt {
    fn find() -> Option<Fxt> {
        let addresses = VARIABLES.each_ref().map(|variable| variable.load(SeqCst));
        let [active, flush_lock, slots @ ..] = addresses;
        let slots = slots.map(|address| address.cast_const().cast());
        (!addresses.contains(&null_mut())).then_some(Fxt {
            active: active.cast(),
            flush_lock: flush_lock.cast(),
            slots,
        })
    }

    fn is_flushing_here(&self) -> bool {
        // SAFETY: It is a word of FxT's mutex.
        Some(unsafe { self.flush_lock.add(MUTEX_OWNER).read_volatile() })
            == thread_id::of_this_thread()
    }

    /// Lets the other threads finish what they are writing.
    fn stop_recording(&self) {
        // SAFETY: These are FxT's variables, which its own threads use in the same way.
        unsafe {
            self.active.write_volatile(0);
            let is_flushed = || self.flush_lock.read_volatile() == 0;
            c::wait_until(FLUSH_MILLISECONDS, is_flushed);
            c::wait_until(RECORD_MILLISECONDS, || {
                let [first, next, filled] = self.slots.map(|slot| slot.read_volatile());
                next.wrapping_sub(first) == filled
            });
            c::wait_until(FLUSH_MILLISECONDS, is_flushed);
        }
    }
}
