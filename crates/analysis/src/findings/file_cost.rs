//! What calls on files cost a job in wall time.

use std::collections::BTreeMap;

use super::cores::mean_count;
use super::run::Run;
use crate::files::CallsOnFile;

/// Threads make calls side by side, so a job loses their mean, or what its busiest caller does.
pub fn time_lost(run: &Run, of_job: &[&CallsOnFile]) -> f64 {
    let mut by_thread: BTreeMap<u64, f64> = BTreeMap::new();
    for (sample, amounts) in of_job.iter().flat_map(|calls| calls.shares()) {
        *by_thread.entry(sample.tid).or_default() += amounts.nanos;
    }
    let total: f64 = of_job.iter().map(|calls| calls.amounts.nanos).sum();
    if !run.matters(total) {
        return total;
    }
    let ranks = &run.profile.tracks.rank;
    let mut threads = run.ledger.working_threads();
    threads.retain(|thread| ranks[thread.track()] == ranks[of_job[0].track]);
    by_thread.into_values().fold(total / mean_count(&run.ledger, &threads), f64::max)
}
