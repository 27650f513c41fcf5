//! One worker, and the sums of its time.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::*;

use super::activities::Activities;
use super::time_use::{TimeUse, Times};
use crate::curves::Curve;
use crate::resources::Job;

/// A worker with less useful time than this share of the busiest one's has had no real part in the work.
pub(super) const WORKER_SHARE: f64 = 0.05;

/// A thread, a processor, or a device with all its streams. Times are in nanoseconds.
#[derive(Clone)]
pub struct Worker {
    pub tracks: Vec<TrackId>,
    /// With `standby`, these add up to the length of `lifetime`.
    pub activities: Activities,
    /// The same time by what can be done about it, without that which is queued or unknown.
    pub times: Times,
    /// The time that the worker spent on a processor.
    pub on_cpu: Times,
    /// The placed times between which the worker was seen.
    pub lifetime: Range<Nanos>,
    /// A launcher, a sleeping pool's thread, or one that only serves the workers.
    pub is_helper: bool,
    /// Workers that ran one after another share a slot, which goes by the track of the first of them.
    pub slot: TrackId,
    /// The time in which it slept while another worker had its slot, as a parent does that waits for its pool.
    pub standby: f64,
}

impl Worker {
    /// All of `times` counts as spent on a processor. The rest of the lifetime goes to `otherwise`.
    pub(super) fn new(
        tracks: Vec<TrackId>,
        times: Times,
        mut activities: Activities,
        lifetime: Range<Nanos>,
        otherwise: Activity,
    ) -> Self {
        let rest = (lifetime.end - lifetime.start) as f64 - activities.total();
        if rest >= 0.0 {
            activities[otherwise] += rest;
        } else {
            // Spans of one track may overlap, and a damaged file may have any costs at all.
            activities = activities.scaled(1.0 + rest / activities.total());
        }
        let slot = tracks[0];
        Self { tracks, activities, times, on_cpu: times, lifetime, is_helper: false, slot, standby: 0.0 }
    }

    pub fn age(&self) -> f64 {
        (self.lifetime.end - self.lifetime.start) as f64
    }

    pub fn track(&self) -> TrackId {
        self.tracks[0]
    }

    pub fn useful(&self) -> f64 {
        self.times[TimeUse::Work]
    }
}

/// A function or a span name, and the time that one worker gave it.
#[derive(Clone)]
pub struct Site {
    pub name: String,
    pub time: f64,
    /// A function's costliest call path, with the metric that shows the cost.
    pub context: Option<(ContextId, MetricId)>,
    /// The longest span of a span name.
    pub span: Option<SpanId>,
}

/// The workers that did a real share of the work.
pub fn working<'a>(workers: impl IntoIterator<Item = &'a Worker> + Clone) -> Vec<&'a Worker> {
    let most_useful = workers.clone().into_iter().map(Worker::useful).fold(0.0, f64::max);
    workers
        .into_iter()
        .filter(|worker| worker.useful() > 0.0 && worker.useful() >= WORKER_SHARE * most_useful)
        .collect()
}

/// Groups workers by their slot. Those of one group ran one after another.
pub(crate) fn by_slot<'w>(workers: &[&'w Worker]) -> Vec<Vec<&'w Worker>> {
    let mut slots: BTreeMap<TrackId, Vec<&Worker>> = BTreeMap::new();
    workers.iter().for_each(|&worker| slots.entry(worker.slot).or_default().push(worker));
    slots.into_values().collect()
}

/// A cost in a damaged file may be any number at all, so it is clamped before it is used as a time.
pub(super) fn clamped_nanos(time: f64) -> Nanos {
    (time as Nanos).clamp(0, TIME_LIMIT)
}

/// The CPU time under a curve of CPU use. One percent of a core for one second is 1e7 nanoseconds.
pub(super) fn cpu_nanos(percent: Curve) -> f64 {
    percent.integral() * 1e7
}

/// The positions of a job's threads among `threads`, which are in the order of their tracks.
pub(super) fn threads_of(job: &Job, threads: &[Worker]) -> Vec<usize> {
    let tracks = std::iter::once(&job.track).chain(&job.threads);
    tracks.filter_map(|track| threads.binary_search_by_key(track, Worker::track).ok()).collect()
}
