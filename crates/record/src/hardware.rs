//! Which performance counters this machine really offers to this user, found by opening each.

use std::os::fd::{FromRawFd, OwnedFd};

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const CACHE: u32 = 3;

/// A cache event is the cache, the operation << 8 and the result << 16.
const READ_MISS: u64 = 1 << 16;

pub struct Event {
    /// As `perf list` names it.
    pub name: &'static str,
    pub description: &'static str,
    kind: u32,
    config: u64,
}

const fn event(name: &'static str, kind: u32, config: u64, description: &'static str) -> Event {
    Event { name, description, kind, config }
}

pub const EVENTS: &[Event] = &[
    event("cycles", HARDWARE, 0, "Processor cycles"),
    event("instructions", HARDWARE, 1, "Instructions retired"),
    event("cache-references", HARDWARE, 2, "Accesses to the last-level cache"),
    event("cache-misses", HARDWARE, 3, "Misses of the last-level cache"),
    event("branches", HARDWARE, 4, "Branch instructions retired"),
    event("branch-misses", HARDWARE, 5, "Branches that were mispredicted"),
    event("bus-cycles", HARDWARE, 6, "Bus cycles"),
    event("stalled-cycles-frontend", HARDWARE, 7, "Cycles in which no instruction was issued"),
    event("stalled-cycles-backend", HARDWARE, 8, "Cycles in which no instruction was retired"),
    event("ref-cycles", HARDWARE, 9, "Cycles at the nominal frequency"),
    event("L1-dcache-loads", CACHE, 0, "Loads from the first-level data cache"),
    event("L1-dcache-load-misses", CACHE, READ_MISS, "Loads that missed the first-level data cache"),
    event("L1-icache-load-misses", CACHE, 1 | READ_MISS, "Misses of the first-level instruction cache"),
    event("LLC-loads", CACHE, 2, "Loads from the last-level cache"),
    event("LLC-load-misses", CACHE, 2 | READ_MISS, "Loads that missed the last-level cache"),
    event("dTLB-load-misses", CACHE, 3 | READ_MISS, "Loads that missed the data TLB"),
    event("iTLB-load-misses", CACHE, 4 | READ_MISS, "Misses of the instruction TLB"),
    event("cpu-clock", SOFTWARE, 0, "Time on a CPU, by the kernel's timer"),
    event("task-clock", SOFTWARE, 1, "Time on a CPU, by the task's own clock"),
    event("page-faults", SOFTWARE, 2, "Page faults"),
    event("minor-faults", SOFTWARE, 5, "Page faults that needed no I/O"),
    event("major-faults", SOFTWARE, 6, "Page faults that waited for I/O"),
];

/// The first version of `struct perf_event_attr`, which every kernel accepts.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sampling: [u64; 3],
    flags: u64,
    rest: [u64; 2],
}

const DISABLED: u64 = 1;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const EXCLUDE_HYPERVISOR: u64 = 1 << 6;

impl Event {
    pub fn is_hardware(&self) -> bool {
        self.kind != SOFTWARE
    }

    /// Whether it can be counted in user space for our own process.
    pub fn is_available(&self) -> bool {
        let attributes = Attributes {
            kind: self.kind,
            size: size_of::<Attributes>() as u32,
            config: self.config,
            flags: DISABLED | EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR,
            ..Attributes::default()
        };
        // SAFETY: the attributes are live, and say their own size.
        let opened = unsafe { libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, 0) };
        // SAFETY: a result that is not negative is a new descriptor, which nothing else owns.
        (opened >= 0).then(|| unsafe { OwnedFd::from_raw_fd(opened as i32) }).is_some()
    }
}
