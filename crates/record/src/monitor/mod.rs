//! Reads a process tree from `/proc`.
//!
//! When a process waits for a child, the kernel adds the child's CPU time, faults and I/O to the
//! parent's. So the tree's totals are the sum over its live processes, plus whatever left it in
//! another way. That counts children too short-lived to be seen, and counts each only once.

mod cpu_set;
mod discovery;
mod proc_file;
mod process;
mod stat;
mod thread;
mod totals;

use std::collections::{HashMap, HashSet};

pub use cpu_set::CpuSet;
pub(crate) use discovery::process_tree;
pub(crate) use proc_file::keyed_number;
pub(crate) use proc_file::{ProcFile, descriptor_budget, numbered_entries};
pub use process::Process;
pub(crate) use stat::{Stat, parse_io};
pub use totals::Totals;

use discovery::Discovery;
use process::Look;
use thread::Thread;

/// A thread that used less CPU than this, such as a wrapper shell, says nothing about where the
/// job's work may run.
const WORKER_CPU_NS: u64 = 20_000_000;

/// The tree as a whole. Totals count from the start of measuring.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// Monotonic nanoseconds.
    pub time: u64,
    pub totals: Totals,
    pub context_switches: u64,
    /// Nanoseconds that threads waited for a CPU. The kernel hands none of this to a parent, so
    /// each thread counts up to its last sample.
    pub queued: u64,
    pub rss: u64,
    pub virtual_size: u64,
    pub peak_rss: u64,
    pub processes: u64,
    pub threads: u64,
    pub active_threads: u64,
}

/// What the kernel reported of the processes that we waited for ourselves.
#[derive(Clone, Copy, Default)]
pub struct Reaped {
    pub totals: Totals,
    pub context_switches: u64,
    pub peak_rss: u64,
}

/// What is kept of the threads that have gone.
#[derive(Default)]
struct Retired {
    turns: u64,
    queued: u64,
    affinity: CpuSet,
}

impl Retired {
    fn add(&mut self, thread: &Thread) {
        self.turns += thread.turns;
        self.queued += thread.queued;
        if thread.cpu >= WORKER_CPU_NS {
            self.affinity.add(&thread.affinity);
        }
    }
}

pub struct Monitor {
    /// Parents come before their children. Read in that order, a child that is waited for in
    /// between is missed for one sample instead of being counted twice.
    processes: Vec<Process>,
    discovery: Discovery,
    /// Set if orphans of the job become our own children; then, those of ours that are not the job's.
    strangers: Option<Vec<u32>>,
    departed: Totals,
    retired: Retired,
    /// The absolute counts at the last sample, and at the start of measuring.
    reached: (Totals, u64),
    baseline: (Totals, u64),
    queued_baseline: u64,
    peak_rss: u64,
    /// Set while a new process may not yet show among its parent's children.
    recent_births: bool,
}

impl Monitor {
    pub(crate) fn new(root: u32, strangers: Option<Vec<u32>>) -> Self {
        Self {
            processes: vec![Process::new(root)],
            discovery: Discovery::new(),
            strangers,
            departed: Totals::default(),
            retired: Retired::default(),
            reached: Default::default(),
            baseline: Default::default(),
            queued_baseline: 0,
            peak_rss: 0,
            recent_births: true,
        }
    }

    /// As of the last sample.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter()
    }

    /// The CPUs that the job's working threads were allowed when last seen.
    pub fn affinity(&self) -> CpuSet {
        let mut all = self.retired.affinity.clone();
        let threads = || self.processes.iter().flat_map(|process| process.threads.values());
        threads().filter(|thread| thread.cpu >= WORKER_CPU_NS).for_each(|thread| all.add(&thread.affinity));
        if all.is_empty() {
            threads().for_each(|thread| all.add(&thread.affinity));
        }
        all
    }

    /// Makes later samples count from the last one.
    pub(crate) fn start_from_here(&mut self, sample: Sample) -> Sample {
        self.baseline = self.reached;
        self.queued_baseline += sample.queued;
        Sample { totals: Totals::default(), context_switches: 0, queued: 0, ..sample }
    }

    pub(crate) fn sample(&mut self, reaped: Reaped, thorough: bool) -> Sample {
        let time = perfloom_recording::host::monotonic_ns();
        let births = self.discovery.any_births();
        let any_births = std::mem::replace(&mut self.recent_births, births) || births || thorough;
        self.refresh(Look { thorough, any_births });

        let mut sample = Sample { time, queued: self.retired.queued, ..Sample::default() };
        let (mut totals, mut turns) = (self.departed.plus(reaped.totals), self.retired.turns);
        for process in &self.processes {
            totals = totals.plus(process.totals());
            turns += process.threads.values().map(|thread| thread.turns).sum::<u64>();
            sample.queued += process.threads.values().map(|thread| thread.queued).sum::<u64>();
            self.peak_rss = self.peak_rss.max(process.peak_rss);
            if !process.stat.has_exited() {
                sample.rss += process.stat.rss;
                sample.virtual_size += process.stat.virtual_size;
                sample.processes += 1;
                sample.threads += process.threads.len() as u64;
                sample.active_threads += process.threads.values().filter(|thread| thread.ran).count() as u64;
            }
        }
        // Every reading is a lower bound: a waited-for child's time is rounded down to ticks.
        self.reached = (
            self.reached.0.combine(totals, u64::max),
            self.reached.1.max(turns).max(reaped.context_switches),
        );
        self.peak_rss = self.peak_rss.max(sample.rss).max(reaped.peak_rss);
        let (totals, context_switches) =
            (self.reached.0.minus(self.baseline.0), self.reached.1 - self.baseline.1);
        let queued = sample.queued.saturating_sub(self.queued_baseline);
        Sample { totals, context_switches, queued, peak_rss: self.peak_rss, ..sample }
    }

    fn refresh(&mut self, look: Look) {
        let mut known = HashSet::new();
        if look.any_births {
            self.discovery.update();
            known.extend(self.processes.iter().map(|process| process.pid));
            if let Some(strangers) = &self.strangers {
                let adopted =
                    self.discovery.own_children().into_iter().filter(|pid| !strangers.contains(pid));
                self.processes.extend(adopted.filter(|&pid| known.insert(pid)).map(Process::new));
            }
        }
        let mut gone = HashSet::new();
        let mut next = 0;
        while let Some(process) = self.processes.get_mut(next) {
            next += 1;
            if process.refresh(look, &mut |thread| self.retired.add(thread)).is_none() {
                gone.insert(process.pid);
            } else if look.any_births {
                let children = self.discovery.children(process);
                self.processes
                    .extend(children.into_iter().filter(|&pid| known.insert(pid)).map(Process::new));
            }
        }
        if !gone.is_empty() {
            self.account_for(&gone);
            self.processes.retain(|process| !gone.contains(&process.pid));
        }
    }

    /// Keeps the last reading of each process that has gone without being added to another.
    fn account_for(&mut self, gone: &HashSet<u32>) {
        let mut takes_in_children: HashMap<u32, bool> = HashMap::new();
        takes_in_children.extend(self.strangers.as_ref().map(|_| (std::process::id(), true)));
        for process in &self.processes {
            let is_taken_in = takes_in_children.get(&process.stat.parent).copied().unwrap_or(false);
            let is_gone = gone.contains(&process.pid);
            takes_in_children
                .insert(process.pid, !process.stat.ignores_children && (is_taken_in || !is_gone));
            if is_gone {
                process.threads.values().for_each(|thread| self.retired.add(thread));
                if !is_taken_in {
                    self.departed = self.departed.plus(process.totals());
                }
            }
        }
    }
}
