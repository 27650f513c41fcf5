//! How many cores the jobs had and how many they wanted, in equal slices of the run.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;

use crate::curves::slices_of;
use crate::ledger::{Ledger, Measure, TimeUse, Times, Worker, by_slot};
use crate::resources::Job;

const MOST_SLICES: Nanos = 400;

/// A slice is no shorter than the monitor's usual period.
const LEAST_SLICE_WIDTH: Nanos = 50_000_000;

/// Threads contend for cores once their time in the queue exceeds this share of their CPU time.
const CONTENDED_SHARE: f64 = 0.2;

/// A slot with less work than this share of the busiest one's was not meant to have as much, and keeps no core idle.
const PEER_SHARE: f64 = 0.25;

/// One slice of the run. Each figure is a mean number of cores or threads.
#[derive(Clone, Copy, Default)]
pub struct Slice {
    pub cores: f64,
    /// The cores that the job has to answer for: those that it was given, or else one for each worker that it started.
    pub claimed: f64,
    pub cpu: f64,
    pub queued: f64,
    /// The part of `cpu` that spun in a parallel runtime, waiting for work.
    spinning_idle: f64,
    /// The part of `cpu` that spun in MPI, on locks or for a GPU.
    spinning_held: f64,
    /// Workers that were blocked on I/O, locks, MPI or a GPU.
    blocked: f64,
}

impl Slice {
    fn plus(self, other: Self) -> Self {
        Self {
            cores: self.cores + other.cores,
            claimed: self.claimed + other.claimed,
            cpu: self.cpu + other.cpu,
            queued: self.queued + other.queued,
            spinning_idle: self.spinning_idle + other.spinning_idle,
            spinning_held: self.spinning_held + other.spinning_held,
            blocked: self.blocked + other.blocked,
        }
    }

    /// Threads that ran or queued for a core, less the share that only spun. Queued threads count so that
    /// a busy machine does not make a job look idle.
    fn runnable_without(&self, spinning: f64) -> f64 {
        let spinning_share = if self.cpu > 0.0 { (spinning / self.cpu).min(1.0) } else { 0.0 };
        self.runnable() * (1.0 - spinning_share)
    }

    /// Threads that ran or queued for a core, whatever they did with it.
    pub fn runnable(&self) -> f64 {
        self.cpu + self.queued
    }

    /// Threads that had work to do, and could have done it.
    pub fn busy(&self) -> f64 {
        self.runnable_without(self.spinning_idle + self.spinning_held)
    }

    /// Whether threads queued for cores. If they are fewer than the cores, other programs have those.
    pub fn is_contended(&self) -> bool {
        self.queued > CONTENDED_SHARE * self.cpu
    }

    /// Threads that had work to do, even if something held them up. Other rules report such waits.
    pub fn occupied(&self) -> f64 {
        self.runnable_without(self.spinning_idle) + self.blocked
    }
}

/// The slices of all the jobs on one host.
pub struct HostSlices {
    pub first_job: TrackId,
    pub slices: Vec<Slice>,
}

pub struct Cores {
    /// The length of a slice, in nanoseconds.
    slice_width: f64,
    pub hosts: Vec<HostSlices>,
    /// The slices summed over all hosts.
    pub slices: Vec<Slice>,
}

/// Picks one of a slice's figures.
type Figure = fn(&mut Slice) -> &mut f64;

/// Adds up the slices of one host.
struct Accumulator<'a> {
    slices: &'a mut [Slice],
    slice_width: f64,
}

impl Accumulator<'_> {
    /// Raises `figure` by `level` for the length of `interval`.
    fn add(&mut self, figure: Figure, interval: Range<Nanos>, level: f64) {
        for (index, share) in slices_of(interval, self.slice_width, self.slices.len()) {
            *figure(&mut self.slices[index]) += level * share;
        }
    }

    fn add_job(&mut self, job: &Job) {
        let (Some(cpu), Some(cores)) = (job.curve(counter::CPU), job.number(fact::CORES)) else { return };
        let map = job.profile.time_map(job.track);
        for (start, end, percent) in cpu.intervals() {
            let interval = map.place(start)..map.place(end);
            self.add(|slice| &mut slice.cores, interval.clone(), cores);
            self.add(|slice| &mut slice.cpu, interval, percent / 100.0);
        }
        let Some(queued) = job.curve(counter::QUEUED) else { return };
        let neighbours = queued.points().zip(queued.points().skip(1));
        for (before, after) in neighbours.filter(|(before, after)| before.time < after.time) {
            let threads = (after.value - before.value).max(0.0) / (after.time - before.time) as f64;
            self.add(|slice| &mut slice.queued, map.place(before.time)..map.place(after.time), threads);
        }
    }

    /// A job that no scheduler gave its cores is not at fault for those that the machine happens to have.
    fn add_claim(&mut self, job: &Job, workers: &[&Worker]) {
        let (cores, count) = (job.number(fact::CORES).unwrap_or(0.0), self.slices.len());
        if let Some(given) = job.number(fact::GIVEN_CORES) {
            return self.add(|slice| &mut slice.claimed, 0..job.end().unwrap_or(0), given.min(cores));
        }
        let useful = |slot: &Vec<&Worker>| slot.iter().map(|worker| worker.useful()).sum::<f64>();
        let mut slots = by_slot(workers);
        let most = slots.iter().map(useful).fold(0.0, f64::max);
        slots.retain(|slot| useful(slot) >= PEER_SHARE * most);
        let mut alive = vec![0.0; count];
        for worker in slots.iter().flatten() {
            slices_of(worker.lifetime.clone(), self.slice_width, count)
                .for_each(|(at, share)| alive[at] += share);
        }
        for (slice, alive) in self.slices.iter_mut().zip(alive) {
            slice.claimed += cores.min(slots.len() as f64).min(alive);
        }
    }

    fn add_thread(&mut self, ledger: &Ledger, thread: &Worker) {
        let Some(sampling) = &ledger.sampling else { return };
        let samples = || sampling.samples(ledger.profile, thread.track());
        let mut sampled = Times::default();
        for (_, cost) in samples().filter(|(_, cost)| cost.measure != Measure::Blocked) {
            sampled[sampling.time_use(&cost)] += cost.nanos;
        }
        for (time, cost) in samples() {
            let time_use = sampling.time_use(&cost);
            let interval = cost.interval(time);
            // The weight adds the unsampled time in the kernel that goes with the sample.
            let weight = thread.on_cpu[time_use] / sampled[time_use].max(1.0);
            match (time_use, cost.measure) {
                (TimeUse::Work | TimeUse::Sleep | TimeUse::EmptyQueue | TimeUse::FullQueue, _)
                | (TimeUse::Runtime, Measure::Blocked) => {}
                (_, Measure::Blocked) if !thread.is_helper => {
                    self.add(|slice| &mut slice.blocked, interval, 1.0)
                }
                (_, Measure::Blocked) => {}
                (TimeUse::Runtime | TimeUse::Spin, _) => {
                    self.add(|slice| &mut slice.spinning_idle, interval, weight)
                }
                _ => self.add(|slice| &mut slice.spinning_held, interval, weight),
            }
        }
    }
}

/// How many of `threads` were alive at once in the mean, and at least 1.
pub fn mean_count(ledger: &Ledger, threads: &[&Worker]) -> f64 {
    let lifetimes: f64 = threads.iter().map(|thread| thread.age() - thread.standby).sum();
    (lifetimes / ledger.length as f64).max(1.0)
}

impl Cores {
    /// `None` unless a job's use of its cores was watched.
    pub fn of(ledger: &Ledger) -> Option<Self> {
        let count = (ledger.length / LEAST_SLICE_WIDTH).clamp(1, MOST_SLICES) as usize;
        let slice_width = ledger.length.max(1) as f64 / count as f64;
        let mut hosts: BTreeMap<Option<TrackId>, HostSlices> = BTreeMap::new();
        for job in ledger.jobs.iter().filter(|job| job.core_seconds().is_some()) {
            let new_host = || HostSlices { first_job: job.track, slices: vec![Slice::default(); count] };
            let host = hosts.entry(job.host()).or_insert_with(new_host);
            let (mut sums, threads) =
                (Accumulator { slices: &mut host.slices, slice_width }, ledger.threads_of(job));
            sums.add_job(job);
            sums.add_claim(job, &Vec::from_iter(threads.iter().copied().filter(|thread| !thread.is_helper)));
            threads.into_iter().for_each(|thread| sums.add_thread(ledger, thread));
        }
        let sum_over_hosts = |index: usize| hosts.values().map(|host| host.slices[index]).reduce(Slice::plus);
        let slices = (0..count).map(sum_over_hosts).collect::<Option<_>>()?;
        Some(Self { slice_width, hosts: hosts.into_values().collect(), slices })
    }

    /// The wall time that `loss` adds up to, given as a share of each slice.
    pub fn total(&self, slices: &[Slice], loss: impl Fn(&Slice) -> f64) -> f64 {
        slices.iter().map(loss).sum::<f64>() * self.slice_width
    }

    /// The placed times of the longest run of consecutive slices that pass `test`.
    pub fn longest(&self, slices: &[Slice], test: impl Fn(&Slice) -> bool) -> Range<Nanos> {
        let mut longest = 0..0;
        let mut run_start = 0;
        for (index, slice) in slices.iter().enumerate() {
            if !test(slice) {
                run_start = index + 1;
            } else if index + 1 - run_start > longest.len() {
                longest = run_start..index + 1;
            }
        }
        let start_of = |index: usize| (index as f64 * self.slice_width) as Nanos;
        start_of(longest.start)..start_of(longest.end)
    }

    pub fn slice_at(&self, time: Nanos) -> &Slice {
        let index = (time.max(0) as f64 / self.slice_width) as usize;
        &self.slices[index.min(self.slices.len() - 1)]
    }

    /// The most that could be gained if every core had always had something to do.
    pub fn unused(&self) -> f64 {
        self.unused_in(0..Nanos::MAX)
    }

    pub fn unused_in(&self, period: Range<Nanos>) -> f64 {
        let [first, end] = [period.start, period.end]
            .map(|time| ((time as f64 / self.slice_width).round() as usize).min(self.slices.len()));
        self.total(&self.slices[first..end.max(first)], |slice| {
            if slice.cores > 0.0 { (1.0 - slice.busy() / slice.cores).max(0.0) } else { 0.0 }
        })
    }
}
