//! What a source of samples tells.

use perfloom_unwind::{Mapping, Registers};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Perf,
    Agent,
}

pub struct Sample<'a> {
    pub tid: u32,
    /// 0 for CPU time, and from 1 on the events of the plan.
    pub event: usize,
    pub amount: u64,
    pub registers: Registers,
    /// From `sp` up.
    pub stack: &'a [u8],
    /// A snapshot of the thread's Python frames, if the source could take one, and else empty.
    pub python: &'a [u8],
}

/// Something that happened in one process.
pub enum Event<'a> {
    /// A sample of perf events.
    Sample(Sample<'a>),
    /// A timer's sample. Each `cpu_time` is the thread's own so far.
    TimerSample {
        sample: Sample<'a>,
        cpu_time: u64,
    },
    /// A timer's sample of time in the kernel alone. Shortly before it, the kernel's ticks missed `between_ticks`.
    KernelSample {
        sample: Sample<'a>,
        cpu_time: u64,
        between_ticks: u64,
    },
    /// The stack of a call that a probe has intercepted. The sample's amount is its weight.
    CallPath {
        sample: Sample<'a>,
        probe: u8,
        key: u64,
    },
    /// The recording is to have the function and line of this address.
    Address(u64),
    /// The agent is ready. It began when the thread's CPU time was `loaded_at`.
    Started {
        tid: u32,
        loaded_at: u64,
        cpu_time: u64,
    },
    /// A thread is about to die of the signal that is the sample's amount.
    Crash(Sample<'a>),
    /// The process runs a new program, and has no mappings yet.
    Exec,
    Mapped(Mapping),
    /// The mappings that are known may be gone. Those that are left follow.
    Unloaded,
    /// The process has a new thread. `origin` is the process itself, or the one that forked it.
    Thread {
        tid: u32,
        origin: u32,
    },
    /// Perf events have left a thread: it has ended, or runs a program that they may not see.
    Left {
        tid: u32,
    },
    Named {
        tid: u32,
        name: &'a [u8],
    },
    /// Whether all of the thread's CPU time is sampled by its timer from now on, in place of perf events.
    Timed {
        tid: u32,
        is_timed: bool,
        cpu_time: u64,
    },
}

/// An event, with when, where and by whom it was seen.
pub struct News<'a> {
    pub time: u64,
    pub pid: u32,
    pub source: Source,
    pub event: Event<'a>,
}

/// What could not be sampled.
#[derive(Default, PartialEq, Eq)]
pub struct Missed {
    pub samples: u64,
    /// Threads that could not be looked into.
    pub threads: u64,
    /// CPUs that the job moved to.
    pub cpus: u64,
    pub throttles: u64,
}

impl Missed {
    pub fn add(&mut self, more: Self) {
        self.samples += more.samples;
        self.threads += more.threads;
        self.cpus += more.cpus;
        self.throttles += more.throttles;
    }
}
