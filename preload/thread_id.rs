//! StarPU asks the kernel for its thread's id for nearly every record, which is most of the cost
//! of tracing. The C library has that id at hand, and renews it after a `fork`.

use core::ffi::{c_int, c_long};
use core::sync::atomic::{AtomicU8, Ordering};

use crate::c;
use crate::real::Real;

static STARPUS_ID: Real<extern "C" fn() -> c_long> = Real::new(c"_starpu_gettid");
static CLOCK_OF: Real<extern "C" fn(usize, &mut c_int) -> c_int> =
    Real::new(c"pthread_getcpuclockid");

const UNTESTED: u8 = 0;
const SAME: u8 = 1;
/// Under SimGrid, StarPU's id is that of an actor.
const DIFFERENT: u8 = 2;
static COMPARISON: AtomicU8 = AtomicU8::new(UNTESTED);

/// The number of a thread's clock is made of its id, which is the one way to read that.
pub fn of_this_thread() -> Option<c_int> {
    let mut clock = 0;
    (CLOCK_OF.get()?(c::pthread_self(), &mut clock) == 0).then_some(!(clock >> 3))
}

#[unsafe(no_mangle)]
extern "C" fn _starpu_gettid() -> c_long {
    let comparison = COMPARISON.load(Ordering::Relaxed);
    if comparison == SAME
        && let Some(id) = of_this_thread()
    {
        return id.into();
    }
    let id = STARPUS_ID.get().map_or(0, |real| real());
    if comparison == UNTESTED {
        let is_same = of_this_thread().map(c_long::from) == Some(id);
        COMPARISON.store(if is_same { SAME } else { DIFFERENT }, Ordering::Relaxed);
    }
    id
}
