//! Nothing ran, and no worker was waiting for anything that another rule knows.

use crate::findings::cores::{Slice, waiters};
use crate::findings::run::{Run, short};
use crate::findings::{Finding, Place};
use crate::work::Activity;

/// A thread that runs all the time may be measured this low on a virtual machine.
const RUNNING: f64 = 0.8;

const ADVICE: &str = "Find what it waits for. Replace fixed sleeps and polling with blocking calls, and overlap waits \
    for other programs or the network with work.";

fn idle_share(slice: &Slice) -> f64 {
    let one = slice.cores.min(1.0);
    if slice.occupied() < RUNNING * one { one - slice.occupied() } else { 0.0 }
}

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(cores) = &run.cores else { return Vec::new() };
    let cost = cores.total(&cores.all, idle_share);
    let mut message = format!("For {} no thread was running.", run.share(cost));
    let mut place = Place::at(cores.hosts[0].0, None);
    // The thread that does the work says more than the one that waits for it.
    let sleepers =
        waiters(&run.work).into_iter().filter(|thread| thread.times[Activity::Sleep] >= cost / 2.0);
    if let Some(thread) = sleepers.max_by(|a, b| a.useful().total_cmp(&b.useful()))
        && let Some(site) = run.work.sites(thread, Activity::Sleep).first()
    {
        message += &format!(" {} was mostly waiting in {}.", run.title(thread), short(&site.name));
        place = Place::at(thread.track(), Some(site));
    }
    let place = place.during(cores.longest(&cores.all, |slice| idle_share(slice) > 0.0));
    vec![Finding::new("idle-time", cost, place, message, ADVICE)]
}
