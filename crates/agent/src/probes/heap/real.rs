//! The allocator that the job would have had, and the C library's functions for mappings.
//!
//! Any of ours may be called before the agent's constructor, and `dlsym` may itself allocate. So until the real
//! functions are found, each is a stand-in that finds them all. While it does, the thread's own allocations fail,
//! which `dlsym` gets over.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use libc::off_t;

use super::local::local;
use crate::system::keeping_errno;

static ARE_FOUND: AtomicBool = AtomicBool::new(false);

/// `$first` is what a call does before the real function is found.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $first:expr;)*) => {
        #[allow(non_upper_case_globals, reason = "each has the name of its function")]
        mod address {
            use super::*;
            $(pub static $name: AtomicPtr<c_void> = AtomicPtr::new({
                unsafe extern "C" fn stand_in($($argument: $type),*) -> $result {
                    // SAFETY: the arguments are passed on as the caller gave them.
                    unsafe { $first }
                }
                stand_in as *mut c_void
            });)*
        }

        $(
            /// # Safety
            /// The arguments must be as the C library's manual says.
            #[inline(always)]
            pub unsafe fn $name($($argument: $type),*) -> $result {
                type Function = unsafe extern "C" fn($($type),*) -> $result;
                let address = address::$name.load(Ordering::Relaxed);
                // SAFETY: the address is that of a function of this type, and the caller vouches for the arguments.
                unsafe { std::mem::transmute::<*mut c_void, Function>(address)($($argument),*) }
            }
        )*

        fn look_up_all() {
            $(
                // SAFETY: the name ends in NUL. Every glibc has a function of that name.
                let found = unsafe { libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()) };
                address::$name.store(found, Ordering::Relaxed);
            )*
        }
    };
}

// A mapping may be asked for by an allocator that holds its own lock, where `dlsym` could hang. So those stand-ins
// go to the kernel.
functions! {
    free(block: *mut c_void) -> () = if find_all() { super::free(block) };
    calloc(count: usize, size: usize) -> *mut c_void = if find_all() { super::calloc(count, size) } else { null_mut() };
    malloc(size: usize) -> *mut c_void = if find_all() { super::malloc(size) } else { null_mut() };
    realloc(block: *mut c_void, size: usize) -> *mut c_void =
        if find_all() { super::realloc(block, size) } else { null_mut() };
    posix_memalign(block: *mut *mut c_void, alignment: usize, size: usize) -> c_int =
        if find_all() { super::posix_memalign(block, alignment, size) } else { libc::ENOMEM };
    aligned_alloc(alignment: usize, size: usize) -> *mut c_void =
        if find_all() { super::aligned_alloc(alignment, size) } else { null_mut() };
    memalign(alignment: usize, size: usize) -> *mut c_void =
        if find_all() { super::memalign(alignment, size) } else { null_mut() };
    valloc(size: usize) -> *mut c_void = if find_all() { super::valloc(size) } else { null_mut() };
    mmap(start: *mut c_void, length: usize, rights: c_int, flags: c_int, file: c_int, offset: off_t) -> *mut c_void =
        libc::syscall(libc::SYS_mmap, start, length, i64::from(rights), i64::from(flags), i64::from(file), offset) as _;
    munmap(start: *mut c_void, length: usize) -> c_int = libc::syscall(libc::SYS_munmap, start, length) as _;
    mremap(start: *mut c_void, length: usize, new_length: usize, flags: c_int, target: *mut c_void) -> *mut c_void =
        libc::syscall(libc::SYS_mremap, start, length, new_length, i64::from(flags), target) as _;
}

/// Returns false if this thread is in the middle of finding them.
#[cold]
pub fn find_all() -> bool {
    if ARE_FOUND.load(Ordering::Acquire) {
        return true;
    }
    let is_nested = local().is_busy.replace(true);
    if !is_nested {
        keeping_errno(look_up_all);
        ARE_FOUND.store(true, Ordering::Release);
        local().is_busy.set(false);
    }
    !is_nested
}
