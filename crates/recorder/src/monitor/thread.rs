//! One thread of the job.

use std::fs;

use super::cpu_set::CpuSet;
use super::proc_file::ProcFile;
use super::stat::Stat;
use crate::procfs;

const YOUNG_CPU_NS: u64 = 1_000_000_000;

pub struct Thread {
    pub(super) directory: String,
    scheduler_file: ProcFile,
    stat_file: ProcFile,
    /// As of the last thorough look.
    pub stat: Stat,
    /// Nanoseconds on a CPU.
    pub cpu: u64,
    /// Nanoseconds spent ready to run, waiting for a CPU.
    pub queued: u64,
    /// How often it was put on a CPU, which is once per context switch.
    pub turns: u64,
    pub affinity: CpuSet,
    /// Whether it ran between the last two samples.
    pub ran: bool,
    /// Whether the last sample gave it its first name or a new one.
    pub is_renamed: bool,
    /// How many readings in a row have found that it had not run. A new thread counts as long idle.
    pub(super) idle_readings: u32,
    /// Whether it has run since its children were last listed.
    pub(super) may_have_forked: bool,
}

impl Thread {
    /// `directory` is the thread's own, below `task`.
    pub(super) fn new(directory: String) -> Self {
        Self {
            scheduler_file: ProcFile::at(format!("{directory}/schedstat")),
            stat_file: ProcFile::at(format!("{directory}/stat")),
            directory,
            stat: Stat::default(),
            cpu: 0,
            queued: 0,
            turns: 0,
            affinity: CpuSet::default(),
            ran: false,
            is_renamed: false,
            idle_readings: 0,
            may_have_forked: true,
        }
    }

    /// `None` if the thread is gone.
    pub(super) fn refresh(&mut self, tid: u32, thorough: bool) -> Option<()> {
        let scheduled = self.scheduler_file.read(|text| {
            let mut numbers = text.split_ascii_whitespace().map(|number| number.parse::<u64>().ok());
            Some([numbers.next()??, numbers.next()??, numbers.next()??]).filter(|&[cpu, ..]| cpu > 0)
        });
        let is_new = self.affinity.is_empty();
        // Without scheduler statistics, the coarser times of `stat` must do.
        if thorough || is_new || scheduled.is_none() {
            let stat = self.stat_file.read(Stat::parse)?;
            self.is_renamed |= is_new || stat.name != self.stat.name;
            self.stat = stat;
        }
        let [cpu, queued, turns] = scheduled.unwrap_or([self.stat.user + self.stat.system, 0, 0]);
        let ran = cpu > self.cpu;
        self.ran |= ran;
        self.may_have_forked |= ran || scheduled.is_none();
        self.idle_readings = match (is_new, ran) {
            (true, _) => u32::MAX,
            (false, true) => 0,
            (false, false) => self.idle_readings.saturating_add(1),
        };
        (self.cpu, self.queued, self.turns) =
            (cpu.max(self.cpu), queued.max(self.queued), turns.max(self.turns));
        // A thread is mostly pinned while it is young, and a thorough look catches any later change.
        if is_new || thorough || (ran && self.cpu < YOUNG_CPU_NS) {
            self.affinity = CpuSet::of(tid)?;
        }
        Some(())
    }
}

/// The listed ids of a thread's children. `None` if it is gone, or the kernel was built without this file.
pub fn children_of_thread(directory: &str) -> Option<Vec<u32>> {
    let text = fs::read_to_string(format!("{directory}/children")).ok()?;
    Some(text.split_ascii_whitespace().filter_map(|child| child.parse().ok()).collect())
}

/// The listed ids of the children of the recorder's main thread.
pub fn own_children() -> Option<Vec<u32>> {
    children_of_thread(&procfs::thread_directory(std::process::id()))
}
