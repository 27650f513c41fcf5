//! Going through one file's records in order of time, and keeping each sample as a stack.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use perfloom_call_paths::{Entry, Frame, FrameId};
use perfloom_input::{Progress, ReadError};
use perfloom_model::{Losses, Nanos, TIME_LIMIT, limits};
use perfloom_unwind::{IS_SUPPORTED, Mapping};

use super::bytes::Bytes;
use super::code::{Address, Code};
use super::defects;
use super::events::field;
use super::header::Header;
use super::kernel::Kernel;
use super::order::Queue;
use super::processes::Processes;
use super::records::{Record, Records, kind};
use super::sample::{Mode, Sample};
use crate::{BAD_SAMPLE, KERNEL};

/// One flag says that a mapping is of data, that a name comes of an exec, and that perf made a fork up.
const FLAG_BY_KIND: u16 = 1 << 13;
const FLAG_BUILD_ID: u16 = 1 << 14;

/// The kernel follows no more frame pointers than this, unless it is told otherwise.
const DEEPEST_CHAIN: usize = 127;

/// About what a sample, a frame or a thread takes in memory until the profile is made.
const ROW_BYTES: u64 = 64;

pub struct KeptSample {
    /// From [`Run::first_time`].
    pub time: Nanos,
    pub amount: u64,
    /// Positions among the run's threads and events.
    pub thread: u32,
    pub event: u32,
    pub frame: FrameId,
}

/// What one file holds.
#[derive(Default)]
pub struct Run {
    pub path: PathBuf,
    pub header: Header,
    pub processes: Processes,
    pub samples: Vec<KeptSample>,
    /// The time of the first sample, on perf's clock.
    pub first_time: u64,
    /// How many samples had a chain of frame pointers, and how many of those led to no caller.
    pub chains: u64,
    pub chains_without_caller: u64,
    pub losses: Losses,
    kernel: Kernel,
    boot: Option<usize>,
    /// The last total of each counter that is read with samples, by its id and its thread if it has one.
    totals: HashMap<(u64, Option<u32>), u64>,
    /// What sets this file's processes apart from those of other files.
    first_process: u64,
    /// Those of the last sample, innermost first.
    frames: Vec<Address>,
}

/// The files in which `perf record --threads` puts the samples, one for each processor.
fn sample_files(header_file: &Path) -> impl Iterator<Item = PathBuf> {
    (0..).map(|number| header_file.with_file_name(format!("data.{number}"))).take_while(|path| path.is_file())
}

impl Run {
    /// `position` is that of the file among the inputs.
    pub fn read(path: &Path, position: u64, code: &mut Code, progress: &Progress) -> Result<Self, ReadError> {
        let mut run = Self { path: path.to_owned(), first_process: position << 32, ..Self::default() };
        run.header = Header::read(path, &mut run.losses)?;
        let size = |path: &Path| path.metadata().map_or(0, |file| file.len());
        let mut bytes = size(path);
        // Each file goes with the time of its last record.
        let mut files = vec![(0u64, Records::open(path, run.header.data.clone(), progress)?)];
        for file in sample_files(path).take_while(|_| run.header.is_directory) {
            bytes += size(&file);
            files.push((0, Records::open(&file, 0..u64::MAX, &Progress::default())?));
        }
        if run.header.is_directory && files.len() == 1 {
            let problem =
                "this is only the header of a perf.data directory, whose samples are in data.0 and so on";
            return Err(ReadError::invalid(path, problem, "copy the whole directory"));
        }

        // Packed stacks may unpack to any size, so the limit is on what is kept of them.
        let most_rows = code.stacks.frames.len() as u64 + limits::most_unpacked(bytes) / ROW_BYTES;
        let mut queue = Queue::default();
        while let Some(next) = (0..files.len()).min_by_key(|&at| files[at].0) {
            let (time, records) = &mut files[next];
            if run.header.is_directory {
                queue.complete_until = time.saturating_sub(1);
            }
            match records.next_record() {
                Some(record) => *time = run.receive(record, &mut queue).unwrap_or(*time),
                None => run.losses = std::mem::take(&mut run.losses).join(files.remove(next).1.finish()),
            }
            if files.is_empty() {
                queue.complete_until = u64::MAX;
            }
            while let Some(queued) = queue.pop() {
                let record = queued.record();
                if run.apply(queued.time, record, code).is_none() {
                    run.losses.note(if record.kind == kind::SAMPLE {
                        BAD_SAMPLE
                    } else {
                        defects::BAD_RECORD
                    });
                }
                let rows = run.samples.len() + run.processes.threads.len() + code.stacks.frames.len();
                if rows as u64 > most_rows {
                    run.losses.beyond(limits::UNPACKING);
                    return Ok(run);
                }
            }
        }
        Ok(run)
    }

    /// Takes in what describes the file, and queues what happened in the run. Returns the time of the latter.
    fn receive(&mut self, record: Record, queue: &mut Queue) -> Option<u64> {
        let (header, mut body) = (&mut self.header, Bytes(record.body));
        let outcome = match record.kind {
            kind::SAMPLE | kind::MMAP | kind::MMAP2 | kind::NAME | kind::FORK | kind::EXIT => {
                let time = match record.kind {
                    kind::SAMPLE => header.events.time_of_sample(record.body),
                    _ => header.events.time_in_trailer(record.body),
                };
                queue.push(time.unwrap_or(0), record);
                return time;
            }
            kind::ROUND if !header.is_directory => {
                queue.end_round();
                return None;
            }
            kind::LOST => body
                .u64()
                .and(body.u64())
                .map(|count| self.losses.add(defects::LOST_SAMPLES, count, String::new)),
            kind::EVENT => header.add_event(record.body),
            kind::EVENT_UPDATE => header.update_event(body),
            kind::BUILD_ID => header.add_build_id(record),
            kind::FEATURE => body.u64().and_then(|number| header.add_feature(number, body)),
            _ => Some(()),
        };
        self.losses.add(defects::BAD_RECORD, outcome.is_none().into(), String::new);
        None
    }

    /// `None` if the record is damaged, here and in the next two.
    fn apply(&mut self, time: u64, record: Record, code: &mut Code) -> Option<()> {
        let (mut body, has_flag) = (Bytes(record.body), record.flags & FLAG_BY_KIND != 0);
        match record.kind {
            kind::SAMPLE => self.add_sample(time, record, code)?,
            kind::MMAP | kind::MMAP2 if !has_flag => self.add_mapping(record, code)?,
            kind::NAME => {
                let (pid, tid) = (body.u32()?, body.u32()?);
                if has_flag {
                    self.processes.exec(pid);
                }
                let thread = self.processes.thread(pid, tid);
                self.processes.threads[thread].name = body.text();
            }
            kind::FORK | kind::EXIT => {
                let (pid, parent_pid, tid, parent_tid) = (body.u32()?, body.u32()?, body.u32()?, body.u32()?);
                match record.kind {
                    kind::EXIT => self.processes.exit(pid, tid),
                    _ => {
                        self.processes.fork((pid, tid), (parent_pid, parent_tid), has_flag, &mut self.losses)
                    }
                }
            }
            _ => {}
        }
        Some(())
    }

    fn add_mapping(&mut self, record: Record, code: &mut Code) -> Option<()> {
        let mut body = Bytes(record.body);
        let (pid, _tid) = (body.u32()?, body.u32()?);
        let (start, length, offset) = (body.u64()?, body.u64()?, body.u64()?);
        let mut own_id = None;
        if record.kind == kind::MMAP2 {
            let (identity, _rights) = (body.take(24)?, body.u64()?);
            own_id = identity[4..].get(..identity[0].into()).filter(|_| record.flags & FLAG_BUILD_ID != 0);
        }
        let path = body.text();
        let anchor = path.strip_prefix(KERNEL);
        let listed_id = self.header.build_ids.get(if anchor.is_some() { KERNEL } else { &path });
        let build_id = own_id.or(listed_id.map(Vec::as_slice)).unwrap_or_default();
        self.kernel.release.clone_from(&self.header.kernel_release);
        match (Mode::of(record), anchor) {
            (Mode::Kernel, Some(symbol)) => {
                (self.kernel.build_id, self.kernel.anchor) = (build_id.to_vec(), (symbol.to_owned(), offset));
            }
            (Mode::User, _) => {
                let end = start.checked_add(length).filter(|_| length > 0)?;
                let mapping = Mapping { start, end, offset, inode: 0, path: Vec::new() };
                let mapping = code.mapping(mapping, &path, build_id, &self.kernel);
                self.processes.map(pid, mapping, &path, &mut self.losses);
            }
            _ => {}
        }
        Some(())
    }

    fn add_sample(&mut self, time: u64, record: Record, code: &mut Code) -> Option<()> {
        let position = self.header.events.of_sample(record.body)?;
        let event = &self.header.events.all[position];
        let (sample, is_inherited) = (Sample::of(record, event)?, event.is_inherited());
        let has_copy = event.has(field::USER_STACK);
        if self.samples.is_empty() {
            self.first_time = time;
        }
        let time = Nanos::try_from(time.saturating_sub(self.first_time))
            .ok()
            .filter(|&time| time < TIME_LIMIT / 2)?;
        let thread = self.processes.thread(sample.pid, sample.tid);
        let entry = match self.find_frames(&sample, thread, has_copy, code) {
            false => Entry::Unknown,
            true if sample.pid == sample.tid => Entry::MainThread,
            true => Entry::OtherThread,
        };
        let root = code.stacks.frame(Frame::entry(entry));
        let call =
            |caller, &(module, address): &Address| code.stacks.frame(Frame::new(caller, module, address));
        let frame = self.frames.iter().rev().fold(root, call);

        let mut keep = |event: usize, amount| {
            self.samples.push(KeptSample { time, amount, thread: thread as u32, event: event as u32, frame });
        };
        if sample.counters.is_empty() {
            keep(position, sample.period);
        }
        for &(id, total) in &sample.counters {
            let before = self.totals.insert((id, is_inherited.then_some(sample.tid)), total).unwrap_or(0);
            keep(self.header.events.position(id)?, total.saturating_sub(before));
        }
        Some(())
    }

    /// Fills `frames`, and returns whether they are all that the thread had, as far as can be told.
    fn find_frames(&mut self, sample: &Sample, thread: usize, has_copy: bool, code: &mut Code) -> bool {
        let frames = &mut self.frames;
        frames.clear();
        frames.extend((sample.mode == Mode::Elsewhere).then(|| code.on_other_machine(sample.ip)));
        for address in sample.kernel_addresses() {
            let boot = *self.boot.get_or_insert_with(|| code.boot(&self.kernel));
            frames.push(code.in_kernel(boot, address));
        }
        let in_kernel = frames.len();
        let process = self.processes.threads[thread].process;
        let (space, process) =
            (&mut self.processes.processes[process].space, self.first_process + process as u64);

        let can_unwind =
            IS_SUPPORTED && ["", std::env::consts::ARCH].contains(&self.header.architecture.as_str());
        // The kernel's own threads have no program. Nor has one that is ending, or that is between two in an exec.
        let interrupted = sample.registers.map(|it| it.pc).or_else(|| sample.user_addresses().next());
        let is_in_program =
            interrupted.map_or(sample.has_user_registers, |at| space.mapping_at(at).is_some());
        if sample.mode == Mode::Kernel && !is_in_program {
            self.losses.add(defects::DEFERRED_CHAIN, sample.is_deferred().into(), String::new);
            return sample.chain.is_some() && space.is_empty();
        }
        let (is_whole, is_cut) = if let Some(registers) = sample.registers.filter(|_| has_copy && can_unwind)
        {
            let is_whole = code.unwind(space, process, registers, sample.stack, frames);
            if sample.mode == Mode::User && sample.ip != registers.pc {
                // The processor has told the very instruction, and the registers are of a later one.
                code.add_chain(space, process, std::iter::once(sample.ip), frames);
                frames.swap_remove(in_kernel);
            }
            (is_whole, !is_whole)
        } else {
            code.add_chain(space, process, sample.user_addresses(), frames);
            let (has_chain, has_caller) = (sample.chain.is_some() && !has_copy, frames.len() > in_kernel + 1);
            self.chains += u64::from(has_chain);
            self.chains_without_caller += u64::from(has_chain && !has_caller);
            let is_cut = has_copy || frames.len() >= DEEPEST_CHAIN;
            (has_caller && !is_cut, is_cut)
        };
        self.losses.add(defects::CUT_STACK, u64::from(is_cut), String::new);
        is_whole
    }
}
