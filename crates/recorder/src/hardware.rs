//! The perf events that can be sampled, and which of them this machine really offers to this user.

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, perf_event_attr};
use perf_event_open_sys::perf_event_open;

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

/// An event that counts in user space, and starts disabled.
pub(crate) fn attributes(kind: u32, config: u64) -> perf_event_attr {
    let mut attributes = perf_event_attr {
        type_: kind,
        config,
        size: size_of::<perf_event_attr>() as u32,
        ..Default::default()
    };
    attributes.set_disabled(1);
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    attributes
}

/// Thread 0 is the caller, and CPU -1 is any.
pub(crate) fn open(mut attributes: perf_event_attr, tid: i32, cpu: i32) -> io::Result<File> {
    // SAFETY: the attributes are live, and say their own size.
    let opened = unsafe { perf_event_open(&mut attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC.into()) };
    // SAFETY: a result that is not negative is a new descriptor, which nothing else owns.
    if opened < 0 { Err(io::Error::last_os_error()) } else { Ok(unsafe { File::from_raw_fd(opened) }) }
}

impl Event {
    pub fn is_hardware(&self) -> bool {
        self.kind != SOFTWARE
    }

    pub(crate) fn attributes(&self) -> perf_event_attr {
        attributes(self.kind, self.config)
    }

    /// Whether it can be counted in user space for our own process.
    pub fn is_available(&self) -> bool {
        open(self.attributes(), 0, -1).is_ok()
    }
}

#[derive(Clone, Copy)]
pub enum Rate {
    /// A sample for this many events.
    Period(u64),
    /// This many samples a second.
    Frequency(u64),
}

/// An event to sample.
#[derive(Clone, Copy)]
pub struct Choice {
    pub event: &'static Event,
    /// `None` for the frequency at which CPU time is sampled.
    pub rate: Option<Rate>,
}

impl Choice {
    /// Takes `NAME`, `NAME@PERIOD` or `NAME@fFREQUENCY`. `CPUTIME` is sampled anyway, and gives `None`.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let (name, rate) = text.split_once('@').map_or((text, None), |(name, rate)| (name, Some(rate)));
        if name.eq_ignore_ascii_case("CPUTIME") {
            return if rate.is_none() {
                Ok(None)
            } else {
                Err(format!("{text}: the rate of CPU time is set by --freq"))
            };
        }
        let event = EVENTS.iter().find(|event| {
            event.name.eq_ignore_ascii_case(name.trim_start_matches("perf::").trim_end_matches(":u"))
        });
        let event =
            event.ok_or_else(|| format!("{name}: there is no such event; `perfloom avail -H` lists them"))?;
        let number = |digits: &str| digits.parse().ok().filter(|number| (1..1 << 62).contains(number));
        let rate = rate.map(|rate| {
            rate.strip_prefix('f')
                .map_or(number(rate).map(Rate::Period), |digits| number(digits).map(Rate::Frequency))
        });
        let rate = rate.map(|rate| {
            rate.ok_or_else(|| {
                format!("{text}: write {name}@PERIOD or {name}@fFREQUENCY, with a whole number")
            })
        });
        Ok(Some(Self { event, rate: rate.transpose()? }))
    }
}
