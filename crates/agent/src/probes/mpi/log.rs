//! Writing MPI calls: totals and open calls in place, and the calls that are kept one after another.

use std::ops::Range;
use std::ptr::NonNull;

use perfloom_recording_codec::Record;
use perfloom_recording_codec::host::{Now, monotonic_ns};
use perfloom_recording_codec::mpi::{Part, Words};
use perfloom_recording_codec::wire::Length;

use super::budget::Budget;
use super::communicators::Communicator;
use crate::config::Config;
use crate::details::Caller;
use crate::system::keeping_errno;
use crate::writer::chunk::Chunk;
use crate::writer::file;

const TABLE_CHUNK_BYTES: usize = 16_000;

/// Chunks of calls double from the first size to the last.
const CALL_CHUNK_BYTES: Range<usize> = 16_000..256_000;

/// Room for a call without its parts, and for the records before and after it.
const CALL_BYTES: usize = 128;

/// Further threads have no record of their open call.
const MOST_THREADS: u32 = 4096;

/// Words of the file that are changed in place, and so survive a kill. Their chunk is never unmapped.
#[derive(Clone, Copy)]
struct InPlace(NonNull<Words>);

// SAFETY: the words lie in a lasting mapping. Totals are changed under the probe's lock, and an open call by its thread.
unsafe impl Send for InPlace {}
// SAFETY: as for `Send`.
unsafe impl Sync for InPlace {}

impl InPlace {
    #[inline]
    fn change(self, change: impl FnOnce([u64; 3]) -> [u64; 3]) {
        // SAFETY: see the type. Bytes need no alignment.
        unsafe { self.0.write(change(self.0.read().map(u64::from_le_bytes)).map(u64::to_le_bytes)) }
    }
}

/// The count, the bytes and the time of all calls from one site.
#[derive(Clone, Copy)]
pub struct Totals(InPlace);

impl Totals {
    #[inline]
    pub fn add(self, more: [u64; 3]) {
        self.0.change(|sums| std::array::from_fn(|at| sums[at].saturating_add(more[at])));
    }
}

#[derive(Clone, Copy)]
pub struct SiteEntry {
    /// They count from 1.
    pub number: u64,
    pub totals: Totals,
}

/// The call that a thread is in.
#[derive(Clone, Copy)]
pub struct OpenCall(InPlace);

impl OpenCall {
    /// `last_poll` is 0 while the thread is inside the call.
    #[inline]
    pub fn set(self, site: u64, start: u64, last_poll: u64) {
        self.0.change(|_| [site, start, last_poll]);
    }

    #[inline]
    pub fn clear(self) {
        self.set(0, 0, 0);
    }
}

pub struct Log {
    config: &'static Config,
    budget: Budget,
    table: Option<Chunk>,
    sites: u64,
    threads: u32,
    calls: Option<Chunk>,
    next_chunk_bytes: usize,
    /// The thread of the chunk's last call, and when that ended.
    last_call: Option<(u32, u64)>,
    /// Those of the call that is being written.
    parts: Vec<u8>,
    /// Whether the call that is being written is kept.
    is_keeping: bool,
}

impl Log {
    pub fn new(config: &'static Config) -> Self {
        Self {
            config,
            budget: Budget::new(config.mpi_bytes, monotonic_ns(), Now::read().boot_wall()),
            table: None,
            sites: 0,
            threads: 0,
            calls: None,
            next_chunk_bytes: CALL_CHUNK_BYTES.start,
            last_call: None,
            parts: Vec::new(),
            is_keeping: false,
        }
    }

    /// Writes a record that ends in [`Words`].
    fn put_in_table(&mut self, record: Record) -> Option<InPlace> {
        Some(InPlace(self.put_for_good(record)?.last_bytes(size_of::<Words>())?.cast()))
    }

    /// Returns the chunk that it has written `record` to.
    fn put_for_good(&mut self, record: Record) -> Option<&mut Chunk> {
        let mut length = Length::default();
        record.encode(&mut length);
        if self.table.as_ref().is_none_or(|table| table.room() < length.0) {
            let next = keeping_errno(|| file::take_chunk(self.config, TABLE_CHUNK_BYTES.max(length.0)))?;
            // The full one is still changed in place, so it stays mapped and is never sealed.
            std::mem::forget(self.table.replace(next));
        }
        let table = self.table.as_mut()?;
        table.put(record);
        Some(table)
    }

    pub fn add_site(&mut self, call: &[u8], caller: &Caller) -> Option<SiteEntry> {
        self.sites += 1;
        let Caller { binary, build_id, address } = *caller;
        let site = Record::MpiSite {
            number: self.sites,
            call,
            binary,
            build_id,
            address,
            totals: &[0; size_of::<Words>()],
        };
        Some(SiteEntry { totals: Totals(self.put_in_table(site)?), number: self.sites })
    }

    pub fn add_python_site(
        &mut self,
        call: &[u8],
        function: &[u8],
        file: &[u8],
        line: u32,
    ) -> Option<SiteEntry> {
        let entry = self.add_site(call, &Caller::default())?;
        self.put_for_good(Record::MpiPythonSite { number: entry.number, function, file, line: line.into() })?;
        Some(entry)
    }

    pub fn add_thread(&mut self, tid: u32) -> Option<OpenCall> {
        self.threads = Some(self.threads + 1).filter(|&threads| threads <= MOST_THREADS)?;
        self.put_in_table(Record::MpiOpenCall { tid: tid.into(), state: &[0; size_of::<Words>()] })
            .map(OpenCall)
    }

    /// Readies the writing of a call that has just returned, about at `now`. One that `is_vital` is always kept.
    #[inline]
    pub fn begin_call(&mut self, now: u64, is_vital: bool) {
        self.parts.clear();
        self.is_keeping = self.config.window.contains(&now) && (is_vital || now >= self.budget.resumes_at);
    }

    /// `communicator` is the one that the part refers to.
    #[inline]
    pub fn add_part(&mut self, part: Part, communicator: Option<&mut Communicator>) {
        const LONGEST_PART: usize = 64;
        if !self.is_keeping || self.parts.try_reserve(LONGEST_PART).is_err() {
            return;
        }
        let number = communicator.as_ref().map_or(0, |communicator| communicator.number);
        Part { communicator: number, ..part }.encode(&mut self.parts);
        if let Some(communicator) = communicator.filter(|communicator| !communicator.is_written) {
            self.describe(communicator);
        }
    }

    #[cold]
    fn describe(&mut self, communicator: &mut Communicator) {
        let Communicator { number, id, shape, side, .. } = *communicator;
        communicator.is_written = true;
        let record = Record::MpiCommunicator { number, id, rank: shape.rank.into(), side };
        if let Some(chunk) = self.chunk_with_room(CALL_BYTES) {
            let before = chunk.used();
            chunk.put(record);
            let bytes = chunk.used() - before;
            self.budget.owe(bytes);
        }
    }

    #[inline]
    fn chunk_with_room(&mut self, bytes: usize) -> Option<&mut Chunk> {
        if self.calls.as_ref().is_none_or(|chunk| chunk.room() < bytes) {
            self.next_chunk(bytes);
        }
        self.calls.as_mut()
    }

    #[cold]
    fn next_chunk(&mut self, bytes: usize) {
        keeping_errno(|| {
            let next = file::take_chunk(self.config, self.next_chunk_bytes.max(bytes));
            next.iter().for_each(Chunk::populate);
            std::mem::replace(&mut self.calls, next).into_iter().for_each(Chunk::seal);
        });
        self.next_chunk_bytes = (2 * self.next_chunk_bytes).min(CALL_CHUNK_BYTES.end);
        self.last_call = None;
    }

    /// Writes the call with the parts that were added, if it is kept.
    #[inline]
    pub fn end_call(&mut self, tid: u32, site: u64, time: Range<u64>) {
        if !self.is_keeping || self.chunk_with_room(CALL_BYTES + self.parts.len()).is_none() {
            return;
        }
        let Some(chunk) = &mut self.calls else { return };
        let (before, start) = (chunk.used(), time.start.max(self.config.window.start).min(time.end));
        let after = match self.last_call.replace((tid, time.end)) {
            Some((last_tid, last_end)) if last_tid == tid && last_end <= start => start - last_end,
            _ => {
                chunk.put(Record::MpiThread { tid: tid.into(), time: start });
                0
            }
        };
        chunk.put(Record::MpiCall { site, after, duration: time.end - start, parts: &self.parts });
        if time.end >= self.budget.resumes_at && self.budget.spend(chunk.used() - before, time.end) {
            chunk.put(Record::MpiGap { from: time.end, until: self.budget.resumes_at });
        }
    }

    /// Gives back the room that no call will need.
    pub fn finish(&mut self) {
        keeping_errno(|| self.calls.take().into_iter().for_each(file::give_back));
    }
}
