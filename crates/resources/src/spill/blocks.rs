//! The mappings of files: blocks of the allocator, each with a file of its own, and the files of stores.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::place::Place;

/// A block can grow without a copy only while its file is open, and the limit on open files is often 1,024.
const MOST_OPEN_FILES: usize = 128;

/// Linux allows 65,530 mappings, and the heap and the threads need some.
const MOST_MAPPINGS: usize = 48_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Growth {
    Likely,
    Unlikely,
}

struct Mapping {
    bytes: usize,
    file: Option<(File, &'static Place)>,
}

struct Mappings {
    /// An entry is here only while its address is mapped, so eviction never touches other memory.
    by_address: BTreeMap<usize, Mapping>,
    open_files: usize,
    /// The size of all that was ever mapped.
    total_bytes: u64,
}

static MAPPINGS: Mutex<Mappings> =
    Mutex::new(Mappings { by_address: BTreeMap::new(), open_files: 0, total_bytes: 0 });

static IS_IN_USE: AtomicBool = AtomicBool::new(false);

fn lock() -> MutexGuard<'static, Mappings> {
    MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Mappings {
    fn add(&mut self, start: *const u8, mapping: Mapping) {
        self.open_files += usize::from(mapping.file.is_some());
        self.total_bytes += mapping.bytes as u64;
        self.by_address.insert(start.expose_provenance(), mapping);
    }

    fn remove(&mut self, address: usize) -> Option<Mapping> {
        let mapping = self.by_address.remove(&address)?;
        self.open_files -= usize::from(mapping.file.is_some());
        Some(mapping)
    }
}

/// Whether any block was ever put in a file. It takes no lock, so a signal handler may ask.
pub fn is_in_use() -> bool {
    IS_IN_USE.load(Ordering::Acquire)
}

fn checked(start: *mut libc::c_void) -> io::Result<NonNull<u8>> {
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)
}

pub(super) fn allocate(place: &'static Place, bytes: usize, growth: Growth) -> io::Result<NonNull<u8>> {
    if lock().by_address.len() >= MOST_MAPPINGS {
        return Err(io::Error::from_raw_os_error(libc::ENOMEM));
    }
    let file = place.unnamed_file()?;
    place.reserve(&file, 0..bytes)?;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel chooses the address, and the file has no name by which anything could change it.
    let block = checked(unsafe {
        libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, file.as_raw_fd(), 0)
    })?;
    // SAFETY: the range is the new mapping, and the advice changes no contents. Where the file system has huge
    // pages, it makes the first touch three times as fast.
    unsafe { libc::madvise(block.as_ptr().cast(), bytes, libc::MADV_HUGEPAGE) };

    let mut mappings = lock();
    let keeps_file = growth == Growth::Likely && mappings.open_files < MOST_OPEN_FILES;
    mappings.add(block.as_ptr(), Mapping { bytes, file: keeps_file.then_some((file, place)) });
    IS_IN_USE.store(true, Ordering::Release);
    Ok(block)
}

pub(super) fn is_mapped(block: *mut u8) -> bool {
    is_in_use() && lock().by_address.contains_key(&block.addr())
}

/// Gives a mapped block another size without a copy. If that fails, the block is as it was.
///
/// # Safety
/// Nothing may use the block's old address after a success.
pub(super) unsafe fn resize(block: *mut u8, bytes: usize) -> Option<NonNull<u8>> {
    let mut mappings = lock();
    let Mapping { bytes: old_bytes, file } = mappings.by_address.get(&block.addr())?;
    let old_bytes = *old_bytes;
    if bytes > old_bytes {
        let (file, place) = file.as_ref()?;
        place.reserve(file, old_bytes..bytes).ok()?;
    }
    // SAFETY: the range is one whole mapping of ours, and its file is at least as long as the new size.
    let moved =
        checked(unsafe { libc::mremap(block.cast(), old_bytes, bytes, libc::MREMAP_MAYMOVE) }).ok()?;
    let file = mappings.remove(block.addr()).and_then(|mapping| mapping.file);
    // A vector that shrinks is complete, so its descriptor can go to one that still grows.
    let file = file.filter(|(file, _)| bytes >= old_bytes || file.set_len(bytes as u64).is_err());
    mappings.total_bytes -= old_bytes.min(bytes) as u64;
    mappings.add(moved.as_ptr(), Mapping { bytes, file });
    Some(moved)
}

/// Frees the block and its file if it is mapped, and says whether it was.
///
/// # Safety
/// Nothing may use a mapped block afterwards.
pub(super) unsafe fn free(block: *mut u8) -> bool {
    let Some(mapping) = is_in_use().then(|| lock().remove(block.addr())).flatten() else { return false };
    // SAFETY: the range is one whole mapping of ours, which the caller gives up.
    unsafe { libc::munmap(block.cast(), mapping.bytes) };
    true
}

/// Takes every mapped page out of the process. The page cache keeps it for as long as memory is to spare.
pub(super) fn evict_all() {
    for (&address, mapping) in &lock().by_address {
        let start = std::ptr::with_exposed_provenance_mut(address);
        // SAFETY: the range is a shared mapping of a file, so the next touch finds the same contents.
        unsafe { libc::madvise(start, mapping.bytes, libc::MADV_DONTNEED) };
    }
}

pub(super) fn total_bytes() -> u64 {
    lock().total_bytes
}

/// While this lives, the pages of a mapped file count towards the budget, and are evicted like the blocks'.
pub struct Evictable(usize);

impl Evictable {
    /// # Safety
    /// `bytes` must be a whole shared mapping of a file, and must stay mapped until the result is dropped.
    pub unsafe fn new(bytes: &[u8]) -> Self {
        lock().add(bytes.as_ptr(), Mapping { bytes: bytes.len(), file: None });
        Self(bytes.as_ptr().addr())
    }
}

impl Drop for Evictable {
    fn drop(&mut self) {
        lock().remove(self.0);
    }
}
