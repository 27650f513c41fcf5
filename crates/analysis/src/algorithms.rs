//! What the job used while each algorithm of a timing log ran, with the algorithms that it called.
//!
//! A timing log's threads are not the system's, and an algorithm hands its work to others. So every figure is of the
//! whole job, and algorithms that ran at the same time each get all of it.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::vocabulary::{ALGORITHM, counter, fact};
use perfloom_model::*;

use crate::curves::PlacedCurve;
use crate::ledger::{Measure, Sampling};
use crate::resources::{Job, jobs};
use crate::running::placed_interval;
use crate::table::Table;

/// How many functions of one algorithm the table lists.
const FUNCTIONS_LISTED: usize = 10;

pub struct Algorithm<'a> {
    pub name: &'a str,
    rank: Maybe<Rank>,
    pub count: u64,
    /// The time in which at least one of its calls ran.
    pub time: Nanos,
    pub cpu_seconds: Option<f64>,
    pub fill_factor: Option<f64>,
    pub rss_growth: Option<f64>,
    pub read: Option<f64>,
    pub written: Option<f64>,
    /// The costliest comes first.
    pub functions: Vec<HotFunction>,
}

pub struct HotFunction {
    pub scope: ScopeId,
    cpu_seconds: f64,
    pub percent: f64,
}

/// What was measured of the job in which one rank's algorithms ran.
struct Measured {
    cpu: Option<PlacedCurve>,
    cores: Option<f64>,
    rss: Option<PlacedCurve>,
    read: Option<PlacedCurve>,
    written: Option<PlacedCurve>,
    /// Each sample's time, the innermost function outside system libraries, and its seconds, in order of time.
    samples: Vec<(Nanos, ScopeId, f64)>,
}

impl Measured {
    fn of(job: &Job, sampling: Option<&Sampling>) -> Self {
        let profile = job.profile;
        let curve = |name| job.curve(name).map(|curve| curve.placed());
        let mut samples = Vec::new();
        for (sampling, &thread) in job.threads.iter().filter_map(|thread| Some((sampling?, thread))) {
            let on_cpu =
                sampling.samples(profile, thread).filter(|(_, cost)| cost.measure != Measure::Blocked);
            samples.extend(on_cpu.map(|(time, cost)| {
                let frame = sampling.path_to(cost.context).own_frame.unwrap_or(cost.context);
                (time, profile.contexts.scope[frame], cost.nanos / 1e9)
            }));
        }
        samples.sort_by_key(|&(time, ..)| time);
        Self {
            cpu: curve(counter::CPU),
            cores: job.number(fact::CORES),
            rss: curve(counter::RSS),
            read: curve(counter::READ).or_else(|| curve(counter::STORAGE_READ)),
            written: curve(counter::WRITTEN).or_else(|| curve(counter::STORAGE_WRITTEN)),
            samples,
        }
    }

    fn functions(&self, intervals: &[Range<Nanos>]) -> Vec<HotFunction> {
        let mut seconds: HashMap<ScopeId, f64> = HashMap::default();
        let mut total = 0.0;
        for interval in intervals {
            let [first, end] =
                [interval.start, interval.end].map(|at| self.samples.partition_point(|it| it.0 < at));
            for &(_, scope, value) in &self.samples[first..end.max(first)] {
                *seconds.entry(scope).or_default() += value;
                total += value;
            }
        }
        let function =
            |(scope, cpu_seconds)| HotFunction { scope, cpu_seconds, percent: 100.0 * cpu_seconds / total };
        let mut functions: Vec<HotFunction> = seconds.into_iter().map(function).collect();
        functions.sort_by(|a, b| b.cpu_seconds.total_cmp(&a.cpu_seconds).then(a.scope.cmp(&b.scope)));
        functions.truncate(FUNCTIONS_LISTED);
        functions
    }
}

/// Joins the intervals that overlap, as those of an algorithm that calls itself.
fn joined(mut intervals: Vec<Range<Nanos>>) -> Vec<Range<Nanos>> {
    intervals.sort_by_key(|interval| interval.start);
    intervals.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    intervals
}

/// The longest comes first.
pub fn algorithms(profile: &Profile) -> Vec<Algorithm<'_>> {
    let is_algorithm: Vec<bool> =
        profile.labels.category.iter().map(|&it| &profile.strings[it] == ALGORITHM).collect();
    if !is_algorithm.contains(&true) {
        return Vec::new();
    }
    let mut calls: BTreeMap<(Maybe<Rank>, &str), Vec<Range<Nanos>>> = BTreeMap::new();
    for span in profile.shown_spans().filter(|&span| is_algorithm[profile.spans.label[span].index()]) {
        let rank = profile.tracks.rank[profile.spans.track[span]];
        calls.entry((rank, profile.span_name(span))).or_default().push(placed_interval(profile, span));
    }
    let (jobs, sampling) = (jobs(profile), Sampling::of(profile));
    let mut measured: BTreeMap<Maybe<Rank>, Option<Measured>> = BTreeMap::new();
    let mut algorithms = Vec::new();
    for ((rank, name), intervals) in calls {
        let job = || {
            jobs.iter().find(|it| profile.tracks.rank[it.track] == rank && it.curve(counter::CPU).is_some())
        };
        let measured =
            measured.entry(rank).or_insert_with(|| Some(Measured::of(job()?, sampling.as_ref()))).as_ref();
        let (count, intervals) = (intervals.len() as u64, joined(intervals));
        // A figure is of the part of the calls that was watched, and is unknown if none was.
        let sum = |curve: fn(&Measured) -> &Option<PlacedCurve>,
                   figure: fn(&PlacedCurve, Range<Nanos>) -> f64| {
            let curve = curve(measured?).as_ref()?;
            let watched = intervals.iter().filter_map(|interval| curve.clip(interval));
            watched.map(|interval| figure(curve, interval)).reduce(|sum, next| sum + next)
        };
        let cpu_seconds =
            sum(|it| &it.cpu, PlacedCurve::amount).map(|percent_seconds| percent_seconds / 100.0);
        let watched_seconds = sum(|it| &it.cpu, |_, interval| (interval.end - interval.start) as f64 / 1e9);
        let fill_factor = || Some(100.0 * cpu_seconds? / (watched_seconds? * measured?.cores?));
        algorithms.push(Algorithm {
            name,
            rank,
            count,
            time: intervals.iter().map(|interval| interval.end - interval.start).sum(),
            cpu_seconds,
            fill_factor: fill_factor().filter(|percent| percent.is_finite()),
            rss_growth: sum(|it| &it.rss, PlacedCurve::rise),
            read: sum(|it| &it.read, PlacedCurve::amount),
            written: sum(|it| &it.written, PlacedCurve::amount),
            functions: measured.map(|measured| measured.functions(&intervals)).unwrap_or_default(),
        });
    }
    algorithms.sort_by_key(|algorithm| std::cmp::Reverse(algorithm.time));
    algorithms
}

pub fn table(profile: &Profile) -> RecordBatch {
    let whole = |value: Option<f64>| value.map(|value| value.round() as i64);
    Table::of(&algorithms(profile))
        .int("rank", |it| it.rank)
        .text("algorithm", |it| it.name)
        .int("count", |it| it.count)
        .int("total_ns", |it| it.time)
        .float("cpu_seconds", |it| it.cpu_seconds)
        .float("fill_factor_percent", |it| it.fill_factor)
        .int("rss_growth_bytes", |it| whole(it.rss_growth))
        .int("read_bytes", |it| whole(it.read))
        .int("write_bytes", |it| whole(it.written))
        .finish()
}

pub fn functions_table(profile: &Profile) -> RecordBatch {
    let algorithms = algorithms(profile);
    let rows =
        algorithms.iter().flat_map(|algorithm| algorithm.functions.iter().map(move |it| (algorithm, it)));
    Table::of(&Vec::from_iter(rows))
        .int("rank", |(algorithm, _)| algorithm.rank)
        .text("algorithm", |(algorithm, _)| algorithm.name)
        .text("function", |(_, function)| profile.scope_title(function.scope))
        .text("module", |(_, function)| profile.base_name(profile.scopes.module[function.scope]))
        .float("cpu_seconds", |(_, function)| function.cpu_seconds)
        .float("percent", |(_, function)| function.percent)
        .finish()
}
