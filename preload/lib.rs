//! The library that `fxtail run` preloads into a job. docs/developers/preload.md says what it does, and why.
//!
//! It stands between StarPU, FxT and the program: each function here has the name of one of theirs,
//! and calls the `real` one. It is loaded into every process of the job, so it has no standard
//! library, allocates nothing, and starts no thread. build.rs compiles it.
//!
//! | Module | Its part |
//! |---|---|
//! | `switches` | keeps tracing on, and applies `STARPU_FXT_EVENTS` |
//! | `thread_id` | gives a thread's id without a system call |
//! | `folder`, `naming` | see that the trace can be written, under a name of its own |
//! | `last_flush` | lets one thread write the end of the trace |
//! | `fault` | leaves a note of the thread that has crashed |
//! | `containers` | stays out of a container that would not find this file |
//! | `forwarding` | keeps the ranks on other nodes in step with the job's switch |

#![no_std]
#![deny(unsafe_op_in_unsafe_fn)]

mod c;
mod containers;
mod fault;
mod folder;
mod forwarding;
mod last_flush;
mod naming;
mod real;
mod switches;
mod text;
mod thread_id;

/// AddressSanitizer would end a program in which another library comes before its own.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    c::abort()
}
