//! One thread's totals: a table from places in the program to records in its mapped chunks.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

use arrayvec::ArrayVec;
use perfloom_recording_codec::openmp::{Totals, loss};
use perfloom_recording_codec::{Record, StableHash};

use crate::config::Config;
use crate::loaded::{self, Library, unloadings};
use crate::system::{keeping_errno, map_zeros, thread_id};
use crate::thread::{guarded, with_buffer};
use crate::writer::chunk::Chunk;
use crate::writer::file;

const SLOT_BITS: u32 = 14;
const SLOTS: usize = 1 << SLOT_BITS;

/// It bounds a thread's part of the file, and leaves the table room to be searched quickly.
const MOST_TALLIES: usize = SLOTS / 2;

/// Chunks double from the first size to the last.
const CHUNK_BYTES: Range<usize> = 3_000..64_000;

/// Room for a record without its texts, and for the note that the table is full.
const RECORD_BYTES: usize = 160;

static IS_USED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key {
    /// One of `openmp::kind`.
    pub kind: u8,
    /// How many regions the thread is in. A region that calls itself has several intervals open at once.
    pub depth: u8,
    /// An address within the call, or 0.
    pub site: usize,
    /// What stands for the region, or 0 outside of any.
    pub region: usize,
}

/// A position in one thread's table. In a fork's child, which starts a new table, it is harmless.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TallyId(pub u16);

/// All zeros are a slot that is free.
struct Slot {
    key: Key,
    totals: Option<NonNull<Totals>>,
    /// Tells the binaries that held the key's addresses from others that are loaded there later.
    binaries: u64,
    /// The count of unloadings at which `binaries` was last found to hold.
    unloadings: u64,
}

struct Memory {
    /// For each hash, one more than a position in `slots`, or 0. So a thread touches few pages.
    positions: [u16; SLOTS],
    slots: [Slot; MOST_TALLIES],
}

pub struct Tallies {
    config: &'static Config,
    memory: &'static mut Memory,
    used: usize,
    /// A record has been written for each of this many. It is more than `used` where binaries were replaced.
    written: usize,
    chunk: Option<Chunk>,
    next_chunk_bytes: usize,
    /// The fingerprints of the binaries that the chunk has described since the last unloading.
    described: ArrayVec<u64, 16>,
    described_at: u64,
    has_stopped: bool,
}

// SAFETY: the totals that it points to belong to it alone, whichever thread holds it.
unsafe impl Send for Tallies {}

fn fingerprint(library: Library) -> u64 {
    StableHash::new().with(library.path).with(library.build_id()).with(&library.bias.to_le_bytes()).value()
}

impl Tallies {
    pub fn new(config: &'static Config) -> Option<Self> {
        // SAFETY: the mapping is new, large enough and never unmapped, and zeros are a valid `Memory`.
        let memory = unsafe { map_zeros(size_of::<Memory>()).ok()?.cast().as_mut() };
        Some(Self {
            config,
            memory,
            used: 0,
            written: 0,
            chunk: None,
            next_chunk_bytes: CHUNK_BYTES.start,
            described: ArrayVec::new(),
            described_at: 0,
            has_stopped: false,
        })
    }

    #[inline]
    pub fn totals(&mut self, tally: Option<TallyId>) -> Option<&mut Totals> {
        let mut totals = self.memory.slots.get(usize::from(tally?.0))?.totals?;
        // SAFETY: the totals lie in a chunk that is never unmapped, and that only this table refers to.
        Some(unsafe { totals.as_mut() })
    }

    /// `None` if there is no room for another.
    #[inline]
    pub fn find(&mut self, key: Key) -> Option<TallyId> {
        let mixed =
            key.site ^ key.region.rotate_left(24) ^ usize::from(key.kind) << 4 ^ usize::from(key.depth);
        let mut hash = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOT_BITS);
        while let Some(position) = self.memory.positions[hash].checked_sub(1) {
            let slot = &self.memory.slots[usize::from(position)];
            if slot.key == key {
                let is_current = slot.unloadings == unloadings();
                return if is_current { Some(TallyId(position)) } else { self.renew(key, position) };
            }
            hash = (hash + 1) % SLOTS;
        }
        let tally = self.renew(key, self.used as u16)?;
        self.used += 1;
        self.memory.positions[hash] = self.used as u16;
        Some(tally)
    }

    /// Gives a slot a record, unless the one that it has is still right.
    #[cold]
    #[inline(never)]
    fn renew(&mut self, key: Key, position: u16) -> Option<TallyId> {
        let Slot { totals, binaries: before, .. } = *self.memory.slots.get(usize::from(position))?;
        if totals.is_none() && self.has_stopped {
            return None;
        }
        let unloadings = unloadings();
        let fingerprint_at = |address| loaded::with_holder(address, fingerprint).unwrap_or(0);
        let binaries = fingerprint_at(key.site) ^ fingerprint_at(key.region).rotate_left(1);
        let kept = totals.filter(|_| binaries == before);
        let totals = kept.or_else(|| guarded(|| keeping_errno(|| self.write(key)))?);
        self.memory.slots[usize::from(position)] = Slot { key, totals, binaries, unloadings };
        Some(TallyId(position))
    }

    fn write(&mut self, key: Key) -> Option<NonNull<Totals>> {
        if self.has_stopped {
            return None;
        }
        self.has_stopped = true;
        let mut program = [0u8; libc::PATH_MAX as usize];
        // SAFETY: the call writes no more than the length that it is given.
        let length =
            unsafe { libc::readlink(c"/proc/self/exe".as_ptr(), program.as_mut_ptr().cast(), program.len()) };
        let program = &program[..length.max(0) as usize];

        let room_for = |library: Library| {
            RECORD_BYTES + library.path.len().max(program.len()) + library.build_id().len()
        };
        let addresses = [key.site, key.region];
        let for_binaries: usize = addresses.iter().filter_map(|&it| loaded::with_holder(it, room_for)).sum();
        self.make_room(RECORD_BYTES + for_binaries)?;
        for address in addresses {
            loaded::with_holder(address, |library| self.describe(library, program));
        }

        let chunk = self.chunk.as_mut()?;
        let before = chunk.used();
        chunk.put(Record::OpenMpTally {
            tid: thread_id().into(),
            kind: key.kind,
            site: key.site as u64,
            region: key.region as u64,
            until: self.config.window.end,
            totals: &[0; Totals::BYTES],
        });
        let totals = (chunk.used() > before).then(|| chunk.last_bytes(Totals::BYTES))??.cast();
        self.written += 1;
        self.has_stopped = self.written == MOST_TALLIES;
        if self.has_stopped {
            chunk.put(Record::OpenMpLoss { cause: loss::TOO_MANY_PLACES });
        }
        Some(totals)
    }

    fn make_room(&mut self, bytes: usize) -> Option<()> {
        if self.chunk.as_ref().is_none_or(|chunk| chunk.room() < bytes) {
            let chunk = file::take_chunk(self.config, self.next_chunk_bytes.max(bytes))?;
            IS_USED.store(true, Ordering::Relaxed);
            // The totals in a full chunk go on changing, so it is neither sealed nor unmapped.
            std::mem::forget(self.chunk.replace(chunk));
            self.next_chunk_bytes = (2 * self.next_chunk_bytes).min(CHUNK_BYTES.end);
            self.described.clear();
        }
        Some(())
    }

    fn describe(&mut self, library: Library, program: &[u8]) {
        let now = unloadings();
        if std::mem::replace(&mut self.described_at, now) != now || self.described.is_full() {
            self.described.clear();
        }
        let Some(chunk) = self.chunk.as_mut().filter(|_| !self.described.contains(&fingerprint(library)))
        else {
            return;
        };
        self.described.push(fingerprint(library));
        let Range { start, end } = library.addresses();
        chunk.put(Record::OpenMpBinary {
            start: start as u64,
            end: end as u64,
            bias: library.bias as u64,
            path: if library.path.is_empty() { program } else { library.path },
            build_id: library.build_id(),
        });
    }
}

/// Writes why this process's OpenMP is not measured. `cause` is one of `openmp::loss`.
pub fn note_loss(cause: u8) {
    with_buffer(0, 0, |buffer, _| buffer.put(Record::OpenMpLoss { cause }));
}

/// Gives the exiting thread a buffer, through which the writer then says that the process has ended.
pub fn before_exit() {
    if IS_USED.load(Ordering::Relaxed) {
        with_buffer(0, 0, |_, _| {});
    }
}

/// A fork's child has no file until it measures something.
pub fn after_fork() {
    IS_USED.store(false, Ordering::Relaxed);
}
