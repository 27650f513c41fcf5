//! The job's own anonymous mappings. glibc's `malloc` does not come here for its memory.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use libc::{
    MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_POPULATE, MREMAP_FIXED, PROT_WRITE, off_t,
};

use super::local::{local, stack_pointer};
use super::switch::is_on;
use super::{real, sample};
use crate::system::page_bytes;

const MREMAP_DONTUNMAP: c_int = 4;

/// Whether a mapping is memory that the job means to use, and not only addresses that it sets aside.
fn is_memory(rights: c_int, flags: c_int) -> bool {
    let is_reservation = flags & (MAP_NORESERVE | MAP_POPULATE) == MAP_NORESERVE;
    flags & MAP_ANONYMOUS != 0 && rights & PROT_WRITE != 0 && !is_reservation
}

/// The whole pages that a call means. `None` if the kernel will refuse it.
fn pages(start: *mut c_void, length: usize) -> Option<Range<usize>> {
    let end = start.addr().checked_add(length.checked_next_multiple_of(page_bytes())?)?;
    (start.addr().is_multiple_of(page_bytes()) && length > 0).then_some(start.addr()..end)
}

fn has_run_out() -> bool {
    std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM)
}

/// Counts what a call for `length` bytes of memory gave.
#[inline(always)]
fn count(result: *mut c_void, length: usize) {
    match pages(result, length) {
        Some(pages) => sample::mapped(pages, stack_pointer()),
        None if result == MAP_FAILED && has_run_out() => sample::failed(length),
        None => {}
    }
}

#[inline(never)]
unsafe extern "C" fn counted_mmap(
    start: *mut c_void,
    length: usize,
    rights: c_int,
    flags: c_int,
    file: c_int,
    offset: off_t,
) -> *mut c_void {
    // SAFETY: the caller's contract is the same.
    let result = unsafe { real::mmap(start, length, rights, flags, file, offset) };
    if let Some(replaced) = pages(result, length).filter(|_| flags & MAP_FIXED != 0) {
        sample::unmapped(replaced);
    }
    // Programs ask for huge pages on the off chance, and then for others.
    let is_mere_attempt = result == MAP_FAILED && flags & libc::MAP_HUGETLB != 0;
    if is_memory(rights, flags) && !is_mere_attempt && !local().is_in_allocator.get() {
        count(result, length);
    }
    result
}

macro_rules! mmap_named {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            start: *mut c_void,
            length: usize,
            rights: c_int,
            flags: c_int,
            file: c_int,
            offset: off_t,
        ) -> *mut c_void {
            // SAFETY: the caller's contract is the same.
            unsafe {
                if is_on() {
                    counted_mmap(start, length, rights, flags, file, offset)
                } else {
                    real::mmap(start, length, rights, flags, file, offset)
                }
            }
        }
    )*};
}

mmap_named!(mmap, mmap64);

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(start: *mut c_void, length: usize) -> c_int {
    // The pages are forgotten first, as another thread may get their addresses.
    if let Some(pages) = is_on().then(|| pages(start, length)).flatten() {
        sample::unmapped(pages);
    }
    // SAFETY: the caller's contract is the same.
    unsafe { real::munmap(start, length) }
}

/// `target` is an optional argument, which both machines pass in a register as they do the others.
#[unsafe(no_mangle)]
unsafe extern "C" fn mremap(
    start: *mut c_void,
    length: usize,
    new_length: usize,
    flags: c_int,
    target: *mut c_void,
) -> *mut c_void {
    // SAFETY: the caller's contract is the same.
    let remap = || unsafe { real::mremap(start, length, new_length, flags, target) };
    let Some(old) = is_on().then(|| pages(start, length)).flatten() else { return remap() };
    let path = sample::unmapped(old.clone());
    let result = remap();
    if let Some(replaced) = pages(result, new_length).filter(|_| flags & MREMAP_FIXED != 0) {
        sample::unmapped(replaced);
    }
    if let Some(path) = path {
        if result == MAP_FAILED || flags & MREMAP_DONTUNMAP != 0 {
            sample::restore_mapping(old, path);
        }
        if result != MAP_FAILED || flags & libc::MREMAP_MAYMOVE != 0 {
            count(result, new_length);
        }
    }
    result
}
