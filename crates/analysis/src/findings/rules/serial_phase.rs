//! A parallel program did part of its work on one thread.
//!
//! A thread that is left behind in the parallel part is imbalance. A serial phase is the main thread
//! turning to something else.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashSet;
use perfloom_model::meaning::entries::EntryKind;
use perfloom_model::*;

use crate::findings::cores::{Cores, Slice};
use crate::findings::finding::{Finding, Fitted, LEAST_SHARE, Place, Setting};
use crate::findings::run::{Run, short_name};
use crate::ledger::{Evidence, Measure, Sampling, TimeUse, Worker};
use crate::running::placed_interval;

/// A thread went on with the same thing if its call paths alone and in company overlap this much.
const SAME_WORK: f64 = 0.3;

const ADVICE: &str = "Share this work among the workers, or overlap it with the parallel part. More cores cannot make \
    the run shorter than this phase.";
const FITTED: Fitted = &[
    (
        Setting::OpenMp,
        "Put this work into a parallel region too, or overlap it with one as a task. More threads cannot \
        make the run shorter than this phase.",
    ),
    (
        Setting::Python,
        "Move this work into the function that the pool runs, or hand out the first pieces while the rest \
        are prepared. More workers cannot make the run shorter than this phase.",
    ),
    (
        Setting::Processes,
        "Start this process earlier, so that it runs beside the others, or split its work among several. More cores \
        cannot make the run shorter than it is.",
    ),
];

/// Work that one thread did alone, in a program that otherwise runs `parallelism` threads at once.
pub struct Serial {
    pub thread: Option<TrackId>,
    pub time: f64,
    parallelism: f64,
    context: Option<(ContextId, MetricId)>,
    span: Option<SpanId>,
    longest_phase: Option<Range<Nanos>>,
}

/// Time by the user's own innermost frame.
type Paths = BTreeMap<Option<ContextId>, f64>;

/// What one thread did outside parallel regions, or in some slices of the run.
struct ThreadWork {
    thread: TrackId,
    time: f64,
    paths: Paths,
}

fn costliest(paths: &Paths, sampling: &Sampling) -> Option<(ContextId, MetricId)> {
    let (&context, _) =
        paths.iter().max_by(|(a, a_time), (b, b_time)| a_time.total_cmp(b_time).then(b.cmp(a)))?;
    Some((context?, sampling.metrics[0].id))
}

/// OpenMP's regions say exactly what is serial, however short each phase is.
fn outside_regions(run: &Run, sampling: &Sampling) -> Option<Serial> {
    let mut processes: BTreeMap<Maybe<TrackId>, Vec<ThreadWork>> = BTreeMap::new();
    for thread in run.ledger.working_threads().into_iter().map(Worker::track) {
        let mut time_in_regions = 0.0;
        let mut paths = Paths::default();
        let costs = sampling.costs(run.profile, thread);
        for cost in costs.filter(|cost| sampling.time_use(cost) == TimeUse::Work) {
            let path = sampling.path_to(cost.context);
            if path.is_in_parallel_region {
                time_in_regions += cost.nanos;
            } else if !path.is_importing {
                *paths.entry(path.users_frame).or_default() += cost.nanos;
            }
        }
        if time_in_regions > 0.0 {
            let work = ThreadWork { thread, time: paths.values().sum(), paths };
            processes.entry(run.profile.tracks.parent[thread]).or_default().push(work);
        }
    }
    let of_process = |team: Vec<ThreadWork>| {
        if team.len() < 2 {
            return None;
        }
        let most = team.iter().max_by(|a, b| a.time.total_cmp(&b.time))?;
        let parallelism = team.len() as f64;
        let context = costliest(&most.paths, sampling);
        Some(Serial {
            thread: Some(most.thread),
            time: most.time,
            parallelism,
            context,
            span: None,
            longest_phase: None,
        })
    };
    // What only some ranks do alone is imbalance between ranks.
    processes.into_values().filter_map(of_process).min_by(|a, b| a.time.total_cmp(&b.time))
}

fn is_serial(slice: &Slice) -> bool {
    slice.cores >= 2.0 && (0.5..1.3).contains(&slice.occupied())
}

fn is_parallel(slice: &Slice) -> bool {
    slice.busy().min(slice.cores) >= 1.5
}

/// Without OpenMP's regions, the use of cores shows those serial phases that are longer than a slice.
fn in_serial_slices(run: &Run, cores: &Cores) -> Option<Serial> {
    let integral = |test: fn(&Slice) -> bool, figure: fn(&Slice) -> f64| {
        cores.total(&cores.slices, |slice| if test(slice) { figure(slice) } else { 0.0 })
    };
    let parallel_time = integral(is_parallel, |_| 1.0);
    let has_parallel_part = parallel_time >= LEAST_SHARE * run.length();
    if !has_parallel_part {
        return None;
    }
    let mut serial = Serial {
        thread: None,
        time: integral(is_serial, |slice| slice.busy().min(1.0)),
        parallelism: integral(is_parallel, |slice| slice.busy().min(slice.cores)) / parallel_time,
        context: None,
        span: None,
        longest_phase: Some(cores.longest(&cores.slices, is_serial)),
    };
    let Some(sampling) = &run.ledger.sampling else { return Some(serial) };
    let work_in = |thread: TrackId, test: fn(&Slice) -> bool| {
        let mut paths = Paths::default();
        let samples = sampling.samples(run.profile, thread);
        for (time, cost) in samples.filter(|(_, cost)| !sampling.path_to(cost.context).is_importing) {
            if cost.measure != Measure::Blocked
                && sampling.time_use(&cost) == TimeUse::Work
                && test(cores.slice_at(time))
            {
                *paths.entry(sampling.path_to(cost.context).users_frame).or_default() += cost.nanos;
            }
        }
        ThreadWork { thread, time: paths.values().sum(), paths }
    };
    let serial_work = run.ledger.threads.iter().map(|thread| work_in(thread.track(), is_serial));
    let alone = serial_work.max_by(|a, b| a.time.total_cmp(&b.time))?;
    let in_company = work_in(alone.thread, is_parallel);
    // No pool can share Python's imports, which have a rule of their own.
    let samples =
        sampling.samples(run.profile, alone.thread).filter(|&(time, _)| is_serial(cores.slice_at(time)));
    let imports = samples.filter(|(_, cost)| sampling.path_to(cost.context).is_importing);
    serial.time -= imports.map(|(_, cost)| cost.nanos).sum::<f64>();
    // On a busy machine a thread gets only part of a core, in company as it does alone.
    let expected_in_company = parallel_time * alone.time / serial.time;
    let shared_part = |(path, time_alone): (&Option<ContextId>, &f64)| {
        let time_in_company = in_company.paths.get(path).unwrap_or(&0.0);
        (time_alone / alone.time).min(time_in_company / expected_in_company)
    };
    let overlap: f64 = alone.paths.iter().map(shared_part).sum();
    serial.thread = Some(alone.thread);
    serial.context = costliest(&alone.paths, sampling);
    let is_apart = serial.context.is_some_and(|(context, _)| is_outside_team(run, sampling, context));
    (is_apart && overlap < SAME_WORK).then_some(serial)
}

/// Whether `context` is on a main thread, and not within a function in which other threads start.
fn is_outside_team(run: &Run, sampling: &Sampling, context: ContextId) -> bool {
    let profile = run.profile;
    let name = |context| profile.scope_of(context).name;
    let roots: Vec<ContextId> =
        profile.contexts.ids().filter(|&id| profile.contexts.parent[id].get().is_none()).collect();
    // Contexts are in preorder, so each lies below the last root that is not after it.
    let entry_of = |context| {
        let earlier_roots = &roots[..roots.partition_point(|&root| root <= context)];
        earlier_roots.last().map(|&root| EntryKind::of(profile, root))
    };
    let starts_thread = |&frame: &ContextId| {
        sampling.path_to(frame).own_frame == Some(frame)
            && sampling.caller(profile, frame).is_none()
            && entry_of(frame) == Some(EntryKind::OtherThread)
    };
    let start_functions: HashSet<StrId> =
        profile.contexts.ids().filter(starts_thread).map(name).filter(|&name| name != StrId::EMPTY).collect();
    entry_of(context) == Some(EntryKind::MainThread)
        && !profile.context_lineage(context).any(|above| start_functions.contains(&name(above)))
}

/// Where only spans say what threads did: the time that one thread spent in spans whose names never ran
/// beside other threads' work. What it only goes on with is imbalance.
fn in_lone_spans(run: &Run) -> Option<Serial> {
    let (profile, ledger) = (run.profile, &run.ledger);
    let threads = ledger.working_threads();
    let is_of_threads = ledger.is_of_threads() && profile.ranks().len() == 1;
    if ledger.evidence != Evidence::Spans || run.cores.is_some() || !is_of_threads || threads.len() < 2 {
        return None;
    }
    let mut changes: Vec<(Nanos, i32)> = Vec::new();
    for thread in &threads {
        let busy = ledger.labels.intervals(profile, &thread.tracks, TimeUse::Work);
        changes.extend(busy.into_iter().flat_map(|interval| [(interval.start, 1), (interval.end, -1)]));
    }
    changes.sort_unstable();
    let (mut busy, mut thread_time, mut parallel) = (0, 0.0, Vec::<Range<Nanos>>::new());
    for pair in changes.windows(2) {
        let ((start, change), (end, _)) = (pair[0], pair[1]);
        busy += change;
        if busy > 1 && start < end {
            thread_time += f64::from(busy) * (end - start) as f64;
            parallel.push(start..end);
        }
    }
    let parallel_time: f64 = parallel.iter().map(|interval| (interval.end - interval.start) as f64).sum();
    if parallel_time < LEAST_SHARE * run.length() {
        return None;
    }

    let is_in_company = |span: SpanId| {
        let Range { start, end } = placed_interval(profile, span);
        parallel.get(parallel.partition_point(|it| it.end <= start)).is_some_and(|it| it.start < end)
    };
    let name = |span: SpanId| profile.labels.name[profile.spans.label[span]];
    let spans_of = |thread: &Worker| {
        profile
            .spans_of(thread.track())
            .filter(|&span| ledger.labels.time_use(profile, span) == Some(TimeUse::Work))
    };
    let all_spans = threads.iter().flat_map(|thread| spans_of(thread));
    let shared_names: HashSet<StrId> = all_spans.filter(|&span| is_in_company(span)).map(name).collect();
    let of_thread = |thread: &&Worker| {
        let lone = || spans_of(thread).filter(|&span| !shared_names.contains(&name(span)));
        let longest = lone().max_by_key(|&span| profile.spans.self_time[span])?;
        Some(Serial {
            thread: Some(thread.track()),
            time: lone().map(|span| profile.spans.self_time[span] as f64).sum(),
            parallelism: thread_time / parallel_time,
            context: None,
            span: Some(longest),
            longest_phase: Some(placed_interval(profile, longest)),
        })
    };
    threads.iter().filter_map(of_thread).max_by(|a, b| a.time.total_cmp(&b.time))
}

pub fn serial(run: &Run) -> Option<Serial> {
    let in_openmp = run.ledger.sampling.as_ref().and_then(|sampling| outside_regions(run, sampling));
    let cores_of_only_job = run.cores.as_ref().filter(|_| run.ledger.jobs.len() == 1);
    in_openmp.or_else(|| in_serial_slices(run, cores_of_only_job?)).or_else(|| in_lone_spans(run))
}

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(serial) = serial(run) else { return Vec::new() };
    let thread = run.ledger.threads.iter().find(|thread| Some(thread.track()) == serial.thread);
    let mut message = format!(
        "For {} {} worked alone, while the rest of the run kept {:.1} workers busy",
        run.share(serial.time),
        thread.map_or("one thread".to_owned(), |thread| run.title(thread)),
        serial.parallelism
    );
    if let Some((context, _)) = serial.context {
        message += &format!(". It was mostly in {}", run.function(context));
    }
    if let Some(span) = serial.span {
        message += &format!(". Its longest span was {}", short_name(run.profile.span_name(span)));
    }
    let place = Place {
        track: serial.thread,
        span: serial.span,
        context: serial.context,
        time: serial.longest_phase,
    };
    let explained = run.explained_by(&["spinning-threads", "slow-stage"]);
    let cost = serial.time * (1.0 - 1.0 / serial.parallelism) - explained;
    vec![Finding::new("serial-phase", cost, place, message + ".", ADVICE).fitted(FITTED)]
}
