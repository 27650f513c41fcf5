//! The threads of OpenMP's regions waited for each other at barriers.
//!
//! Those waits are measured each time that a region runs. So this finds an imbalance that moves from thread to
//! thread, which leaves their totals even.

use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time, short_name};
use crate::openmp::{Ranks, Region, regions};
use crate::units::counted;

const ADVICE: &str = "Hand the work out in smaller pieces as threads become free, with schedule(dynamic), and drop \
    barriers that are not needed, with nowait.";

/// Between barriers that are closer than this, waking the threads may explain the wait.
const SHORTEST_STEP: f64 = 500e3;

/// What these rules find also keeps the other threads at a barrier.
const CAUSES: [&str; 6] = [
    "oversubscription",
    "blocked-on-io",
    "blocked-on-locks",
    "blocked-on-mpi",
    "small-messages",
    "serialization",
];

fn has_long_steps(region: &Region) -> bool {
    let steps = region.count as f64 + region.inner_barriers as f64 / region.threads();
    region.total as f64 >= SHORTEST_STEP * steps
}

pub fn check(run: &Run) -> Vec<Finding> {
    if run.explained_by(&["load-imbalance"]) > 0.0 || run.profile.frame.window_ns.is_some() {
        return Vec::new();
    }
    let mut regions = regions(run.profile, Ranks::Apart);
    regions.retain(has_long_steps);
    let imbalance = |of_rank: &[Region]| of_rank.iter().map(Region::imbalance).sum::<f64>();
    let ranks = regions.chunk_by(|a, b| a.rank == b.rank);
    let Some(of_rank) = ranks.max_by(|a, b| imbalance(a).total_cmp(&imbalance(b))) else { return Vec::new() };
    let worst = of_rank.iter().max_by(|a, b| a.imbalance().total_cmp(&b.imbalance()));
    let Some((worst, opener)) = worst.and_then(|worst| Some((worst, worst.opener?))) else {
        return Vec::new();
    };

    // A thread that queues for a core keeps the others waiting through no fault of the program.
    let cost = imbalance(of_rank) - run.most_queued() - run.explained_by(&CAUSES);
    let cost = run.cores.as_ref().map_or(cost, |cores| cost.min(cores.unused()));
    let message = format!(
        "The threads of the parallel region in {}{} waited {} for each other at barriers, which is {:.0}% of \
        their time there. It ran {}.",
        short_name(&worst.place.title(run.profile)),
        run.on_rank(opener),
        format_time(worst.barrier_wait() as f64),
        worst.share_of_threads(worst.barrier_wait()),
        counted(worst.count, "time"),
    );
    vec![Finding::new("load-imbalance", cost, Place::at(opener, None), message, ADVICE)]
}
