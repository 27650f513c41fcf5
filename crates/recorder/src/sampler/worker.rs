//! The sampler's thread: it drains the sources, and does each of its chores when that is due.

use std::io::PipeReader;
use std::os::fd::AsFd;
use std::time::Duration;

use foldhash::HashSet;
use nix::poll::{PollFd, PollFlags, ppoll};
use perfloom_recording_codec::host::monotonic_ns;
use perfloom_recording_codec::{probe, stable_hash};

use super::event::Event;
use super::gaps::{Gaps, Means};
use super::heap::Heap;
use super::job::SampledJob;
use super::log::Log;
use super::perf::Perf;
use super::plan::Plan;
use super::sources::Sources;
use super::strays::Strays;
use crate::job::OWN_IO;
use crate::limits::own_cpu_time;
use crate::monitor::process_tree;

const SECOND: u64 = 1_000_000_000;
const FLUSH_PERIOD: u64 = SECOND / 2;
const EXAMINATION_PERIOD: u64 = SECOND / 10;

/// Until a job is this old: the mean time between two looks for blocked threads.
const LOOK_PERIODS: [(u64, u64); 4] = [
    (2 * SECOND, SECOND / 100),
    (20 * SECOND, SECOND / 25),
    (600 * SECOND, SECOND / 10),
    (u64::MAX, SECOND / 2),
];

/// However costly a chore is, the time between its rounds starts from this, and at most doubles with each.
const FIRST_PERIOD: u64 = SECOND / 100;

/// Work that is done again and again, and takes no more than one part in `budget` of a core.
struct Chore {
    due: u64,
    budget: u64,
    last_cost: u64,
    last_period: u64,
}

impl Chore {
    fn new(due: u64, budget: u64) -> Self {
        Self { due, budget, last_cost: 0, last_period: 0 }
    }

    /// The mean time until the next round, after one that took `cost`.
    fn period_after(&mut self, cost: u64, wanted: u64) -> u64 {
        // A few costly rounds, as when binaries are first opened, say nothing of the next. A long pause after them
        // would miss all of a short job.
        let usual_cost = cost.min(std::mem::replace(&mut self.last_cost, cost));
        let affordable = (self.budget * usual_cost).min(FIRST_PERIOD.max(2 * self.last_period));
        self.last_period = wanted.max(affordable).max(1);
        self.last_period
    }

    /// Does `work` if it is due. The next time is about `period` later, or more if it was costly.
    fn run_if_due(&mut self, now: u64, period: u64, work: impl FnOnce()) {
        if now < self.due {
            return;
        }
        let before = own_cpu_time();
        work();
        let period = self.period_after(own_cpu_time().saturating_sub(before), period);
        // Uneven steps keep in step with nothing in the job.
        self.due = now + period / 2 + stable_hash(&now.to_le_bytes()) % period;
    }
}

pub struct Worker {
    pub sources: Sources,
    pub heap: Option<Heap>,
    pub means: Means,
    pub plan: Plan,
    /// The processes that were running before the sources were. There are none if the job was launched.
    pub found: Vec<u32>,
}

impl Worker {
    /// Sleeps until `due` at most. Returns whether we have been told to stop.
    fn sleep(&self, due: u64, is_hurried: bool, stopped: &PipeReader) -> bool {
        let descriptors = [stopped.as_fd()].into_iter().chain(self.sources.descriptors(is_hurried));
        let mut polled: Vec<PollFd> =
            descriptors.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        let _ =
            ppoll(&mut polled, Some(Duration::from_nanos(due.saturating_sub(monotonic_ns())).into()), None);
        polled[0].any() == Some(true)
    }

    /// `root` is the job's first process.
    pub fn run(mut self, root: u32, log: Log, stopped: &PipeReader) {
        let (plan, mut now) = (self.plan.clone(), monotonic_ns());
        let (mut job, mut gaps) = (SampledJob::new(&plan, log), Gaps::new(self.means));
        for &pid in &self.found {
            job.processes.entry(pid).or_default().catch_up(pid, now);
        }
        gaps.of_whole_job().iter().for_each(|cause| job.log.gap(cause));
        let mut strays =
            if self.found.is_empty() { Strays::of_launch(root) } else { Strays::of_attached(&self.found) };
        let mut looking = Chore::new(if plan.with_blocked { plan.window.start } else { u64::MAX }, 200);
        let (mut following, mut examining) =
            (Chore::new(now, 1000), Chore::new(now + EXAMINATION_PERIOD / 2, 2000));
        let (mut next_flush, mut is_stopped) = (now + FLUSH_PERIOD, false);
        let mut file_stacks = 0;

        while !is_stopped && now < plan.window.end && !job.log.has_failed {
            let due = looking.due.min(next_flush).min(now + self.sources.patience_ns()).min(plan.window.end);
            is_stopped = self.sleep(due, now < job.python.hurry_until, stopped);
            let _reading = OWN_IO.lock();
            let missed = self.sources.drain(&mut |news| {
                strays.note(&news);
                file_stacks += u64::from(matches!(news.event, Event::CallPath { probe: probe::FILES, .. }));
                gaps.note(&news).iter().for_each(|cause| job.log.gap(cause));
                self.heap.iter().for_each(|heap| heap.note(&news));
                job.take(news);
            });
            job.log.missed.add(missed);
            for (pid, interpreter) in job.python.found.drain(..) {
                self.sources.timers.iter().for_each(|timers| timers.set_interpreter(pid, &interpreter));
            }
            now = monotonic_ns();
            self.sources.with_files(|files, table| files.pace(table, now, file_stacks));
            following.run_if_due(now, 0, || self.follow(&mut job, &mut strays, root, now));
            self.heap.iter_mut().for_each(|heap| heap.read_if_due(&mut job.log, now.min(plan.window.end)));
            if plan.with_blocked && now >= plan.window.end {
                looking.due = now;
            }
            let age = now.saturating_sub(plan.window.start);
            let look_period =
                LOOK_PERIODS.iter().find(|(until, _)| age < *until).map_or(SECOND, |step| step.1);
            looking.run_if_due(now, look_period, || job.look(now.min(plan.window.end)));
            examining.run_if_due(now, EXAMINATION_PERIOD, || {
                // Only the job's own tree shows the processes that no source has told of.
                let pids = match &self.sources.perf {
                    Some(_) => job.processes.keys().copied().chain(strays.pids()).collect(),
                    None => process_tree(root),
                };
                gaps.examine(&pids).iter().for_each(|cause| job.log.gap(cause));
            });
            if now >= next_flush || is_stopped || now >= plan.window.end {
                self.sources.perf.iter_mut().for_each(|perf| job.log.scale(&perf.shortfalls()));
                self.sources.with_files(|files, table| files.write_if_due(table, &mut job.log, now));
                job.log.flush();
                job.sweep(now);
                next_flush = now + FLUSH_PERIOD;
            }
        }
        let _reading = OWN_IO.lock();
        job.log.missed.samples += self.sources.perf.as_ref().map_or(0, Perf::losses_untold);
        self.sources.with_files(|files, table| _ = files.write(table, &mut job.log));
        drop(self.sources);
        self.heap.into_iter().for_each(|heap| heap.finish(&mut job.log, now.min(plan.window.end)));
        job.finish(now.min(plan.window.end));
    }

    /// Takes perf events to the CPUs and the processes where the job has got away from them, and learns what it
    /// has done there unseen.
    fn follow(&mut self, job: &mut SampledJob, strays: &mut Strays, root: u32, now: u64) {
        let Some(perf) = &mut self.sources.perf else { return };
        strays.recover(|pid, threads| {
            let is_attached = perf.attach(threads).is_ok();
            if is_attached {
                job.processes.entry(pid).or_default().catch_up(pid, now);
            }
            is_attached
        });
        if !perf.can_miss_cpus() {
            return;
        }
        let missed = perf.cover(&job.allowed_cpus(), || {
            let strays: HashSet<u32> = strays.pids().collect();
            let all: HashSet<u32> = job.processes.keys().copied().chain(process_tree(root)).collect();
            let mut threads = Vec::new();
            for &pid in all.difference(&strays) {
                let process = job.processes.entry(pid).or_default();
                process.catch_up(pid, now);
                threads.extend(process.threads.keys());
            }
            threads
        });
        job.log.missed.cpus += missed;
        self.sources.share_out_cpus();
    }
}

#[test]
fn a_few_costly_rounds_make_no_long_pause_and_lasting_costs_keep_to_the_budget() {
    const MS: u64 = 1_000_000;
    let mut chore = Chore::new(0, 200);
    let mut period_after = |cost| chore.period_after(cost * MS, 10 * MS) / MS;
    assert_eq!([5, 5, 5, 0].map(&mut period_after), [10, 20, 40, 10]);
    assert_eq!([5; 9].map(&mut period_after), [10, 20, 40, 80, 160, 320, 640, 1000, 1000]);
}
