//! Workers waited for I/O or for locks.

use crate::findings::cores::mean_count;
use crate::findings::file_cost::time_lost;
use crate::findings::file_use::are_small;
use crate::findings::file_words::SlowestFile;
use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::run::{Run, format_time, short_name};
use crate::ledger::{TimeUse, Worker};
use crate::openmp::{Ranks, wait_sites};
use crate::units::counted;

const IO_ADVICE: &str = "Read and write in larger pieces, sync less often, overlap I/O with work, or use a faster file \
    system such as the node's own disk.";
const LOCK_ADVICE: &str = "Do less while holding the lock, split it into several, or give each thread data of its own and \
    combine them at the end.";
const LOCK_FITTED: Fitted = &[(
    Setting::OpenMp,
    "Move the work out of the critical section, and let each thread keep a result of its own, as a \
        reduction clause does. For one number, `omp atomic` is cheaper.",
)];

/// One thing that threads wait for, with the words of its finding.
struct WaitKind {
    rule: &'static str,
    time_use: TimeUse,
    noun: &'static str,
    advice: &'static str,
    fitted: Fitted,
}

const WAIT_KINDS: [WaitKind; 2] = [
    WaitKind { rule: "blocked-on-io", time_use: TimeUse::Io, noun: "I/O", advice: IO_ADVICE, fitted: &[] },
    WaitKind {
        rule: "blocked-on-locks",
        time_use: TimeUse::Lock,
        noun: "locks",
        advice: LOCK_ADVICE,
        fitted: LOCK_FITTED,
    },
];

pub fn check(run: &Run) -> Vec<Finding> {
    let threads = run.ledger.working_threads();
    WAIT_KINDS.into_iter().filter_map(|kind| finding(run, &threads, kind)).collect()
}

fn finding(run: &Run, threads: &[&Worker], kind: WaitKind) -> Option<Finding> {
    let WaitKind { rule, time_use, noun, advice, fitted } = kind;
    let waiting: Vec<&Worker> =
        threads.iter().copied().filter(|thread| thread.times[time_use] > 0.0).collect();
    let worst = waiting.iter().max_by(|a, b| a.times[time_use].total_cmp(&b.times[time_use]))?;
    let total: f64 = waiting.iter().map(|thread| thread.times[time_use]).sum();

    // Threads wait side by side, so their total is divided by the mean number of threads that were alive.
    let mean_thread_count = mean_count(&run.ledger, threads);
    let unexplained = if time_use == TimeUse::Io { total.min(time_beyond_small_calls(run)) } else { total };
    // A wait costs nothing while other threads keep every core busy.
    let most_gain = run.cores.as_ref().map_or(f64::INFINITY, |cores| cores.unused());
    let in_calls = (time_use == TimeUse::Io).then(|| time_in_waiting_calls(run, worst)).flatten();
    let cost = (unexplained / mean_thread_count).max(in_calls.unwrap_or(0.0)).min(most_gain)
        - run.explained_by(&["hang"]);

    let sites = run.ledger.sites(worst, time_use);
    let mut message =
        format!("{} waited {} for {noun}", counted(waiting.len() as u64, "thread"), format_time(total));
    if let Some(site) = sites.first() {
        message += &format!(
            ". {} waited longest: {} in {}",
            run.title(worst),
            format_time(site.time),
            short_name(&site.name)
        );
    }
    if time_use == TimeUse::Lock {
        message += &costliest_openmp_lock(run, total).unwrap_or_default();
    } else if run.matters(cost) {
        if let Some(time) = in_calls.filter(|&time| time > worst.times[time_use] * 1.1) {
            message +=
                &format!(". With their time in the kernel, the calls on files took {}", format_time(time));
        }
        message += &slowest_file(run, worst).unwrap_or_default();
    }
    Some(
        Finding::new(rule, cost, Place::at(worst.track(), sites.first()), message + ".", advice)
            .fitted(fitted),
    )
}

/// A call that waits for a disk also has the kernel work for it, often for longer. So this gives the whole time of
/// the calls on the rank of `thread`, unless they hardly wait at all, as when they only copy from the cache.
fn time_in_waiting_calls(run: &Run, thread: &Worker) -> Option<f64> {
    let (ranks, has_small_io) = (&run.profile.tracks.rank, run.explained_by(&["small-io"]) > 0.0);
    let of_rank = run.files().calls.iter().filter(|calls| ranks[calls.track] == ranks[thread.track()]);
    let time = time_lost(run, &Vec::from_iter(of_rank.filter(|calls| !(has_small_io && are_small(calls)))));
    (thread.times[TimeUse::Io] >= time / 10.0).then_some(time)
}

/// The measured time in calls on files that `small-io` has not explained.
fn time_beyond_small_calls(run: &Run) -> f64 {
    if run.explained_by(&["small-io"]) == 0.0 {
        return f64::INFINITY;
    }
    run.files().calls.iter().filter(|calls| !are_small(calls)).map(|calls| calls.amounts.nanos).sum()
}

/// Names the file that took longest on the rank of `thread`, if that is a good part of its wait.
fn slowest_file(run: &Run, thread: &Worker) -> Option<String> {
    let ranks = &run.profile.tracks.rank;
    let of_rank = run.files().calls.iter().filter(|calls| ranks[calls.track] == ranks[thread.track()]);
    let slowest = SlowestFile::of(run, &Vec::from_iter(of_rank))?;
    (slowest.nanos >= thread.times[TimeUse::Io] / 10.0)
        .then(|| format!(". The most time went to {}", slowest.words))
}

/// Names the OpenMP construct with the longest measured wait, if that is a good part of `total`.
fn costliest_openmp_lock(run: &Run, total: f64) -> Option<String> {
    let site = wait_sites(run.profile, Ranks::Together).into_iter().find(|site| site.kind.is_lock())?;
    let place = short_name(&site.place.title(run.profile));
    let is_notable = site.time as f64 >= total / 4.0 && run.profile.frame.window_ns.is_none();
    is_notable.then(|| format!(". OpenMP's longest wait was at the `{}` in {place}", site.kind.name()))
}
