//! The fast paths that every allocator's wrapper shares.

use std::ffi::c_void;

use super::local::{local, stack_pointer};
use super::{blocks, sample};

/// Runs the real allocator for a block of `size` bytes, and counts the block.
#[inline(always)]
pub fn counted(size: usize, allocate: impl FnOnce() -> *mut c_void) -> *mut c_void {
    let local = local();
    let block = local.in_allocator(allocate);
    if block.is_null() || !local.schedule.passes(size) {
        return sample::allocated(block, size, stack_pointer());
    }
    block
}

/// The same for a function that resizes `old`. That is forgotten first, as another thread may get its address.
#[inline(always)]
pub fn resized(old: *mut c_void, size: usize, resize: impl FnOnce() -> *mut c_void) -> *mut c_void {
    if !blocks::may_be_sampled(old.addr()) {
        return counted(size, resize);
    }
    let sampled = sample::freed(old);
    let block = counted(size, resize);
    if let Some(sampled) = sampled.filter(|_| block.is_null() && size > 0) {
        sample::restore(old, sampled);
    }
    block
}
