//! Finding and calling the function that one of ours hides.
//!
//! Each is looked up at its first call, which may be in a signal handler, in a fork's child, or between a failed
//! `dlopen` and its `dlerror`. `dlsym` is safe in none of these.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrayvec::ArrayVec;

use crate::loaded::{self, Library, Version};

/// Every function here takes up to six integers or pointers and returns one, so one type passes on any call,
/// also of a variadic one.
pub type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> isize;

/// The libraries that come after the agent, as far as the C library, which is the last. They are never unloaded.
static LIBRARIES: OnceLock<ArrayVec<Library<'static>, 48>> = OnceLock::new();

/// A call of the job's that is yet to be made.
#[derive(Clone, Copy)]
pub struct Call {
    function: Function,
    pub arguments: [usize; 6],
}

impl Call {
    /// # Safety
    /// The arguments must be right for the function, which must be run no more than once.
    #[inline(always)]
    pub unsafe fn new(function: Function, arguments: [usize; 6]) -> Self {
        Self { function, arguments }
    }

    #[inline(always)]
    pub fn run(&self) -> isize {
        let [a, b, c, d, e, f] = self.arguments;
        // SAFETY: whoever made the call vouches for it.
        unsafe { (self.function)(a, b, c, d, e, f) }
    }

    /// The upper half of a register that holds an `int` may be anything.
    #[inline(always)]
    pub fn int(&self, position: usize) -> c_int {
        self.arguments[position] as c_int
    }
}

/// Call it when the agent is loaded. Later lookups then need not ask the loader, whose lock may be held for ever
/// in a fork's child.
pub fn remember_libraries() {
    let (mut libraries, mut is_complete) = (ArrayVec::new(), false);
    for_each_later(|library| {
        if !is_complete {
            is_complete = is_c_library(library);
            if is_complete || libraries.remaining_capacity() > 1 {
                // SAFETY: a library that was loaded before the C library stays for as long as the process.
                libraries.push(unsafe { std::mem::transmute::<Library<'_>, Library<'static>>(library) });
            }
        }
    });
    if is_complete {
        let _ = LIBRARIES.set(libraries);
    }
}

fn is_c_library(library: Library) -> bool {
    library.defines(c"gnu_get_libc_version")
}

pub fn c_library() -> Option<Library<'static>> {
    LIBRARIES.get()?.last().copied()
}

fn for_each_later(mut visit: impl FnMut(Library)) {
    let mut is_later = false;
    loaded::for_each(|library| {
        if is_later {
            visit(library);
        }
        is_later |= library.is_agent();
    });
}

#[cold]
#[inline(never)]
fn look_up(name: &CStr) -> Option<usize> {
    let in_library = |library: Library| {
        library.function(name, Version::Default).or_else(|| library.function(name, Version::Oldest))
    };
    let mut found = LIBRARIES.get().into_iter().flatten().copied().find_map(in_library);
    if found.is_none() {
        for_each_later(|library| found = found.or_else(|| in_library(library)));
    }
    // An agent that was loaded late, as a tool of NVTX or Kokkos, comes after the C library.
    if found.is_none() {
        loaded::for_each(|library| {
            found = found.or_else(|| in_library(library).filter(|_| is_c_library(library)))
        });
    }
    found
}

/// The function `name`, whose address `known` keeps. `substitute` stands in where the C library is too old to
/// have it, since a program that asks for a function by name finds ours.
#[inline(always)]
pub fn function(known: &AtomicUsize, name: &CStr, substitute: Function) -> Function {
    let mut address = known.load(Ordering::Relaxed);
    if address == 0 {
        address = look_up(name).unwrap_or(substitute as usize);
        known.store(address, Ordering::Relaxed);
    }
    // SAFETY: the address is that of a function.
    unsafe { std::mem::transmute::<usize, Function>(address) }
}

pub extern "C" fn not_implemented(_: usize, _: usize, _: usize, _: usize, _: usize, _: usize) -> isize {
    // SAFETY: the pointer is to this thread's own `errno`.
    unsafe { *libc::__errno_location() = libc::ENOSYS };
    -1
}

/// A substitute for a function that takes just what its system call does.
pub unsafe extern "C" fn system_call<const NUMBER: i64>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> isize {
    // SAFETY: the caller vouches for the arguments.
    unsafe { libc::syscall(NUMBER, a, b, c, d, e, f) as isize }
}

/// A substitute for `stat` and `lstat`. On 64-bit Linux the kernel's struct is the C library's.
pub unsafe extern "C" fn status_of_path<const FLAGS: c_int>(
    path: usize,
    status: usize,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
) -> isize {
    // SAFETY: the caller vouches for the arguments.
    unsafe { libc::syscall(libc::SYS_newfstatat, libc::AT_FDCWD, path, status, FLAGS) as isize }
}

/// A substitute for `closefrom`, which cannot fail.
pub unsafe extern "C" fn close_from(first: usize, _: usize, _: usize, _: usize, _: usize, _: usize) -> isize {
    // SAFETY: the calls take no pointers, and the caller has given up these descriptors.
    unsafe {
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) != 0 {
            (first as c_int..libc::getdtablesize())
                .for_each(|number| _ = libc::syscall(libc::SYS_close, number));
        }
    }
    0
}
