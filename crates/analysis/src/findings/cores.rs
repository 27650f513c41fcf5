//! How many cores the jobs had and how many they wanted, in equal slices of the run.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;

use crate::curves::slices_of;
use crate::resources::{Job, job_of};
use crate::work::{Activity, Measure, Work, Worker, working};

const MOST_SLICES: Nanos = 400;

/// The monitor's usual period.
const LEAST_WIDTH: Nanos = 50_000_000;

/// Each figure is a mean number of cores or threads.
#[derive(Clone, Copy, Default)]
pub struct Slice {
    pub cores: f64,
    cpu: f64,
    queued: f64,
    /// The parts of `cpu` that spun in a parallel runtime, and in MPI, on locks or for a GPU.
    spinning_idle: f64,
    spinning_held: f64,
    /// Workers that were blocked on I/O, locks, MPI or a GPU.
    blocked: f64,
}

impl Slice {
    /// Threads that ran or queued for a core. So a busy machine does not make a job look idle.
    fn runnable_but(&self, spinning: f64) -> f64 {
        (self.cpu + self.queued) * if self.cpu > 0.0 { 1.0 - (spinning / self.cpu).min(1.0) } else { 1.0 }
    }

    /// Threads that had work to do, and could have done it.
    pub fn busy(&self) -> f64 {
        self.runnable_but(self.spinning_idle + self.spinning_held)
    }

    /// Whether threads queued for cores. If they are fewer than the cores, other programs have those.
    pub fn is_contended(&self) -> bool {
        self.queued > 0.2 * self.cpu
    }

    /// Threads that had work to do, even if something held them up. Other rules find that.
    pub fn occupied(&self) -> f64 {
        self.runnable_but(self.spinning_idle) + self.blocked
    }
}

pub struct Cores {
    pub width: f64,
    /// The first job of each host, with the slices of all that host's jobs.
    pub hosts: Vec<(TrackId, Vec<Slice>)>,
    pub all: Vec<Slice>,
}

type Figure = fn(&mut Slice) -> &mut f64;

struct Slices<'a> {
    slices: &'a mut [Slice],
    width: f64,
}

impl Slices<'_> {
    fn add(&mut self, figure: Figure, interval: (Nanos, Nanos), level: f64) {
        for (at, share) in slices_of(interval, self.width, self.slices.len()) {
            *figure(&mut self.slices[at]) += level * share;
        }
    }

    fn add_job(&mut self, job: &Job) -> Option<()> {
        let (cpu, cores) = (job.curve(counter::CPU)?, job.number(fact::CORES)?);
        let map = job.profile.time_map(job.track);
        for (start, end, percent) in cpu.intervals() {
            self.add(|slice| &mut slice.cores, (map.place(start), map.place(end)), cores);
            self.add(|slice| &mut slice.cpu, (map.place(start), map.place(end)), percent / 100.0);
        }
        let queued = job
            .curve(counter::QUEUED)
            .into_iter()
            .flat_map(|curve| curve.points().zip(curve.points().skip(1)));
        for (before, after) in queued.filter(|(before, after)| before.time < after.time) {
            let threads = (after.value - before.value).max(0.0) / (after.time - before.time) as f64;
            self.add(|slice| &mut slice.queued, (map.place(before.time), map.place(after.time)), threads);
        }
        Some(())
    }

    fn add_thread(&mut self, work: &Work, thread: &Worker, is_worker: bool) {
        let Some(sampling) = &work.sampling else { return };
        let samples = || sampling.samples(work.profile, thread.track());
        let mut sampled = crate::work::Times::default();
        for (_, measure, context, time) in samples().filter(|sample| sample.1 != Measure::Blocked) {
            sampled[sampling.activity(context, measure)] += time;
        }
        for (at, measure, context, time) in samples() {
            let (activity, time) = (sampling.activity(context, measure), time as Nanos);
            let (before, after) = ((at.saturating_sub(time), at), (at, at.saturating_add(time)));
            // A sample stands for the time in the kernel that goes with it too.
            let weight = thread.on_cpu[activity] / sampled[activity].max(1.0);
            match (activity, measure) {
                (Activity::Work | Activity::Sleep, _) | (Activity::Runtime, Measure::Blocked) => {}
                (_, Measure::Blocked) if is_worker => self.add(|slice| &mut slice.blocked, after, 1.0),
                (_, Measure::Blocked) => {}
                (Activity::Runtime, _) => self.add(|slice| &mut slice.spinning_idle, before, weight),
                _ => self.add(|slice| &mut slice.spinning_held, before, weight),
            }
        }
    }
}

/// The threads whose waits hold the run up: those that work or spin, or all if next to none does.
/// A helper that listens on a pipe for the whole run holds up nothing.
pub fn waiters<'a>(work: &'a Work) -> Vec<&'a Worker> {
    const HARDLY: f64 = 0.02;
    let least = HARDLY * work.length as f64;
    if work.threads.iter().all(|thread| thread.on_cpu.total() < least) {
        return work.threads.iter().collect();
    }
    let workers: foldhash::HashSet<TrackId> = working(&work.threads).into_iter().map(Worker::track).collect();
    let counts = |thread: &&Worker| workers.contains(&thread.track()) || thread.on_cpu.total() >= least;
    work.threads.iter().filter(counts).collect()
}

impl Cores {
    /// `None` unless a job's use of its cores was watched.
    pub fn of(work: &Work, jobs: &[Job]) -> Option<Self> {
        let count = (work.length / LEAST_WIDTH).clamp(1, MOST_SLICES) as usize;
        let width = work.length.max(1) as f64 / count as f64;
        let mut hosts: BTreeMap<Option<TrackId>, (TrackId, Vec<Slice>)> = BTreeMap::new();
        for job in jobs.iter().filter(|job| job.core_seconds().is_some()) {
            let (_, slices) =
                hosts.entry(job.host()).or_insert_with(|| (job.track, vec![Slice::default(); count]));
            Slices { slices, width }.add_job(job);
        }
        let waiters: foldhash::HashSet<TrackId> = waiters(work).into_iter().map(Worker::track).collect();
        for thread in &work.threads {
            let host = job_of(work.profile, thread.track()).map(|job| work.profile.tracks.parent[job].get());
            if let Some((_, slices)) = host.and_then(|host| hosts.get_mut(&host)) {
                Slices { slices, width }.add_thread(work, thread, waiters.contains(&thread.track()));
            }
        }
        let sum = |a: Slice, b: Slice| Slice {
            cores: a.cores + b.cores,
            cpu: a.cpu + b.cpu,
            queued: a.queued + b.queued,
            spinning_idle: a.spinning_idle + b.spinning_idle,
            spinning_held: a.spinning_held + b.spinning_held,
            blocked: a.blocked + b.blocked,
        };
        let all = (0..count)
            .map(|at| hosts.values().map(|(_, slices)| slices[at]).reduce(sum))
            .collect::<Option<_>>()?;
        Some(Self { width, hosts: hosts.into_values().collect(), all })
    }

    /// The wall time that `loss` adds up to, given as a share of each slice.
    pub fn total(&self, slices: &[Slice], loss: impl Fn(&Slice) -> f64) -> f64 {
        slices.iter().map(loss).sum::<f64>() * self.width
    }

    /// The placed times of the longest row of slices that pass `test`.
    pub fn longest(&self, slices: &[Slice], test: impl Fn(&Slice) -> bool) -> (Nanos, Nanos) {
        let (mut best, mut row): (Range<usize>, Range<usize>) = (0..0, 0..0);
        for (at, slice) in slices.iter().enumerate() {
            row = if test(slice) { row.start..at + 1 } else { at + 1..at + 1 };
            best = std::cmp::max_by_key(row.clone(), best, Range::len);
        }
        ((best.start as f64 * self.width) as Nanos, (best.end as f64 * self.width) as Nanos)
    }

    pub fn slice_at(&self, time: Nanos) -> &Slice {
        &self.all[((time.max(0) as f64 / self.width) as usize).min(self.all.len() - 1)]
    }

    /// The most that could be gained if every core had always had something to do.
    pub fn unused(&self) -> f64 {
        self.total(&self.all, |slice| {
            if slice.cores > 0.0 { (1.0 - slice.busy() / slice.cores).max(0.0) } else { 0.0 }
        })
    }
}
