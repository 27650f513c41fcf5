//! Who did the work, and what else their time went to. Efficiencies and findings both start here.

mod measured_locks;
mod sampled;
mod spanned;
mod time_use;
mod worker;

use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use crate::curves::Curve;
pub use sampled::{Measure, Sampling, TimedCost};
use spanned::LabelUses;
pub use time_use::{TimeUse, Times};
pub use worker::{Site, Worker, working};
use worker::{clamped_nanos, cpu_nanos};

pub struct Work<'a> {
    pub profile: &'a Profile,
    /// The length of the run. If call paths have no times, it is the total of the longest thread.
    pub length: Nanos,
    pub sampling: Option<Sampling>,
    pub labels: LabelUses,
    pub threads: Vec<Worker>,
    /// Whether the threads' times are measured use of a CPU, and not only the extent of spans.
    pub is_measured: bool,
    pub processors: Vec<Worker>,
    pub devices: Vec<Worker>,
}

impl<'a> Work<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let sampling = Sampling::of(profile);
        let labels = LabelUses::of(profile);

        // The threads' times come from the most detailed source that the profile has.
        let mut threads = sampling.as_ref().map(|sampling| sampling.threads(profile)).unwrap_or_default();
        measured_locks::correct(profile, &mut threads);
        if threads.is_empty() {
            threads = monitored_workers(profile, counter::THREAD_CPU);
        }
        let mut is_measured = !threads.is_empty();
        if threads.is_empty() {
            threads = labels.workers(profile, TrackKind::THREAD);
        }
        if threads.is_empty() {
            threads = monitored_workers(profile, counter::CPU);
            is_measured = true;
        }

        let length = match profile.duration() {
            duration if duration > 0 => duration,
            _ => threads.iter().map(|thread| clamped_nanos(thread.times.total())).max().unwrap_or(0),
        };
        let processors = labels.workers(profile, TrackKind::PROCESSOR);
        let devices = labels.devices(profile);
        Self { profile, length, sampling, labels, threads, is_measured, processors, devices }
    }

    /// The workers that the run's work was meant for: devices, or else a runtime's processors, or else threads.
    pub fn main_workers(&self) -> &[Worker] {
        let has_work = |workers: &&Vec<Worker>| workers.iter().any(|worker| worker.useful() > 0.0);
        [&self.devices, &self.processors].into_iter().find(has_work).unwrap_or(&self.threads)
    }

    /// Where the time that `worker` spent in `time_use` went, most first.
    pub fn sites(&self, worker: &Worker, time_use: TimeUse) -> Vec<Site> {
        let sampled = self.sampling.as_ref().map(|sampling| sampling.sites(self.profile, worker, time_use));
        let mut sites = match sampled {
            Some(sites) if !sites.is_empty() => sites,
            _ => self.labels.sites(self.profile, worker, time_use),
        };
        sites.sort_by(|a, b| b.time.total_cmp(&a.time).then_with(|| a.name.cmp(&b.name)));
        sites
    }
}

/// A worker for each track that has this counter of CPU use. Without call paths, all CPU time counts as useful.
fn monitored_workers(profile: &Profile, counter_name: &str) -> Vec<Worker> {
    let worker = |track| {
        let curve = Curve::of(profile, track, counter_name)?;
        let map = profile.time_map(track);
        let (first, last) = (curve.points().next()?, curve.points().next_back()?);
        let times = Times::only(TimeUse::Work, cpu_nanos(curve));
        Some(Worker::never_blocked(vec![track], times, map.place(first.time)..map.place(last.time)))
    };
    profile.shown_tracks().filter_map(worker).collect()
}
