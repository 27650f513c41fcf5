//! Where the process's binaries have their code.
//!
//! `dl_iterate_phdr` would take the loader's lock inside `malloc`, and hang a job whose other thread holds that lock
//! and waits for ours. So this follows the list that the loader keeps for debuggers. An entry may be freed at any time,
//! so the kernel is asked before it is read. A race here can only change a fingerprint.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use perfloom_cpython::Memory;

use crate::loaded::unloadings;
use crate::probes::timer::own_memory::OwnMemory;

const MOST_BINARIES: usize = 2048;

/// A small block looks for new binaries only this often.
const CHECK_PERIOD_NS: u64 = 1_000_000;

/// The start of the loader's `link_map`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Entry {
    bias: usize,
    name: usize,
    /// Linkers put the dynamic section after all code.
    dynamic: usize,
    next: usize,
}

#[repr(C)]
struct Debug {
    version: libc::c_int,
    first: usize,
}

unsafe extern "C" {
    static _r_debug: Debug;
}

/// The start and the end of each binary's code, in rising order.
static BOUNDS: [AtomicUsize; 2 * MOST_BINARIES] = [const { AtomicUsize::new(0) }; _];
static BOUND_COUNT: AtomicUsize = AtomicUsize::new(0);

static IS_CHANGING: AtomicBool = AtomicBool::new(false);
static CHECKED_AT: AtomicU64 = AtomicU64::new(0);
static UNLOADINGS: AtomicU64 = AtomicU64::new(0);

/// The last entry that was added, and its bias, by which it is told from memory that has been used again.
static LAST_ENTRY: AtomicUsize = AtomicUsize::new(0);
static LAST_BIAS: AtomicUsize = AtomicUsize::new(0);

pub struct Code {
    bounds: &'static [AtomicUsize],
    lowest: usize,
    highest: usize,
}

pub fn known() -> Code {
    let bounds = &BOUNDS[..BOUND_COUNT.load(Relaxed)];
    let value = |bound: &AtomicUsize| bound.load(Relaxed);
    Code {
        bounds,
        lowest: bounds.first().map_or(0, value),
        highest: bounds.last().map_or(usize::MAX >> 16, value),
    }
}

impl Code {
    /// Whether the address lies between the lowest code and the highest.
    #[inline]
    pub fn spans(&self, address: usize) -> bool {
        address.wrapping_sub(self.lowest) < self.highest.wrapping_sub(self.lowest)
    }

    /// While no binary is known, every address counts as code.
    #[inline]
    pub fn contains(&self, address: usize) -> bool {
        self.bounds.is_empty()
            | (self.bounds.partition_point(|bound| bound.load(Relaxed) <= address) % 2 == 1)
    }
}

fn read_safely(address: usize) -> Option<Entry> {
    let mut words = [[0; 8]; 4];
    OwnMemory::new()?.read(address as u64, words.as_flattened_mut()).ok()?;
    let [bias, name, dynamic, next] = words.map(usize::from_ne_bytes);
    Some(Entry { bias, name, dynamic, next })
}

fn add(entry: Entry) {
    // A program at a fixed address has no bias, and starts with its headers.
    // SAFETY: the call takes no pointers.
    let start = if entry.bias == 0 { unsafe { libc::getauxval(libc::AT_PHDR) as usize } } else { entry.bias };
    let count = BOUND_COUNT.load(Relaxed);
    let position = BOUNDS[..count].partition_point(|bound| bound.load(Relaxed) <= start);
    let is_apart =
        position % 2 == 0 && (position == count || entry.dynamic <= BOUNDS[position].load(Relaxed));
    if start < entry.dynamic && is_apart && count < BOUNDS.len() {
        (position..count).rev().for_each(|from| BOUNDS[from + 2].store(BOUNDS[from].load(Relaxed), Relaxed));
        BOUNDS[position].store(start, Relaxed);
        BOUNDS[position + 1].store(entry.dynamic, Relaxed);
        BOUND_COUNT.store(count + 2, Relaxed);
    }
}

fn add_from(mut address: usize, read: impl Fn(usize) -> Option<Entry>) {
    for _ in 0..MOST_BINARIES {
        let Some(entry) = (address != 0).then(|| read(address)).flatten() else { return };
        add(entry);
        LAST_ENTRY.store(address, Relaxed);
        LAST_BIAS.store(entry.bias, Relaxed);
        address = entry.next;
    }
}

fn first_entry() -> usize {
    // SAFETY: the loader has filled it in before any code of ours runs, and the program stays first in the list.
    unsafe { _r_debug.first }
}

/// Lists the binaries that the program started with. Call it as the agent starts, while none can be unloaded.
pub fn start() {
    // SAFETY: the loader's list is whole, and each of its entries begins as an `Entry` does.
    add_from(first_entry(), |address| Some(unsafe { (address as *const Entry).read() }));
}

/// Learns of the binaries that have been loaded or unloaded since the last call.
pub fn catch_up(now: u64, is_urgent: bool) {
    let is_due = is_urgent || now >= CHECKED_AT.load(Relaxed) + CHECK_PERIOD_NS;
    if !is_due || IS_CHANGING.swap(true, Acquire) {
        return;
    }
    CHECKED_AT.store(now, Relaxed);
    let is_unchanged = UNLOADINGS.swap(unloadings(), Relaxed) == unloadings();
    match read_safely(LAST_ENTRY.load(Relaxed)) {
        Some(last) if is_unchanged && last.bias == LAST_BIAS.load(Relaxed) => {
            add_from(last.next, read_safely)
        }
        // Where nothing can be read safely, what is known is kept.
        _ if read_safely(first_entry()).is_none() => {}
        _ => {
            BOUND_COUNT.store(0, Relaxed);
            add_from(first_entry(), read_safely);
        }
    }
    IS_CHANGING.store(false, Release);
}

/// A thread that was changing the list has not come along to finish.
pub fn after_fork() {
    if IS_CHANGING.swap(false, Relaxed) {
        LAST_ENTRY.store(0, Relaxed);
    }
}

#[test]
fn functions_are_code_and_the_heap_and_the_stack_are_not() {
    catch_up(0, true);
    let (on_stack, on_heap) = (0u64, Box::new(0u64));
    let addresses = [
        known as *const () as usize,
        libc::getpid as *const () as usize,
        (&raw const on_stack).addr(),
        (&raw const *on_heap).addr(),
    ];
    assert_eq!(addresses.map(|address| known().contains(address)), [true, true, false, false]);
}
