//! What the library needs of the C library. glibc 2.17 has all of it, and so does musl.

use core::ffi::{CStr, c_char, c_int, c_uint, c_void};

pub const EADDRINUSE: c_int = 98;
pub const CREATE_NEW: c_int = 0o301;
pub const EXISTS: c_int = 0;
pub const WRITABLE: c_int = 2;
pub const ENTERABLE: c_int = 1;

/// The start of `struct dl_phdr_info`.
#[repr(C)]
pub struct LoadedObject {
    pub address: usize,
    pub path: *const c_char,
}

#[repr(C)]
pub struct UnixAddress {
    pub family: u16,
    pub name: [u8; 108],
}

pub type ObjectVisitor = extern "C" fn(&LoadedObject, usize, *mut c_void) -> c_int;

unsafe extern "C" {
    pub safe fn abort() -> !;
    pub safe fn close(file: c_int) -> c_int;
    pub safe fn dlerror() -> *const c_char;
    pub safe fn getpid() -> c_int;
    pub safe fn pthread_self() -> usize;
    pub safe fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int;
    pub safe fn strerror(error: c_int) -> *const c_char;
    pub safe fn usleep(microseconds: c_uint) -> c_int;
    safe fn __errno_location() -> *mut c_int;
    pub fn bind(socket: c_int, address: &UnixAddress, length: c_uint) -> c_int;
    pub fn dl_iterate_phdr(visit: ObjectVisitor, data: *mut c_void) -> c_int;
    pub fn dladdr(address: *const c_void, found: &mut [usize; 4]) -> c_int;
    pub fn dlclose(handle: *mut c_void) -> c_int;
    pub fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    pub fn getenv(name: *const c_char) -> *mut c_char;
    pub fn mkdir(path: *const c_char, mode: c_uint) -> c_int;
    pub fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    pub fn read(file: c_int, buffer: *mut u8, length: usize) -> isize;
    pub fn readlink(path: *const c_char, buffer: *mut u8, length: usize) -> isize;
    pub fn realpath(path: *const c_char, resolved: *mut u8) -> *const c_char;
    pub fn sigprocmask(how: c_int, new: *const [u64; 16], old: &mut [u64; 16]) -> c_int;
    pub fn write(file: c_int, bytes: *const u8, length: usize) -> isize;
    fn access(path: *const c_char, mode: c_int) -> c_int;
    fn confstr(name: c_int, buffer: *mut c_char, length: usize) -> usize;
    fn rename(from: *const c_char, to: *const c_char) -> c_int;
    fn unlink(path: *const c_char) -> c_int;
}

pub fn is_glibc() -> bool {
    const GLIBC_VERSION: c_int = 2;
    // SAFETY: With no buffer, it writes nothing.
    unsafe { confstr(GLIBC_VERSION, core::ptr::null_mut(), 0) > 0 }
}

pub fn errno() -> c_int {
    // SAFETY: It points to this thread's variable.
    unsafe { *__errno_location() }
}

pub fn variable(name: &CStr) -> Option<&'static CStr> {
    // SAFETY: The value is a C string, and is used before the environment can change.
    unsafe { getenv(name.as_ptr()).as_ref().map(|value| CStr::from_ptr(value)) }
}

pub fn number(name: &CStr) -> Option<u64> {
    variable(name)?.to_str().ok()?.trim_ascii().parse().ok()
}

pub fn is(path: &CStr, mode: c_int) -> bool {
    // SAFETY: It only reads the path.
    unsafe { access(path.as_ptr(), mode) == 0 }
}

pub fn move_file(from: &CStr, to: &CStr) -> bool {
    // SAFETY: It only reads the paths.
    unsafe { rename(from.as_ptr(), to.as_ptr()) == 0 }
}

pub fn remove_file(path: &CStr) {
    // SAFETY: It only reads the path.
    unsafe { unlink(path.as_ptr()) };
}

/// Looks once a millisecond, for about so many. Returns whether it holds.
pub fn wait_until(milliseconds: u32, holds: impl Fn() -> bool) -> bool {
    for _ in 0..milliseconds {
        if holds() {
            return true;
        }
        usleep(1000);
    }
    holds()
}
