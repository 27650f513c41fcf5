//! One worker, and the sums of its time.

use std::ops::Range;

use perfloom_model::*;

use super::time_use::{TimeUse, Times};
use crate::curves::Curve;

/// A thread with less useful time than this share of the busiest one's is a helper, not a worker.
const WORKER_SHARE: f64 = 0.05;

/// A thread, a processor, or a device with all its streams. Times are in nanoseconds.
#[derive(Clone)]
pub struct Worker {
    pub tracks: Vec<TrackId>,
    pub times: Times,
    /// The part of `times` that the worker spent on a processor.
    pub on_cpu: Times,
    /// The placed times between which the worker was seen.
    pub lifetime: Range<Nanos>,
}

impl Worker {
    /// A worker that spent all of its `times` on a processor.
    pub(super) fn never_blocked(tracks: Vec<TrackId>, times: Times, lifetime: Range<Nanos>) -> Self {
        Self { tracks, times, on_cpu: times, lifetime }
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

/// A cost in a damaged file may be any number at all, so it is clamped before it is used as a time.
pub(super) fn clamped_nanos(time: f64) -> Nanos {
    (time as Nanos).clamp(0, TIME_LIMIT)
}

/// The CPU time under a curve of CPU use. One percent of a core for one second is 1e7 nanoseconds.
pub(super) fn cpu_nanos(percent: Curve) -> f64 {
    percent.integral() * 1e7
}
