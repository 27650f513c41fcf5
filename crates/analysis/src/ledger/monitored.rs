//! What the monitor's counts say of threads: their CPU time, and how long they waited for a core.

use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use super::activities::Activities;
use super::sampled::{Measure, Sampling};
use super::time_use::{TimeUse, Times};
use super::worker::{Worker, cpu_nanos, threads_of};
use crate::curves::Curve;
use crate::resources::Job;

/// A worker for each track that has this counter of CPU use. Without call paths, all CPU time counts as useful.
pub(super) fn workers(profile: &Profile, counter_name: &str) -> Vec<Worker> {
    let worker = |track| {
        let curve = Curve::of(profile, track, counter_name)?;
        let map = profile.time_map(track);
        let (first, last) = (curve.points().next()?, curve.points().next_back()?);
        let cpu = cpu_nanos(curve).max(0.0);
        let (times, activities) = (Times::only(TimeUse::Work, cpu), Activities::only(Activity::COMPUTE, cpu));
        let lifetime = map.place(first.time)..map.place(last.time);
        Some(Worker::new(vec![track], times, activities, lifetime, Activity::UNKNOWN))
    };
    profile.shown_tracks().filter_map(worker).collect()
}

/// Explains the time in which threads neither ran nor were found blocked, by their job's time in the queue for a core.
///
/// Where blocked time was sampled, that is all that the queue can have been. Otherwise the threads are taken to have
/// queued as much as they ran, and they slept for the rest.
pub(super) fn add_time_off_core(
    profile: &Profile,
    jobs: &[Job],
    sampling: Option<&Sampling>,
    threads: &mut [Worker],
) {
    let metrics = sampling.iter().flat_map(|sampling| &sampling.metrics);
    let sees_waits = metrics.clone().any(|metric| metric.measure != Measure::Cpu)
        && profile.health.kind.iter().all(|&kind| &profile.strings[kind] != vocabulary::HIDDEN_WAITS);
    let unexplained = |thread: &Worker| (thread.age() - thread.times.total()).max(0.0);
    let weight = |thread: &Worker| if sees_waits { unexplained(thread) } else { thread.on_cpu.total() };
    for job in jobs {
        let Some(all_queued) = job.amount(counter::QUEUED) else { continue };
        let own = threads_of(job, threads);
        let all_weight: f64 = own.iter().map(|&at| weight(&threads[at])).sum();
        for at in own {
            let thread = &mut threads[at];
            let off_core = unexplained(thread).min(thread.activities[Activity::UNKNOWN]);
            let queued = (all_queued * weight(thread) / all_weight.max(1.0)).min(off_core).max(0.0);
            let slept = if sees_waits { 0.0 } else { off_core - queued };
            thread.activities[Activity::QUEUED] += queued;
            thread.activities[Activity::SLEEP] += slept;
            thread.activities[Activity::UNKNOWN] -= queued + slept;
            thread.times[TimeUse::Sleep] += slept;
        }
    }
}
