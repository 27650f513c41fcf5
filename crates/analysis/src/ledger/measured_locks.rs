//! The waits for locks that were measured in OpenMP. Samples miss those of a runtime that names no frames.

use foldhash::HashMap;
use perfloom_model::*;

use super::time_use::{TimeUse, Times};
use super::worker::Worker;

/// Moves the time that each thread is known to have waited for locks from the runtime's share to the locks'.
pub(super) fn correct(profile: &Profile, threads: &mut [Worker]) {
    // Totals have no times, so they say nothing about a part of the run.
    if profile.frame.window_ns.is_some() {
        return;
    }
    let mut measured: HashMap<TrackId, f64> = HashMap::default();
    for total in profile.openmp_totals.rows().filter(|total| total.kind.is_lock()) {
        *measured.entry(total.track).or_default() += total.time as f64;
    }
    for thread in threads {
        let Some(measured) = measured.get(&thread.track()) else { continue };
        let in_runtime = thread.times[TimeUse::Runtime];
        let missed_share = ((measured - thread.times[TimeUse::Lock]) / in_runtime.max(1.0)).clamp(0.0, 1.0);
        let shift = |times: &mut Times| {
            let missed = missed_share * times[TimeUse::Runtime];
            times[TimeUse::Runtime] -= missed;
            times[TimeUse::Lock] += missed;
        };
        shift(&mut thread.times);
        shift(&mut thread.on_cpu);
    }
}
