//! Whether StarPU traces, and which classes of events.

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use crate::real::{self, Real};
use crate::text::Text;
use crate::{c, folder, last_flush};

/// The decoder knows these two texts.
const START_MARK: &CStr = c"program starts profiling";
const STOP_MARK: &CStr = c"program stops profiling";

static IS_ENABLED: Real<extern "C" fn() -> c_int> = Real::new(c"starpu_fxt_is_enabled");
static AUTOSTART: Real<extern "C" fn(c_int)> = Real::new(c"starpu_fxt_autostart_profiling");
static START: Real<extern "C" fn()> = Real::new(c"starpu_fxt_start_profiling");
static STOP: Real<extern "C" fn()> = Real::new(c"starpu_fxt_stop_profiling");
static MARK: Real<extern "C" fn(*const c_char)> = Real::new(c"starpu_fxt_trace_user_event_string");

/// What the program has asked for: at each start of StarPU, and at present.
static WANTS_AUTOSTART: AtomicBool = AtomicBool::new(true);
static WANTS_TRACING: AtomicBool = AtomicBool::new(true);

fn keeps_pauses() -> bool {
    c::variable(c"FXTAIL_KEEP_PAUSES").is_some()
}

/// StarPU asks this before it sets FxT up, and again at the end of an MPI job.
#[unsafe(no_mangle)]
extern "C" fn starpu_fxt_is_enabled() -> c_int {
    let is_enabled = IS_ENABLED.get().map_or(0, |real| real());
    if is_enabled == 0 || last_flush::is_due() {
        return is_enabled;
    }
    WANTS_TRACING.store(WANTS_AUTOSTART.load(Relaxed), Relaxed);
    if folder::prepare_prefix() {
        if !keeps_pauses() || WANTS_AUTOSTART.load(Relaxed) {
            choose_classes();
        }
        is_enabled
    } else if real::has_starpu_mpi() {
        // Ranks that trace meet in barriers. This one goes through the motions, and records little.
        AUTOSTART.get().inspect(|real| real(0));
        is_enabled
    } else {
        0
    }
}

/// StarPU reads `STARPU_FXT_EVENTS` only when it is told to start by itself. It cuts the variable
/// into words, so that is restored for the program's children.
fn choose_classes() {
    // SAFETY: The variable is a C string that may be written, and gets its own bytes back.
    unsafe {
        let classes = c::getenv(c"STARPU_FXT_EVENTS".as_ptr());
        if let Some(real) = AUTOSTART.get().filter(|_| !classes.is_null()) {
            let whole = Text::of(CStr::from_ptr(classes).to_bytes());
            real(1);
            classes.cast::<u8>().copy_from(whole.bytes().as_ptr(), whole.bytes().len());
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn starpu_fxt_autostart_profiling(autostart: c_int) {
    WANTS_AUTOSTART.store(autostart != 0, Relaxed);
    if keeps_pauses() {
        AUTOSTART.get().inspect(|real| real(autostart));
    }
}

#[unsafe(no_mangle)]
extern "C" fn starpu_fxt_start_profiling() {
    switch(true, &START, START_MARK);
}

#[unsafe(no_mangle)]
extern "C" fn starpu_fxt_stop_profiling() {
    switch(false, &STOP, STOP_MARK);
}

fn switch(is_on: bool, real: &Real<extern "C" fn()>, mark: &CStr) {
    if folder::is_unwritable() {
        return;
    }
    if keeps_pauses() {
        real.get().inspect(|real| real());
    } else if WANTS_TRACING.swap(is_on, Relaxed) != is_on && last_flush::is_due() {
        MARK.get().inspect(|real| real(mark.as_ptr()));
    }
}
