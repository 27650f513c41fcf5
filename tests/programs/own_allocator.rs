//! A Rust program with an allocator of its own. It holds 64 MiB, computes, and then waits.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::time::{Duration, Instant};

struct Own;

#[global_allocator]
static ALLOCATOR: Own = Own;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Own {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        black_box(unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

fn make_grid() -> Vec<u8> {
    black_box(Vec::with_capacity(64 << 20))
}

fn rest() {
    std::thread::park_timeout(Duration::from_millis(500));
}

fn main() {
    let grid = make_grid();
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(300) {
        (0..100_000).for_each(|step| _ = black_box(step));
    }
    rest();
    black_box(grid);
}
