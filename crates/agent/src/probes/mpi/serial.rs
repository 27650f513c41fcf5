//! The tracker, behind a lock that is left out where MPI itself keeps calls apart.
//!
//! An atomic operation right after a send waits until the other rank's cache has given way, which was half of the
//! probe's cost.

use std::cell::UnsafeCell;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, Ordering};

use super::calls::Tracker;
use crate::system::ForkSafe;

struct Shared(UnsafeCell<Option<Tracker>>);

// SAFETY: it is used under the lock, or by a process whose MPI calls never overlap.
unsafe impl Sync for Shared {}

static TRACKER: Shared = Shared(UnsafeCell::new(None));
static LOCK: ForkSafe<()> = ForkSafe::new(());
static NEEDS_LOCK: AtomicBool = AtomicBool::new(true);

/// Call it if MPI has been started without `MPI_THREAD_MULTIPLE`, so that the program must keep its calls apart.
pub fn leave_out_lock() {
    NEEDS_LOCK.store(false, Ordering::Relaxed);
}

/// Call it for each new thread, since some programs overlap their calls without leave and get away with it.
pub fn use_lock() {
    NEEDS_LOCK.store(true, Ordering::Relaxed);
}

/// `work` must not call this again.
#[inline]
pub fn with_tracker<T>(work: impl FnOnce(&mut Option<Tracker>) -> T) -> T {
    let _guard: Option<MutexGuard<()>> = NEEDS_LOCK.load(Ordering::Relaxed).then(|| LOCK.lock());
    // SAFETY: see `Shared`.
    work(unsafe { &mut *TRACKER.0.get() })
}

/// # Safety
/// The caller must be the only thread, and must not be inside [`with_tracker`].
pub unsafe fn after_fork() {
    // SAFETY: the caller says so. The old tracker is not dropped, as the allocator may not be ready yet.
    unsafe {
        LOCK.reset_in_child(());
        TRACKER.0.get().write(None);
    }
}
