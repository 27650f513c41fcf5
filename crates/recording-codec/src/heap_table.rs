//! The totals of a job's heap, in memory that its processes share with the recorder.
//!
//! A process changes the totals of its call paths in place, and the recorder reads them now and then. So no block
//! waits in a queue that could overflow, and the totals outlive a process that is killed.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::host::monotonic_ns;

/// How many processes can have a place at one time.
const PROCESSES: usize = 1024;
pub const PAGES: usize = 2000;
pub const PATHS_PER_PAGE: usize = 64;

const FREE: u8 = 0;
/// One party is filling the place in, as its process starts or ends.
const CHANGING: u8 = 1;
const RUNNING: u8 = 2;
const ENDED: u8 = 3;

/// The totals of one call path in one process. Only that process changes them, under its own lock.
#[repr(C, align(64))]
#[derive(Default)]
pub struct Path {
    /// The key under which its stack is sent, which no other path of the job has. It is 0 in an unused row.
    key: AtomicU64,
    /// What the process finds the row by.
    pub fingerprint: AtomicU64,
    allocated: AtomicU64,
    allocations: AtomicU64,
    live: AtomicU64,
    /// What `live` was when the job reached `peak`. A path that has not changed since the job's latest peak has an
    /// earlier one here, and its part of the latest is `live`. So a new peak need not visit every path.
    at_peak: AtomicU64,
    peak: AtomicU64,
    /// The bytes allocated, as the recording last had them, if nothing was live then.
    logged: AtomicU64,
}

/// What a [`Path`] says at one time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PathTotals {
    pub key: u64,
    pub allocated: u64,
    pub allocations: u64,
    pub live: u64,
    pub at_peak: u64,
    pub peak: u64,
}

/// For a number that has one writer.
fn change(number: &AtomicU64, by: i64) {
    number.store(number.load(Relaxed).saturating_add_signed(by), Relaxed);
}

impl Path {
    pub fn key(&self) -> u64 {
        self.key.load(Acquire)
    }

    /// Gives the row to another path, or with a key of 0 to none.
    pub fn reset(&self, key: u64, fingerprint: u64) {
        self.key.store(0, Release);
        for number in
            [&self.allocated, &self.allocations, &self.live, &self.at_peak, &self.peak, &self.logged]
        {
            number.store(0, Release);
        }
        self.fingerprint.store(fingerprint, Relaxed);
        self.key.store(key, Release);
    }

    /// `None` if the row is unused, or changed hands while it was read.
    pub fn read(&self) -> Option<PathTotals> {
        let totals = PathTotals {
            key: self.key(),
            allocated: self.allocated.load(Acquire),
            allocations: self.allocations.load(Acquire),
            live: self.live.load(Acquire),
            peak: self.peak.load(Acquire),
            at_peak: self.at_peak.load(Acquire),
        };
        (totals.key != 0 && totals.key == self.key()).then_some(totals)
    }

    pub fn count_allocations(&self, bytes: u64, allocations: u64) {
        change(&self.allocated, bytes as i64);
        change(&self.allocations, allocations as i64);
    }

    pub fn note_logged(&self, totals: &PathTotals) {
        self.logged.store(if totals.live == 0 { totals.allocated } else { 0 }, Relaxed);
    }

    /// Whether the path holds nothing and the recording has all its totals, so that another may have its row.
    pub fn is_spent(&self) -> bool {
        self.read().is_some_and(|totals| totals.live == 0 && totals.allocated == self.logged.load(Relaxed))
    }
}

#[repr(C, align(64))]
#[derive(Default)]
pub struct Process {
    state: AtomicU8,
    pub pid: AtomicU32,
    /// No other process of the job has it, and neither has this one after an `exec`.
    pub key: AtomicU64,
    pub started: AtomicU64,
    pub live: AtomicU64,
    /// When it ended, and the job's peak until then.
    pub ended: AtomicU64,
    pub last_peak: AtomicU64,
    /// How many sampled blocks it found no room for.
    pub lost: AtomicU64,
}

impl Process {
    pub fn is_running(&self) -> bool {
        self.state.load(Acquire) == RUNNING
    }

    pub fn has_ended(&self) -> bool {
        self.state.load(Acquire) == ENDED
    }
}

#[repr(C, align(4096))]
pub struct Head {
    /// The bytes that the running processes hold, and the most that they have held.
    live: AtomicU64,
    pub peak: AtomicU64,
    last_key: AtomicU64,
    /// How many places for processes have ever been used.
    places_used: AtomicU32,
    /// How many processes found no place.
    pub unwatched: AtomicU32,
    /// The recorder has stopped reading.
    pub is_closed: AtomicBool,
    /// For each page of paths, one more than the place of the process that has it, or 0.
    owners: [AtomicU16; PAGES],
    processes: [Process; PROCESSES],
}

pub type Page = [Path; PATHS_PER_PAGE];

/// Pages are taken from the front, so a process that is short of address space maps only the first.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub head: &'a Head,
    pub pages: &'a [Page],
}

impl<'a> Table<'a> {
    pub const fn bytes(pages: usize) -> usize {
        size_of::<Head>() + pages * size_of::<Page>()
    }

    /// # Safety
    /// `start` must be a mapping of `Table::bytes(pages)` bytes that outlives the result.
    pub unsafe fn new(start: *mut u8, pages: usize) -> Self {
        // SAFETY: both lie in the mapping. All of their fields are atomic, and start as zeros.
        unsafe {
            let first_page = start.add(size_of::<Head>()).cast();
            Self { head: &*start.cast(), pages: std::slice::from_raw_parts(first_page, pages) }
        }
    }

    pub fn new_key(self) -> u64 {
        self.head.last_key.fetch_add(1, Relaxed) + 1
    }

    /// The places that may be in use, in their order.
    pub fn processes(self) -> &'a [Process] {
        &self.head.processes[..PROCESSES.min(self.head.places_used.load(Acquire) as usize)]
    }

    /// Gives the process `pid` a place. `None` if all are taken.
    pub fn join(self, pid: u32) -> Option<usize> {
        let claim = |process: &Process| {
            process.state.load(Relaxed) == FREE
                && process.state.compare_exchange(FREE, CHANGING, Acquire, Relaxed).is_ok()
        };
        let place = self.head.processes.iter().position(claim)?;
        let process = &self.head.processes[place];
        process.pid.store(pid, Relaxed);
        process.key.store(self.new_key(), Relaxed);
        process.started.store(monotonic_ns(), Relaxed);
        process.live.store(0, Relaxed);
        process.lost.store(0, Relaxed);
        self.head.places_used.fetch_max(place as u32 + 1, Release);
        process.state.store(RUNNING, Release);
        Some(place)
    }

    /// Takes what the process holds off the job's total. Its paths stay as they are, and it must not change them.
    pub fn end(self, process: &Process) {
        if process.state.compare_exchange(RUNNING, CHANGING, Acquire, Relaxed).is_ok() {
            process.ended.store(monotonic_ns(), Relaxed);
            process.last_peak.store(self.head.peak.load(Relaxed), Relaxed);
            self.head.live.fetch_sub(process.live.load(Relaxed), Relaxed);
            process.state.store(ENDED, Release);
        }
    }

    /// Frees the place and the pages of a process that has ended.
    pub fn release(self, place: usize) {
        for page in self.pages_of(place) {
            self.pages[page].iter().take_while(|path| path.key() != 0).for_each(|path| path.reset(0, 0));
            self.head.owners[page].store(0, Release);
        }
        self.head.processes[place].state.store(FREE, Release);
    }

    /// Gives the process at `place` another page of unused paths.
    pub fn claim_page(self, place: usize) -> Option<usize> {
        let claim = |owner: &AtomicU16| {
            owner.load(Relaxed) == 0 && owner.compare_exchange(0, place as u16 + 1, Acquire, Relaxed).is_ok()
        };
        self.head.owners.iter().take(self.pages.len()).position(claim)
    }

    pub fn pages_of(self, place: usize) -> impl Iterator<Item = usize> {
        let owners = self.head.owners.iter().take(self.pages.len()).enumerate();
        owners.filter(move |(_, owner)| usize::from(owner.load(Acquire)) == place + 1).map(|(page, _)| page)
    }

    /// Changes what a `path` of `process` holds.
    pub fn change_live(self, process: &Process, path: &Path, bytes: i64) {
        let peak = self.head.peak.load(Relaxed);
        if path.peak.load(Relaxed) != peak {
            path.at_peak.store(path.live.load(Relaxed), Relaxed);
            path.peak.store(peak, Release);
        }
        change(&path.live, bytes);
        change(&process.live, bytes);
        let live = (self.head.live.fetch_add(bytes as u64, Relaxed) as i64).wrapping_add(bytes);
        if live > peak as i64 {
            self.head.peak.fetch_max(live as u64, Relaxed);
        }
    }
}

impl PathTotals {
    /// The path's part of the job's `peak`, if its process was running then.
    pub fn part_of(&self, peak: u64) -> u64 {
        if self.peak == peak { self.at_peak } else { self.live }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table<'static> {
        let layout = std::alloc::Layout::from_size_align(Table::bytes(2), align_of::<Head>()).unwrap();
        // SAFETY: the memory has the table's size, and is never freed.
        unsafe { Table::new(std::alloc::alloc_zeroed(layout), 2) }
    }

    #[test]
    fn the_parts_of_the_peak_are_what_each_path_held_at_that_instant() {
        let table = table();
        let (place, paths) = (table.join(7).unwrap(), &table.pages[0][..3]);
        let process = &table.processes()[place];
        paths.iter().for_each(|path| path.reset(table.new_key(), 0));
        let (mut live, mut best, mut state) = ([0i64; 3], [0i64; 3], 1u64);
        for _ in 0..2000 {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let which = (state >> 60) as usize % 3;
            let bytes = ((state >> 32) as i64 % 201 - 100).max(-live[which]);
            table.change_live(process, &paths[which], bytes);
            live[which] += bytes;
            if live.iter().sum::<i64>() > best.iter().sum() {
                best = live;
            }
            let peak = table.head.peak.load(Relaxed);
            assert_eq!(Vec::from_iter(paths.iter().map(|it| it.read().unwrap().part_of(peak) as i64)), best);
        }
    }

    #[test]
    fn a_process_that_has_ended_adds_nothing_to_a_later_peak_and_its_page_is_used_again() {
        let table = table();
        for bytes in [100, 60] {
            let place = table.join(7).unwrap();
            assert_eq!((place, table.claim_page(place)), (0, Some(0)));
            let (process, path) = (&table.processes()[place], &table.pages[0][0]);
            assert_eq!(path.read(), None);
            path.reset(table.new_key(), 0);
            table.change_live(process, path, bytes);
            table.end(process);
            table.release(place);
        }
        assert_eq!(table.head.peak.load(Relaxed), 100);
    }
}
