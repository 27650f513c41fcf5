//! What each thread keeps, and the one path by which events reach its buffer.

use std::cell::Cell;
use std::sync::atomic::{Ordering, compiler_fence};

use crate::buffer::Buffer;
use crate::process;
use crate::system::keeping_errno;

/// It has no destructor, so it works from other destructors too. A pthread key frees the buffer.
struct Local {
    /// From `Box::into_raw`, or null.
    buffer: Cell<*mut Buffer>,
    /// Spans begun and not ended, whether or not they were recorded.
    depth: Cell<u32>,
    /// Set while the buffer is in use, so that a signal handler that stamps cannot tear a record.
    is_busy: Cell<bool>,
}

thread_local! {
    static LOCAL: Local = const {
        Local { buffer: Cell::new(std::ptr::null_mut()), depth: Cell::new(0), is_busy: Cell::new(false) }
    };
}

impl Local {
    #[cold]
    #[inline(never)]
    fn prepare(&self, text_bytes: usize, nesting: i32) -> Option<u32> {
        keeping_errno(|| {
            if self.buffer.get().is_null() {
                self.buffer.set(Box::into_raw(process::take_buffer()?));
            }
            // SAFETY: the pointer is this thread's own, and `is_busy` keeps other uses of it out.
            unsafe { &mut *self.buffer.get() }.prepare(text_bytes, self.depth.get(), nesting)
        })
    }
}

/// Runs `work`, unless it would interrupt other work on this thread. If it returns `Some`, the
/// number of open spans changes by `nesting`.
#[inline(always)]
fn exclusively(nesting: i32, work: impl FnOnce(&Local) -> Option<()>) -> Option<()> {
    // SAFETY: it has no destructor, so it lives as long as this thread. Doing the work inside
    // `with` would keep it from being inlined.
    let local = unsafe { &*LOCAL.with(std::ptr::from_ref) };
    if local.is_busy.replace(true) {
        return None;
    }
    compiler_fence(Ordering::SeqCst);
    let done = work(local);
    if done.is_some() {
        local.depth.set(local.depth.get().saturating_add_signed(nesting));
    }
    compiler_fence(Ordering::SeqCst);
    local.is_busy.set(false);
    done
}

/// The hot path: calls `write` with the buffer as it is. If that gives `None`, use [`event`].
#[inline(always)]
pub fn quick_event(nesting: i32, write: impl FnOnce(&mut Buffer) -> Option<()>) -> Option<()> {
    // SAFETY: the pointer is null or this thread's own, and `exclusively` keeps other uses of it out.
    exclusively(
        nesting,
        #[inline(always)]
        |local| write(unsafe { local.buffer.get().as_mut() }?),
    )
}

/// Calls `write` with a buffer that has room for `text_bytes` of text, and the time in ticks.
/// The event changes the number of open spans by `nesting`.
#[inline]
pub fn event(text_bytes: usize, nesting: i32, write: impl FnOnce(&mut Buffer, u32)) {
    if process::is_off() {
        return;
    }
    exclusively(nesting, |local| {
        // SAFETY: the pointer is null or this thread's own, and `exclusively` keeps other uses of it out.
        let ready = unsafe { local.buffer.get().as_ref() }.and_then(|buffer| buffer.ready(text_bytes));
        if let Some(ticks) = ready.or_else(|| local.prepare(text_bytes, nesting)) {
            // SAFETY: as above, and it is not null once there are ticks.
            write(unsafe { &mut *local.buffer.get() }, ticks);
        }
        Some(())
    });
}

/// Takes this thread's buffer from it, with its number of open spans. Its next event gets another.
pub fn surrender() -> Option<(Box<Buffer>, u32)> {
    LOCAL.with(|local| {
        let buffer = (!local.is_busy.get()).then(|| local.buffer.replace(std::ptr::null_mut()))?;
        // SAFETY: the pointer came from `Box::into_raw`, and its only copy was just cleared.
        (!buffer.is_null()).then(|| (unsafe { Box::from_raw(buffer) }, local.depth.get()))
    })
}
