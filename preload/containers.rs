//! A container that hides this library's file makes the loader print an error in each process.
//! `run` sees to that if its own command names the container. For one that a script starts, the
//! library takes itself off LD_PRELOAD in the container's launcher.

use core::ffi::{CStr, c_char, c_int};

use crate::c;
use crate::text::contains;

const OUR_NAME: &[u8] = b"fxtail-preload";
/// With one of these, Apptainer may not bind the home folder.
const HIDING_FLAGS: [&[u8]; 6] =
    [b"-c", b"--contain", b"--no-home", b"--no-mount", b"-H", b"--home"];

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn(c_int, *const *const c_char) = stay_out;

/// glibc passes the program's arguments. Other C libraries pass nothing.
extern "C" fn stay_out(count: c_int, arguments: *const *const c_char) {
    if !c::is_glibc() || count < 1 {
        return;
    }
    // SAFETY: There are so many C strings.
    let word =
        |index: c_int| unsafe { CStr::from_ptr(*arguments.offset(index as isize)) }.to_bytes();
    let flag = |index| word(index).split(|&byte| byte == b'=').next().unwrap_or_default();
    let is_bound = |name| c::variable(name).is_some_and(|it| contains(it.to_bytes(), OUR_NAME));
    let hides = match word(0).rsplit(|&byte| byte == b'/').next().unwrap_or_default() {
        b"apptainer" | b"singularity" => {
            !is_bound(c"APPTAINER_BIND")
                && !is_bound(c"SINGULARITY_BIND")
                && (1..count).any(|index| HIDING_FLAGS.contains(&flag(index)))
        }
        b"bwrap" => !(2..count).any(|index| word(index - 1) == b"/" && word(index) == b"/"),
        b"chroot" | b"ch-run" => true,
        _ => false,
    };
    if hides {
        leave_list();
    }
}

/// `run` has put this library last. Apptainer reads the environment without the C library, so the
/// text is cut where it is.
fn leave_list() {
    let Some(list) = c::variable(c"LD_PRELOAD").map(CStr::to_bytes) else { return };
    let last = list.iter().rposition(|byte| b": ".contains(byte)).unwrap_or(0);
    if list.get(last..).is_some_and(|name| contains(name, OUR_NAME)) {
        // SAFETY: The variable is a C string that may be written, and the place lies within it.
        unsafe { c::getenv(c"LD_PRELOAD".as_ptr()).add(last).write(0) };
    }
}
