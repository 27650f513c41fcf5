//! The job as the sampler sees it: news and looks go in, and samples come out into the log.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use perfloom_recording_codec::Record;
use perfloom_recording_codec::host::{monotonic_ns, tick_ns};
use perfloom_unwind::{AddressSpace, Binaries, Place, Registers, Stack, Subject, Unwinder};

use super::blocked::State;
use super::event::{Event, News, Sample, Source};
use super::log::{BLOCKED_TIME, CPU_TIME, Entry, Log, StackId};
use super::names::{AGENT_START, PROGRAM_START};
use super::overlap::KernelSample;
use super::pipe_peers::PipePeers;
use super::plan::Plan;
use super::processes::{Process, Thread};
use super::program_starts::ProgramStarts;
use super::python::{Origin, Python};
use super::system_call::Awaited;
use super::thinning::{Series, Thinning};
use super::waits::{Look, Waits};
use crate::limits::{SPARE_DESCRIPTORS, descriptor_limit};
use crate::monitor::CpuSet;
use crate::procfs::exists;

/// Unseen waits are checked against the thread's own count of blockings once they come to this much.
const DOUBTFUL_WAITS_NS: u64 = 2_000_000;

/// A wait without a time limit is written as such once it has lasted this long.
const ENDLESS_WAIT_NS: u64 = 300_000_000;

pub struct SampledJob<'a> {
    plan: &'a Plan,
    pub processes: HashMap<u32, Process>,
    unwinder: Unwinder,
    pub python: Python,
    thinning: Thinning,
    program_starts: ProgramStarts,
    agent_starts: ProgramStarts,
    pub log: Log,
    hidden: HashSet<u32>,
    pipe_peers: PipePeers,
    last_look: u64,
}

/// Finds where a blocked thread is.
#[expect(clippy::too_many_arguments, reason = "they are borrowed from different owners")]
fn blocked_stack(
    unwinder: &mut Unwinder,
    python: &mut Python,
    log: &mut Log,
    space: &mut AddressSpace,
    thread: &mut Thread,
    registers: Registers,
    awaited: &Awaited,
    now: u64,
) -> Option<StackId> {
    let (pid, tid) = (thread.label.pid, thread.label.tid);
    let stack = &mut Stack::new(Some(pid), registers.sp, &[], 0);
    let subject = &mut Subject { pid: Some(pid), space, stack, now };
    let is_whole = unwinder.unwind(subject, registers);
    // In the middle of an exec, the registers are still those of the old program.
    if unwinder.places == [Place::UNKNOWN] {
        return None;
    }
    // A stack that moved while it was read is no cut one. The last whole one stands in.
    if !is_whole && !thread.watch.has_not_run() {
        return thread.waits.open_stack();
    }
    let merged = python.merge(unwinder, subject, log, &mut thread.python, tid, Origin::Blocked, is_whole);
    // The Python frames of a thread that has woken meanwhile may be those of its next line.
    if merged.has_python != Ok(false) && thread.watch.has_surely_run() {
        return thread.waits.open_stack();
    }
    let is_whole = merged.count_if_torn(log).is_whole;
    unwinder.places.splice(..0, awaited.frame().map(|frame| log.place_of(frame)));
    Some(log.stack(&unwinder.places, is_whole, pid == tid, &unwinder.binaries))
}

impl<'a> SampledJob<'a> {
    pub fn new(plan: &'a Plan, log: Log) -> Self {
        let binaries = Binaries::new(descriptor_limit().saturating_sub(SPARE_DESCRIPTORS));
        Self {
            plan,
            processes: HashMap::default(),
            unwinder: Unwinder::new(binaries),
            python: Python::new(plan.with_interpreter_frames, monotonic_ns()),
            thinning: Thinning::default(),
            agent_starts: ProgramStarts::new(plan.period_ns()),
            program_starts: ProgramStarts::new(plan.period_ns()),
            log,
            hidden: HashSet::default(),
            pipe_peers: PipePeers::default(),
            last_look: 0,
        }
    }

    pub fn take(&mut self, News { time, pid, source, event }: News) {
        match event {
            Event::Thread { tid, origin } => self.start_thread(time, pid, tid, origin, source),
            Event::Exec => self.start_program(time, pid),
            Event::Mapped(mapping) => self.processes.entry(pid).or_default().space.add(mapping),
            Event::Unloaded => self.processes.entry(pid).or_default().space = AddressSpace::default(),
            Event::Named { tid, name } => self.thread(pid, tid, time).label.rename(name),
            Event::Timed { tid, is_timed, cpu_time } => {
                self.thread(pid, tid, time).overlap.set_timed(is_timed, cpu_time)
            }
            Event::Left { tid } => self.thread(pid, tid, time).left = Some(time),
            Event::Sample(_)
            | Event::TimerSample { .. }
            | Event::KernelSample { .. }
            | Event::Started { .. }
                if !self.plan.window.contains(&time) => {}
            Event::Sample(mut sample) => {
                if sample.event == 0 {
                    let overlap = &mut self.thread(pid, sample.tid, time).overlap;
                    sample.amount = overlap.of_perf(sample.amount, tick_ns());
                }
                self.sample(time, pid, sample);
            }
            Event::TimerSample { sample, cpu_time } => {
                let amount = self.thread(pid, sample.tid, time).overlap.of_timer(sample.amount, cpu_time);
                self.sample(time, pid, Sample { amount, ..sample });
            }
            Event::KernelSample { sample, cpu_time, between_ticks } => {
                let (period, entry) = (self.plan.period_ns(), (sample.registers.pc, sample.registers.sp));
                let of_kernel = KernelSample { amount: sample.amount, cpu_time, between_ticks, entry };
                let amount = self.thread(pid, sample.tid, time).overlap.of_kernel(of_kernel, period);
                self.sample(time, pid, Sample { amount, ..sample });
            }
            Event::CallPath { sample, probe, key } => {
                let frame = self.stack_of(time, pid, &sample, true).into();
                let (pid, tid, weight) = (pid.into(), sample.tid.into(), sample.amount);
                self.log.put(Record::CallPath { pid, tid, time, probe, key, weight, frame });
            }
            Event::Address(address) => {
                let (space, stack) =
                    (&mut self.processes.entry(pid).or_default().space, &mut Stack::new(None, 0, &[], 0));
                let place =
                    self.unwinder.locate(&mut Subject { pid: Some(pid), space, stack, now: time }, address);
                place.into_iter().for_each(|place| self.log.name(place, &self.unwinder.binaries));
            }
            Event::Started { tid, loaded_at, cpu_time } => {
                self.count_program_start(time, pid, tid, loaded_at..cpu_time)
            }
            Event::Crash(sample) => {
                let stack = self.stack_of(time, pid, &sample, false);
                self.log.crash(pid, sample.tid, time, stack, sample.amount as u8);
            }
        }
    }

    fn thread(&mut self, pid: u32, tid: u32, now: u64) -> &mut Thread {
        self.processes.entry(pid).or_default().thread(pid, tid, now)
    }

    fn start_thread(&mut self, time: u64, pid: u32, tid: u32, origin: u32, source: Source) {
        let known = self.processes.get(&pid).and_then(|process| process.threads.get(&tid));
        // The agent tells of a thread after perf events have, and of a main thread after each exec.
        if source == Source::Agent && known.is_some_and(|thread| thread.ended.or(thread.left).is_none()) {
            return;
        }
        let inherited =
            (origin != pid).then(|| self.processes.get(&origin).map(|parent| parent.space.clone()));
        let process = self.processes.entry(pid).or_default();
        // An id that is used again ends what was known under it.
        let replaced = match inherited {
            Some(_) => process.threads.drain().map(|(_, thread)| thread).collect(),
            None => Vec::from_iter(process.threads.remove(&tid)),
        };
        for mut earlier in replaced {
            earlier.finish(
                &mut self.log,
                &process.space.program,
                earlier.left.or(earlier.ended).unwrap_or(time),
            );
        }
        if let Some(space) = inherited {
            process.space = space.unwrap_or_default();
        }
        // Only a thread that is born here is known to have had no time on a CPU.
        let is_new = origin != pid || tid != pid;
        process.thread(pid, tid, time).waits = Waits::starting(time, is_new.then_some(0));
    }

    fn start_program(&mut self, time: u64, pid: u32) {
        let process = self.processes.entry(pid).or_default();
        // A thread's CPU time runs on through an exec.
        let sampled_until = process.threads.get(&pid).map_or(0, |main| main.overlap.sampled_until);
        for (_, mut thread) in process.threads.drain() {
            thread.finish(
                &mut self.log,
                &process.space.program,
                thread.left.or(thread.ended).unwrap_or(time),
            );
        }
        process.space = AddressSpace::default();
        process.executed_at = Some(time);
        process.thread(pid, pid, time).overlap.set_timed(false, sampled_until);
    }

    /// `agent_start` is the CPU time in which the agent got ready.
    fn count_program_start(&mut self, time: u64, pid: u32, tid: u32, agent_start: Range<u64>) {
        let process = self.processes.entry(pid).or_default();
        let since_exec = process.executed_at.map_or(0, |executed_at| time.saturating_sub(executed_at));
        let unsampled =
            agent_start.start.saturating_sub(process.thread(pid, tid, time).overlap.sampled_until);
        let amounts = [
            (&PROGRAM_START, self.program_starts.add(unsampled, since_exec)),
            (
                &AGENT_START,
                self.agent_starts.add(agent_start.end.saturating_sub(agent_start.start), since_exec),
            ),
        ];
        let Some(thread) = process.threads.get_mut(&tid) else { return };
        for (stand_in, amount) in amounts.into_iter().filter(|&(_, amount)| amount > 0) {
            thread.label.announce(&mut self.log, &process.space.program);
            let stack = self.log.stand_in(stand_in, &self.unwinder.binaries);
            self.log.add(Entry { pid, tid, time, metric: CPU_TIME, stack, amount });
        }
    }

    /// Unwinds a sample, and announces its thread. One that the agent took of itself starts at the agent's caller.
    fn stack_of(&mut self, time: u64, pid: u32, sample: &Sample, is_in_agent: bool) -> StackId {
        let process = self.processes.entry(pid).or_default();
        process.thread(pid, sample.tid, time);
        let mut stack =
            Stack::new(Some(pid), sample.registers.sp, sample.stack, self.plan.stack_bytes as usize);
        let mut subject = Subject { pid: Some(pid), space: &mut process.space, stack: &mut stack, now: time };
        let mut is_whole = self.unwinder.unwind(&mut subject, sample.registers);
        if let Some(Thread { python: thread, .. }) = process.threads.get_mut(&sample.tid) {
            let origin =
                if sample.python.is_empty() { Origin::Running } else { Origin::Snapshot(sample.python) };
            let (unwinder, log) = (&mut self.unwinder, &mut self.log);
            let merged = self.python.merge(unwinder, &mut subject, log, thread, sample.tid, origin, is_whole);
            is_whole = merged.count_if_torn(log).is_whole;
        }
        stack.bridge_gap();
        if is_in_agent {
            let places = &mut self.unwinder.places;
            let caller = places.iter().position(|place| place.binary != places[0].binary);
            places.drain(..caller.unwrap_or(0));
        }
        if let Some(thread) = process.threads.get_mut(&sample.tid) {
            thread.label.announce(&mut self.log, &process.space.program);
        }
        self.log.stack(&self.unwinder.places, is_whole, pid == sample.tid, &self.unwinder.binaries)
    }

    fn sample(&mut self, time: u64, pid: u32, sample: Sample) {
        let Sample { tid, event, amount, .. } = sample;
        let thread = self.processes.entry(pid).or_default().thread(pid, tid, time);
        thread.waits.note_running(time);
        if amount == 0 {
            return;
        }
        thread.series.resize(thread.series.len().max(event + 1), Series::default());
        let weight = match self.plan.frequency {
            None => self.thinning.weight(&mut thread.series[event], time - self.plan.window.start),
            Some(_) => 1,
        };
        if weight > 0 {
            let metric = if event == 0 { CPU_TIME } else { BLOCKED_TIME + event as u8 };
            let stack = self.stack_of(time, pid, &sample, false);
            self.log.add(Entry {
                pid,
                tid,
                time,
                metric,
                stack,
                amount: amount.saturating_mul(weight.into()),
            });
        }
    }

    pub fn allowed_cpus(&self) -> CpuSet {
        let mut all = CpuSet::default();
        let threads = self.processes.values().flat_map(|process| process.threads.keys());
        threads.filter_map(|&tid| CpuSet::of(tid)).for_each(|cpus| all.add(&cpus));
        all
    }

    /// Looks at each thread, to see whether and where it is blocked.
    pub fn look(&mut self, now: u64) {
        let last_look = std::mem::replace(&mut self.last_look, now);
        for (&pid, process) in &mut self.processes {
            let has_run = process.has_run(pid);
            let Process { space, threads, .. } = process;
            for (&tid, thread) in threads.iter_mut().filter(|(_, thread)| thread.ended.is_none()) {
                let open = thread.waits.open_stack();
                let state = if open.is_some() && !has_run {
                    State::StillBlocked
                } else if thread.left.is_some() && !exists(tid) {
                    State::Gone
                } else {
                    thread.watch.state(open.is_some())
                };
                let blocked_in = match state {
                    State::Runnable => None,
                    State::StillBlocked => {
                        if thread.endless_wait_due.take_if(|due| now >= *due).is_some() {
                            self.log.put(Record::EndlessWait { pid: pid.into(), tid: tid.into(), time: now });
                        }
                        open
                    }
                    State::Blocked(registers) => {
                        let awaited = thread.watch.call.map(|call| call.awaited(tid)).unwrap_or_default();
                        self.pipe_peers.note(pid, tid, &awaited);
                        thread.endless_wait_due =
                            (awaited == Awaited::Signal).then_some(now + ENDLESS_WAIT_NS);
                        blocked_stack(
                            &mut self.unwinder,
                            &mut self.python,
                            &mut self.log,
                            space,
                            thread,
                            registers,
                            &awaited,
                            now,
                        )
                    }
                    State::Hidden => {
                        self.log.missed.threads += u64::from(self.hidden.insert(tid));
                        thread.waits.forget_unseen();
                        None
                    }
                    State::Gone => {
                        let end = thread
                            .left
                            .unwrap_or(last_look.max(self.plan.window.start).midpoint(now))
                            .min(now);
                        thread.ended = Some(end);
                        thread.finish(&mut self.log, &space.program, end);
                        continue;
                    }
                };
                thread.waits.skip_to(self.plan.window.start);
                let unseen = thread.waits.unseen_ns();
                let look = Look { time: now, busy: thread.watch.busy_ns(), blocked_in };
                thread
                    .waits
                    .advance(look, &mut |wait| thread.label.write_wait(&mut self.log, &space.program, wait));
                let is_doubtful = thread.waits.unseen_ns() / DOUBTFUL_WAITS_NS > unseen / DOUBTFUL_WAITS_NS;
                if is_doubtful && !thread.watch.has_blocked() {
                    thread.waits.forget_unseen();
                }
            }
        }
        self.pipe_peers.search(now, self.processes.keys().copied(), &mut self.log);
    }

    /// Forgets the threads and processes that were already gone at the last sweep. The sources must be drained
    /// between two sweeps: however long ago a thread ended, its last samples need its mappings until they are read.
    pub fn sweep(&mut self, now: u64) {
        self.processes.retain(|_, process| {
            process.threads.retain(|&tid, thread| {
                // Where threads are looked at, that finds their ends.
                if (!self.plan.with_blocked || now < self.plan.window.start)
                    && thread.ended.is_none()
                    && !exists(tid)
                {
                    thread.ended = Some(now);
                }
                let was_gone = std::mem::replace(&mut thread.was_gone, thread.ended.is_some());
                !was_gone || thread.ended.is_none()
            });
            !process.threads.is_empty()
        });
    }

    /// Writes the waits that are still open at `end`, and the names and lines of all that was sampled.
    pub fn finish(mut self, end: u64) {
        for process in self.processes.values_mut() {
            for thread in process.threads.values_mut().filter(|thread| thread.ended.is_none()) {
                thread.finish(&mut self.log, &process.space.program, thread.left.unwrap_or(end).min(end));
            }
        }
        self.unwinder.binaries.finish_jit_code();
        self.log.finish(&self.unwinder.binaries);
    }
}

#[test]
fn a_process_that_ended_while_the_recorder_was_held_up_is_kept_for_the_next_drain() {
    // The kernel's ids end far below this one.
    const GONE: u32 = 1 << 30;
    const SECOND: u64 = 1_000_000_000;
    let (identity, plan) = (perfloom_recording_codec::host::Identity::starting_now(1, 0, 1), Plan::usual());
    let mut job = SampledJob::new(&plan, Log::new("/unused/".as_ref(), identity, |_| {}, &plan));
    job.take(News { time: SECOND, pid: GONE, source: Source::Agent, event: Event::Exec });
    job.look(60 * SECOND);
    assert!(job.processes[&GONE].threads[&GONE].ended.is_some_and(|end| end < 59 * SECOND));
    job.sweep(60 * SECOND);
    assert!(job.processes.contains_key(&GONE));
    job.sweep(61 * SECOND);
    assert!(job.processes.is_empty());
}
