//! Reads a process tree from `/proc`.
//!
//! When a process waits for a child, the kernel adds the child's CPU time, faults and I/O to the
//! parent's. So the tree's totals are the sum over its live processes, plus whatever left it in
//! another way. That counts children too short-lived to be seen, and counts each only once.

mod cpu_set;
mod discovery;
pub(crate) mod exit_status;
mod memory;
mod proc_file;
mod process;
mod stat;
mod thread;
mod threads;
mod totals;

use std::collections::{HashMap, HashSet};

pub use cpu_set::CpuSet;
pub use discovery::process_tree;
pub(crate) use proc_file::ProcFile;
pub use process::Process;
pub(crate) use stat::{Stat, parse_io};
pub(crate) use thread::children_of_thread;
pub use totals::Totals;

use crate::ending::Ending;
use crate::procfs;
use discovery::Discovery;
use memory::ledger::{Ledger, MappedNews};
use process::Look;
use thread::Thread;

/// A thread that used less CPU than this, such as a wrapper shell, says nothing about where the
/// job's work may run.
const WORKER_CPU_NS: u64 = 20_000_000;

/// While more processes than this are busy, they take turns at having more than their CPU time read. None waits
/// for more than so many samples.
const READ_PER_SAMPLE: usize = 6;
const LONGEST_TURN: usize = 5;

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
    /// A page that several processes share counts once.
    pub rss: u64,
    pub virtual_size: u64,
    pub peak_rss: u64,
    pub processes: u64,
    pub threads: u64,
    pub active_threads: u64,
}

/// What the kernel reported of the processes that we waited for ourselves.
#[derive(Default)]
pub struct Reaped {
    pub totals: Totals,
    pub context_switches: u64,
    pub peak_rss: u64,
    /// Those since the last sample. Their peaks are the kernel's high-water marks.
    pub departures: Vec<Departure>,
}

/// The end of a process.
#[derive(Clone, Copy)]
pub struct Departure {
    pub pid: u32,
    pub ending: Ending,
    /// Nanoseconds, without children.
    pub cpu: u64,
    pub peak_rss: u64,
}

/// What is kept of the processes and threads that have gone.
#[derive(Default)]
struct Retired {
    turns: u64,
    queued: u64,
    affinity: CpuSet,
}

impl Retired {
    fn add_process(&mut self, process: &Process) {
        self.turns += process.threads.turns;
        self.queued += process.threads.queued;
        process.threads.iter().for_each(|(_, thread)| self.add(thread));
    }

    fn add(&mut self, thread: &Thread) {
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
    samples: usize,
    ledger: Ledger,
    departures: Vec<Departure>,
    /// Set while a new process may not yet show among its parent's children.
    recent_births: bool,
}

impl Monitor {
    pub(crate) fn new(root: u32, strangers: Option<Vec<u32>>, ranks_on_host: u32) -> Self {
        Self {
            processes: vec![Process::new(root, procfs::listed_id(root).unwrap_or(0))],
            discovery: Discovery::new(),
            strangers,
            departed: Totals::default(),
            retired: Retired::default(),
            reached: Default::default(),
            baseline: Default::default(),
            queued_baseline: 0,
            samples: 0,
            ledger: Ledger::new(ranks_on_host),
            departures: Vec::new(),
            recent_births: true,
        }
    }

    /// As of the last sample.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter()
    }

    /// The processes that the last sample found to have ended.
    pub(crate) fn departures(&self) -> &[Departure] {
        &self.departures
    }

    /// What the last sample has to tell of the memory that other ranks may share.
    pub(crate) fn mapped_news(&self) -> Option<MappedNews> {
        self.ledger.mapped_news
    }

    /// The resident sizes of the recorder and of its helpers, added up.
    pub(crate) fn own_rss(&self) -> u64 {
        let ours = self.strangers.iter().flatten().copied().chain([std::process::id()]);
        ours.filter_map(Stat::of).map(|stat| stat.rss).sum()
    }

    /// The CPUs that the job's working threads were allowed when last seen.
    pub fn affinity(&self) -> CpuSet {
        let mut all = self.retired.affinity.clone();
        let threads =
            || self.processes.iter().flat_map(|process| process.threads.iter().map(|(_, thread)| thread));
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

    pub(crate) fn sample(&mut self, reaped: &mut Reaped, thorough: bool) -> Sample {
        let time = perfloom_recording_codec::host::monotonic_ns();
        let births = self.discovery.any_births();
        let any_births = std::mem::replace(&mut self.recent_births, births) || births || thorough;
        let may_take_turns = !self.ledger.collect_readings();
        let look = Look { thorough, any_births, is_out_of_turn: false };
        self.refresh(look, may_take_turns, &std::mem::take(&mut reaped.departures));
        self.ledger.update(&mut self.processes, time);

        let mut sample = Sample { time, queued: self.retired.queued, ..Sample::default() };
        let (mut totals, mut turns) = (self.departed.plus(reaped.totals), self.retired.turns);
        for process in &self.processes {
            totals = totals.plus(process.totals());
            turns += process.threads.turns;
            sample.queued += process.threads.queued;
            if !process.stat.has_exited() {
                sample.virtual_size += process.memory.sizes.virtual_size;
                sample.processes += 1;
                sample.threads += process.threads.count()
                    - u64::from(process.stat.is_zombie && process.threads.count() > 1);
                sample.active_threads +=
                    process.threads.just_read().filter(|(_, thread)| thread.ran).count() as u64;
            }
        }
        // Every reading is a lower bound: a waited-for child's time is rounded down to ticks.
        self.reached = (
            self.reached.0.combine(totals, u64::max),
            self.reached.1.max(turns).max(reaped.context_switches),
        );
        let (totals, context_switches) =
            (self.reached.0.minus(self.baseline.0), self.reached.1 - self.baseline.1);
        let queued = sample.queued.saturating_sub(self.queued_baseline);
        let (rss, peak_rss) = (self.ledger.total, self.ledger.raise_peak(reaped.peak_rss));
        Sample { totals, context_switches, queued, rss, peak_rss, ..sample }
    }

    fn refresh(&mut self, look: Look, may_take_turns: bool, reaped: &[Departure]) {
        let mut known = HashSet::new();
        let new_process = |listed| Some(Process::new(procfs::own_id(listed)?, listed));
        if look.any_births {
            self.discovery.update();
            known.extend(self.processes.iter().map(|process| process.listed));
            if let Some(strangers) = &self.strangers {
                known.extend(strangers.iter().filter_map(|&pid| procfs::listed_id(pid)));
                let adopted =
                    self.discovery.own_children().into_iter().filter(|&listed| known.insert(listed));
                self.processes.extend(adopted.filter_map(new_process));
            }
        }
        self.departures.clear();
        self.samples += 1;
        let busy = self.processes.iter().filter(|process| process.is_changed).count();
        let turns = if may_take_turns { busy.div_ceil(READ_PER_SAMPLE).clamp(1, LONGEST_TURN) } else { 1 };
        let mut gone = HashSet::new();
        let mut next = 0;
        while let Some(process) = self.processes.get_mut(next) {
            next += 1;
            let look = Look { is_out_of_turn: !(self.samples + next).is_multiple_of(turns), ..look };
            let is_gone = process.refresh(look, &mut |thread| self.retired.add(thread)).is_none();
            if (is_gone || process.stat.has_exited()) && !std::mem::replace(&mut process.has_departed, true) {
                self.departures.extend(departure(process, reaped));
            }
            if is_gone {
                gone.insert(process.pid);
            } else if look.any_births {
                let children = self.discovery.children(process, look.thorough);
                process.has_had_children |= !children.is_empty();
                let new: Vec<u32> = children.into_iter().filter(|&listed| known.insert(listed)).collect();
                if !new.is_empty() {
                    process.catch_up_with_fork();
                }
                self.processes.extend(new.into_iter().filter_map(new_process));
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
        let recorder = self.strangers.as_ref().and_then(|_| procfs::listed_id(std::process::id()));
        takes_in_children.extend(recorder.map(|listed| (listed, true)));
        for process in &self.processes {
            let is_taken_in = takes_in_children.get(&process.stat.parent).copied().unwrap_or(false);
            let is_gone = gone.contains(&process.pid);
            takes_in_children
                .insert(process.listed, !process.stat.ignores_children && (is_taken_in || !is_gone));
            if is_gone {
                self.retired.add_process(process);
                if !is_taken_in {
                    self.departed = self.departed.plus(process.totals());
                }
            }
        }
    }
}

/// `None` for a process of which nothing at all was learnt.
fn departure(process: &Process, reaped: &[Departure]) -> Option<Departure> {
    let Process { pid, cpu, ref memory, .. } = *process;
    match reaped.iter().find(|child| child.pid == pid) {
        Some(&child) => {
            Some(Departure { cpu: cpu.max(child.cpu), peak_rss: memory.peak_with(child.peak_rss), ..child })
        }
        None if process.stat.threads == 0 => None,
        None => Some(Departure { pid, ending: process.ending(), cpu, peak_rss: memory.peak }),
    }
}
