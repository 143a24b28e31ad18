//! The trace's folder. StarPU aborts if it cannot make that, and FxT ends the program if it cannot
//! open its file there, so a process that has no folder runs untraced.

use core::ffi::{CStr, c_char, c_uint};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use crate::c;
use crate::real::Real;
use crate::text::Text;

/// For the copier to put a folder in place of `run`'s link, if that leads nowhere in a container.
const COPIER_MILLISECONDS: u32 = 2000;

static MAKE_PATH: Real<extern "C" fn(*const c_char, c_uint)> =
    Real::new(c"_starpu_mkpath_and_check");
static IS_UNWRITABLE: AtomicBool = AtomicBool::new(false);

pub fn prefix() -> Option<&'static CStr> {
    c::variable(c"STARPU_FXT_PREFIX")
}

/// As of the last check.
pub fn is_unwritable() -> bool {
    IS_UNWRITABLE.load(Relaxed)
}

/// Makes the prefix, as StarPU does from 1.4 on. Returns whether a trace can be written there.
pub fn prepare_prefix() -> bool {
    let folder = Text::of(prefix().unwrap_or(c"/tmp").to_bytes()).and(b"/");
    let mut start = Text::EMPTY;
    for name in folder.bytes().split_inclusive(|&byte| byte == b'/') {
        start = start.and(name);
        // SAFETY: It only reads the path.
        unsafe { c::mkdir(start.c().as_ptr(), 0o700) };
    }
    check(&folder)
}

/// Returns whether a trace can be written in this folder, and says once if not.
pub fn check(folder: &Text) -> bool {
    let is_writable = || c::is(folder.c(), c::WRITABLE | c::ENTERABLE);
    let may_change = || !is_unwritable() && is_replaceable_link(folder);
    if !is_writable() && may_change() {
        c::wait_until(COPIER_MILLISECONDS, is_writable);
    }
    let error = (!is_writable()).then(c::errno);
    let has_told = IS_UNWRITABLE.swap(error.is_some(), Relaxed);
    if let Some(error) = error.filter(|_| !has_told) {
        // SAFETY: `strerror` gives a C string, and `write` only reads the line.
        unsafe {
            let line = Text::of(b"fxtail: process ")
                .and_number(c::getpid() as u64)
                .and(b" runs untraced, because it cannot write to ")
                .and(without_slashes(folder))
                .and(b" (")
                .and(CStr::from_ptr(c::strerror(error)).to_bytes())
                .and(b"); give --trace-dir a folder that it can reach\n");
            c::write(2, line.bytes().as_ptr(), line.bytes().len());
        }
    }
    error.is_none()
}

fn without_slashes(folder: &Text) -> &[u8] {
    let mut path = folder.bytes();
    while let [rest @ .., b'/'] = path {
        path = rest;
    }
    path
}

fn is_replaceable_link(folder: &Text) -> bool {
    let link = Text::of(without_slashes(folder));
    // SAFETY: It reads the path, and writes one byte.
    let is_link = unsafe { c::readlink(link.c().as_ptr(), &mut 0, 1) } > 0;
    is_link && link.bytes().starts_with(b"/tmp/fxtail-") && c::is(c"/tmp", c::WRITABLE)
}

#[unsafe(no_mangle)]
extern "C" fn _starpu_mkpath_and_check(path: *const c_char, mode: c_uint) {
    // SAFETY: StarPU passes a C string.
    if !(is_unwritable() && prefix() == Some(unsafe { CStr::from_ptr(path) })) {
        MAKE_PATH.get().inspect(|real| real(path, mode));
    }
}
