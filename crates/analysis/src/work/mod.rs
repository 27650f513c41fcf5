//! Who did the work, and what else their time went to. Efficiencies and findings both start here.

mod activity;
mod balance;
mod sampled;
mod spanned;

use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use crate::curves::Curve;
pub use activity::{Activity, Times};
pub use balance::{Balance, Party};
pub use sampled::{Measure, Sampling};
use spanned::Labels;

/// A thread with less useful time than this share of the busiest one's is a helper, not a worker.
const WORKER_SHARE: f64 = 0.05;

/// A thread, a processor, or a device with all its streams. Times are in nanoseconds.
#[derive(Clone)]
pub struct Worker {
    pub tracks: Vec<TrackId>,
    pub times: Times,
    /// The part of `times` that it spent on a processor.
    pub on_cpu: Times,
    /// The placed times between which it was seen.
    pub life: (Nanos, Nanos),
}

impl Worker {
    fn busy(tracks: Vec<TrackId>, times: Times, life: (Nanos, Nanos)) -> Self {
        Self { tracks, times, on_cpu: times, life }
    }

    pub fn track(&self) -> TrackId {
        self.tracks[0]
    }

    pub fn useful(&self) -> f64 {
        self.times[Activity::Work]
    }
}

/// A function or a span name, and the time that one worker gave it.
#[derive(Clone)]
pub struct Site {
    pub name: String,
    pub time: f64,
    /// Its costliest call path, with the metric that shows the cost; or its longest span.
    pub context: Option<(ContextId, MetricId)>,
    pub span: Option<SpanId>,
}

pub struct Work<'a> {
    pub profile: &'a Profile,
    /// The length of the run. Call paths without times give that of their longest thread.
    pub length: Nanos,
    pub sampling: Option<Sampling>,
    pub labels: Labels,
    pub threads: Vec<Worker>,
    /// Whether the threads' times are measured use of a CPU, and not only the extent of spans.
    pub is_measured: bool,
    pub processors: Vec<Worker>,
    pub devices: Vec<Worker>,
}

impl<'a> Work<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let (sampling, labels) = (Sampling::of(profile), Labels::of(profile));
        let mut threads = sampling.as_ref().map(|sampling| sampling.threads(profile)).unwrap_or_default();
        if threads.is_empty() {
            threads = monitored(profile, counter::THREAD_CPU);
        }
        let mut is_measured = !threads.is_empty();
        if threads.is_empty() {
            threads = labels.workers(profile, TrackKind::THREAD);
        }
        if threads.is_empty() {
            (threads, is_measured) = (monitored(profile, counter::CPU), true);
        }
        let longest = || threads.iter().map(|thread| nanos(thread.times.total())).max().unwrap_or(0);
        let length = Some(profile.duration()).filter(|&length| length > 0).unwrap_or_else(longest);
        let (processors, devices) = (labels.workers(profile, TrackKind::PROCESSOR), labels.devices(profile));
        Self { profile, length, sampling, labels, threads, is_measured, processors, devices }
    }

    /// What the run's work was meant for: devices, or else a runtime's processors, or else threads.
    pub fn engines(&self) -> &[Worker] {
        let has_work = |workers: &&Vec<Worker>| workers.iter().any(|worker| worker.useful() > 0.0);
        [&self.devices, &self.processors].into_iter().find(has_work).unwrap_or(&self.threads)
    }

    /// Where the time that `worker` spent in `activity` went, most first.
    pub fn sites(&self, worker: &Worker, activity: Activity) -> Vec<Site> {
        let sampled = self.sampling.as_ref().map(|sampling| sampling.sites(self.profile, worker, activity));
        let mut sites = (sampled.filter(|sites| !sites.is_empty()))
            .unwrap_or_else(|| self.labels.sites(self.profile, worker, activity));
        sites.sort_by(|a, b| b.time.total_cmp(&a.time).then_with(|| a.name.cmp(&b.name)));
        sites
    }
}

/// Those that did a real share of the work.
pub fn working<'a>(workers: impl IntoIterator<Item = &'a Worker> + Clone) -> Vec<&'a Worker> {
    let most = workers.clone().into_iter().map(Worker::useful).fold(0.0, f64::max);
    workers
        .into_iter()
        .filter(|worker| worker.useful() > 0.0 && worker.useful() >= WORKER_SHARE * most)
        .collect()
}

/// The tracks that have this counter of CPU use. Without call paths, all of that counts as useful.
fn monitored(profile: &Profile, name: &str) -> Vec<Worker> {
    let worker = |track| {
        let (curve, map) = (Curve::of(profile, track, name)?, profile.time_map(track));
        let life = [curve.points().next()?, curve.points().next_back()?].map(|point| map.place(point.time));
        Some(Worker::busy(vec![track], Times::only(Activity::Work, cpu_nanos(curve)), life.into()))
    };
    profile.shown_tracks().filter_map(worker).collect()
}

/// Costs in a damaged file may be any number at all.
fn nanos(time: f64) -> Nanos {
    (time as Nanos).clamp(0, TIME_LIMIT)
}

fn cpu_nanos(percent: Curve) -> f64 {
    percent.integral() * 1e7
}
