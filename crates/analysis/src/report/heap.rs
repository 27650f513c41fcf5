//! Which lines hold the memory: as a section of its own, and in a post-mortem.

use perfloom_model::*;

use super::page::{Page, share};
use crate::heap::{self, Allocations, Sites};
use crate::processes::end_of;
use crate::resources::Job;
use crate::units::{bytes, counted, duration, fitted_name, percent};

const ROWS: usize = 5;

/// A job that never held this much has no section, and a post-mortem names no holders.
const LEAST_BYTES: f64 = (8 << 20) as f64;

/// A site with a smaller share, in percent, is not listed.
const LEAST_PERCENT: f64 = 1.0;

/// A process that ended this long before its job had nothing to do with the job's end.
const LAST_MOMENTS: Nanos = 1_000_000_000;

/// The largest sites by `amount`, the largest first, and how many there are in all.
fn largest(mut all: Vec<Allocations>, amount: fn(&Allocations) -> f64) -> (Vec<Allocations>, usize) {
    let (total, count) = (all.iter().map(amount).sum(), all.len());
    all.retain(|sums| percent(amount(sums), total) >= LEAST_PERCENT);
    all.sort_by(|a, b| amount(b).total_cmp(&amount(a)));
    all.truncate(ROWS);
    (all, count)
}

fn failures<'a>(job: &'a Job) -> impl Iterator<Item = FailedAllocation> + 'a {
    job.profile.failed_allocations.rows().filter(|failure| job.threads.binary_search(&failure.track).is_ok())
}

/// The job's last failed allocation, if its process ended soon after that.
fn fatal_failure(job: &Job) -> Option<FailedAllocation> {
    let (profile, last) = (job.profile, failures(job).max_by_key(|failure| failure.time)?);
    let end =
        profile.tracks.parent[last.track].get().and_then(|process| end_of(profile, process)).or(job.end())?;
    let at = profile.time_map(last.track).place(last.time);
    // What follows a first failure is often only the attempt to report it.
    let is_part = |failure: &FailedAllocation| {
        failure.track == last.track && last.time - failure.time < LAST_MOMENTS / 10
    };
    failures(job).find(is_part).filter(|_| end - at <= (end / 4).max(2 * LAST_MOMENTS))
}

/// Whether the job ended badly, and soon after an allocation had failed.
pub fn ended_by_failure(job: &Job) -> bool {
    job.number(vocabulary::fact::EXIT_CODE) != Some(0.0) && fatal_failure(job).is_some()
}

fn describe(profile: &Profile, sites: &Sites, failure: FailedAllocation) -> String {
    let at = duration(profile.time_map(failure.track).place(failure.time));
    let path = sites.of(failure.context).path(profile);
    let exactly = if failure.bytes < 1024 { String::new() } else { format!(" ({} bytes)", failure.bytes) };
    format!("An allocation of {}{exactly} failed at {at}, in {path}.", bytes(failure.bytes as f64))
}

/// Words on how much of the resident memory a heap of `held` bytes explains.
fn explained(held: f64, resident: f64) -> String {
    let part = percent(held, resident);
    let remark = match part {
        102.0.. => " Some of the heap was never written to, and so took no memory.",
        ..75.0 => {
            " The rest is code, stacks, mapped files, freed memory that the allocator keeps, or an allocator that is not watched."
        }
        _ => "",
    };
    format!(
        "That explains {} of the peak resident memory of {}.{remark}",
        share(part.min(100.0)),
        bytes(resident)
    )
}

/// The section, which is of the rank that held the most.
pub fn write(profile: &Profile, jobs: &[Job], page: &mut Page) {
    let peak = |job: &Job| {
        profile.heap_metrics().map_or(0.0, |metrics| heap::total(profile, &job.threads, metrics.peak))
    };
    let size = |job: &&Job| peak(job).max(job.peak_rss().unwrap_or(0.0));
    let is_watched = |job: &&Job| job.number(vocabulary::fact::HEAP_WATCHED).is_some();
    let Some(job) = jobs.iter().filter(is_watched).max_by(|a, b| size(a).total_cmp(&size(b))) else { return };
    let survived = jobs.iter().filter(|job| !ended_by_failure(job)).flat_map(failures);
    let survived: Vec<FailedAllocation> = survived.collect();
    // The peak may lie outside a trimmed window.
    if (size(&job) < LEAST_BYTES && survived.is_empty()) || profile.frame.window_ns.is_some() {
        return;
    }
    let sites = Sites::new(profile);
    let all = heap::by_site(profile, &sites, job.threads.iter().copied());
    let sum =
        |amount: fn(&Allocations) -> f64| bytes(all.iter().map(amount).fold(0.0, |sum, bytes| sum + bytes));
    let whose = if jobs.len() > 1 { format!(" of rank {}", job.rank()) } else { String::new() };
    let [at_peak, live, allocated] = [sum(|it| it.peak), sum(|it| it.live), sum(|it| it.allocated)];
    page.heading(&match all.is_empty() {
        true => format!("Heap{whose}: no allocation was seen"),
        false => format!("Heap{whose}: {at_peak} at its peak, {live} held at the end, {allocated} allocated"),
    });
    if let Some(resident) = job.peak_rss() {
        textwrap::wrap(&explained(peak(job), resident), 110).iter().for_each(|line| page.line(line));
    }
    if let Some(&last) = survived.iter().max_by_key(|failure| failure.time) {
        let others = (survived.len() > 1)
            .then(|| format!(" So did at least {}.", counted(survived.len() as u64 - 1, "other")));
        page.line(&(describe(profile, &sites, last) + &others.unwrap_or_default()));
    }
    let (shown, count) = largest(all, |sums| sums.peak);
    if !shown.is_empty() {
        let rows = shown.iter().map(|&Allocations { site, allocated, peak, live, .. }| {
            [
                bytes(peak),
                bytes(live),
                bytes(allocated),
                fitted_name(&site.function(profile), 48),
                site.place_text(profile),
            ]
        });
        page.table(["at peak", "at the end", "allocated", "<function", "<at"], rows);
        page.rest(count, shown.len(), "allocations");
    }
}

/// For a job that died: the allocation that failed, and the call paths that held its memory.
pub fn post_mortem(job: &Job, page: &mut Page) {
    let (profile, failure) = (job.profile, fatal_failure(job));
    if profile.heap_metrics().is_none() && failure.is_none() {
        return;
    }
    let sites = Sites::new(profile);
    failure.into_iter().for_each(|failure| page.line(&describe(profile, &sites, failure)));

    // A program that learns of a failure may free much on its way out, so its peak says more than its end.
    let was_there = |thread: &TrackId| {
        let process = profile.tracks.parent[*thread].get().unwrap_or(job.track);
        let last = profile.heap_changes_of(*thread).next_back().map(|row| profile.heap_changes.time[row]);
        let has_left = last
            .zip(job.end())
            .is_some_and(|(last, end)| end - profile.time_map(*thread).place(last) > LAST_MOMENTS);
        !has_left || profile.fact(process, vocabulary::process::EXIT_SIGNAL).is_some()
    };
    let (amount, when): (fn(&Allocations) -> f64, _) =
        if failure.is_some() { (|sums| sums.peak, "at its peak") } else { (|sums| sums.live, "at the end") };
    let threads = job.threads.iter().filter(|thread| failure.is_some() || was_there(thread));
    let all = heap::by_path(profile, &sites, threads.copied());
    let held: f64 = all.iter().map(amount).sum();
    if held < LEAST_BYTES {
        return;
    }
    page.line(&format!("Its heap held {} {when}, most of it on these call paths:", bytes(held)));
    let rows = largest(all, amount).0.into_iter().map(|sums| {
        let (held_here, callers) = (amount(&sums), sums.site.callers(profile).join(" < "));
        [bytes(held_here), share(percent(held_here, held)), sums.site.title(profile), callers]
    });
    page.table(["held", "share", "<allocated in", "<called from"], rows);
}
