//! One thread of the job.

use super::cpu_set::CpuSet;
use super::proc_file::ProcFile;
use super::stat::Stat;

pub struct Thread {
    stat_file: ProcFile,
    scheduler_file: ProcFile,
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
}

impl Thread {
    pub fn new(pid: u32, tid: u32) -> Self {
        let file = |name: &str| ProcFile::at(format!("/proc/{pid}/task/{tid}/{name}"));
        Self {
            stat_file: file("stat"),
            scheduler_file: file("schedstat"),
            stat: Stat::default(),
            cpu: 0,
            queued: 0,
            turns: 0,
            affinity: CpuSet::default(),
            ran: false,
            is_renamed: false,
        }
    }

    /// `None` if the thread is gone.
    pub fn refresh(&mut self, tid: u32, thorough: bool) -> Option<()> {
        let scheduled = self.scheduler_file.read(|text| {
            let mut numbers = text.split_ascii_whitespace().map(|number| number.parse::<u64>().ok());
            Some([numbers.next()??, numbers.next()??, numbers.next()??]).filter(|&[cpu, ..]| cpu > 0)
        });
        let is_new = self.affinity.is_empty();
        // Without scheduler statistics, the coarser times of `stat` must do.
        if thorough || is_new || scheduled.is_none() {
            let stat = self.stat_file.read(Stat::parse)?;
            self.is_renamed = is_new || stat.name != self.stat.name;
            self.stat = stat;
        }
        let [cpu, queued, turns] = scheduled.unwrap_or([self.stat.user + self.stat.system, 0, 0]);
        self.ran = cpu > self.cpu;
        (self.cpu, self.queued, self.turns) =
            (cpu.max(self.cpu), queued.max(self.queued), turns.max(self.turns));
        if self.ran || is_new {
            self.affinity = CpuSet::of(tid)?;
        }
        Some(())
    }
}
