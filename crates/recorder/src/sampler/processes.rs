//! The processes and threads of the job.

use foldhash::HashMap;
use nix::time::ClockId;
use nix::unistd::Pid;
use perfloom_unwind::AddressSpace;

use super::blocked::Watch;
use super::log::{BLOCKED_TIME, Entry, Log};
use super::overlap::Overlap;
use super::python::PythonThread;
use super::thinning::Series;
use super::waits::{Wait, Waits};
use crate::procfs;

/// What the recording knows a thread by.
pub struct Label {
    pub pid: u32,
    pub tid: u32,
    name: Vec<u8>,
    /// Whether the recording has the thread's present name.
    is_announced: bool,
}

impl Label {
    pub fn rename(&mut self, name: &[u8]) {
        (self.name, self.is_announced) = (name.to_vec(), false);
    }

    /// Call it before anything of the thread's is written.
    pub fn announce(&mut self, log: &mut Log, program: &[u8]) {
        if !std::mem::replace(&mut self.is_announced, true) {
            log.announce(self.pid, self.tid, &self.name, program);
        }
    }

    pub fn write_wait(&mut self, log: &mut Log, program: &[u8], Wait { stack, start, length }: Wait) {
        self.announce(log, program);
        log.add(Entry {
            pid: self.pid,
            tid: self.tid,
            time: start,
            metric: BLOCKED_TIME,
            stack,
            amount: length,
        });
    }
}

pub struct Thread {
    pub label: Label,
    /// One for each event.
    pub series: Vec<Series>,
    pub overlap: Overlap,
    pub watch: Watch,
    pub waits: Waits,
    pub python: PythonThread,
    /// If its open wait has no time limit, when that is next to be written.
    pub endless_wait_due: Option<u64>,
    /// When the thread ended, as far as that is known. It is kept a while, as samples may be on their way.
    pub ended: Option<u64>,
    /// Whether the last sweep knew that it had ended.
    pub was_gone: bool,
    /// Perf events have said that it ended, which is not so if they have only lost sight of it.
    pub left: Option<u64>,
}

impl Thread {
    /// Writes what is left of its waits.
    pub fn finish(&mut self, log: &mut Log, program: &[u8], end: u64) {
        if self.waits.unseen_ns() > 0 && self.ended.is_none() && !self.watch.has_blocked() {
            self.waits.forget_unseen();
        }
        self.waits.finish(end, &mut |wait| self.label.write_wait(log, program, wait));
    }
}

#[derive(Default)]
pub struct Process {
    pub space: AddressSpace,
    pub threads: HashMap<u32, Thread>,
    /// When it began to run its present program, if that was seen.
    pub executed_at: Option<u64>,
    /// Its CPU time before the last look.
    cpu_time: Option<u64>,
}

impl Process {
    /// A thread that is not known yet is taken to have been running for an unknown time.
    pub fn thread(&mut self, pid: u32, tid: u32, now: u64) -> &mut Thread {
        self.threads.entry(tid).or_insert_with(|| Thread {
            label: Label { pid, tid, name: Vec::new(), is_announced: false },
            series: Vec::new(),
            overlap: Overlap::default(),
            watch: Watch::new(tid),
            waits: Waits::starting(now, None),
            python: PythonThread::default(),
            endless_wait_due: None,
            ended: None,
            was_gone: false,
            left: None,
        })
    }

    /// Whether any of its threads may have run since this was last asked. One call answers for them all.
    pub fn has_run(&mut self, pid: u32) -> bool {
        let cpu_time = cpu_time_of(pid);
        std::mem::replace(&mut self.cpu_time, cpu_time) != cpu_time || cpu_time.is_none()
    }

    /// Learns the mappings and threads of a process that has been running unseen.
    pub fn catch_up(&mut self, pid: u32, now: u64) {
        // It may run another program by now, so nothing that was known is kept, unless it has ended.
        let mut space = AddressSpace::default();
        space.reread(pid, now);
        if !space.program.is_empty() {
            self.space = space;
        }
        for tid in procfs::threads(pid) {
            let name = std::fs::read(procfs::thread_directory(tid) + "/comm").unwrap_or_default();
            let thread = self.thread(pid, tid, now);
            thread.label.rename(name.trim_ascii_end());
            (thread.ended, thread.left) = (None, None);
        }
    }
}

pub fn cpu_time_of(pid: u32) -> Option<u64> {
    let time = ClockId::pid_cpu_clock_id(Pid::from_raw(pid as i32)).and_then(ClockId::now).ok()?;
    Some(std::time::Duration::from(time).as_nanos() as u64)
}
