//! The sampler's thread: it drains the source, looks for blocked threads, and writes.

use std::io::PipeReader;
use std::os::fd::AsFd;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use nix::poll::{PollFd, PollFlags, ppoll};
use perfloom_recording::host::monotonic_ns;
use perfloom_recording::stable_hash;

use super::Plan;
use super::binaries::NO_BINARY;
use super::blocked::{State, Wait};
use super::event::{Event, Sample, Source};
use super::log::{BLOCKED_TIME, CPU_TIME, Entry, Log};
use super::memory::Stack;
use super::processes::{Process, Thread};
use super::unwind::{Subject, Unwinder};
use crate::job::OWN_IO;

const SECOND: u64 = 1_000_000_000;
const FLUSH_PERIOD: u64 = SECOND / 2;

/// Until a job is this old: how many of its samples make one at the automatic rate.
const THINNING: [(u64, u32); 3] = [(600 * SECOND, 1), (7200 * SECOND, 10), (u64::MAX, 100)];

/// Until a job is this old: the mean time between two looks for blocked threads.
const LOOK_PERIODS: [(u64, u64); 4] = [
    (2 * SECOND, SECOND / 100),
    (20 * SECOND, SECOND / 25),
    (600 * SECOND, SECOND / 10),
    (u64::MAX, SECOND / 2),
];

/// Looking takes no more than this part of a core, however many threads there are.
const LOOK_BUDGET: u64 = 100;

fn by_age<T: Copy, const N: usize>(steps: [(u64, T); N], age: u64) -> T {
    steps.iter().find(|step| age < step.0).unwrap_or(&steps[N - 1]).1
}

struct Worker<'a> {
    plan: &'a Plan,
    processes: HashMap<u32, Process>,
    unwinder: Unwinder,
    log: Log,
    hidden: HashSet<u32>,
}

pub fn run(mut source: Box<dyn Source>, plan: &Plan, found: &[u32], log: Log, stopped: &PipeReader) {
    let mut now = monotonic_ns();
    let processes = found.iter().map(|&pid| (pid, Process::found(pid, now))).collect();
    let mut worker = Worker { plan, processes, unwinder: Unwinder::new(), log, hidden: HashSet::default() };
    let (mut next_look, mut next_flush) =
        (if plan.with_blocked { plan.window.start } else { u64::MAX }, now + FLUSH_PERIOD);
    let (mut is_stopped, mut last_cost, mut last_drain) = (false, 0, now);
    while !is_stopped && now < plan.window.end && !worker.log.has_failed {
        let descriptors = [stopped.as_fd()].into_iter().chain(source.descriptors());
        let mut polled: Vec<PollFd> =
            descriptors.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        let due = next_look.min(next_flush).min(last_drain + source.patience_ns()).min(plan.window.end);
        let _ =
            ppoll(&mut polled, Some(Duration::from_nanos(due.saturating_sub(monotonic_ns())).into()), None);
        is_stopped = polled[0].any() == Some(true);

        let _reading = OWN_IO.lock();
        last_drain = monotonic_ns();
        let lost = source.drain(&mut |time, pid, event| worker.take(time, pid, event));
        worker.log.losses[0] += lost;
        now = monotonic_ns();
        if now >= next_look || (plan.with_blocked && now >= plan.window.end) {
            let before = own_cpu_time();
            worker.look(now.min(plan.window.end));
            // One costly look, as when a binary is first opened, says nothing of the next.
            let cost = own_cpu_time().saturating_sub(before);
            let usual_cost = cost.min(std::mem::replace(&mut last_cost, cost));
            let period = by_age(LOOK_PERIODS, now.saturating_sub(plan.window.start))
                .max(LOOK_BUDGET * usual_cost)
                .min(SECOND);
            // Uneven steps keep in step with nothing in the job.
            next_look = now + period / 2 + stable_hash(&now.to_le_bytes()) % period;
        }
        if now >= next_flush {
            worker.log.flush();
            worker.sweep(now);
            next_flush = now + FLUSH_PERIOD;
        }
    }
    drop(source);
    for (&pid, process) in &mut worker.processes {
        end_waits(&mut worker.log, pid, process, now);
    }
    let _reading = OWN_IO.lock();
    worker.log.finish(&worker.unwinder.binaries);
}

fn own_cpu_time() -> u64 {
    nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(0, |time| Duration::from(time).as_nanos() as u64)
}

fn write(log: &mut Log, thread: &mut Thread, program: &[u8], entry: Entry) {
    if !std::mem::replace(&mut thread.is_announced, true) {
        log.announce(entry.pid, entry.tid, &thread.name, program);
    }
    log.add(entry);
}

fn blocked_entry(pid: u32, tid: u32, Wait { stack, start, end }: Wait) -> Entry {
    Entry { pid, tid, time: start, metric: BLOCKED_TIME, stack, amount: end - start }
}

fn end_waits(log: &mut Log, pid: u32, process: &mut Process, now: u64) {
    for (&tid, thread) in &mut process.threads {
        if let Some(wait) = thread.watch.advance(None, 0, now) {
            write(log, thread, &process.space.program, blocked_entry(pid, tid, wait));
        }
    }
}

impl Worker<'_> {
    fn take(&mut self, time: u64, pid: u32, event: Event) {
        let forked_from = match event {
            Event::Thread { origin, .. } if origin != pid => {
                Some(self.processes.get(&origin).map(|origin| origin.space.clone()))
            }
            Event::Exec => Some(None),
            _ => None,
        };
        let process = self.processes.entry(pid).or_default();
        if let Some(space) = forked_from {
            end_waits(&mut self.log, pid, process, time);
            *process = Process { space: space.unwrap_or_default(), ..Process::default() };
        }
        match event {
            Event::Exec => _ = process.thread(pid, pid, time),
            Event::Thread { tid, .. } => _ = process.thread(pid, tid, time),
            Event::Mapped(mapping) => process.space.add(mapping),
            Event::Named { tid, name } => {
                let thread = process.thread(pid, tid, time);
                (thread.name, thread.is_announced) = (name.to_vec(), false);
            }
            Event::Sample(sample) if self.plan.window.contains(&time) => self.sample(time, pid, sample),
            Event::Sample(_) => {}
        }
    }

    fn sample(&mut self, time: u64, pid: u32, Sample { tid, event, amount, registers, stack }: Sample) {
        let process = self.processes.entry(pid).or_default();
        let carried = &mut process.thread(pid, tid, time).carried;
        carried.resize(carried.len().max(event + 1), (0, 0));
        carried[event] = (carried[event].0.saturating_add(amount), carried[event].1 + 1);
        if self.plan.frequency.is_none() && carried[event].1 < by_age(THINNING, time - self.plan.window.start)
        {
            return;
        }
        let (amount, mut stack) = (
            std::mem::take(&mut carried[event]).0,
            Stack::new(pid, registers.sp, stack, self.plan.stack_bytes as usize),
        );
        let is_whole = self
            .unwinder
            .unwind(&mut Subject { pid, space: &mut process.space, stack: &mut stack, now: time }, registers);
        stack.bridge_gap();
        let stack = self.log.stack(&self.unwinder.places, is_whole, pid == tid, &self.unwinder.binaries);
        let metric = if event == 0 { CPU_TIME } else { BLOCKED_TIME + event as u8 };
        if let Some(thread) = process.threads.get_mut(&tid) {
            write(
                &mut self.log,
                thread,
                &process.space.program,
                Entry { pid, tid, time, metric, stack, amount },
            );
        }
    }

    fn look(&mut self, now: u64) {
        for (&pid, Process { space, threads }) in &mut self.processes {
            for (&tid, thread) in threads.iter_mut() {
                let stack = match if thread.watch.was_gone { State::Other } else { thread.watch.state() } {
                    State::Other => None,
                    State::StillBlocked => thread.watch.stack(),
                    State::Hidden => {
                        self.log.losses[1] += u64::from(self.hidden.insert(tid));
                        None
                    }
                    State::Blocked(registers) => {
                        let stack = &mut Stack::new(pid, registers.sp, &[], 0);
                        let is_whole =
                            self.unwinder.unwind(&mut Subject { pid, space, stack, now }, registers);
                        // A stack that moved while it was read is no cut one. The last whole one stands in.
                        match is_whole || thread.watch.has_not_run() {
                            // In the middle of an exec, the registers are still those of the old program.
                            _ if self.unwinder.places == [(NO_BINARY, 0)] => None,
                            true => Some(self.log.stack(
                                &self.unwinder.places,
                                is_whole,
                                pid == tid,
                                &self.unwinder.binaries,
                            )),
                            false => thread.watch.stack(),
                        }
                    }
                };
                if let Some(wait) = thread.watch.advance(stack, self.plan.window.start, now) {
                    write(&mut self.log, thread, &space.program, blocked_entry(pid, tid, wait));
                }
            }
        }
    }

    fn sweep(&mut self, now: u64) {
        self.processes.retain(|&pid, process| {
            for (&tid, thread) in process.threads.iter_mut().filter(|(_, thread)| thread.watch.was_gone) {
                let wait = thread.watch.advance(None, 0, now);
                wait.into_iter().for_each(|wait| {
                    write(&mut self.log, thread, &process.space.program, blocked_entry(pid, tid, wait))
                });
            }
            process.sweep(pid)
        });
    }
}
