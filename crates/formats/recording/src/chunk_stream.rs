//! The chunks of a file of any size, of which only a window is in memory.

use std::io::{self, Read};

use perfloom_recording_codec::FILE_HEADER_BYTES;
use perfloom_recording_codec::chunk::{self, CHECKS_PER_BYTE, Found, HEADER_BYTES, MAGIC};

/// How much is read beyond what is needed. With a chunk of the agent's, the window stays in a core's cache.
const READ_AHEAD_BYTES: usize = 1 << 18;

pub struct ChunkStream<R> {
    source: R,
    is_at_end: bool,
    window: Vec<u8>,
    /// The offset of the window in the file.
    window_offset: usize,
    /// The position in the window of the first byte that has not been passed.
    next: usize,
    /// How many more bytes may be checksummed.
    unchecked: usize,
}

impl<R: Read> ChunkStream<R> {
    pub fn new(source: R) -> Self {
        Self { source, is_at_end: false, window: Vec::new(), window_offset: 0, next: 0, unchecked: 0 }
    }

    fn rest(&self) -> &[u8] {
        &self.window[self.next..]
    }

    /// The offset in the file of the first byte that has not been passed.
    pub fn offset(&self) -> usize {
        self.window_offset + self.next
    }

    /// Makes [`Self::rest`] at least `wanted` bytes long, unless the file ends earlier.
    fn fill(&mut self, wanted: usize) -> io::Result<()> {
        let kept = self.rest().len();
        if self.is_at_end || wanted <= kept {
            return Ok(());
        }
        self.window.drain(..self.next);
        (self.window_offset, self.next) = (self.offset(), 0);
        // Reading at least as much as was moved keeps the moves linear, whatever lengths the chunks claim.
        let more = (wanted - kept).max(kept).max(READ_AHEAD_BYTES);
        let count = self.source.by_ref().take(more as u64).read_to_end(&mut self.window)?;
        self.is_at_end = count < more;
        self.unchecked = self.unchecked.saturating_add(count.saturating_mul(CHECKS_PER_BYTE));
        Ok(())
    }

    /// Passes all before the place that `find` gives, and says whether there is one. `find` looks at `width`
    /// bytes at a time.
    fn skip_to(&mut self, width: usize, find: impl Fn(&[u8]) -> Option<usize>) -> io::Result<bool> {
        loop {
            self.fill(width)?;
            if let Some(position) = find(self.rest()) {
                self.next += position;
                return Ok(true);
            }
            if self.is_at_end {
                self.next = self.window.len();
                return Ok(false);
            }
            self.next = self.window.len() + 1 - width;
        }
    }

    /// The file's header, or as much of it as there is. It must be asked for first.
    pub fn file_header(&mut self) -> io::Result<&[u8]> {
        self.fill(FILE_HEADER_BYTES)?;
        self.next = self.window.len().min(FILE_HEADER_BYTES);
        Ok(&self.window[..self.next])
    }

    /// Hands over each chunk, with the offset of its records.
    pub fn for_each(&mut self, mut visit: impl FnMut(Found, usize)) -> io::Result<()> {
        while self.skip_to(1, |bytes| bytes.iter().position(|&byte| byte != 0))? {
            self.fill(HEADER_BYTES)?;
            self.fill(chunk::claimed_bytes(self.rest()).unwrap_or(0))?;
            let start = self.offset();
            let found = chunk::check(&self.window[self.next..], &mut self.unchecked);
            let passed = found.as_ref().map(|found| match found {
                Found::Records(records) => HEADER_BYTES + records.len(),
                Found::Cut(_) | Found::Damaged(_) => self.rest().len(),
            });
            visit(found.unwrap_or(Found::Damaged(start)), start + HEADER_BYTES);
            self.next += passed.unwrap_or(1);
            if passed.is_none() {
                self.skip_to(MAGIC.len(), chunk::find_magic)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use perfloom_recording_codec::chunk::{Chunks, write_sealed};

    use super::*;

    /// The kind of a find with a length or an offset, which is much shorter to print than its bytes.
    fn outline(found: Found) -> (char, usize) {
        match found {
            Found::Records(records) => ('r', records.len()),
            Found::Cut(records) => ('c', records.len()),
            Found::Damaged(offset) => ('d', offset),
        }
    }

    #[test]
    fn it_finds_what_a_walk_over_the_whole_file_finds_wherever_a_window_ends() {
        for shift in 0..40 {
            let mut file = vec![1; FILE_HEADER_BYTES];
            // Damage, zeros and a chunk each reach over the end of a window.
            file.resize(READ_AHEAD_BYTES - shift, 7);
            write_sealed(b"after damage", &mut file);
            file.resize(2 * READ_AHEAD_BYTES + 20 - shift, 0);
            write_sealed(&vec![3; READ_AHEAD_BYTES + shift], &mut file);
            write_sealed(&[5; 24], &mut file);
            file.truncate(file.len() - shift);

            let (mut stream, mut found) = (ChunkStream::new(&file[..]), Vec::new());
            assert_eq!(stream.file_header().unwrap().len(), FILE_HEADER_BYTES);
            stream.for_each(|chunk, _| found.push(outline(chunk))).unwrap();
            assert_eq!(found, Vec::from_iter(Chunks::of(&file).map(outline)), "{shift}");
            assert_eq!((found.len(), stream.offset()), (4, file.len()));
        }
    }
}
