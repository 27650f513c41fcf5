//! One process of the job.

use std::collections::BTreeMap;
use std::fs;

use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;

use super::Totals;
use super::proc_file::{ProcFile, keyed_number, numbered_entries};
use super::stat::{Stat, parse_io};
use super::thread::Thread;

/// How closely one sample looks.
#[derive(Clone, Copy)]
pub struct Look {
    /// Read everything, also of processes that have not run.
    pub thorough: bool,
    /// A process or thread was made somewhere on the host since the last sample.
    pub any_births: bool,
}

pub struct Process {
    pub pid: u32,
    cpu_clock: Option<ClockId>,
    stat_file: ProcFile,
    io_file: ProcFile,
    status_file: ProcFile,
    pub stat: Stat,
    /// Nanoseconds on a CPU, without children.
    pub cpu: u64,
    io: Totals,
    pub peak_rss: u64,
    pub threads: BTreeMap<u32, Thread>,
    /// Whether the last sample found its CPU time or its memory changed.
    pub is_changed: bool,
    /// Whether the last sample gave it its first name or a new one.
    pub is_renamed: bool,
}

impl Process {
    pub fn new(pid: u32) -> Self {
        let file = |name: &str| ProcFile::at(format!("/proc/{pid}/{name}"));
        Self {
            pid,
            cpu_clock: clock_getcpuclockid(Pid::from_raw(pid as i32)).ok(),
            stat_file: file("stat"),
            io_file: file("io"),
            status_file: file("status"),
            stat: Stat::default(),
            cpu: 0,
            io: Totals::default(),
            peak_rss: 0,
            threads: BTreeMap::new(),
            is_changed: false,
            is_renamed: false,
        }
    }

    /// Its own use and that of the children that it has waited for.
    pub fn totals(&self) -> Totals {
        let Stat { children_cpu, minor_faults, major_faults, .. } = self.stat;
        Totals { cpu: self.cpu + children_cpu, minor_faults, major_faults, ..self.io }
    }

    /// Reads it again, and hands `retire` the threads that have gone. `None` if it is gone itself.
    pub fn refresh(&mut self, look: Look, retire: &mut impl FnMut(&Thread)) -> Option<()> {
        (self.is_changed, self.is_renamed) = (false, false);
        self.threads.values_mut().for_each(|thread| (thread.ran, thread.is_renamed) = (false, false));
        let is_new = self.stat.threads == 0;
        let cpu = self
            .cpu_clock
            .and_then(|clock| clock.now().ok())
            .map(|time| std::time::Duration::from(time).as_nanos() as u64);
        // A process that has not run has done nothing that the files would show.
        if cpu == Some(self.cpu) && !look.thorough && !is_new {
            return Some(());
        }

        let stat =
            self.stat_file.read(Stat::parse).filter(|stat| is_new || stat.started == self.stat.started)?;
        let cpu = cpu.unwrap_or(stat.user + stat.system).max(self.cpu);
        self.is_changed = is_new || cpu != self.cpu || stat.rss != self.stat.rss;
        self.is_renamed = is_new || stat.name != self.stat.name;
        (self.stat, self.cpu) = (stat, cpu);
        self.io = self.io_file.read(parse_io).unwrap_or(self.io);
        if look.thorough && self.is_changed {
            self.peak_rss = self.status_file.read(|text| keyed_number(text, "VmHWM:")).unwrap_or(0) << 10;
        }

        if (look.any_births && self.stat.threads > 1) || self.stat.threads != self.threads.len() as u64 {
            for tid in numbered_entries(&format!("/proc/{}/task", self.pid)) {
                self.threads.entry(tid).or_insert_with(|| Thread::new(self.pid, tid));
            }
        }
        let thorough = look.thorough || self.is_renamed;
        self.threads.retain(|&tid, thread| {
            let lives = thread.refresh(tid, thorough).is_some();
            if !lives {
                retire(thread);
            }
            lives
        });
        Some(())
    }

    pub fn children(&self) -> Vec<u32> {
        self.threads.keys().flat_map(|&tid| children_of_thread(self.pid, tid).unwrap_or_default()).collect()
    }
}

/// `None` if the thread is gone, or the kernel was built without this file.
pub fn children_of_thread(pid: u32, tid: u32) -> Option<Vec<u32>> {
    let text = fs::read_to_string(format!("/proc/{pid}/task/{tid}/children")).ok()?;
    Some(text.split_ascii_whitespace().filter_map(|child| child.parse().ok()).collect())
}
