//! Which threads are workers. The others are helpers, whose waiting costs the run nothing: launchers, sleeping pools,
//! and the threads that libraries keep for themselves.

use std::cell::LazyCell;

use foldhash::HashSet;
use perfloom_model::vocabulary::process;
use perfloom_model::*;

use super::accounts::{Evidence, Ledger};
use super::sampled::{Measure, Sampling};
use super::time_use::TimeUse;
use super::worker::{WORKER_SHARE, Worker};
use crate::processes::is_main_thread;

/// A thread that runs for this share of the busiest one's time is a worker, whatever it runs.
const HEAVY_SHARE: f64 = 0.2;

/// One that runs for this share is a worker if `SAME_WORK` of that is in the heavy threads' functions.
const LIGHT_SHARE: f64 = 0.02;
const SAME_WORK: f64 = 0.3;

/// A thread that runs for this share of its own life is a worker, however short that is.
const BUSY_SHARE: f64 = 0.5;

/// So is one that keeps a core for this share of the run, even if it only spins there.
const SPINNING_SHARE: f64 = 0.25;

/// A parent that runs for less of its life only starts its children and waits for them.
const LAUNCHER_SHARE: f64 = 0.05;

/// If all threads together run for less of the run, the job mostly waits, and CPU time does not show who does its work.
const WAITING_JOB_SHARE: f64 = 0.2;

/// The time that a thread did not spend waiting for work.
fn running(thread: &Worker) -> f64 {
    let idle = [TimeUse::Sleep, TimeUse::Runtime, TimeUse::Spin, TimeUse::EmptyQueue, TimeUse::FullQueue];
    thread.on_cpu.total() - idle.into_iter().map(|time_use| thread.on_cpu[time_use]).sum::<f64>()
}

/// The names of the functions in which `thread` worked, each with a part of its time.
fn work<'a>(
    profile: &'a Profile,
    sampling: &'a Sampling,
    thread: &Worker,
) -> impl Iterator<Item = (StrId, f64)> + use<'a> {
    let costs = sampling.costs(profile, thread.track());
    let work =
        costs.filter(|cost| cost.measure != Measure::Blocked && sampling.time_use(cost) == TimeUse::Work);
    work.filter_map(|cost| {
        Some((profile.scope_of(sampling.path_to(cost.context).users_frame?).name, cost.nanos))
    })
}

/// Whether a thread spent most of its life below a line of the user's own, where a library's helper never is.
fn waits_in_users_code(profile: &Profile, sampling: &Sampling, thread: &Worker) -> bool {
    let own_code = &sampling.own_code;
    let has_line = |context| {
        own_code.reaches_program(context)
            && own_code.place_of(profile, context).is_some_and(|place| place.line > 0)
    };
    let below_lines = sampling.costs(profile, thread.track()).filter(|cost| has_line(cost.context));
    below_lines.map(|cost| cost.nanos).sum::<f64>() >= thread.age() / 2.0
}

/// The tracks of the workers among one rank's `threads`. There is at least one.
fn workers_of_rank(ledger: &Ledger, threads: &[&Worker], callers: &HashSet<TrackId>) -> Vec<TrackId> {
    let (profile, length) = (ledger.profile, ledger.length as f64);
    let of_process = |thread: &Worker, key| {
        Some(profile.fact(profile.tracks.parent[thread.track()].get()?, key)?.as_f64()? as u64)
    };
    let parents: HashSet<u64> = threads.iter().filter_map(|it| of_process(it, process::PARENT)).collect();
    let is_parent =
        |thread: &Worker| of_process(thread, process::PID).is_some_and(|pid| parents.contains(&pid));
    let is_launcher = |thread: &Worker| is_parent(thread) && running(thread) < LAUNCHER_SHARE * thread.age();
    let most = threads.iter().map(|thread| running(thread)).fold(0.0, f64::max);
    let is_mostly_waiting = threads.iter().map(|it| running(it)).sum::<f64>() < WAITING_JOB_SHARE * length;
    let has_share = |thread: &Worker, share: f64| running(thread) > 0.0 && running(thread) >= share * most;

    let sampling = ledger.sampling.as_ref().filter(|_| ledger.evidence == Evidence::Samples);
    let heavy_functions = LazyCell::new(|| {
        let heavy = threads.iter().filter(|thread| has_share(thread, HEAVY_SHARE));
        let parts = heavy.flat_map(|thread| sampling.into_iter().flat_map(|it| work(profile, it, thread)));
        parts.map(|(function, _)| function).collect::<HashSet<StrId>>()
    });
    let has_part_in_work = |thread: &Worker| {
        let Some(sampling) = sampling else { return has_share(thread, WORKER_SHARE) };
        let does_the_same = || {
            let shared = work(profile, sampling, thread).filter(|(name, _)| heavy_functions.contains(name));
            shared.map(|(_, time)| time).sum::<f64>() >= SAME_WORK * running(thread)
        };
        let is_main = is_main_thread(profile, thread.track());
        has_share(thread, HEAVY_SHARE)
            || (is_main && has_share(thread, WORKER_SHARE))
            || (has_share(thread, LIGHT_SHARE) && does_the_same())
            || (running(thread) > 0.0 && running(thread) >= BUSY_SHARE * thread.age())
            || thread.on_cpu.total() >= SPINNING_SHARE * length
            || (is_mostly_waiting && (is_main || waits_in_users_code(profile, sampling, thread)))
    };
    let is_worker = |thread: &&&Worker| {
        callers.contains(&thread.track()) || (!is_launcher(thread) && has_part_in_work(thread))
    };
    let mut workers: Vec<TrackId> = threads.iter().filter(is_worker).map(|thread| thread.track()).collect();
    if workers.is_empty() {
        workers.extend(threads.iter().max_by(|a, b| running(a).total_cmp(&running(b))).map(|it| it.track()));
    }
    workers
}

pub(super) fn assign(ledger: &mut Ledger) {
    let lanes = ledger.mpi.iter().flat_map(|mpi| mpi.graph.calling_lanes(ledger.profile));
    let callers: HashSet<TrackId> = lanes.map(|lane| lane.track).collect();
    let ranks = ledger.by_rank(ledger.threads.iter().collect());
    let workers: HashSet<TrackId> =
        ranks.values().flat_map(|threads| workers_of_rank(ledger, threads, &callers)).collect();
    ledger.threads.iter_mut().for_each(|thread| thread.is_helper = !workers.contains(&thread.track()));
}
