//! Finds the functions and variables of StarPU and FxT.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::marker::PhantomData;
use core::ptr::{null, null_mut};
use core::sync::atomic::{AtomicPtr, Ordering};

use crate::c;

const RTLD_DEFAULT: *mut c_void = null_mut();
const RTLD_NEXT: *mut c_void = usize::MAX as *mut c_void;
const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;

/// A function of another library. `F` is its pointer type.
pub struct Real<F> {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
    signature: PhantomData<F>,
}

impl<F: Copy> Real<F> {
    pub const fn new(name: &'static CStr) -> Real<F> {
        assert!(size_of::<F>() == size_of::<*mut c_void>());
        Real { name, address: AtomicPtr::new(null_mut()), signature: PhantomData }
    }

    pub fn get(&self) -> Option<F> {
        if self.address.load(Ordering::Relaxed).is_null() {
            self.address.store(find(RTLD_NEXT, self.name), Ordering::Relaxed);
        }
        self.found()
    }

    /// As an earlier `get` found it. This is safe in a signal handler.
    pub fn found(&self) -> Option<F> {
        let address = self.address.load(Ordering::Relaxed);
        // SAFETY: `F` is the type of the function of that name.
        (!address.is_null()).then(|| unsafe { core::mem::transmute_copy(&address) })
    }
}

/// The program itself may hold the copy that counts, so the search begins there. Null if there is none.
pub fn variable(name: &CStr) -> *mut c_void {
    find(RTLD_DEFAULT, name)
}

pub fn has_starpu_mpi() -> bool {
    !find(RTLD_NEXT, c"starpu_mpi_init").is_null()
}

/// Python loads StarPU so that no search from outside finds it, so each library is asked as well.
/// The one that answers stays open, and its addresses valid.
fn find(start: *mut c_void, name: &CStr) -> *mut c_void {
    // SAFETY: The paths and the name are C strings, and `RTLD_NOLOAD` runs no library's code.
    unsafe {
        let mut address = c::dlsym(start, name.as_ptr());
        let mut index = 0;
        while address.is_null()
            && let Some(path) = path_of_object(index)
        {
            index += 1;
            let library = c::dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
            if library.is_null() {
                continue;
            }
            address = c::dlsym(library, name.as_ptr());
            if address.is_null() || is_ours(address) {
                address = null_mut();
                c::dlclose(library);
            }
        }
        // The program must not find an error that is not its own.
        c::dlerror();
        address
    }
}

fn is_ours(address: *const c_void) -> bool {
    let base_of = |address| {
        let mut found = [0; 4];
        // SAFETY: `found` has the four words of a `Dl_info`.
        unsafe { c::dladdr(address, &mut found) };
        found[1]
    };
    base_of(address) == base_of(is_ours as *const c_void)
}

/// The loader holds a lock while it lists its objects, so they are opened only afterwards.
fn path_of_object(index: usize) -> Option<*const c_char> {
    extern "C" fn visit(object: &c::LoadedObject, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: It is the pair below.
        let (to_skip, path) = unsafe { &mut *search.cast::<(usize, *const c_char)>() };
        *path = object.path;
        *to_skip = to_skip.wrapping_sub(1);
        (*to_skip == usize::MAX).into()
    }
    let mut search: (usize, *const c_char) = (index, null());
    // SAFETY: `search` outlives the call.
    (unsafe { c::dl_iterate_phdr(visit, (&raw mut search).cast()) } != 0).then_some(search.1)
}
