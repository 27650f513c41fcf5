//! Decides for each block whether it goes on the heap or into a file.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::blocks::{self, Growth};
use super::{BUDGET, SETTINGS};

/// A smaller block is always on the heap. That includes all that this module allocates for itself, which is
/// why it never re-enters its own lock.
const SMALLEST_BYTES: usize = 128 << 10;

/// Blocks below this size are mostly short-lived buffers, for which a file would be costly. So the larger
/// ones leave them a part of the budget.
const COLUMN_BYTES: usize = 2 << 20;

/// A mapping is aligned to at least this.
const PAGE_BYTES: usize = 4 << 10;

/// The sum of the heap's blocks that are not small.
static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The system's allocator, but for the large blocks beyond the budget.
pub struct Spilling;

#[inline]
fn is_small(size: usize) -> bool {
    size < SMALLEST_BYTES
}

fn counted(size: usize) -> usize {
    if is_small(size) { 0 } else { size }
}

/// Whether the budget allows a block of `size` on the heap, in the place of one of `old_size`.
fn fits_on_heap(size: usize, old_size: usize) -> bool {
    let quarters = if size < COLUMN_BYTES { 3 } else { 2 };
    let others = HEAP_BYTES.load(Ordering::Relaxed) - counted(old_size);
    size <= old_size || others.saturating_add(size) <= BUDGET.load(Ordering::Relaxed) / 4 * quarters
}

fn count_on_heap(block: *mut u8, size: usize, old_size: usize) -> Option<NonNull<u8>> {
    let block = NonNull::new(block)?;
    HEAP_BYTES.fetch_add(counted(size), Ordering::Relaxed);
    HEAP_BYTES.fetch_sub(counted(old_size), Ordering::Relaxed);
    Some(block)
}

/// A block of zeros in a file, if one can be had.
fn in_file(layout: Layout, growth: Growth) -> Option<NonNull<u8>> {
    static WARNING: Once = Once::new();
    let settings = SETTINGS.get().filter(|_| layout.align() <= PAGE_BYTES && !is_small(layout.size()))?;
    let problem = match &settings.place {
        None => "TMPDIR, /tmp and /var/tmp are in memory or cannot be written".to_owned(),
        Some(place) => match blocks::allocate(place, layout.size(), growth) {
            Ok(block) => return Some(block),
            // There is no address space left, which the caller's own error will say.
            Err(cause) if cause.raw_os_error() == Some(libc::ENOMEM) => return None,
            Err(cause) => format!("cannot keep data in {} ({})", place.directory.display(), cause.kind()),
        },
    };
    if let Some(warn) = settings.warn {
        let advice = "going on in memory, which may run out; set TMPDIR to a directory on a disk with room";
        WARNING.call_once(|| warn(&format!("{problem}; {advice}")));
    }
    None
}

/// Tries the place that the budget calls for, and then the other.
fn either(
    prefers_heap: bool,
    on_heap: impl FnOnce() -> Option<NonNull<u8>>,
    in_file: impl FnOnce() -> Option<NonNull<u8>>,
) -> *mut u8 {
    let block = if prefers_heap { on_heap().or_else(in_file) } else { in_file().or_else(on_heap) };
    block.map_or(std::ptr::null_mut(), NonNull::as_ptr)
}

#[cold]
fn allocate_large(layout: Layout, growth: Growth, of_system: impl FnOnce() -> *mut u8) -> *mut u8 {
    let on_heap = || count_on_heap(of_system(), layout.size(), 0);
    either(fits_on_heap(layout.size(), 0), on_heap, || in_file(layout, growth))
}

impl Spilling {
    /// # Safety
    /// The contract is that of [`GlobalAlloc::realloc`].
    #[cold]
    unsafe fn resize_large(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches that `size` makes a valid layout with the old alignment.
        let new = unsafe { Layout::from_size_align_unchecked(size, old.align()) };
        let move_to = |target: NonNull<u8>| {
            // SAFETY: the two blocks are apart and hold that many bytes, and the old one is ours to free.
            unsafe {
                block.copy_to_nonoverlapping(target.as_ptr(), old.size().min(size));
                self.dealloc(block, old);
            }
            target
        };
        if is_small(old.size()) || !blocks::is_mapped(block) {
            // SAFETY: the block is the system's, and the rest of the contract is the caller's.
            let on_heap = || count_on_heap(unsafe { System.realloc(block, old, size) }, size, old.size());
            let prefers_heap = fits_on_heap(size, old.size());
            return either(prefers_heap, on_heap, || in_file(new, Growth::Likely).map(move_to));
        }
        // SAFETY: the caller gives the block up, so nothing else uses it while it moves.
        let resized = if is_small(size) { None } else { unsafe { blocks::resize(block, size) } };
        let moved = || {
            // SAFETY: the caller vouches that `size` is not zero.
            let of_system = || unsafe { System.alloc(new) };
            NonNull::new(allocate_large(new, Growth::Likely, of_system)).map(move_to)
        };
        resized.or_else(moved).map_or(std::ptr::null_mut(), NonNull::as_ptr)
    }
}

// SAFETY: a block is either the system's, or a mapping of its own that is aligned to a page and starts as
// zeros. `blocks` knows the mapped ones, so each goes back to where it came from. Nothing unwinds.
unsafe impl GlobalAlloc for Spilling {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        let of_system = || unsafe { System.alloc(layout) };
        if is_small(layout.size()) {
            of_system()
        } else {
            allocate_large(layout, Growth::Unlikely, of_system)
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        let of_system = || unsafe { System.alloc_zeroed(layout) };
        if is_small(layout.size()) {
            of_system()
        } else {
            allocate_large(layout, Growth::Unlikely, of_system)
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's contract is the same, and a small block is the system's.
        unsafe {
            match is_small(layout.size()) && is_small(size) {
                true => System.realloc(block, layout, size),
                false => self.resize_large(block, layout, size),
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !is_small(layout.size()) {
            // SAFETY: the caller gives the block up.
            if unsafe { blocks::free(block) } {
                return;
            }
            HEAP_BYTES.fetch_sub(layout.size(), Ordering::Relaxed);
        }
        // SAFETY: a block that is not mapped is the system's.
        unsafe { System.dealloc(block, layout) }
    }
}
