//! One process of the job.

use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::time::Duration;

use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;

use super::exit_status;
use super::memory::footprint::{Footprint, Sizes};
use super::proc_file::{ProcFile, may_stay_open};
use super::stat::{PAGE_BYTES, Stat, parse_io};
use super::thread::Thread;
use super::threads::{Hints, Threads};
use super::totals::Totals;
use crate::ending::Ending;
use crate::procfs::{self, keyed_number};

/// A command line is kept up to this length, which is the most that Linux allows a single argument.
const COMMAND_BYTES: u64 = 128 << 10;

/// How closely one sample looks.
#[derive(Clone, Copy)]
pub struct Look {
    /// Read everything, also of processes that have not run.
    pub thorough: bool,
    /// A process or thread was made somewhere on the host since the last sample.
    pub any_births: bool,
    /// So many processes are busy that they take turns, and it is not this one's.
    pub is_out_of_turn: bool,
}

/// The files about a process's memory. They are empty for a main thread that has left, so they may be
/// another thread's.
struct MemoryFiles {
    directory: String,
    sizes: ProcFile,
    status: ProcFile,
}

impl MemoryFiles {
    fn at(directory: &str) -> Self {
        Self {
            directory: directory.to_owned(),
            sizes: ProcFile::at(format!("{directory}/statm")),
            status: ProcFile::at(format!("{directory}/status")),
        }
    }

    /// `None` if their thread has left.
    fn sizes(&mut self) -> Option<Sizes> {
        self.sizes.read(|text| {
            let mut pages = text.split(' ').map(|pages| pages.parse::<u64>().ok());
            let [size, resident, mapped] = [pages.next()??, pages.next()??, pages.next()??];
            (size > 0).then(|| Sizes {
                virtual_size: size * *PAGE_BYTES,
                anonymous: resident.saturating_sub(mapped) * *PAGE_BYTES,
                mapped: mapped * *PAGE_BYTES,
            })
        })
    }
}

pub struct Process {
    pub pid: u32,
    /// Its number in `/proc`, which is also how [`Stat::parent`] names it.
    pub(super) listed: u32,
    /// The pid of its parent when it was first seen, or 0 if that lies outside our namespace.
    pub parent: u32,
    directory: String,
    cpu_clock: Option<ClockId>,
    pidfd: Option<OwnedFd>,
    stat_file: ProcFile,
    io_file: ProcFile,
    memory_files: MemoryFiles,
    pub stat: Stat,
    /// Nanoseconds on a CPU, without children.
    pub cpu: u64,
    io: Totals,
    pub memory: Footprint,
    pub threads: Threads,
    /// Its arguments, each ended by a NUL, if the last sample found it new or running another program.
    pub new_command: Option<Vec<u8>>,
    /// Whether the last sample found its CPU time or its memory changed.
    pub is_changed: bool,
    /// Whether the last sample gave it its first name or a new one.
    pub is_renamed: bool,
    pub(super) has_had_children: bool,
    /// Whether it has run since more than its CPU time was read.
    is_overdue: bool,
    /// Whether its end has been told.
    pub(super) has_departed: bool,
}

impl Process {
    pub(super) fn new(pid: u32, listed: u32) -> Self {
        let directory = format!("/proc/{listed}");
        Self {
            pid,
            listed,
            parent: 0,
            cpu_clock: clock_getcpuclockid(Pid::from_raw(pid as i32)).ok(),
            pidfd: procfs::pidfd(pid).filter(may_stay_open),
            stat_file: ProcFile::at(format!("{directory}/stat")),
            io_file: ProcFile::at(format!("{directory}/io")),
            memory_files: MemoryFiles::at(&directory),
            directory,
            stat: Stat::default(),
            cpu: 0,
            io: Totals::default(),
            memory: Footprint::default(),
            threads: Threads::default(),
            new_command: None,
            is_changed: false,
            is_renamed: false,
            has_had_children: false,
            is_overdue: false,
            has_departed: false,
        }
    }

    /// Its own use and that of the children that it has waited for.
    pub fn totals(&self) -> Totals {
        let Stat { children_cpu, minor_faults, major_faults, .. } = self.stat;
        let system_cpu = self.stat.system + self.stat.children_system;
        Totals { cpu: self.cpu + children_cpu, system_cpu, minor_faults, major_faults, ..self.io }
    }

    /// Where its memory is described.
    pub(super) fn memory_directory(&self) -> &str {
        &self.memory_files.directory
    }

    /// Reads it again, and hands `retire` the threads that have gone. `None` if it is gone itself.
    pub(super) fn refresh(&mut self, look: Look, retire: &mut impl FnMut(&Thread)) -> Option<()> {
        (self.is_changed, self.is_renamed, self.new_command) = (false, false, None);
        self.threads.start_sample();
        let is_new = self.stat.threads == 0;
        let cpu = self
            .cpu_clock
            .and_then(|clock| clock.now().ok())
            .map(|time| Duration::from(time).as_nanos() as u64);
        // A process that has not run has done nothing that the files would show.
        let has_run = is_new || cpu != Some(self.cpu);
        if !has_run && !look.thorough && !self.is_overdue {
            if self.threads.is_searching() {
                self.refresh_threads_alone(0, retire);
            }
            return Some(());
        }
        // A fork needs its parent's present size, and a parent takes over the totals of children that end.
        let can_wait = look.is_out_of_turn && !look.thorough && !look.any_births && !self.has_had_children;
        if let Some(cpu) = cpu.filter(|&cpu| can_wait && !is_new && cpu > self.cpu) {
            let cpu_used = cpu - std::mem::replace(&mut self.cpu, cpu);
            self.refresh_threads_alone(cpu_used, retire);
            (self.is_changed, self.is_overdue) = (true, true);
            return Some(());
        }
        let has_run = std::mem::take(&mut self.is_overdue) || has_run;

        let stat =
            self.stat_file.read(Stat::parse).filter(|stat| is_new || stat.started == self.stat.started)?;
        let before = std::mem::replace(&mut self.stat, stat);
        let cpu_used = cpu.unwrap_or(self.stat.user + self.stat.system).saturating_sub(self.cpu);
        self.cpu += cpu_used;
        self.is_renamed = is_new || self.stat.name != before.name;
        if is_new {
            self.parent = procfs::own_id(self.stat.parent).unwrap_or(0);
        }
        if has_run || self.stat.threads != self.threads.count() {
            self.io = self.io_file.read(parse_io).unwrap_or(self.io);
            let thorough = look.thorough || self.is_renamed;
            let hints = Hints {
                pid: self.pid,
                count: self.stat.threads,
                cpu_used,
                any_births: look.any_births,
                thorough,
            };
            self.threads.refresh(&self.directory, hints, retire);
        }

        let rss_before = self.memory.with_agent.resident();
        if has_run || self.stat.rss != before.rss {
            let may_have_changed_size = is_new || self.stat.is_zombie || self.stat.differs_in_memory(&before);
            self.refresh_memory(may_have_changed_size, look.thorough);
        }
        self.is_changed = is_new || cpu_used > 0 || self.memory.with_agent.resident() != rss_before;
        let has_executed = !is_new && !self.stat.is_zombie && !self.stat.runs_same_program(&before);
        if has_executed {
            self.memory.note_exec();
        }
        if self.is_renamed || has_executed {
            self.new_command = Some(self.command());
        }
        Some(())
    }

    fn refresh_threads_alone(&mut self, cpu_used: u64, retire: &mut impl FnMut(&Thread)) {
        let hints =
            Hints { pid: self.pid, count: self.stat.threads, cpu_used, any_births: false, thorough: false };
        self.threads.refresh(&self.directory, hints, retire);
    }

    /// It may have grown between being read and forking. What the child inherited would then seem its own.
    pub(super) fn catch_up_with_fork(&mut self) {
        if let Some(sizes) =
            self.memory_files.sizes().filter(|it| it.anonymous > self.memory.with_agent.anonymous)
        {
            self.memory.resize(sizes, self.stat.own_faults);
            self.is_changed = true;
        }
    }

    fn refresh_memory(&mut self, may_have_changed_size: bool, thorough: bool) {
        let before = self.memory.with_agent;
        let sizes = if may_have_changed_size || thorough { self.sizes() } else { before };
        self.memory.resize(sizes, self.stat.own_faults);
        // A peak between two samples shows only in the kernel's high-water mark.
        if thorough || sizes.resident() < before.resident() {
            let kib = self.memory_files.status.read(|text| keyed_number(text, "VmHWM:"));
            self.memory.note_high_water(kib.unwrap_or(0) << 10);
        }
    }

    fn sizes(&mut self) -> Sizes {
        if let Some(sizes) = self.memory_files.sizes() {
            return sizes;
        }
        for (_, thread) in self.threads.iter().filter(|_| self.stat.threads > 1) {
            self.memory_files = MemoryFiles::at(&thread.directory);
            if let Some(sizes) = self.memory_files.sizes() {
                return sizes;
            }
        }
        self.memory_files = MemoryFiles::at(&self.directory);
        Sizes::default()
    }

    /// It is empty for a process that has exited.
    fn command(&self) -> Vec<u8> {
        let mut command = Vec::new();
        if let Ok(file) = File::open(format!("{}/cmdline", self.memory_files.directory)) {
            let _ = file.take(COMMAND_BYTES).read_to_end(&mut command);
        }
        command
    }

    /// How a process that has exited, or is gone, ended.
    pub(super) fn ending(&self) -> Ending {
        let of_zombie = exit_status::of_zombie(&self.stat, &self.directory);
        of_zombie.or_else(|| exit_status::after_reaping(self.pidfd.as_ref()?)).unwrap_or(Ending::Vanished)
    }
}
