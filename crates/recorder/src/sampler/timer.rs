//! News from the agent, which is preloaded into the job: its timers' samples, and the stacks of crashes.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering;

use memmap2::MmapRaw;
use perfloom_cpython::Interpreter;
use perfloom_recording_codec::file_table::FileTable;
use perfloom_recording_codec::host::monotonic_ns;
use perfloom_recording_codec::timer_ring::{self, Message, Ring, Shape, Timing, kind};
use perfloom_unwind::{Registers, parse_maps};

use super::event::{Event, News, Sample, Source};
use super::files::FileTotals;
use super::heap::Heap;
use super::plan::Plan;
use crate::procfs;

pub struct Timers {
    /// The job opens it by our descriptor, so that it has none of its own to close or to misuse.
    file: File,
    memory: MmapRaw,
    shape: Shape,
    files: Option<FileTotals>,
}

/// Puts `ours` after what the job would have had in the list `name`.
fn append(command: &mut Command, name: &str, ours: &OsStr) {
    let set =
        command.get_envs().find(|(other, _)| *other == name).map(|(_, value)| value.map(OsStr::to_owned));
    let mut list: OsString = set.unwrap_or_else(|| std::env::var_os(name)).unwrap_or_default();
    list.push(if list.is_empty() { "" } else { ":" });
    list.push(ours);
    command.env(name, list);
}

impl Timers {
    pub fn inject(plan: &Plan, timing: Timing, library: &Path, command: &mut Command) -> io::Result<Self> {
        let mut file = crate::memory_file::create(c"perfloom-timer")?;
        let shape = Shape::affordable(plan.stack_bytes as usize + timer_ring::PYTHON_BYTES, usize::MAX);
        let (capacity, slots) = (shape.capacity as u64, shape.slots as u64);
        let (from, until) = (plan.window.start, plan.window.end);
        let header = [timer_ring::MAGIC, plan.period_ns(), capacity, slots, timing as u64, from, until];
        file.write_all(header.map(u64::to_ne_bytes).as_flattened())?;
        file.set_len(shape.bytes() as u64)?;
        let memory = MmapRaw::map_raw(&file)?;
        // The agent asks who holds this lock, which is the cheapest way to learn whether it shares our PID namespace.
        // SAFETY: the call takes no pointers.
        nix::errno::Errno::result(unsafe { libc::lockf(file.as_raw_fd(), libc::F_TLOCK, 0) })?;
        command.env(
            timer_ring::VARIABLE,
            format!("{}/fd/{}", procfs::directory(std::process::id()), file.as_raw_fd()),
        );
        append(command, "LD_PRELOAD", library.as_os_str());
        // AddressSanitizer would refuse to start behind a preloaded library.
        append(command, "ASAN_OPTIONS", "verify_asan_link_order=0".as_ref());
        let mut timers = Self { file, memory, shape, files: None };
        let prepare = || FileTotals::prepare(&timers.ring().header().files, from, monotonic_ns());
        timers.files = plan.with_files.then(prepare);
        Ok(timers)
    }

    /// Does nothing unless the agent counts the calls on files.
    pub fn with_files(&mut self, work: impl FnOnce(&mut FileTotals, &FileTable)) {
        let ring = self.ring();
        if let Some(files) = &mut self.files {
            work(files, &ring.header().files);
        }
    }

    fn ring(&self) -> Ring {
        // SAFETY: the mapping has that size, and every use of the result ends before `self` does.
        unsafe { Ring::new(self.memory.as_mut_ptr(), self.shape) }
    }

    /// Tells the agent to sample the heap. Call it before the job starts.
    pub fn watch_heap(&self, plan: &Plan) -> Option<Heap> {
        let heap = plan.with_heap.then(|| Heap::append_to(&self.file, plan.window.clone()))?.ok()?;
        self.ring().header().heap_table.store(heap.offset, Ordering::Relaxed);
        Some(heap)
    }

    /// Tells the agent that perf events sample the job on `cpus`.
    pub fn cover(&self, cpus: &[usize]) {
        cpus.iter().for_each(|&cpu| self.ring().header().cover(cpu));
    }

    /// Tells the agent in the process `pid` of an interpreter, which it may have loaded after its start.
    pub fn set_interpreter(&self, pid: u32, interpreter: &Interpreter) {
        self.ring().header().set_interpreter(pid, interpreter.runtime, interpreter.layout.minor);
    }

    /// The messages that are there now, and all that a thread sent before any of them.
    pub fn unread(&self) -> Unread<'_> {
        let ring = self.ring();
        // Writers fill slots behind a pass too, so one pass could find a sample and miss the mappings before it.
        // A second pass finds all that came before the latest message of the first.
        let mut messages = Vec::new();
        if let Some(latest) = ring.full().map(|(_, message)| message.time).max() {
            messages.extend(ring.full().filter(|(_, message)| message.time <= latest));
        }
        messages.sort_by_key(|(_, message)| std::cmp::Reverse(message.time));
        Unread { timers: self, messages }
    }

    /// How many messages found the ring full since the last call.
    pub fn take_lost(&self) -> u64 {
        self.ring().header().lost.swap(0, Ordering::Relaxed)
    }
}

pub struct Unread<'a> {
    timers: &'a Timers,
    /// Each with its slot, the latest first.
    messages: Vec<(usize, Message)>,
}

impl Unread<'_> {
    pub fn hand_over_until(&mut self, latest: u64, take: &mut dyn FnMut(News)) {
        let ring = self.timers.ring();
        while let Some((slot, message)) = self.messages.pop_if(|(_, message)| message.time <= latest) {
            let Message { time, pid, tid, number, cpu_time, between_ticks, .. } = message;
            let mut take = |event| take(News { time, pid, source: Source::Agent, event });
            let bytes = ring.bytes(slot, &message);
            let mappings = || parse_maps(bytes).map(Event::Mapped);
            let sample = || {
                let (python, stack) = timer_ring::split_stack(bytes).unwrap_or_default();
                let registers = Registers::all(message.pc, message.registers);
                Sample { tid, event: 0, amount: number, registers, stack, python }
            };
            match message.kind {
                kind::SAMPLE => take(Event::TimerSample { sample: sample(), cpu_time }),
                kind::KERNEL_SAMPLE => {
                    take(Event::KernelSample { sample: sample(), cpu_time, between_ticks })
                }
                kind::CALL_PATH => {
                    take(Event::CallPath { sample: sample(), probe: message.probe, key: message.key })
                }
                kind::NAME => take(Event::Address(message.pc)),
                kind::STARTED => take(Event::Started { tid, loaded_at: number, cpu_time }),
                kind::CRASH => take(Event::Crash(sample())),
                kind::PROGRAM => [Event::Exec].into_iter().chain(mappings()).for_each(take),
                kind::UNLOADED => [Event::Unloaded].into_iter().chain(mappings()).for_each(take),
                kind::MAPPED => mappings().for_each(take),
                kind::THREAD => take(Event::Thread { tid, origin: number as u32 }),
                kind::TIMED => take(Event::Timed { tid, is_timed: number == 1, cpu_time }),
                _ => {}
            }
            ring.free(slot);
        }
    }
}

impl Drop for Timers {
    /// Processes that live on copy no more stacks.
    fn drop(&mut self) {
        self.ring().header().until.store(0, Ordering::Relaxed);
    }
}
