//! The records of one file as they lie in it, with those that `perf record -z` packed unpacked.

use std::io::{self, Read, Take};
use std::ops::Range;
use std::path::Path;

use perfloom_input::stream::Stream;
use perfloom_input::{Progress, ReadError};
use perfloom_model::Losses;
use zstd::stream::raw::{Decoder, Operation};

use super::bytes::Bytes;
use super::defects;

pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const NAME: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    /// From here on the records are perf's own, and not the kernel's.
    pub const EVENT: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const ROUND: u32 = 68;
    pub const HARDWARE_TRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const FEATURE: u32 = 80;
    pub const PACKED: u32 = 81;
    pub const PACKED_WITH_SIZE: u32 = 83;
}

const HEADER_BYTES: usize = 8;

/// A record has at most 64 KiB, so a buffer of this size has room beside any part of one.
const BUFFER_BYTES: usize = 1 << 18;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub kind: u32,
    pub flags: u16,
    pub body: &'a [u8],
}

impl<'a> Record<'a> {
    /// `None` if `bytes` do not start with a whole record.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let header = Bytes(bytes).u64()?;
        let size = Some((header >> 48) as usize).filter(|&size| size >= HEADER_BYTES)?;
        Some(Self {
            kind: header as u32,
            flags: (header >> 32) as u16,
            body: &bytes.split_off(..size)?[HEADER_BYTES..],
        })
    }
}

/// Bytes on their way to becoming records.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    unread: Range<usize>,
}

impl Buffer {
    /// Where the next record lies, if it is whole.
    fn take_record(&mut self) -> Option<Range<usize>> {
        let size = Record::take(&mut &self.bytes[self.unread.clone()])?.body.len() + HEADER_BYTES;
        self.unread.start += size;
        Some(self.unread.start - size..self.unread.start)
    }

    fn record(&self, place: Range<usize>) -> Option<Record<'_>> {
        Record::take(&mut &self.bytes[place])
    }

    /// It is empty if a record has no size, as the bytes behind that are never taken.
    fn room(&mut self) -> &mut [u8] {
        self.bytes.resize(BUFFER_BYTES, 0);
        self.bytes.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        &mut self.bytes[self.unread.end..]
    }
}

pub struct Records {
    stream: Take<Stream>,
    plain: Buffer,
    /// What is left of the last packed record, in `plain`. All packed records form one zstd stream, in which a
    /// record may start in one and end in the next.
    packed: Range<usize>,
    decoder: Option<Decoder<'static>>,
    /// Whether the decoder may hold more than there was room for.
    is_decoding: bool,
    unpacked: Buffer,
    losses: Losses,
}

impl Records {
    pub fn open(path: &Path, data: Range<u64>, progress: &Progress) -> Result<Self, ReadError> {
        let mut stream = Stream::open(path, progress).map_err(ReadError::unreadable(path))?;
        io::copy(&mut (&mut stream).take(data.start), &mut io::sink())
            .map_err(ReadError::unreadable(path))?;
        let (plain, unpacked, losses) = Default::default();
        let stream = stream.take(data.end - data.start);
        Ok(Self { stream, plain, packed: 0..0, decoder: None, is_decoding: false, unpacked, losses })
    }

    /// `None` at the end, or at a fault. Do not call it again after that.
    pub fn next_record(&mut self) -> Option<Record<'_>> {
        loop {
            if let Some(place) = self.unpacked.take_record() {
                return self.unpacked.record(place);
            }
            if self.is_decoding {
                self.unpack()?;
                continue;
            }
            let Some(place) = self.plain.take_record() else {
                let count = self.stream.read(self.plain.room()).ok().filter(|&count| count > 0)?;
                self.plain.unread.end += count;
                continue;
            };
            let record = self.plain.record(place.clone())?;
            let (mut body, start) = (Bytes(record.body), place.start + HEADER_BYTES);
            match record.kind {
                kind::PACKED => (self.packed, self.is_decoding) = (start..place.end, true),
                kind::PACKED_WITH_SIZE => {
                    let size = body.u64().and_then(|size| body.take(size)).map_or(0, <[u8]>::len);
                    (self.packed, self.is_decoding) = (start + 8..start + 8 + size, size > 0);
                }
                kind::TRACING_DATA => {
                    self.skip(body.u32().map_or(0, |size| u64::from(size).next_multiple_of(8)))
                }
                kind::HARDWARE_TRACE => {
                    self.skip(body.u64().unwrap_or(0));
                    self.losses.note(defects::HARDWARE_TRACE);
                }
                _ => return self.plain.record(place),
            }
        }
    }

    /// Two kinds of record are followed by bytes that their size does not include.
    fn skip(&mut self, bytes: u64) {
        let buffered = bytes.min(self.plain.unread.len() as u64);
        self.plain.unread.start += buffered as usize;
        // A fault of the stream is kept in it.
        let _ = io::copy(&mut (&mut self.stream).take(bytes - buffered), &mut io::sink());
    }

    fn unpack(&mut self) -> Option<()> {
        if self.decoder.is_none() {
            self.decoder = Decoder::new().ok();
        }
        let room = Some(self.unpacked.room()).filter(|room| !room.is_empty())?;
        let status =
            self.decoder.as_mut()?.run_on_buffers(&self.plain.bytes[self.packed.clone()], room).ok()?;
        self.packed.start += status.bytes_read;
        self.is_decoding = !self.packed.is_empty() || status.bytes_written == room.len();
        self.unpacked.unread.end += status.bytes_written;
        Some(())
    }

    /// What was lost, once the records have ended.
    pub fn finish(mut self) -> Losses {
        let has_leftovers =
            self.is_decoding || !self.plain.unread.is_empty() || !self.unpacked.unread.is_empty();
        self.losses.add(defects::BROKEN_FRAMING, has_leftovers.into(), String::new);
        self.stream.get_ref().report(&mut self.losses);
        self.losses
    }
}
