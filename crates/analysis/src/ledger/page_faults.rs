//! The time of page faults. To a sample, one looks like the line that touches the page.

use perfloom_model::vocabulary::fact;
use perfloom_model::*;

use super::sampled::{Measure, Sampling};
use super::worker::{Worker, threads_of};
use crate::heap;
use crate::resources::Job;

/// No machine takes longer for the faults of a byte.
pub const MOST_NS_PER_FAULTED_BYTE: f64 = 2.0;

/// The job's time in the kernel that no system call explains, as far as its memory can account for that.
fn fault_time(job: &Job, sampling: &Sampling) -> Option<f64> {
    // The time in the kernel is of the whole run.
    let profile = job.profile;
    let in_kernel = job.number(fact::SYSTEM_CPU).filter(|_| profile.frame.window_ns.is_none())?;
    let costs = job.threads.iter().flat_map(|&thread| sampling.costs(profile, thread));
    let in_calls = costs.filter(|cost| {
        let path = sampling.path_to(cost.context);
        cost.measure == Measure::Cpu && (path.activity != Activity::COMPUTE || path.is_unplaced)
    });
    let in_calls: f64 = in_calls.map(|cost| cost.nanos).sum();
    let allocated = profile.heap_metrics().map_or(0.0, |it| heap::total(profile, &job.threads, it.allocated));
    Some((in_kernel - in_calls).min(job.peak_rss()?.max(allocated) * MOST_NS_PER_FAULTED_BYTE).max(0.0))
}

/// Moves that time from computing to memory, on each thread by its share of the computing.
pub(super) fn correct(jobs: &[Job], sampling: &Sampling, threads: &mut [Worker]) {
    for job in jobs {
        let Some(in_faults) = fault_time(job, sampling) else { continue };
        let own = threads_of(job, threads);
        let computing: f64 = own.iter().map(|&at| threads[at].activities[Activity::COMPUTE]).sum();
        for at in own {
            let activities = &mut threads[at].activities;
            let moved = activities[Activity::COMPUTE] * (in_faults / computing.max(1.0)).min(1.0);
            activities[Activity::COMPUTE] -= moved;
            activities[Activity::MEMORY] += moved;
        }
    }
}
