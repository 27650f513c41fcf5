//! Whether the heap is watched now.

use std::sync::atomic::{AtomicBool, Ordering};

static IS_ON: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

pub fn turn(is_on: bool) {
    IS_ON.store(is_on, Ordering::Relaxed);
}
