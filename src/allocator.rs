//! The allocator that puts large blocks in files when memory is short, with two additions.
//!
//! It asks for huge pages behind large allocations. Columns and hash tables are read at random, and with
//! 4 KiB pages a large profile spends much of its time on page faults and TLB misses.
//!
//! It ends the program with a clear error when an allocation fails, where Rust would abort.

use std::alloc::{GlobalAlloc, Layout};

use perfloom_resources::spill::Spilling;

const PAGE_BYTES: usize = 4 << 10;

/// Two huge pages, so that at least one lies wholly inside.
const LARGE_BYTES: usize = 4 << 20;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[inline]
fn finished(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() {
        crate::early_exit::out_of_memory();
    }
    if size >= LARGE_BYTES {
        let lead = block.addr() % PAGE_BYTES;
        // SAFETY: the range is the pages that the block lies in. The advice changes no contents,
        // and a kernel that lacks it only returns an error.
        unsafe { libc::madvise(block.wrapping_sub(lead).cast(), size + lead, libc::MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: every call goes to `Spilling` unchanged, and its result comes back unchanged
// unless the process ends. Nothing unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        finished(unsafe { Spilling.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        finished(unsafe { Spilling.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        finished(unsafe { Spilling.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { Spilling.dealloc(block, layout) }
    }
}
