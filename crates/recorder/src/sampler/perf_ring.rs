//! The buffer into which the kernel writes one CPU's perf records.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};

/// Where `struct perf_event_mmap_page` has the kernel's position and ours.
const HEAD_OFFSET: usize = 1024;
const TAIL_OFFSET: usize = 1032;

pub struct Ring {
    pub event: File,
    memory: MmapRaw,
    page: usize,
    /// A power of two.
    pub size: usize,
}

impl Ring {
    pub fn map(event: File, size: usize) -> io::Result<Self> {
        let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?.unwrap_or(4096) as usize;
        Ok(Self { memory: MmapOptions::new().len(page + size).map_raw(&event)?, event, page, size })
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the word lies aligned in the first page, and the kernel treats it as atomic.
        unsafe { AtomicU64::from_ptr(self.memory.as_mut_ptr().add(offset).cast()) }
    }

    /// The positions of what has been written and not yet released.
    pub fn unread(&self) -> std::ops::Range<u64> {
        self.position(TAIL_OFFSET).load(Ordering::Relaxed)..self.position(HEAD_OFFSET).load(Ordering::Acquire)
    }

    /// Unread bytes. They are copied into `scratch` only if they wrap around the buffer's end.
    pub fn bytes<'a>(&'a self, position: u64, length: usize, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let (start, length) = (position as usize % self.size, length.min(self.size));
        let before_end = length.min(self.size - start);
        // SAFETY: both parts lie in the mapping, and the kernel leaves unread bytes alone.
        let [first, wrapped] =
            [(start, before_end), (0, length - before_end)].map(|(start, length)| unsafe {
                std::slice::from_raw_parts(self.memory.as_ptr().add(self.page + start), length)
            });
        if wrapped.is_empty() {
            return first;
        }
        scratch.clear();
        [first, wrapped].iter().for_each(|part| scratch.extend_from_slice(part));
        scratch
    }

    /// Records are aligned to words, so none of these wraps.
    pub fn word(&self, position: u64) -> u64 {
        self.bytes(position, 8, &mut Vec::new()).try_into().map_or(0, u64::from_ne_bytes)
    }

    pub fn release(&mut self, until: u64) {
        self.position(TAIL_OFFSET).store(until, Ordering::Release);
    }
}
