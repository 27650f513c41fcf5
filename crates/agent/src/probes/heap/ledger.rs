//! What this process holds, behind the probe's one lock.
//!
//! The ledger lies in memory that the kernel clears in a fork's child. So a child starts with no blocks and a free
//! lock, and what it has inherited stays its parent's.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use perfloom_recording_codec::heap_table::{Process, Table};

use super::blocks::{Block, Blocks};
use super::fingerprint::Fingerprint;
use super::mappings::Mappings;
use super::paths::{PathId, Paths, Wanted};
use crate::probes::timer::threads::is_sampled_process;
use crate::system::map_zeros;

const MADV_WIPEONFORK: libc::c_int = 18;

/// The lock's holder may have been stopped by a garbage collector that now calls us, or have jumped out of a signal
/// handler. So a thread gives up after this long.
const PATIENCE_NS: u64 = 2_000_000_000;
const SPINS: u32 = 200;

/// Of the processes that hold this much, a new one checks whether they still live.
const NOTABLE_BYTES: u64 = 4 << 20;

pub static TABLE: OnceLock<Table<'static>> = OnceLock::new();
static SHARED: AtomicPtr<Shared> = AtomicPtr::new(std::ptr::null_mut());

/// All zeros are a process that has sampled nothing.
#[repr(C)]
struct Shared {
    is_locked: AtomicBool,
    blocks: Blocks,
    own: UnsafeCell<Own>,
}

#[repr(C)]
struct Own {
    /// One more than the process's place in the table, or 0.
    place: usize,
    key: u64,
    /// The process has begun to exit, or found no place.
    is_closed: bool,
    mappings: Option<&'static mut Mappings>,
    paths: Paths,
}

pub struct Ledger<'a> {
    table: Table<'static>,
    process: &'static Process,
    blocks: &'a Blocks,
    own: &'a mut Own,
}

/// Why the ledger cannot be had.
#[derive(PartialEq, Eq)]
pub enum Refusal {
    /// This process has no totals, and may get some later.
    NotNow,
    Never,
}

fn existing() -> Option<&'static Shared> {
    // SAFETY: the pointer is null, or to a mapping that is never unmapped, in which zeros are valid.
    unsafe { SHARED.load(Acquire).as_ref() }
}

fn existing_or_new() -> Option<&'static Shared> {
    existing().or_else(|| {
        let memory = map_zeros(size_of::<Shared>()).ok()?.as_ptr();
        // SAFETY: the mapping is new, and is unmapped only if no other thread has seen it.
        unsafe {
            libc::madvise(memory.cast(), size_of::<Shared>(), MADV_WIPEONFORK);
            if SHARED.compare_exchange(std::ptr::null_mut(), memory.cast(), Release, Relaxed).is_err() {
                libc::syscall(libc::SYS_munmap, memory, size_of::<Shared>());
            }
        }
        existing()
    })
}

/// For kernels before 4.14, which do not clear the ledger themselves.
pub fn after_fork() {
    SHARED.store(std::ptr::null_mut(), Relaxed);
}

pub fn has_block(address: usize) -> bool {
    existing().is_some_and(|shared| shared.blocks.has(address))
}

pub fn exists() -> bool {
    existing().is_some()
}

/// Sleeps by system call, as the C library's function would let the thread be cancelled here.
pub fn pause(nanoseconds: i64) {
    let time = libc::timespec { tv_sec: 0, tv_nsec: nanoseconds };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::syscall(libc::SYS_nanosleep, &raw const time, 0usize) };
}

fn lock(is_locked: &AtomicBool) -> Option<()> {
    let take = || !is_locked.load(Relaxed) && !is_locked.swap(true, Acquire);
    for _ in 0..SPINS {
        if take() {
            return Some(());
        }
        std::hint::spin_loop();
    }
    // The pauses are counted, and not the time, so that a job which is stopped and continued does not give up.
    const PAUSE_NS: u64 = 100_000;
    (0..PATIENCE_NS / PAUSE_NS).find(|_| {
        pause(PAUSE_NS as i64);
        take()
    })?;
    Some(())
}

/// Ends the processes that are gone without having said so, which would else add to the peak until the recorder
/// notices. One with our own `pid` is the program that executed this one.
fn end_the_departed(table: Table, pid: u32) {
    for process in table.processes().iter().filter(|process| process.is_running()) {
        let other = process.pid.load(Relaxed);
        // SAFETY: the call takes no pointers.
        let is_gone = || unsafe { libc::sched_getscheduler(other as libc::pid_t) } < 0;
        if other == pid || (process.live.load(Relaxed) >= NOTABLE_BYTES && is_gone()) {
            table.end(process);
        }
    }
}

impl Own {
    fn process(&mut self, table: Table<'static>) -> Result<&'static Process, Refusal> {
        if self.is_closed || table.head.is_closed.load(Relaxed) {
            return Err(Refusal::Never);
        }
        if self.place == 0 {
            // A child of `vfork` shares this memory, and must not take its parent's place.
            is_sampled_process().then_some(()).ok_or(Refusal::NotNow)?;
            end_the_departed(table, std::process::id());
            let Some(place) = table.join(std::process::id()) else {
                table.head.unwatched.fetch_add(1, Relaxed);
                self.is_closed = true;
                return Err(Refusal::Never);
            };
            (self.place, self.key) = (place + 1, table.processes()[place].key.load(Relaxed));
        }
        // The recorder takes a process that it cannot see, as in a new PID namespace, for one that has ended.
        let is_ours = |process: &&Process| process.is_running() && process.key.load(Relaxed) == self.key;
        table.processes().get(self.place - 1).filter(is_ours).ok_or(Refusal::Never)
    }
}

/// Call it only while the thread is marked as busy.
pub fn with<T>(work: impl FnOnce(&mut Ledger) -> T) -> Result<T, Refusal> {
    let (&table, shared) = TABLE.get().zip(existing_or_new()).ok_or(Refusal::Never)?;
    if lock(&shared.is_locked).is_none() {
        table.head.unwatched.fetch_add(1, Relaxed);
        return Err(Refusal::Never);
    }
    // SAFETY: the lock keeps other threads out, and the mark keeps this thread's signal handlers out.
    let own = unsafe { &mut *shared.own.get() };
    let result =
        own.process(table).map(|process| work(&mut Ledger { table, process, blocks: &shared.blocks, own }));
    shared.is_locked.store(false, Release);
    result
}

/// A sample that has been charged to a path.
pub struct Charge {
    pub path: PathId,
    /// The key under which the caller is to send its stack.
    pub key_to_send: Option<u64>,
}

impl Ledger<'_> {
    pub fn live(&self) -> u64 {
        self.process.live.load(Relaxed)
    }

    fn change_live(&self, path: PathId, bytes: i64) {
        self.table.change_live(self.process, self.own.paths.row(self.table, path), bytes);
    }

    fn count_lost(&self) {
        self.process.lost.fetch_add(1, Relaxed);
    }

    /// Counts the allocation of a block of `size` bytes that stands for `weight`. It is not yet live.
    pub fn charge(&mut self, fingerprint: Fingerprint, size: usize, weight: u64, now: u64) -> Option<Charge> {
        let age = now.saturating_sub(self.process.started.load(Relaxed));
        let wanted = Wanted { fingerprint, size, now, place: self.own.place - 1, age };
        let Some((path, is_own)) = self.own.paths.choose(self.table, &wanted) else {
            self.count_lost();
            return None;
        };
        let row = self.own.paths.row(self.table, path);
        row.count_allocations(weight, (weight + size as u64 / 2) / size.max(1) as u64);
        Some(Charge {
            path,
            key_to_send: (is_own && self.own.paths.set_unsent(path, false)).then(|| row.key()),
        })
    }

    /// The path's stack is asked for again at its next sample.
    pub fn note_unsent(&mut self, path: PathId) {
        self.own.paths.set_unsent(path, true);
    }

    pub fn add_block(&mut self, address: usize, block: Block) {
        // A block that is still there was freed by a way that passes us by.
        self.remove_block(address);
        match self.blocks.insert(address, block) {
            Some(()) => self.change_live(block.path, block.weight as i64),
            None => self.count_lost(),
        }
    }

    pub fn remove_block(&mut self, address: usize) -> Option<Block> {
        self.blocks.remove(address).inspect(|block| self.change_live(block.path, -(block.weight as i64)))
    }

    pub fn add_mapping(&mut self, pages: Range<usize>, path: PathId) {
        self.remove_mappings(pages.clone());
        if self.own.mappings.is_none() {
            // SAFETY: the memory is large enough and is never unmapped, and zeros are an empty list.
            self.own.mappings =
                map_zeros(size_of::<Mappings>()).ok().map(|memory| unsafe { memory.cast().as_mut() });
        }
        match self.own.mappings.as_mut().and_then(|mappings| mappings.insert(pages.clone(), path)) {
            Some(()) => self.change_live(path, pages.len() as i64),
            None => self.count_lost(),
        }
    }

    /// Returns the path of one of the mappings that were there.
    pub fn remove_mappings(&mut self, pages: Range<usize>) -> Option<PathId> {
        let (Own { mappings, paths, .. }, mut removed) = (&mut *self.own, None);
        mappings.as_mut()?.remove(pages, |path, bytes| {
            self.table.change_live(self.process, paths.row(self.table, path), -(bytes as i64));
            removed = Some(path);
        });
        removed
    }

    /// What the process holds now is what the recording will have as live.
    pub fn close(&mut self) {
        self.own.is_closed = true;
        self.table.end(self.process);
    }
}
