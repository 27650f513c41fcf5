//! The time in MPI calls, where those were measured. It is exact, and only it tells a wait from a transfer.

use std::collections::BTreeMap;

use perfloom_model::*;

use super::activities::{MPI, OUTSIDE_MPI, UNSEEN};
use super::time_use::TimeUse;
use super::worker::Worker;
use crate::mpi::MpiRun;

/// The time in one rank's calls, apart from those on files.
#[derive(Clone, Copy, Default)]
struct CallTime {
    all: f64,
    /// Starting and ending MPI is a part of this.
    waiting: f64,
    setup: f64,
}

pub(super) fn correct(profile: &Profile, mpi: &MpiRun, threads: &mut [Worker]) {
    let activity_of = |call: SpanId| profile.labels.activity[profile.spans.label[call]];
    let mut of_ranks: BTreeMap<Maybe<Rank>, CallTime> = BTreeMap::new();
    for site in &mpi.communication.sites {
        let label = site.sums.first_span.map(|call| profile.labels.get(profile.spans.label[call]));
        if label.is_some_and(|label| label.activity == Activity::IO) {
            continue;
        }
        let (sums, time) = (site.sums, of_ranks.entry(site.rank).or_default());
        time.all += sums.total as f64;
        time.waiting += sums.wait as f64 + sums.setup as f64;
        if label.is_some_and(|label| label.mechanism == Mechanism::SETUP) {
            time.setup += sums.total as f64;
        }
    }

    // The exact totals are those of ranks. Several threads that call share them as they share the calls that were kept.
    let mut kept_on_rank: BTreeMap<Maybe<Rank>, f64> = BTreeMap::new();
    let mut kept = Vec::new();
    for lane in mpi.graph.calling_lanes(profile) {
        let stops = mpi.graph.stops[lane.stops.clone()].iter();
        let calls =
            stops.filter(|stop| stop.call.get().is_some_and(|call| activity_of(call) != Activity::IO));
        let time: f64 = calls.map(|stop| (stop.end - stop.start) as f64).sum();
        *kept_on_rank.entry(profile.tracks.rank[lane.track]).or_default() += time;
        kept.push((lane.track, time));
    }
    for (track, time) in kept.into_iter().filter(|&(_, time)| time > 0.0) {
        let rank = profile.tracks.rank[track];
        let Ok(at) = threads.binary_search_by_key(&track, Worker::track) else { continue };
        let Some(of_rank) = of_ranks.get(&rank).filter(|it| it.all > 0.0) else { continue };
        apply(&mut threads[at], of_rank, of_rank.all * time / kept_on_rank[&rank]);
    }
}

/// `in_calls` is the thread's own part of its rank's time.
fn apply(thread: &mut Worker, of_rank: &CallTime, in_calls: f64) {
    let Worker { activities, times, .. } = thread;
    let all_time = activities.total();
    // A thread may have queued for a core within a call, which is not communication. Its samples say how much did.
    let least = in_calls - activities[Activity::QUEUED];
    let sampled = activities.sum_of(&MPI);
    activities[Activity::UNKNOWN] -= (least - sampled).min(activities[Activity::UNKNOWN]).max(0.0);
    let seen = all_time - activities.sum_of(&UNSEEN);
    let in_mpi = sampled.min(in_calls).max(least).min(seen);
    activities[Activity::MPI_WAIT] = in_mpi * (of_rank.waiting / of_rank.all).min(1.0);
    activities[Activity::MPI_TRANSFER] = in_mpi - activities[Activity::MPI_WAIT];
    activities.resize(&OUTSIDE_MPI, seen - in_mpi);

    let (all, before) = (times.total(), times[TimeUse::Mpi] + times[TimeUse::MpiSetup]);
    let after = before
        .min(in_calls)
        .max(in_calls - (thread.lifetime.end - thread.lifetime.start) as f64 + all)
        .min(all);
    if all > before {
        *times = times.scaled((all - after) / (all - before));
    } else {
        times[TimeUse::Work] = all - after;
    }
    times[TimeUse::MpiSetup] = after * of_rank.setup / of_rank.all;
    times[TimeUse::Mpi] = after - times[TimeUse::MpiSetup];
}
