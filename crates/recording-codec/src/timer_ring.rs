//! The memory through which the timers in all processes of a job send stacks to the recorder.
//!
//! It is a row of slots, each of which a writer claims and fills by itself. So a writer never
//! waits, and one that is killed costs only its slot.

use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU64, Ordering};

use crate::file_table::FileTable;

/// It holds the path by which the job opens the memory.
pub const VARIABLE: &str = "_PERFLOOM_TIMER";

/// The start of the file name of the library that has the timers.
pub const LIBRARY_NAME: &str = "libperfloom_agent";

/// The same for the one that ranks get, which also takes the names of MPI's functions.
pub const MPI_LIBRARY_NAME: &str = "libperfloom_agent_mpi";

pub const MAGIC: u64 = u64::from_le_bytes(*b"loomtmr6");
const MOST_SLOTS: usize = 4096;

/// The ring takes no more than this part of a process's address space.
const ADDRESS_SPACE_SHARE: u64 = 128;

/// A slot has this much room besides that for a stack. The bytes of every message that has a stack begin with the
/// length of a snapshot of Python's frames, as a word. The snapshot follows, and from the next word on the stack.
pub const PYTHON_BYTES: usize = 16 << 10;

/// The snapshot and the stack in a message's bytes. The snapshot is empty if the agent knows of no interpreter.
pub fn split_stack(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let snapshot = rest.get(..usize::from_ne_bytes(*length))?;
    Some((snapshot, rest.get(snapshot.len().next_multiple_of(8)..)?))
}

const FREE: u8 = 0;
const CLAIMED: u8 = 1;
const FULL: u8 = 2;

/// The start of the memory. The recorder sets all up to `until` before the job starts.
#[repr(C, align(4096))]
pub struct Header {
    pub magic: u64,
    pub period_ns: u64,
    /// How many bytes follow each [`Message`]; a multiple of 8.
    pub capacity: u64,
    pub slots: u64,
    /// A [`Timing`].
    pub timing: u64,
    /// The monotonic times between which to sample.
    pub from: AtomicU64,
    pub until: AtomicU64,
    pub lost: AtomicU64,
    /// Where the [`crate::heap_table`] lies in the same file, or 0 if the heap is not watched.
    pub heap_table: AtomicU64,
    /// For each kind of thread, the nanoseconds that short ones have used beyond their samples.
    pub arrears: [AtomicI64; 256],
    /// A bit for each CPU on which perf events sample the job.
    covered_cpus: [AtomicU64; 64],
    /// The Pythons that the recorder has found, by their pids' remainders: the pid with the minor version, and the
    /// address of the runtime. A reader may get halves of two entries, and so must not trust the address.
    interpreters: [[AtomicU64; 2]; 64],
    states: [AtomicU8; MOST_SLOTS],
    pub files: FileTable,
}

impl Header {
    pub fn set_interpreter(&self, pid: u32, runtime: u64, minor: u8) {
        let [owner, address] = &self.interpreters[pid as usize % self.interpreters.len()];
        address.store(runtime, Ordering::Relaxed);
        owner.store(u64::from(pid) << 8 | u64::from(minor), Ordering::Release);
    }

    /// For a process that has begun to run another program.
    pub fn forget_interpreter(&self, pid: u32) {
        if self.interpreter_of(pid).is_some() {
            self.interpreters[pid as usize % self.interpreters.len()][0].store(0, Ordering::Relaxed);
        }
    }

    /// The address of the runtime of the Python in the process `pid`, and its minor version.
    pub fn interpreter_of(&self, pid: u32) -> Option<(u64, u8)> {
        let [owner, address] = &self.interpreters[pid as usize % self.interpreters.len()];
        let owner = owner.load(Ordering::Acquire);
        (owner >> 8 == u64::from(pid)).then(|| (address.load(Ordering::Relaxed), owner as u8))
    }

    pub fn cover(&self, cpu: usize) {
        if let Some(word) = self.covered_cpus.get(cpu / 64) {
            word.fetch_or(1 << (cpu % 64), Ordering::Relaxed);
        }
    }

    /// A CPU that has no bit is taken to be covered.
    pub fn is_covered(&self, cpu: usize) -> bool {
        self.covered_cpus.get(cpu / 64).is_none_or(|word| word.load(Ordering::Relaxed) >> (cpu % 64) & 1 == 1)
    }
}

/// When threads are sampled by their timers. At other times they are left to perf events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Never,
    WhileYoung,
    WhileYoungOrInKernel,
    Always,
}

impl Timing {
    pub fn of(number: u64) -> Self {
        let all = [Self::WhileYoung, Self::WhileYoungOrInKernel, Self::Always];
        all.into_iter().find(|&timing| timing as u64 == number).unwrap_or(Self::Never)
    }
}

pub mod kind {
    /// The bytes are Python's frames and the stack from `sp` up, as [`super::PYTHON_BYTES`] says.
    pub const SAMPLE: u64 = 0;
    /// A program has started. The bytes are the lines of its `/proc/self/maps` that are of code.
    pub const PROGRAM: u64 = 1;
    /// A thread or a forked process has started. `number` is the process that it came from.
    pub const THREAD: u64 = 2;
    /// From now on the thread's time in user space is sampled by its timer if `number` is 1, and else by perf events.
    pub const TIMED: u64 = 3;
    /// Like a sample, of a thread that is about to die of signal `number`.
    pub const CRASH: u64 = 4;
    /// The bytes are mappings, as for a program, which have been there since this time or have come since.
    pub const MAPPED: u64 = 5;
    /// A library was unloaded. The bytes are all the mappings that are left.
    pub const UNLOADED: u64 = 6;
    /// Like a sample, of time in the kernel alone.
    pub const KERNEL_SAMPLE: u64 = 7;
    /// The agent is ready. `number` is the CPU time at which the loader had got as far as the agent.
    pub const STARTED: u64 = 8;
    /// The recording is to have the function and line of `pc`.
    pub const NAME: u64 = 9;
    /// Like a sample, of a call that a probe has intercepted. `number` is its weight.
    pub const CALL_PATH: u64 = 16;
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Message {
    pub kind: u64,
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    /// For a sample, the nanoseconds that it stands for.
    pub number: u64,
    /// The thread's exact CPU time, for both kinds of sample, [`kind::TIMED`] and [`kind::STARTED`].
    pub cpu_time: u64,
    /// For [`kind::KERNEL_SAMPLE`]: the CPU time, shortly before it, that the kernel's ticks have missed.
    pub between_ticks: u64,
    /// For [`kind::CALL_PATH`]: one of [`crate::probe`], and what that probe knows the path by.
    pub probe: u8,
    pub key: u64,
    pub pc: u64,
    /// The general registers, by their numbers in DWARF.
    pub registers: [u64; if cfg!(target_arch = "aarch64") { 32 } else { 16 }],
    pub length: u64,
}

/// How much of the memory one process maps. Slots are taken from the front, so a process that is short
/// of address space maps only the first.
#[derive(Clone, Copy)]
pub struct Shape {
    pub capacity: usize,
    pub slots: usize,
}

impl Shape {
    /// With as many of `offered_slots` as this process can spare the address space for, and at least one.
    pub fn affordable(capacity: usize, offered_slots: usize) -> Self {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the pointer is to a live local.
        unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
        let slot_bytes = capacity.saturating_add(size_of::<Message>());
        let affordable = (limit.rlim_cur / ADDRESS_SPACE_SHARE) as usize / slot_bytes;
        Self { capacity, slots: affordable.min(offered_slots).clamp(1, MOST_SLOTS) }
    }

    pub fn bytes(self) -> usize {
        let slots = self.slots.saturating_mul(self.capacity.saturating_add(size_of::<Message>()));
        size_of::<Header>().saturating_add(slots)
    }
}

#[derive(Clone, Copy)]
pub struct Ring {
    start: *mut u8,
    capacity: usize,
    slots: usize,
}

// SAFETY: the memory is made to be shared, and a slot is touched only by the one that has claimed it.
unsafe impl Send for Ring {}
// SAFETY: as for `Send`.
unsafe impl Sync for Ring {}

impl Ring {
    /// # Safety
    /// `start` must be a mapping of `shape.bytes()` bytes that outlives the result.
    pub unsafe fn new(start: *mut u8, shape: Shape) -> Self {
        Self { start, capacity: shape.capacity, slots: shape.slots }
    }

    fn states(&self) -> impl Iterator<Item = (usize, &AtomicU8)> {
        self.header().states.iter().take(self.slots).enumerate()
    }

    pub fn header(&self) -> &Header {
        // SAFETY: the mapping starts with a header, which any bytes are, and what changes is atomic.
        unsafe { &*self.start.cast() }
    }

    fn slot(self, slot: usize) -> (*mut Message, *mut u8) {
        let message =
            self.start.wrapping_add(size_of::<Header>() + slot * (size_of::<Message>() + self.capacity));
        (message.cast(), message.wrapping_add(size_of::<Message>()))
    }

    /// `fill` gets a place and its size, and returns how much it wrote. Safe in a signal handler.
    /// The lowest free slot is taken, so that few pages are ever touched. Returns that slot.
    pub fn send(self, message: Message, fill: impl FnOnce(*mut u8, usize) -> usize) -> Option<usize> {
        let claim = |state: &AtomicU8| {
            state.load(Ordering::Relaxed) == FREE
                && state.compare_exchange(FREE, CLAIMED, Ordering::Acquire, Ordering::Relaxed).is_ok()
        };
        let Some((slot, state)) = self.states().find(|(_, state)| claim(state)) else {
            self.header().lost.fetch_add(1, Ordering::Relaxed);
            return None;
        };
        let (place, bytes) = self.slot(slot);
        // SAFETY: the slot lies in the mapping, and the claim makes it ours alone.
        unsafe { place.write(Message { length: fill(bytes, self.capacity) as u64, ..message }) };
        state.store(FULL, Ordering::Release);
        Some(slot)
    }

    /// Takes the slots' pages out of this process's resident memory. What they hold stays in the shared file.
    pub fn release_pages(self) {
        let end = self.slot(self.slots).0.addr();
        // No page is larger than this.
        let start = self.slot(0).0.map_addr(|start| start.next_multiple_of(64 << 10));
        // SAFETY: the range lies in the mapping, which is shared, so its bytes come back when they are next used.
        unsafe { libc::madvise(start.cast(), end.saturating_sub(start.addr()), libc::MADV_DONTNEED) };
    }

    /// Whether half of the slots are taken.
    pub fn is_crowded(&self) -> bool {
        self.header().states[self.slots / 2].load(Ordering::Relaxed) != FREE
    }

    /// Whether a recorder is still to read what was sent in `slot`.
    pub fn is_awaited(&self, slot: usize) -> bool {
        self.header().until.load(Ordering::Relaxed) != 0
            && self.header().states[slot].load(Ordering::Acquire) == FULL
    }

    /// The slots that are full. They stay as they are until each is given to [`Ring::free`].
    pub fn full(&self) -> impl Iterator<Item = (usize, Message)> {
        let full = self.states().filter(|(_, state)| state.load(Ordering::Acquire) == FULL);
        // SAFETY: the slot lies in the mapping, and no writer touches a full one.
        full.map(|(slot, _)| (slot, unsafe { self.slot(slot).0.read() }))
    }

    /// What came with a message that [`Ring::full`] gave.
    pub fn bytes(&self, slot: usize, message: &Message) -> &[u8] {
        assert!(slot < self.slots);
        // SAFETY: the slot lies in the mapping, and the length is bounded.
        unsafe { std::slice::from_raw_parts(self.slot(slot).1, self.capacity.min(message.length as usize)) }
    }

    pub fn free(&self, slot: usize) {
        self.header().states[slot].store(FREE, Ordering::Release);
    }
}

#[test]
fn a_full_ring_counts_what_it_drops_and_takes_more_once_a_slot_is_freed() {
    let shape = Shape { capacity: 8, slots: 2 };
    let memory = memory_for_test(shape);
    // SAFETY: the memory is large enough, and is never freed.
    let ring = unsafe { Ring::new(memory, shape) };
    let send = |number| _ = ring.send(Message { number, ..Message::default() }, |_, _| 0);
    let numbers = || ring.full().map(|(_, message)| message.number).collect::<Vec<_>>();
    [1, 2, 3].into_iter().for_each(send);
    assert_eq!((numbers(), ring.header().lost.load(Ordering::Relaxed)), (vec![1, 2], 1));
    ring.free(0);
    send(4);
    assert_eq!(numbers(), [4, 2]);
}

#[cfg(test)]
fn memory_for_test(shape: Shape) -> *mut u8 {
    let layout = std::alloc::Layout::from_size_align(shape.bytes(), align_of::<Header>()).unwrap();
    // SAFETY: the size is not zero.
    unsafe { std::alloc::alloc_zeroed(layout) }
}
