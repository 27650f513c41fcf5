//! How many cores the jobs had and how many they wanted, in equal slices of the run.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashSet;
use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;

use crate::curves::slices_of;
use crate::resources::{Job, job_of};
use crate::work::{Measure, TimeUse, Times, Work, Worker, working};

const MOST_SLICES: Nanos = 400;

/// A slice is no shorter than the monitor's usual period.
const LEAST_SLICE_WIDTH: Nanos = 50_000_000;

/// Threads contend for cores once their time in the queue exceeds this share of their CPU time.
const CONTENDED_SHARE: f64 = 0.2;

/// A thread that is on a processor for less than this share of the run hardly runs at all.
const LEAST_RUNNING_SHARE: f64 = 0.02;

/// One slice of the run. Each figure is a mean number of cores or threads.
#[derive(Clone, Copy, Default)]
pub struct Slice {
    pub cores: f64,
    cpu: f64,
    queued: f64,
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
        (self.cpu + self.queued) * (1.0 - spinning_share)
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

    fn add_thread(&mut self, work: &Work, thread: &Worker, is_worker: bool) {
        let Some(sampling) = &work.sampling else { return };
        let samples = || sampling.samples(work.profile, thread.track());
        let mut sampled = Times::default();
        for (_, cost) in samples().filter(|(_, cost)| cost.measure != Measure::Blocked) {
            sampled[sampling.time_use(&cost)] += cost.nanos;
        }
        for (time, cost) in samples() {
            let time_use = sampling.time_use(&cost);
            // A sample of CPU time stands for the time before it, and one of blocked time for the time after.
            let length = cost.nanos as Nanos;
            let before = time.saturating_sub(length)..time;
            let after = time..time.saturating_add(length);
            // The weight adds the unsampled time in the kernel that goes with the sample.
            let weight = thread.on_cpu[time_use] / sampled[time_use].max(1.0);
            match (time_use, cost.measure) {
                (TimeUse::Work | TimeUse::Sleep | TimeUse::EmptyQueue | TimeUse::FullQueue, _)
                | (TimeUse::Runtime, Measure::Blocked) => {}
                (_, Measure::Blocked) if is_worker => self.add(|slice| &mut slice.blocked, after, 1.0),
                (_, Measure::Blocked) => {}
                (TimeUse::Runtime | TimeUse::Spin, _) => {
                    self.add(|slice| &mut slice.spinning_idle, before, weight)
                }
                _ => self.add(|slice| &mut slice.spinning_held, before, weight),
            }
        }
    }
}

/// The threads whose waits hold the run up: those that work or spin, or all if next to none does.
/// A helper that listens on a pipe for the whole run holds up nothing.
pub fn relevant_threads<'a>(work: &'a Work) -> Vec<&'a Worker> {
    let least = LEAST_RUNNING_SHARE * work.length as f64;
    if work.threads.iter().all(|thread| thread.on_cpu.total() < least) {
        return work.threads.iter().collect();
    }
    let workers: HashSet<TrackId> = working(&work.threads).into_iter().map(Worker::track).collect();
    let is_relevant = |thread: &&Worker| workers.contains(&thread.track()) || thread.on_cpu.total() >= least;
    work.threads.iter().filter(is_relevant).collect()
}

/// How many of `threads` were alive at once in the mean, and at least 1.
pub fn mean_count(work: &Work, threads: &[&Worker]) -> f64 {
    let lifetimes: f64 =
        threads.iter().map(|thread| (thread.lifetime.end - thread.lifetime.start) as f64).sum();
    (lifetimes / work.length as f64).max(1.0)
}

impl Cores {
    /// `None` unless a job's use of its cores was watched.
    pub fn of(work: &Work, jobs: &[Job]) -> Option<Self> {
        let count = (work.length / LEAST_SLICE_WIDTH).clamp(1, MOST_SLICES) as usize;
        let slice_width = work.length.max(1) as f64 / count as f64;
        let mut hosts: BTreeMap<Option<TrackId>, HostSlices> = BTreeMap::new();
        for job in jobs.iter().filter(|job| job.core_seconds().is_some()) {
            let new_host = || HostSlices { first_job: job.track, slices: vec![Slice::default(); count] };
            let host = hosts.entry(job.host()).or_insert_with(new_host);
            Accumulator { slices: &mut host.slices, slice_width }.add_job(job);
        }
        let relevant: HashSet<TrackId> = relevant_threads(work).into_iter().map(Worker::track).collect();
        for thread in &work.threads {
            let Some(job) = job_of(work.profile, thread.track()) else { continue };
            let Some(host) = hosts.get_mut(&work.profile.tracks.parent[job].get()) else { continue };
            let is_worker = relevant.contains(&thread.track());
            Accumulator { slices: &mut host.slices, slice_width }.add_thread(work, thread, is_worker);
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
        self.total(&self.slices, |slice| {
            if slice.cores > 0.0 { (1.0 - slice.busy() / slice.cores).max(0.0) } else { 0.0 }
        })
    }
}
