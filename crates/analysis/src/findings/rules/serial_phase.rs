//! A parallel program did part of its work on one thread.
//!
//! A thread that is left behind in the parallel part is imbalance. A serial phase is the main thread
//! turning to something else.

use std::collections::BTreeMap;

use foldhash::HashSet;
use perfloom_model::vocabulary::entry;
use perfloom_model::*;

use crate::findings::cores::{Cores, Slice};
use crate::findings::run::Run;
use crate::findings::{Finding, LEAST_SHARE, Place};
use crate::work::{Activity, Measure, Sampling, Worker, working};

/// A thread went on with the same thing if its call paths alone and in company overlap this much.
const SAME_WORK: f64 = 0.3;

const ADVICE: &str = "Share this work among the threads, or overlap it with the parallel part. More cores cannot make \
    the run shorter than this phase.";

/// Work that one thread did alone, in a program that otherwise runs `width` at once.
pub struct Serial {
    pub thread: Option<TrackId>,
    pub time: f64,
    width: f64,
    context: Option<(ContextId, MetricId)>,
    longest: Option<(Nanos, Nanos)>,
}

/// Time by the program's own innermost frame.
type Paths = BTreeMap<Option<ContextId>, f64>;

fn costliest(paths: &Paths, sampling: &Sampling) -> Option<(ContextId, MetricId)> {
    let (&context, _) = paths.iter().max_by(|a, b| a.1.total_cmp(b.1).then(b.0.cmp(a.0)))?;
    Some((context?, sampling.metrics[0].0))
}

/// OpenMP's regions say exactly what is serial, however short each phase is.
fn outside_regions(run: &Run, sampling: &Sampling) -> Option<Serial> {
    let mut processes: BTreeMap<Maybe<TrackId>, Vec<(TrackId, f64, Paths)>> = BTreeMap::new();
    for thread in working(&run.work.threads) {
        let (mut inside, mut outside) = (0.0, Paths::default());
        let costs = sampling.costs(run.profile, thread.track());
        for (_, _, context, time) in costs.filter(|cost| sampling.activity(cost.2, cost.1) == Activity::Work)
        {
            let reading = sampling.reading(context);
            *if reading.is_in_region { &mut inside } else { outside.entry(reading.own).or_default() } += time;
        }
        processes.entry(run.profile.tracks.parent[thread.track()]).or_default().push((
            thread.track(),
            inside,
            outside,
        ));
    }
    let of_process = |mut team: Vec<(TrackId, f64, Paths)>| {
        team.retain(|&(_, inside, _)| inside > 0.0);
        let times = team.iter().map(|(thread, _, outside)| (outside.values().sum::<f64>(), *thread, outside));
        let (time, thread, outside) = times.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| team.len() > 1)?;
        let (width, context) = (team.len() as f64, costliest(outside, sampling));
        Some(Serial { thread: Some(thread), time, width, context, longest: None })
    };
    // What only some ranks do alone is imbalance between ranks.
    processes.into_values().filter_map(of_process).min_by(|a, b| a.time.total_cmp(&b.time))
}

fn is_lone(slice: &Slice) -> bool {
    slice.cores >= 2.0 && (0.5..1.3).contains(&slice.occupied())
}

fn is_parallel(slice: &Slice) -> bool {
    slice.busy().min(slice.cores) >= 1.5
}

/// Otherwise the use of cores shows it, for phases longer than a slice.
fn in_lone_slices(run: &Run, cores: &Cores) -> Option<Serial> {
    let over = |test: fn(&Slice) -> bool, figure: fn(&Slice) -> f64| {
        cores.total(&cores.all, |slice| if test(slice) { figure(slice) } else { 0.0 })
    };
    let parallel = Some(over(is_parallel, |_| 1.0)).filter(|&time| time >= LEAST_SHARE * run.length())?;
    let mut serial = Serial {
        thread: None,
        time: over(is_lone, |slice| slice.busy().min(1.0)),
        width: over(is_parallel, |slice| slice.busy().min(slice.cores)) / parallel,
        context: None,
        longest: Some(cores.longest(&cores.all, is_lone)),
    };
    let Some(sampling) = &run.work.sampling else { return Some(serial) };
    let paths = |thread: &Worker, test: fn(&Slice) -> bool| {
        let mut paths = Paths::default();
        for (time, measure, context, cost) in sampling.samples(run.profile, thread.track()) {
            if measure != Measure::Blocked
                && sampling.activity(context, measure) == Activity::Work
                && test(cores.slice_at(time))
            {
                *paths.entry(sampling.reading(context).own).or_default() += cost;
            }
        }
        (paths.values().sum::<f64>(), paths)
    };
    let lone = run.work.threads.iter().map(|thread| (thread, paths(thread, is_lone)));
    let (thread, (time, alone)) = lone.max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
    // On a busy machine a thread gets only part of a core, in company as it does alone.
    let (in_company, expected) = (paths(thread, is_parallel).1, parallel * time / serial.time);
    let same = |(path, cost): (&Option<ContextId>, &f64)| {
        (cost / time).min(in_company.get(path).unwrap_or(&0.0) / expected)
    };
    (serial.thread, serial.context) = (Some(thread.track()), costliest(&alone, sampling));
    let is_apart = serial.context.is_some_and(|(context, _)| is_outside_team(run, sampling, context));
    (is_apart && alone.iter().map(same).sum::<f64>() < SAME_WORK).then_some(serial)
}

/// Whether `context` is on a main thread, and not within a function in which other threads start.
fn is_outside_team(run: &Run, sampling: &Sampling, context: ContextId) -> bool {
    let profile = run.profile;
    let name = |context| profile.scope_of(context).name;
    let entries: Vec<ContextId> =
        profile.contexts.ids().filter(|&id| profile.contexts.parent[id].get().is_none()).collect();
    // Contexts are in preorder, so each lies below the last entry that is not after it.
    let is_below = |context, entry| {
        let earlier = &entries[..entries.partition_point(|&root| root <= context)];
        earlier.last().is_some_and(|&root| &profile.strings[name(root)] == entry)
    };
    let is_start = |&frame: &ContextId| {
        sampling.reading(frame).own == Some(frame)
            && sampling.caller(profile, frame).is_none()
            && is_below(frame, entry::OTHER_THREAD)
    };
    let starts: HashSet<StrId> =
        profile.contexts.ids().filter(is_start).map(name).filter(|&name| name != StrId::EMPTY).collect();
    is_below(context, entry::MAIN_THREAD)
        && !profile.context_lineage(context).any(|above| starts.contains(&name(above)))
}

pub fn serial(run: &Run) -> Option<Serial> {
    let in_openmp = run.work.sampling.as_ref().and_then(|sampling| outside_regions(run, sampling));
    in_openmp.or_else(|| in_lone_slices(run, run.cores.as_ref().filter(|_| run.jobs.len() == 1)?))
}

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(serial) = serial(run) else { return Vec::new() };
    let mut message = format!(
        "For {} one thread worked alone, while the rest of the run kept {:.1} busy",
        run.share(serial.time),
        serial.width
    );
    if let Some((context, _)) = serial.context {
        message += &format!(". It was mostly in {}", run.function(context));
    }
    let place = Place { track: serial.thread, span: None, context: serial.context, time: serial.longest };
    vec![Finding::new("serial-phase", serial.time * (1.0 - 1.0 / serial.width), place, message + ".", ADVICE)]
}
