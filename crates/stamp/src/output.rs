//! The process's file, from which threads take chunks to map.
//!
//! No descriptor is kept: a program may close all of them, and use the numbers for its own files.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use perfloom_recording::chunk::{self, HEADER_BYTES};
use perfloom_recording::host::Identity;
use perfloom_recording::{FILE_HEADER_BYTES, file_header, naming};

use crate::system::*;

fn in_whole_pages(bytes: usize) -> usize {
    bytes.next_multiple_of(getpagesize() as usize)
}

/// Writing zeros would count among the job's own I/O, so it is only for file systems that cannot
/// allocate.
fn reserve(file: &File, offset: usize, length: usize) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the call takes no pointers.
    if unsafe { fallocate(file.as_raw_fd(), 0, offset as i64, length as i64) } == 0 {
        return Ok(());
    }
    file.write_all_at(&vec![0; length], offset as u64)
}

pub struct Output {
    path: PathBuf,
    /// Where the next chunk goes.
    end: usize,
}

impl Output {
    pub fn create(stem: &Path, writer: &Identity) -> io::Result<Self> {
        let mut any_file = stem.as_os_str().to_owned();
        any_file.push("x");
        fs::create_dir_all(Path::new(&any_file).with_file_name(""))?;
        Ok(Self { path: naming::create(stem, writer, naming::CHUNKS)?.1, end: 0 })
    }

    fn open(&self) -> io::Result<File> {
        File::options().read(true).write(true).open(&self.path)
    }

    /// Maps a new chunk with room for `bytes` or more. Its blocks are reserved first: writing to
    /// a mapping that the disk cannot hold would send the program SIGBUS.
    pub fn take(&mut self, bytes: usize) -> io::Result<Chunk> {
        let (offset, start) = (self.end, if self.end == 0 { FILE_HEADER_BYTES } else { 0 });
        let length = in_whole_pages(start + HEADER_BYTES + bytes);
        if (offset + length) as u64 > file_size_limit() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = self.open()?;
        reserve(&file, offset, length)?;
        // SAFETY: a new mapping, at an address that the kernel chooses, changes no existing memory.
        let base = unsafe {
            mmap(std::ptr::null_mut(), length, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), offset as i64)
        };
        if base as isize == -1 {
            return Err(io::Error::last_os_error());
        }
        self.end += length;
        let chunk = Chunk { base: base.cast(), length, offset, start, used: start + HEADER_BYTES };
        // SAFETY: the mapping is ours alone, and longer than the two headers.
        unsafe {
            chunk.base.copy_from_nonoverlapping(file_header().as_ptr(), start);
            chunk.base.add(start).cast::<[u8; 4]>().write(chunk::MAGIC);
        }
        Ok(chunk)
    }

    /// Seals a chunk that will not be filled, and frees the blocks that it did not use.
    pub fn give_back(&self, chunk: Chunk) {
        let (used, end) = (chunk.offset + chunk.used, chunk.offset + chunk.length);
        chunk.seal();
        let Ok(file) = self.open() else { return };
        if end == self.end {
            let _ = file.set_len(used as u64);
        } else if in_whole_pages(used) < end {
            let hole = in_whole_pages(used) as i64;
            // SAFETY: the descriptor is open, and the range is no longer mapped.
            unsafe { fallocate(file.as_raw_fd(), PUNCH_HOLE, hole, end as i64 - hole) };
        }
    }
}

/// A mapped part of the file that one thread appends records to. Dropping it only unmaps it.
pub struct Chunk {
    base: *mut u8,
    length: usize,
    /// In the file.
    offset: usize,
    /// Where the chunk's header and its next record lie in the mapping.
    start: usize,
    used: usize,
}

// SAFETY: the mapping belongs to the chunk alone, whichever thread holds that.
unsafe impl Send for Chunk {}

impl Chunk {
    /// Takes all its page faults in one call. Kernels before 5.14 take them one by one instead.
    pub fn populate(&self) {
        // SAFETY: the range is this mapping, and the advice changes no contents.
        unsafe { madvise(self.base.cast(), self.length, MADV_POPULATE_WRITE) };
    }

    #[inline]
    pub fn room(&self) -> usize {
        self.length - self.used
    }

    #[inline]
    pub fn used(&self) -> usize {
        self.used
    }

    /// All that has been written, headers included.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is mapped, and is written only through `&mut self`.
        unsafe { std::slice::from_raw_parts(self.base, self.used) }
    }

    #[inline]
    fn header_word(&self, word: usize) -> &AtomicU32 {
        // SAFETY: the header lies in the mapping at a multiple of 16, and `word` is below 4.
        unsafe { AtomicU32::from_ptr(self.base.add(self.start).cast::<u32>().add(word)) }
    }

    /// Appends whole records, if they fit, and then commits them.
    #[inline]
    pub fn append(&mut self, records: &[u8]) {
        if records.len() <= self.room() {
            // SAFETY: the range is inside the mapping, as was just checked.
            unsafe { self.base.add(self.used).copy_from_nonoverlapping(records.as_ptr(), records.len()) };
            self.used += records.len();
            self.commit();
        }
    }

    #[inline]
    fn commit(&self) {
        self.header_word(1)
            .store(((self.used - self.start - HEADER_BYTES) as u32).to_le(), Ordering::Release);
    }

    /// Takes back all that was appended since [`Self::used`] was `used`.
    pub fn truncate(&mut self, used: usize) {
        let (before, used) = (self.used, used.clamp(self.start + HEADER_BYTES, self.used));
        self.used = used;
        self.commit();
        // SAFETY: the range had been written, so it is inside the mapping.
        unsafe { self.base.add(used).write_bytes(0, before - used) };
    }

    pub fn seal(self) {
        let [checksum, seal] = chunk::seal(&self.bytes()[self.start + HEADER_BYTES..]);
        self.header_word(2).store(checksum.to_le(), Ordering::Release);
        self.header_word(3).store(seal.to_le(), Ordering::Release);
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping, and no reference into it outlives the chunk.
        unsafe { munmap(self.base.cast(), self.length) };
    }
}
