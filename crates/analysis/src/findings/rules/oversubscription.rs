//! More threads had work to do than there were cores. The cost is how long each queued.

use crate::findings::cores::{HostSlices, Slice};
use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time};

/// Threads that hand work to each other overlap a little without harm.
const TOLERANCE: f64 = 1.25;

const ADVICE: &str = "Ask for as many cores as threads, or start fewer: set OMP_NUM_THREADS, and check that the \
    launcher does not bind all threads of a rank to one core.";

fn is_oversubscribed(slice: &Slice) -> bool {
    slice.cores > 0.0 && slice.busy() > TOLERANCE * slice.cores
}

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(cores) = &run.cores else { return Vec::new() };
    let finding = |HostSlices { first_job, slices }: &HostSlices| {
        let integral = |figure: fn(&Slice) -> f64| {
            cores.total(slices, |slice| if is_oversubscribed(slice) { figure(slice) } else { 0.0 })
        };
        let time = integral(|_| 1.0);
        let cost = integral(|slice| 1.0 - slice.cores / slice.busy());
        let host = run.profile.tracks.parent[*first_job].get().filter(|_| cores.hosts.len() > 1);
        let message = format!(
            "For {}, {:.1} busy threads shared {:.1} cores{}, so each waited {} for its turn.",
            run.share(time),
            integral(Slice::busy) / time,
            integral(|slice| slice.cores) / time,
            host.map(|host| format!(" on {}", run.profile.track_name(host))).unwrap_or_default(),
            format_time(cost)
        );
        let place = Place::at(*first_job, None).during(cores.longest(slices, is_oversubscribed));
        Finding::new("oversubscription", cost, place, message, ADVICE)
    };
    cores.hosts.iter().map(finding).max_by(|a, b| a.cost.total_cmp(&b.cost)).into_iter().collect()
}
