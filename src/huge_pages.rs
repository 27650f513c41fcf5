//! Asks for huge pages behind large allocations. Columns and hash tables are read at random, and
//! with 4 KiB pages a large profile spends much of its time on page faults and TLB misses.

use std::alloc::{GlobalAlloc, Layout, System};

const PAGE_BYTES: usize = 4 << 10;

/// Two huge pages, so that at least one lies wholly inside.
const LARGE_BYTES: usize = 4 << 20;

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE_BYTES && !block.is_null() {
        let lead = block.addr() % PAGE_BYTES;
        // SAFETY: the range is the pages that the block lies in. The advice changes no contents,
        // and a kernel that lacks it only returns an error.
        unsafe { libc::madvise(block.wrapping_sub(lead).cast(), size + lead, libc::MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: every call goes to the system allocator unchanged, and its result comes back unchanged.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}
