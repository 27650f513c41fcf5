//! Keeping MPI's names from a program that looks for them to learn whether it has MPI.
//!
//! A program looks with `dlsym`, or with a weak reference. Either would find the agent's function, with no library
//! behind it.

use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::loaded::{self, Library, unloadings};
use crate::probes::stubs::{Decision, stub};
use crate::system::keeping_errno;
use crate::thread::guarded;

/// Every C library that has `dlsym` has it in this version.
#[cfg(target_arch = "x86_64")]
const FIRST_VERSION: &CStr = c"GLIBC_2.2.5";
#[cfg(target_arch = "aarch64")]
const FIRST_VERSION: &CStr = c"GLIBC_2.17";

type Lookup = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// Sanitizers call `dlsym` before the C library's other functions may be used. Until this is set, calls are only passed on.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        guarded(|| keeping_errno(clear_weak_references));
        HAS_STARTED.store(true, Ordering::Relaxed);
    }
    at_load
};

// What `dlsym` finds depends on its caller, so the call goes on by a jump.
stub!(dlsym, 0, before_lookup, never_called);

extern "C" fn never_called() {}

/// The C library's function, or that of another tool which takes its place.
fn next_lookup() -> Lookup {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the names are C strings, and whatever is called `dlsym` has that type.
    unsafe {
        if NEXT.load(Ordering::Relaxed) == 0 {
            let own = libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), FIRST_VERSION.as_ptr());
            let next = std::mem::transmute::<*mut c_void, Lookup>(own)(libc::RTLD_NEXT, c"dlsym".as_ptr());
            NEXT.store(next.expose_provenance(), Ordering::Relaxed);
        }
        std::mem::transmute::<usize, Lookup>(NEXT.load(Ordering::Relaxed))
    }
}

fn is_mpi_name(name: &[u8]) -> bool {
    name.starts_with(b"MPI_") || name.starts_with(b"mpi_")
}

fn is_defined_by_job(name: &CStr) -> bool {
    let mut is_defined = false;
    loaded::for_each(|library| is_defined |= !library.is_agent() && library.defines(name));
    is_defined
}

fn lies_in_agent(address: usize) -> bool {
    loaded::with_holder(address, |library| library.is_agent()) == Some(true)
}

/// The real function fails too, so that `dlerror` has its message.
unsafe extern "C" fn find_nothing(_: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the name is the one that the job passed to `dlsym`.
    unsafe { next_lookup()(libc::RTLD_NEXT, name) };
    std::ptr::null_mut()
}

extern "C" fn before_lookup(_: u8, &[handle, name]: &[*mut c_void; 2], _: usize) -> Decision {
    let name = name.cast_const().cast::<c_char>();
    let next = next_lookup();
    let would_find_only_ours = || {
        // A library that was just loaded is reached through `dlsym`, so this comes before its functions run.
        if handle != libc::RTLD_NEXT {
            guarded(clear_weak_references);
        }
        // SAFETY: the job passes a C string, and a handle that `dlsym` takes.
        unsafe {
            let scope = if handle == libc::RTLD_NEXT { libc::RTLD_DEFAULT } else { handle };
            is_mpi_name(CStr::from_ptr(name).to_bytes())
                && !is_defined_by_job(CStr::from_ptr(name))
                && lies_in_agent(next(scope, name).addr())
        }
    };
    let is_hidden = HAS_STARTED.load(Ordering::Relaxed) && keeping_errno(would_find_only_ours);
    Decision { target: if is_hidden { find_nothing } else { next } as usize, report_return: 0 }
}

/// In a process without MPI, makes the weak references of new binaries null, as the loader would have left them.
fn clear_weak_references() {
    /// How many binaries there were at the last look, and how many had been unloaded.
    static SEEN: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];
    let unloaded = unloadings() as usize;
    let is_same_list = SEEN[1].swap(unloaded, Ordering::Relaxed) == unloaded;
    let (seen, mut count) = (if is_same_list { SEEN[0].load(Ordering::Relaxed) } else { 0 }, 0);
    loaded::for_each(|library| {
        count += 1;
        if count > seen {
            clear_weak_references_of(library);
        }
    });
    SEEN[0].store(count, Ordering::Relaxed);
}

fn clear_weak_references_of(library: Library) {
    let references = library.symbols().into_iter().flat_map(|symbols| symbols.weak_references(is_mpi_name));
    for slot in references.filter(|slot| lies_in_agent(slot.value()) && !is_defined_by_job(c"MPI_Init")) {
        // The page is read-only by now. The kernel writes to it all the same, so its protection never changes.
        if let Ok(memory) = File::options().write(true).open("/proc/self/mem") {
            let _ = memory.write_all_at(&0usize.to_ne_bytes(), slot.place() as u64);
        }
    }
}
