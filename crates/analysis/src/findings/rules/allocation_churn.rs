//! Time went to the allocator, and to the page faults of memory that is given back and asked for again.
//!
//! Samples show the first. A page fault looks to them like the line that touches the page, so the second is the job's
//! time in the kernel that no system call explains, as far as the blocks that it has freed can account for that.

use std::collections::BTreeMap;

use perfloom_model::meaning::allocators::is_allocator;
use perfloom_model::meaning::code::is_in_agent;
use perfloom_model::vocabulary::fact;
use perfloom_model::*;

use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::run::{Run, format_time};
use crate::heap::{self, Allocations, Sites};
use crate::ledger::{MOST_NS_PER_FAULTED_BYTE, Measure, Sampling};
use crate::resources::Job;
use crate::units::{bytes, percent};

/// An allocator keeps smaller blocks for the next request, so their pages fault only once.
const LEAST_RETURNED_BLOCK: f64 = (64 << 10) as f64;

/// A site must have freed this many times what it ever held.
const LEAST_TURNOVER: f64 = 4.0;

/// No machine takes longer for one fault of a small page.
const MOST_NS_PER_FAULT: f64 = 8_000.0;

/// A block of this size may be made of huge pages, whose faults are few and slow.
const LEAST_HUGE_BLOCK: f64 = (4 << 20) as f64;

const ADVICE: &str = "Allocate outside the loop and use the memory again. Where that is hard, try jemalloc or \
    tcmalloc, or raise MALLOC_MMAP_THRESHOLD_ and MALLOC_TRIM_THRESHOLD_.";
const FITTED: Fitted = &[
    (
        Setting::Python,
        "Each NumPy expression makes a new array. Make the arrays once, outside the loop, and fill them \
        with out= or with += and *=. Where that is hard, raise MALLOC_MMAP_THRESHOLD_ and \
        MALLOC_TRIM_THRESHOLD_.",
    ),
    (
        Setting::Cpp,
        "Move the container out of the loop and clear() it there, reserve() its size ahead, and pass it \
        by reference. Where that is hard, try jemalloc or tcmalloc, or raise MALLOC_MMAP_THRESHOLD_.",
    ),
    (
        Setting::Fortran,
        "Allocate work arrays once, outside the loop. Automatic arrays and array temporaries are \
        allocated too, and gfortran's -Warray-temporaries shows the latter. Or raise \
        MALLOC_MMAP_THRESHOLD_.",
    ),
];

/// What a context's call path says of the time that is spent there.
#[derive(Clone, Copy, PartialEq)]
enum Whereabouts {
    Program,
    Allocator,
    /// In another call that is known to enter the kernel, or in a library that waits.
    SystemCall,
}

fn whereabouts(profile: &Profile) -> Vec<Whereabouts> {
    let mut all: Vec<Whereabouts> = Vec::with_capacity(profile.contexts.len());
    for context in profile.contexts.ids() {
        let outer = profile.contexts.parent[context].get().map(|parent| all[parent.index()]);
        let scope = profile.scope_of(context);
        all.push(match outer {
            None => Whereabouts::Program,
            Some(outer) if !profile.is_frame(context) || is_in_agent(profile, scope) => outer,
            Some(Whereabouts::Allocator) => Whereabouts::Allocator,
            Some(_) if is_allocator(profile, scope) => Whereabouts::Allocator,
            Some(_) if scope.activity != Activity::COMPUTE => Whereabouts::SystemCall,
            Some(outer) if scope.is_system != 0 => outer,
            Some(_) => Whereabouts::Program,
        });
    }
    all
}

/// The time that a site is to blame for, and a thread on which it was spent.
struct Blame {
    sums: Allocations,
    time: f64,
    track: TrackId,
}

#[derive(Default)]
struct Churn {
    in_allocator: f64,
    in_faults: f64,
    worst: Option<Blame>,
}

/// The bytes that a site has given back to the kernel and asked for again, if its blocks are large enough for that.
fn recycled(sums: &Allocations) -> f64 {
    let size = sums.allocated / sums.blocks.max(1.0);
    let freed = sums.allocated - sums.live;
    let is_recycled = size >= LEAST_RETURNED_BLOCK && freed >= LEAST_TURNOVER * sums.peak.max(size);
    if is_recycled { freed - sums.peak } else { 0.0 }
}

/// The time of the faults on recycled blocks. `in_calls` is the CPU time of the system calls that samples show.
fn fault_time(job: &Job, all: &[Allocations], in_calls: f64) -> Option<f64> {
    // The time in the kernel is of the whole run.
    let in_kernel = job.number(fact::SYSTEM_CPU).filter(|_| job.profile.frame.window_ns.is_none())?;
    let bytes: f64 = all.iter().map(recycled).sum();
    let is_huge = |sums: &&Allocations| sums.allocated >= LEAST_HUGE_BLOCK * sums.blocks;
    let huge_bytes: f64 = all.iter().filter(is_huge).map(recycled).sum();
    let faults = job.amount(vocabulary::counter::MINOR_FAULTS)?;
    let most = (bytes * MOST_NS_PER_FAULTED_BYTE)
        .min(faults * MOST_NS_PER_FAULT + huge_bytes * MOST_NS_PER_FAULTED_BYTE);
    // The memory that the job keeps faults too, and no change to its allocations would spare it that.
    let share = bytes / (bytes + job.peak_rss()?);
    Some(((in_kernel - in_calls).max(0.0) * share).min(most))
}

fn add_job(
    run: &Run,
    sampling: &Sampling,
    sites: &Sites,
    places: &[Whereabouts],
    job: &Job,
    churn: &mut Churn,
) {
    let (profile, mut in_calls, mut by_site) = (run.profile, 0.0, BTreeMap::new());
    for &thread in &job.threads {
        for cost in sampling.costs(profile, thread).filter(|cost| cost.measure == Measure::Cpu) {
            let place = places[cost.context.index()];
            in_calls += if place == Whereabouts::Program { 0.0 } else { cost.nanos };
            if place == Whereabouts::Allocator {
                churn.in_allocator += cost.nanos;
                let site = sites.of(cost.context);
                // The time of `free` falls to the function too, as that is often not on the line of its `malloc`.
                by_site.entry(profile.contexts.scope[site.frame]).or_insert((0.0, site, thread)).0 +=
                    cost.nanos;
            }
        }
    }
    let all = heap::by_site(profile, sites, job.threads.iter().copied());
    let in_faults = fault_time(job, &all, in_calls).unwrap_or(0.0);
    churn.in_faults += in_faults;

    let all_recycled = all.iter().map(recycled).sum::<f64>().max(1.0);
    let function_of = |sums: &Allocations| profile.contexts.scope[sums.site.frame];
    let blame = |sums: Allocations| {
        let (in_allocator, _, track) =
            by_site.get(&function_of(&sums)).copied().unwrap_or((0.0, sums.site, job.track));
        Blame { sums, time: in_allocator + in_faults * recycled(&sums) / all_recycled, track }
    };
    // Where the heap was not watched, the samples alone name the caller.
    let unwatched = by_site.values().map(|&(_, site, _)| Allocations::none(site));
    let candidates = unwatched.chain(all.iter().copied()).map(blame).chain(churn.worst.take());
    churn.worst =
        candidates.max_by(|a, b| a.time.total_cmp(&b.time).then(a.sums.blocks.total_cmp(&b.sums.blocks)));
}

pub fn check(run: &Run) -> Vec<Finding> {
    finding(run).into_iter().collect()
}

fn finding(run: &Run) -> Option<Finding> {
    let (profile, sampling) =
        (run.profile, run.ledger.sampling.as_ref().filter(|_| !run.ledger.jobs.is_empty())?);
    let (sites, places, mut churn) = (Sites::new(profile), whereabouts(profile), Churn::default());
    run.ledger.jobs.iter().for_each(|job| add_job(run, sampling, &sites, &places, job, &mut churn));
    let Churn { in_allocator, in_faults, worst } = churn;
    let Blame { sums, time, track } = worst.filter(|worst| worst.time > 0.0)?;

    // Threads allocate side by side, so their total is divided by the mean number that were on a core.
    let on_cpu: f64 = run.ledger.working_threads().iter().map(|thread| thread.on_cpu.total()).sum();
    let total = in_allocator + in_faults;
    let cost = total / (on_cpu / run.length().max(1.0)).max(1.0);

    let mut message = match (in_allocator >= total / 20.0, in_faults >= total / 20.0) {
        (true, true) => format!(
            "The allocator took {}, and page faults on fresh memory about {}",
            format_time(in_allocator),
            format_time(in_faults)
        ),
        (false, _) => format!("Page faults on fresh memory took about {}", format_time(in_faults)),
        (true, false) => format!("The allocator took {}", format_time(in_allocator)),
    };
    let (share, path) = (percent(time, total), sums.site.path(profile));
    message += &format!(". {share:.0}% of that is due to {path}{}", run.on_rank(track));
    if sums.blocks > 0.0 {
        let size = bytes(sums.allocated / sums.blocks);
        message += &format!(", which allocated {} in blocks of {size} on average", bytes(sums.allocated));
    }
    let metric = profile
        .heap_metrics()
        .filter(|_| sums.blocks > 0.0)
        .map_or(sampling.metrics[0].id, |it| it.allocated);
    let place = Place { context: Some((sums.site.place, metric)), ..Place::at(track, None) };
    Some(Finding::new("allocation-churn", cost, place, message + ".", ADVICE).fitted(FITTED))
}
