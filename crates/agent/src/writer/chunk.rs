//! A mapped part of the process's file, to which one thread appends records.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering};

use perfloom_recording_codec::chunk::{self, HEADER_BYTES};
use perfloom_recording_codec::wire::Sink;
use perfloom_recording_codec::{FILE_HEADER_BYTES, Record, file_header};

use crate::system;

/// Dropping it only unmaps it.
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

/// The free part of a chunk, while a record is put together there. Nothing of it is committed yet.
struct Draft<'a> {
    room: &'a mut [u8],
    /// It is more than the room if the record did not fit.
    length: usize,
}

impl Sink for Draft<'_> {
    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        if let Some(place) = self.room.get_mut(self.length..self.length + bytes.len()) {
            place.copy_from_slice(bytes);
        }
        self.length += bytes.len();
    }
}

impl Chunk {
    /// The chunk at offset 0 starts with the file's header. `length` must exceed both headers.
    pub fn map(file: &File, offset: usize, length: usize) -> io::Result<Self> {
        let start = if offset == 0 { FILE_HEADER_BYTES } else { 0 };
        let base = system::map(length, libc::MAP_SHARED, file.as_raw_fd(), offset)?.as_ptr();
        // SAFETY: the mapping is ours alone, and has at least a page.
        unsafe {
            base.copy_from_nonoverlapping(file_header().as_ptr(), start);
            base.add(start).cast::<[u8; 4]>().write(chunk::MAGIC);
        }
        Ok(Self { base, length, offset, start, used: start + HEADER_BYTES })
    }

    /// The offsets in the file that the chunk has not filled.
    pub fn unused_in_file(&self) -> Range<usize> {
        self.offset + self.used..self.offset + self.length
    }

    /// Appends a record, if it fits, and then commits it.
    #[inline]
    pub fn put(&mut self, record: Record) {
        // SAFETY: the range is the rest of the mapping, to which nothing else refers.
        let room = unsafe { std::slice::from_raw_parts_mut(self.base.add(self.used), self.room()) };
        let mut draft = Draft { room, length: 0 };
        record.encode(&mut draft);
        if draft.length <= draft.room.len() {
            self.used += draft.length;
            self.commit();
        } else {
            // Readers take anything but zeros after a chunk for damage.
            draft.room.fill(0);
        }
    }

    /// Takes all its page faults in one call. Kernels before 5.14 take them one by one instead.
    pub fn populate(&self) {
        // SAFETY: the range is this mapping, and the advice changes no contents.
        unsafe { libc::madvise(self.base.cast(), self.length, libc::MADV_POPULATE_WRITE) };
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

    /// Where the last `count` bytes that were written lie, for a record that is changed in place.
    #[cfg(feature = "preload")]
    pub fn last_bytes(&mut self, count: usize) -> Option<std::ptr::NonNull<u8>> {
        std::ptr::NonNull::new(self.base.wrapping_add(self.used.checked_sub(count)?))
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
        unsafe { libc::munmap(self.base.cast(), self.length) };
    }
}

#[test]
fn only_whole_records_are_committed_and_what_is_taken_back_leaves_zeros() {
    use chunk::{Chunks, Found};
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(4096).unwrap();
    let mut chunk = Chunk::map(file.as_file(), 0, 4096).unwrap();
    chunk.put(Record::Stop { time: 5, reason: 1 });
    let used = chunk.used();
    chunk.put(Record::Fact { key: b"too long", value: &[7; 5000] });
    assert_eq!(chunk.used(), used);
    chunk.put(Record::Fact { key: b"taken", value: b"back" });
    chunk.truncate(used);

    let holds_only_the_stop = || {
        let bytes = std::fs::read(file.path()).unwrap();
        Chunks::of(&bytes).eq([Found::Records(&[3, 2, 5, 1])])
    };
    assert!(holds_only_the_stop());
    chunk.seal();
    assert!(holds_only_the_stop());
}
