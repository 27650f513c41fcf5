//! No thread made progress until the input ended, and the program's threads were waiting for each other.
//!
//! A job that is killed while it sleeps, or while it waits for a terminal or the network, did not hang.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::meaning::code::{is_users_code, lacks_symbol};
use perfloom_model::meaning::runtimes::is_unnamed_jit_code;
use perfloom_model::vocabulary::{HIDDEN_WAITS, fact, thread};
use perfloom_model::*;

use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::run::{Run, short_name};
use crate::last_places::{last_line, seen_lately};
use crate::ledger::{Sampling, TimeUse, TimedCost, Worker};
use crate::processes::{is_main_thread, placed_fact};
use crate::resources::{self, Job};
use crate::units::counted;

/// A run that is ended within this time of its last progress may just have been in a long wait.
const LEAST_STILLNESS: Nanos = 1_000_000_000;

/// After this long, a hang is reported however long the job had run before.
const DANGEROUS_STILLNESS: Nanos = 60_000_000_000;

/// What threads do in this last stretch may be their answer to the signal that ends them.
const TEARDOWN: Nanos = 300_000_000;

/// Timers and heartbeats take up to this share of a core.
const IDLE_SHARE: f64 = 0.03;

const PLACES_LISTED: usize = 4;

const ADVICE: &str = "Take locks in the same order everywhere, and release them on every path. Look for a producer \
    that died or never sends its last item, and for a pipe that nobody reads. `perfloom stacks` \
    shows the whole stacks.";
const FITTED: Fitted = &[(
    Setting::Python,
    "Take locks in the same order everywhere, and release them with `with`. Look for a producer that \
        died or never sends its last item, and for a pipe that nobody reads: use communicate() in place \
        of wait(). Start processes with spawn if there are threads. `perfloom stacks` shows the whole \
        stacks.",
)];

/// Why a thread does not go on. The most telling comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Lock,
    /// It waits on a pipe whose other end the job has.
    Pipe,
    /// It waits for another thread or for a child, without a time limit.
    Signal,
    /// It is in MPI or in a pool, and so waits for whoever is stuck.
    Team,
    /// A timer, or something outside the job, may yet wake it.
    Outside,
}

/// Where a thread stayed until the end.
struct Stay<'a> {
    thread: &'a Worker,
    cost: TimedCost,
    time: Range<Nanos>,
    reason: Reason,
    /// Whether the thread is the program's own, and no library's helper.
    is_programs: bool,
}

fn reason(run: &Run, sampling: &Sampling, track: TrackId, cost: &TimedCost, time: &Range<Nanos>) -> Reason {
    let profile = run.profile;
    let has = |key| profile.fact(track, key).is_some();
    let is_endless = placed_fact(profile, track, thread::ENDLESS_WAIT).is_some_and(|at| at >= time.start);
    // Python's own locks have no frame, so the C library seems to be called from the user's line.
    let is_called_by_user = || {
        let mut scopes = profile.context_lineage(cost.context).map(|context| profile.scope_of(context));
        let caller = scopes.find(|scope| scope.code == CodeKind::INTERPRETED);
        let own_frame = sampling.path_to(cost.context).own_frame;
        caller.is_some_and(|caller| is_users_code(profile, caller))
            && own_frame.is_some_and(|frame| profile.scope_of(frame).code == CodeKind::INTERPRETED)
    };
    match sampling.time_use(cost) {
        TimeUse::Lock => Reason::Lock,
        TimeUse::EmptyQueue if has(thread::WAITED_FOR_WRITER) => Reason::Pipe,
        TimeUse::FullQueue if has(thread::WAITED_FOR_READER) => Reason::Pipe,
        TimeUse::Mpi | TimeUse::MpiSetup | TimeUse::Runtime | TimeUse::Spin => Reason::Team,
        // The thread that holds the interpreter's lock is the one to look at.
        TimeUse::Gil => Reason::Signal,
        TimeUse::Sleep if is_endless && is_called_by_user() => Reason::Lock,
        _ if is_endless => Reason::Signal,
        _ => Reason::Outside,
    }
}

/// `None` if the thread had ended by `end`, or was at work.
fn stay<'a>(run: &Run, sampling: &Sampling, job: &Job, thread: &'a Worker, end: Nanos) -> Option<Stay<'a>> {
    let (profile, track) = (run.profile, thread.track());
    let mut last: Option<(TimedCost, Range<Nanos>)> = None;
    let samples = sampling.samples(profile, track).take_while(|&(time, _)| time <= end - TEARDOWN);
    // A wait that wakes now and then to look again is still the same wait.
    for (time, cost) in samples.filter(|(_, cost)| sampling.time_use(cost) != TimeUse::Work) {
        let interval = cost.interval(time);
        let site = |cost: &TimedCost| match sampling.time_use(cost) {
            // One function may first wait for a lock and then sleep, which only the whole stack tells apart.
            TimeUse::Sleep => (Some(cost.context), TimeUse::Sleep),
            time_use => (sampling.path_to(cost.context).own_frame, time_use),
        };
        let start =
            last.filter(|(before, _)| site(before) == site(&cost)).map_or(interval.start, |it| it.1.start);
        last = Some((cost, start..interval.end));
    }
    let (cost, time) = last.filter(|(_, time)| seen_lately(job, time, end - TEARDOWN))?;
    let program = profile.fact(track, thread::PROGRAM).and_then(Value::as_text);
    let is_own = |scope: Scope| match scope.code {
        CodeKind::NATIVE => Some(&profile.strings[scope.module]) == program,
        _ => is_users_code(profile, scope),
    };
    let has_own_frame =
        profile.context_lineage(cost.context).any(|context| is_own(profile.scope_of(context)));
    let reason = reason(run, sampling, track, &cost, &time);
    Some(Stay { thread, cost, time, reason, is_programs: has_own_frame || is_main_thread(profile, track) })
}

/// The threads that wait for each other, if nothing else is likely to wake them.
fn stuck<'a, 'b>(stays: &'b [Stay<'a>], end: Nanos) -> Vec<&'b Stay<'a>> {
    let is_stuck = |stay: &&Stay| stay.reason <= Reason::Signal && end - stay.time.start >= LEAST_STILLNESS;
    let stuck: Vec<&Stay> = stays.iter().filter(|stay| stay.is_programs).filter(is_stuck).collect();
    let wakeable = || stays.iter().filter(|stay| stay.reason == Reason::Outside);
    let is_hang = wakeable().next().is_none()
        || (stuck.len() >= 2 && wakeable().all(|stay| !stay.is_programs))
        || stuck.iter().filter(|stay| stay.reason == Reason::Lock).count() >= 2;
    if is_hang { stuck } else { Vec::new() }
}

/// Ranks that are stuck in MPI have their own rule, which knows their calls.
pub fn check(run: &Run) -> Vec<Finding> {
    if run.explained_by(&["hang"]) > 0.0 { Vec::new() } else { finding(run).into_iter().collect() }
}

fn finding(run: &Run) -> Option<Finding> {
    let (profile, sampling) = (run.profile, run.ledger.sampling.as_ref()?);
    let has_succeeded = |job: &Job| job.number(fact::EXIT_CODE) == Some(0.0);
    let are_waits_hidden = profile.health.kind.iter().any(|&kind| &profile.strings[kind] == HIDDEN_WAITS);
    if run.ledger.jobs.iter().all(has_succeeded) || are_waits_hidden || profile.frame.window_ns.is_some() {
        return None;
    }
    let end = run.ledger.jobs.iter().filter_map(Job::end).max()?;
    let job_of = |thread: &Worker| {
        let track = resources::job_of(profile, thread.track())?;
        run.ledger.jobs.get(run.ledger.jobs.binary_search_by_key(&track, |job| job.track).ok()?)
    };
    let stays: Vec<Stay> = run
        .ledger
        .threads
        .iter()
        .filter_map(|thread| stay(run, sampling, job_of(thread)?, thread, end))
        .collect();
    let stuck = stuck(&stays, end);
    let since = last_progress(run, sampling, stuck.iter().map(|stay| stay.time.start).max()?..end - TEARDOWN);
    let stillness = end - since;
    if stillness < LEAST_STILLNESS {
        return None;
    }

    let mut places: BTreeMap<(Reason, String), Vec<&Stay>> = BTreeMap::new();
    // A library's thread that is stuck on a pipe is often the cause, as the one that feeds a Python queue.
    let feeders =
        stays.iter().filter(|stay| !stay.is_programs && sampling.time_use(&stay.cost) == TimeUse::FullQueue);
    for stay in stuck.into_iter().chain(feeders) {
        places.entry((stay.reason, place_words(run, sampling, stay))).or_default().push(stay);
    }
    let mut places = Vec::from_iter(places);
    places.sort_by_key(|((reason, _), stays)| (*reason, Reverse(stays.len()), stays[0].thread.track()));
    let mut message = format!("No thread made progress in the last {}.", run.share(stillness as f64));
    for ((_, words), stays) in places.iter().take(PLACES_LISTED) {
        let who = match stays[..] {
            [only] => run.title(only.thread),
            _ => counted(stays.len() as u64, "thread"),
        };
        message += &format!(" {who} waited {words}.");
    }
    if places.len() > PLACES_LISTED {
        message +=
            &format!(" Others waited in {}.", counted((places.len() - PLACES_LISTED) as u64, "more place"));
    }
    let Stay { thread, cost, .. } = places[0].1[0];
    let context = Some((cost.context, cost.metric));
    let place = Place { track: Some(thread.track()), context, ..Place::default() }.during(since..end);
    let finding = Finding::new("hang", stillness as f64, place, message, ADVICE).fitted(FITTED);
    Some(Finding { is_danger: stillness >= DANGEROUS_STILLNESS, ..finding })
}

/// The time within `window` after which all threads together did next to no work.
fn last_progress(run: &Run, sampling: &Sampling, window: Range<Nanos>) -> Nanos {
    let samples = run.ledger.threads.iter().flat_map(|thread| sampling.samples(run.profile, thread.track()));
    let is_work = |cost: &TimedCost| sampling.time_use(cost) == TimeUse::Work;
    let mut work: Vec<(Nanos, TimedCost)> =
        samples.filter(|(at, cost)| window.contains(at) && is_work(cost)).collect();
    work.sort_by_key(|&(time, _)| Reverse(time));
    // Going back in time, the credit for idling is bounded, so that a long hang does not excuse the work before it.
    let most_credit = IDLE_SHARE * LEAST_STILLNESS as f64;
    let (mut credit, mut later, mut burst_end) = (most_credit, window.end, window.end);
    for (time, cost) in work {
        credit += IDLE_SHARE * (std::mem::replace(&mut later, time) - time) as f64;
        if credit >= most_credit {
            (credit, burst_end) = (most_credit, time);
        }
        credit -= cost.nanos;
        if credit < 0.0 {
            return burst_end;
        }
    }
    window.start
}

/// Words what a thread waits for and where, as in `for a lock in writer at job.py:12`.
fn place_words(run: &Run, sampling: &Sampling, stay: &Stay) -> String {
    let profile = run.profile;
    let what = match (stay.reason, sampling.time_use(&stay.cost)) {
        (Reason::Lock, _) => "for a lock",
        (_, TimeUse::EmptyQueue) => "for input from a pipe or a queue",
        (_, TimeUse::FullQueue) => "for room in a pipe or a queue",
        (_, TimeUse::Gil) => "for Python's global interpreter lock",
        _ => "for another thread or process",
    };
    let has_name = |&frame: &ContextId| {
        let scope = profile.scope_of(frame);
        !lacks_symbol(profile, scope) && !is_unnamed_jit_code(profile, scope)
    };
    let Some(frame) = sampling.path_to(stay.cost.context).users_frame.filter(has_name) else {
        return what.to_owned();
    };
    let function = short_name(&profile.scope_title(profile.contexts.scope[frame]));
    match last_line(profile, stay.cost.context, frame) {
        line if line.is_empty() => format!("{what} in {function}"),
        line => format!("{what} in {function} at {}", short_name(&line)),
    }
}
