//! `malloc` and its family. C++'s `new` and Fortran's `allocate` end here too.
//!
//! While the probe is off, each is a tail call, so that a sanitizer behind it sees its true caller.

use std::ffi::{c_int, c_void};

use super::count::{counted, resized};
use super::local::local;
use super::schedule::ALWAYS_TAKEN;
use super::switch::is_on;
use super::{blocks, real, sample, start};

/// Exports `$name`, whose block has `$size` bytes. Each has a twin that counts, so that it needs no frame itself.
macro_rules! allocators {
    ($($name:ident($($argument:ident: $type:ty),*) of $size:expr, by $count:ident $(from $old:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> *mut c_void {
            #[inline(never)]
            unsafe extern "C" fn $name($($argument: $type),*) -> *mut c_void {
                // SAFETY: the caller's contract is the same.
                $count($($old,)? $size, || unsafe { real::$name($($argument),*) })
            }
            #[cold]
            #[inline(never)]
            unsafe extern "C" fn early_or_off($($argument: $type),*) -> *mut c_void {
                // SAFETY: the caller's contract is the same.
                unsafe { if start::is_on_for_large_block() { $name($($argument),*) } else { real::$name($($argument),*) } }
            }
            // SAFETY: the caller's contract is the same.
            unsafe {
                match is_on() {
                    true => $name($($argument),*),
                    false if $size >= ALWAYS_TAKEN => early_or_off($($argument),*),
                    false => real::$name($($argument),*),
                }
            }
        }
    )*};
}

allocators! {
    malloc(size: usize) of size, by counted;
    calloc(count: usize, size: usize) of count.saturating_mul(size), by counted;
    realloc(old: *mut c_void, size: usize) of size, by resized from old;
    aligned_alloc(alignment: usize, size: usize) of size, by counted;
    memalign(alignment: usize, size: usize) of size, by counted;
    valloc(size: usize) of size, by counted;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(result: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    #[inline(never)]
    unsafe extern "C" fn posix_memalign(result: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
        // SAFETY: the caller's contract is the same, and a call that succeeds has filled in the result.
        unsafe {
            let error = local().in_allocator(|| real::posix_memalign(result, alignment, size));
            if error != libc::EINVAL {
                counted(size, || if error == 0 { *result } else { std::ptr::null_mut() });
            }
            error
        }
    }
    // SAFETY: the caller's contract is the same.
    unsafe {
        if is_on() {
            posix_memalign(result, alignment, size)
        } else {
            real::posix_memalign(result, alignment, size)
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn free(block: *mut c_void) {
        sample::freed(block);
        // SAFETY: the caller's contract is the same.
        unsafe { real::free(block) }
    }
    // SAFETY: the caller's contract is the same.
    unsafe { if blocks::may_be_sampled(block.addr()) { free(block) } else { real::free(block) } }
}
