//! Python threads had work to do, and queued for the interpreter's lock.

use std::collections::BTreeMap;

use perfloom_model::*;

use crate::findings::cores::Cores;
use crate::findings::finding::{Finding, Place};
use crate::findings::levels::Levels;
use crate::findings::run::{Run, format_time};
use crate::ledger::{TimeUse, Worker};
use crate::units::counted;

const ADVICE: &str = "Only one thread at a time runs Python code. Use processes in place of threads, as with \
    concurrent.futures.ProcessPoolExecutor; move the loop into NumPy or into Numba with nogil=True, which let go of \
    the lock; or use a free-threaded Python.";

pub fn check(run: &Run) -> Vec<Finding> {
    let mut processes: BTreeMap<Maybe<TrackId>, Vec<&Worker>> = BTreeMap::new();
    for thread in run.ledger.threads.iter().filter(|thread| thread.times[TimeUse::Gil] > 0.0) {
        processes.entry(run.profile.tracks.parent[thread.track()]).or_default().push(thread);
    }
    let findings = processes.values().filter_map(|threads| finding(run, threads));
    findings.max_by(|a, b| a.cost.total_cmp(&b.cost)).into_iter().collect()
}

/// The cost is what the threads of one process would gain if they ran side by side.
fn finding(run: &Run, threads: &[&Worker]) -> Option<Finding> {
    let sampling = run.ledger.sampling.as_ref()?;
    let waited: f64 = threads.iter().map(|thread| thread.times[TimeUse::Gil]).sum();
    if !run.matters(waited) {
        return None;
    }
    let tracks = || threads.iter().map(|thread| thread.track());
    let waiting = Levels::of(run, tracks(), |cost| sampling.time_use(cost) == TimeUse::Gil);
    let work_of = |track| Levels::of(run, [track], |cost| sampling.time_use(cost) == TimeUse::Work);
    let running = Levels::of(run, tracks(), |cost| sampling.time_use(cost) == TimeUse::Work);
    let busiest = tracks().map(work_of).reduce(|most, next| most.zip_with(&next, f64::max))?;

    // The busiest thread's work stays, so a helper that only wakes now and then has nothing to give.
    let movable = running.zip_with(&busiest, |all, most| (all - most) / all.max(1.0));
    let held_back = running.zip_with(&waiting, |running, waiting| waiting / (running.max(1.0) + waiting));
    let most_gain = run.cores.as_ref().map_or(f64::INFINITY, Cores::unused);
    let cost = movable.zip_with(&held_back, f64::min).total().min(most_gain);

    let worst = threads.iter().max_by(|a, b| a.times[TimeUse::Gil].total_cmp(&b.times[TimeUse::Gil]))?;
    // A main thread that only starts the others waits for the lock now and then too.
    let is_contender = |thread: &&&Worker| thread.times[TimeUse::Gil] >= worst.times[TimeUse::Gil] / 10.0;
    let contenders = threads.iter().filter(is_contender).count();
    let mut message = format!(
        "{}{} took turns, and waited {} in all for Python's global interpreter lock.",
        counted(contenders as u64, "thread"),
        run.on_rank(worst.track()),
        format_time(waited)
    );
    let context = run.main_function(tracks());
    if let Some((context, _)) = context {
        message += &format!(" It was mostly held in {}.", run.function(context));
    }
    let place = Place { track: Some(worst.track()), context, ..Place::default() };
    Some(Finding::new("gil", cost, place, message, ADVICE))
}
