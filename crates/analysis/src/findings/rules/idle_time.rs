//! Nothing ran, and no worker was waiting for anything that another rule knows.

use perfloom_model::vocabulary::counter;

use crate::findings::cores::Slice;
use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, short_name};
use crate::gpus::Gpu;
use crate::ledger::TimeUse;

/// A thread that runs all the time may be measured this low on a virtual machine.
const LEAST_RUNNING_SHARE: f64 = 0.8;

const ADVICE: &str = "Find what it waits for. Replace fixed sleeps and polling with blocking calls, and overlap waits \
    for other programs or the network with work.";

fn idle_share(slice: &Slice) -> f64 {
    let one_core = slice.cores.min(1.0);
    if slice.occupied() < LEAST_RUNNING_SHARE * one_core { one_core - slice.occupied() } else { 0.0 }
}

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(cores) = &run.cores else { return Vec::new() };
    // Threads that sleep while a GPU works lose nothing. One that does not tell when it works may always do so.
    let working_time = |gpu: &Gpu| gpu.busy_percent().map_or(gpu.watched_time(), |_| gpu.busy_time());
    let on_gpus = run.gpus.iter().filter(|gpu| gpu.is_used()).map(working_time).fold(0.0, f64::max);
    let cost = cores.total(&cores.slices, idle_share) - on_gpus;
    let cost = cost - run.explained_by(&["hang"]);
    let mut message = format!("For {} no thread was running.", run.share(cost));
    if run.ledger.jobs.iter().all(|job| job.curve(counter::QUEUED).is_none()) {
        message += " This input does not say whether the threads slept or waited for a core.";
    }
    let mut place = Place::at(cores.hosts[0].first_job, None);
    // The thread that does the work says more than the one that waits for it.
    let threads = run.ledger.working_threads();
    let longest_waiter = |time_use: TimeUse| {
        let waiters = threads.iter().filter(|thread| thread.times[time_use] >= cost / 2.0);
        Some((waiters.max_by(|a, b| a.useful().total_cmp(&b.useful()))?, time_use))
    };
    let uses = [TimeUse::Sleep, TimeUse::EmptyQueue, TimeUse::FullQueue];
    if let Some((thread, time_use)) = uses.into_iter().find_map(longest_waiter)
        && let Some(site) = run.ledger.sites(thread, time_use).first()
    {
        message += &format!(" {} was mostly waiting in {}.", run.title(thread), short_name(&site.name));
        place = Place::at(thread.track(), Some(site));
    }
    let place = place.during(cores.longest(&cores.slices, |slice| idle_share(slice) > 0.0));
    vec![Finding::new("idle-time", cost, place, message, ADVICE)]
}
