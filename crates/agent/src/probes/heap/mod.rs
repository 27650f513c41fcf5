//! The heap profile: which call paths allocate, and which hold the memory.
//!
//! Most allocations only count down a number of their thread's, and most calls of `free` only look at one byte.
//! `schedule` picks the blocks that stand for the others. Each is charged to its call path, which `fingerprint` tells
//! from others without unwinding, in totals that the recorder reads from shared memory (`ledger`). A path's stack is
//! sent only once.
//!
//! All of it runs inside the job's allocator, so nothing here allocates, takes the loader's lock, or uses one of
//! Rust's thread-local variables. Whatever fails leaves the heap unwatched, and nothing worse.

mod blocks;
mod code;
mod count;
mod fingerprint;
mod ledger;
mod local;
mod malloc;
mod mappings;
mod mmap;
mod paths;
mod python;
mod python_exit;
mod real;
mod sample;
mod schedule;
mod start;
mod switch;

pub(crate) use real::find_all;
pub(crate) use start::{after_fork, end, start};
