//! The live blocks of a call path kept adding up, and were still held when the program began to exit, or died.
//!
//! The cost is the share of the job's memory, over its whole time, that they took up.

use perfloom_model::meaning::allocators::is_collector;
use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;

use super::memory_growth;
use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::run::Run;
use crate::heap::{self, Growth, Sites, steady_growths};
use crate::limits::Host;
use crate::resources::Job;
use crate::units::{bytes, counted, duration};

/// Allocators keep this much memory anyway, so less is no leak.
const LEAST_BYTES: f64 = (8 << 20) as f64;
const LEAST_SHARE_OF_PEAK: f64 = 0.05;

const ADVICE: &str = "Free what this line allocates once its step is done, or bound the list or cache that keeps it. \
    `perfloom table allocations` lists what each line still held.";
const FITTED: Fitted = &[
    (
        Setting::Python,
        "Something still refers to these objects: look for a list, dict or cache that only grows, and \
        bound it, as with functools.lru_cache(maxsize=...). `perfloom table allocations` lists what each \
        line still held.",
    ),
    (
        Setting::Cpp,
        "Let a std::unique_ptr or a container own this memory, or bound the container that keeps it. \
        `perfloom table allocations` lists what each line still held.",
    ),
    (
        Setting::Fortran,
        "Deallocate it once its step is done, or make the pointer an allocatable, which frees itself. \
        `perfloom table allocations` lists what each line still held.",
    ),
];

/// The leaks of one job.
struct Leaks<'a> {
    job: &'a Job<'a>,
    growths: Vec<Growth>,
    bytes_per_ns: f64,
    grown: f64,
}

fn leaks<'a>(run: &Run, sites: &Sites, job: &'a Job<'a>) -> Option<Leaks<'a>> {
    let mut growths = steady_growths(run.profile, sites, &job.threads);
    // A collector's pages may be full of garbage, so that they add up proves nothing.
    growths.retain(|growth| !is_collector(run.profile, run.profile.scope_of(growth.site.frame)));
    let grown = |growth: &Growth| {
        (growth.bytes_per_ns * (growth.period.end - growth.period.start) as f64).min(growth.held)
    };
    let (grown, bytes_per_ns) =
        (growths.iter().map(grown).sum(), growths.iter().map(|it| it.bytes_per_ns).sum());
    let least = LEAST_BYTES.max(LEAST_SHARE_OF_PEAK * job.peak_rss().unwrap_or(0.0));
    (grown >= least).then_some(Leaks { job, growths, bytes_per_ns, grown })
}

/// As in `3.20 s`, `14 minutes` or `6.5 days`.
fn rough_time(nanos: f64) -> String {
    let units = [(86_400e9, "days"), (3_600e9, "hours"), (60e9, "minutes")];
    match units.into_iter().find(|(size, _)| nanos >= 2.0 * size) {
        Some((size, unit)) if nanos < 10.0 * size => format!("{:.1} {unit}", nanos / size),
        Some((size, unit)) => format!("{:.0} {unit}", nanos / size),
        None => duration(nanos as Nanos),
    }
}

/// When the first limit would be reached. All ranks of the host that leak bring its memory's limit closer.
fn forecast(run: &Run, worst: &Leaks, all: &[Leaks]) -> Option<String> {
    let (job, host) = (worst.job, Host::of(worst.job, &run.ledger.jobs));
    // Blocks that are never written to take addresses, and no memory.
    let resident_rate =
        |leaks: &Leaks| leaks.bytes_per_ns * (leaks.job.peak_rss().unwrap_or(0.0) / leaks.grown).min(1.0);
    let host_rate: f64 = all.iter().filter(|leaks| leaks.job.host() == job.host()).map(resident_rate).sum();
    let of_memory = host.memory_limit().zip(host.peak()).map(|(limit, used)| {
        ((limit.bytes - used) / host_rate, format!("{} {}", limit.name, bytes(limit.bytes)))
    });
    let of_addresses = job.number(fact::ADDRESS_SPACE_LIMIT).and_then(|limit| {
        let processes = job.curve(counter::PROCESSES)?.max().max(1.0);
        let room = limit * processes - job.curve(counter::VIRTUAL)?.max();
        Some((room / worst.bytes_per_ns, format!("its address space's limit of {}", bytes(limit))))
    });
    let (time, limit) = of_memory.into_iter().chain(of_addresses).min_by(|a, b| a.0.total_cmp(&b.0))?;
    time.is_finite().then(|| match time {
        ..1e8 => format!(" It has reached {limit}."),
        _ => format!(" At this rate it would reach {limit} in another {}.", rough_time(time)),
    })
}

fn finding(run: &Run, worst: &Leaks, all: &[Leaks]) -> Option<Finding> {
    let (profile, job) = (run.profile, worst.job);
    let same_site = |a: &Growth, b: &Growth| a.site.key(profile) == b.site.key(profile);
    let mut growths = Vec::from_iter(&worst.growths);
    growths.sort_by_key(|growth| growth.site.key(profile));
    let rate = |growths: &[&Growth]| growths.iter().map(|growth| growth.bytes_per_ns).sum::<f64>();
    let mut sites = Vec::from_iter(growths.chunk_by(|a, b| same_site(a, b)));
    sites.sort_by(|a, b| rate(b).total_cmp(&rate(a)));
    let (top, others) = sites.split_first()?;
    let first = top.iter().max_by(|a, b| a.held.total_cmp(&b.held))?;

    let processes = (top.len() > 1).then(|| format!(" in {}", counted(top.len() as u64, "process")));
    let mut message = format!(
        "{}{} leaks {} a second{}, and still held {} at the end.",
        first.site.path(profile),
        run.on_rank(job.track),
        bytes(rate(top) * 1e9),
        processes.unwrap_or_default(),
        bytes(top.iter().map(|growth| growth.held).sum())
    );
    let rest = worst.bytes_per_ns - rate(top);
    if let Some(next) = others.first().filter(|_| rest >= worst.bytes_per_ns / 10.0) {
        let more =
            (others.len() > 1).then(|| format!(" and {}", counted(others.len() as u64 - 1, "other line")));
        let (title, more) = (next[0].site.title(profile), more.unwrap_or_default());
        message += &format!(" Another {} a second leak from {title}{more}.", bytes(rest * 1e9));
    }
    if all.len() > 1 {
        message += &format!(" {} leak.", counted(all.len() as u64, "rank"));
    }
    message += &forecast(run, worst, all).unwrap_or_default();

    let (metrics, map) = (profile.heap_metrics()?, profile.time_map(first.track));
    let peak =
        job.peak_rss().unwrap_or(0.0).max(heap::total(profile, &job.threads, metrics.peak)).max(worst.grown);
    let cost = (first.period.end - first.period.start) as f64 * worst.grown / (2.0 * peak - worst.grown);
    let place = Place { context: Some((first.context, metrics.live)), ..Place::at(first.track, None) }
        .during(map.place(first.period.start)..map.place(first.period.end));
    Some(Finding {
        bytes: Some(worst.growths.iter().map(|growth| growth.held).sum()),
        is_danger: true,
        ..Finding::new("leak", cost, place, message, ADVICE).fitted(FITTED)
    })
}

/// Where no call path is to blame, the resident size may still show growth that the heap does not explain.
pub fn check(run: &Run) -> Vec<Finding> {
    let sites = (!run.profile.heap_changes.is_empty()).then(|| Sites::new(run.profile));
    let all: Vec<Leaks> = run.ledger.jobs.iter().filter_map(|job| leaks(run, sites.as_ref()?, job)).collect();
    let worst = all.iter().max_by(|a, b| a.grown.total_cmp(&b.grown));
    worst
        .and_then(|worst| finding(run, worst, &all))
        .or_else(|| memory_growth::finding(run))
        .into_iter()
        .collect()
}
