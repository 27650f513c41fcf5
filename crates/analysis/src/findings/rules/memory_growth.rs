//! The resident size grew steadily to the end, and no heap profile says why. That may be a leak or the program's plan.
//!
//! The cost is the share of the job's memory, over its whole time, that the growth took up.

use std::ops::Range;

use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use crate::curves::Curve;
use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, short_name};
use crate::growth::{self, Reading};
use crate::heap;
use crate::resources::Job;
use crate::stamps::leak::{Leak, steepest};
use crate::units::{bytes, duration};

/// The run is cut into this many parts. The first is warm-up, and the last may be the exit.
const PARTS: usize = 8;

/// A run must last this long, because a shorter one grows steadily just by filling its arrays.
const LEAST_LENGTH: Nanos = 800_000_000;

/// Allocators keep this much memory anyway, so less growth is no leak.
const LEAST_BYTES: f64 = (8 << 20) as f64;
const LEAST_SHARE_OF_PEAK: f64 = 0.1;

/// Each part must add at least this share of the mean, so that a step or two is no leak.
const LEAST_STEP_SHARE: f64 = 0.3;

const ADVICE: &str = "The size alone does not say why it grows. Unless the program means to fill its memory as it \
    goes, look for what each step adds. `perfloom record` names the line if the job allocates with malloc or mmap.";

/// The least size in each part after warm-up, with its time. What is freed again never shows in it.
fn floors(readings: &[Reading]) -> Option<Vec<Reading>> {
    let (first, last) = (readings.first()?.time, readings.last()?.time);
    let part = |time: Logged| ((time - first) as f64 / (last - first).max(1) as f64 * PARTS as f64) as usize;
    let least = |wanted| {
        let in_part = readings.iter().filter(|reading| part(reading.time) == wanted);
        in_part.min_by(|a, b| a.bytes.total_cmp(&b.bytes)).copied()
    };
    (1..PARTS - 1).map(least).collect()
}

/// Whether most of the `growth` during `period` is only what new processes started with, as in a pool of
/// workers that is filling up.
fn is_from_new_processes(job: &Job, period: Range<Logged>, growth: f64) -> bool {
    let Range { start: from, end: to } = period;
    let warm_up = (to - from) / PARTS as Nanos;
    let count_at =
        |time| job.curve(counter::PROCESSES)?.points().take_while(|point| point.time <= time).last();
    if count_at(from).zip(count_at(to)).is_none_or(|(before, after)| after.value <= before.value) {
        return false;
    }
    let grown_after_warm_up = |&process: &TrackId| {
        let points = Curve::of(job.profile, process, counter::PROCESS_RSS)?.points();
        let born = points.clone().next()?.time;
        let size_at =
            |time| points.clone().take_while(|point| point.time <= time).last().map(|point| point.value);
        let warm = if born <= from { from } else { Logged(born.0 + warm_up).min(to) };
        Some((size_at(to)? - size_at(warm)?).max(0.0))
    };
    job.processes.iter().filter_map(grown_after_warm_up).sum::<f64>() < growth / 2.0
}

/// Whether most of the growth from `first` to `high` bytes is within the heap, whose blocks have been judged already.
/// A block may be allocated long before it is filled, and stay resident after it is freed, so the heap's peak counts.
fn is_explained_by_heap(job: &Job, first: Reading, high: f64) -> bool {
    let (profile, Some(metrics)) = (job.profile, job.profile.heap_metrics()) else { return false };
    let unexplained_at_first = (first.bytes - heap::level_at(profile, &job.threads, first.time)).max(0.0);
    let unexplained = high - heap::total(profile, &job.threads, metrics.peak);
    // A trimmed window does not show what was allocated before it.
    profile.frame.window_ns.is_some() || unexplained - unexplained_at_first < (high - first.bytes) / 2.0
}

fn of_job(run: &Run, job: &Job, events: Option<&Leak>) -> Option<Finding> {
    let processes = growth::processes(job);
    let readings = &growth::of_job(job, &processes);
    let is_sampled = job.curve(counter::RSS).is_some();
    // With few events, some parts of the run have no stamp. The events then serve as the parts.
    let events = events.filter(|events| job.threads.contains(&events.track));
    let floors =
        floors(readings).or_else(|| Some(events?.floors.clone()).filter(|floors| floors.len() > 2))?;
    let Reading { time: from, bytes: low } = floors[0];
    let Reading { time: to, bytes: high } = floors[floors.len() - 1];
    let (start, end) = (readings.first()?.time, readings.last()?.time);
    let least_step = LEAST_STEP_SHARE * (high - low) / (floors.len() - 1) as f64;
    let rate = (high - low) / (to - from).max(1) as f64;
    let peak = job.peak_rss()?;
    let is_steady = floors.windows(2).all(|pair| pair[1].bytes - pair[0].bytes >= least_step);
    let is_large = high - low >= LEAST_BYTES.max(LEAST_SHARE_OF_PEAK * peak);
    if !is_steady || !is_large || (is_sampled && end - start < LEAST_LENGTH) {
        return None;
    }
    if is_from_new_processes(job, from..to, high - low) || is_explained_by_heap(job, floors[0], high) {
        return None;
    }

    let mut message = format!(
        "Memory{} grows steadily by {} a second, from {} to {} in {}",
        run.on_rank(job.track),
        bytes(rate * 1e9),
        bytes(low),
        bytes(high),
        duration(to - from)
    );
    if let Some(events) = events {
        message += &format!(", which is {} per event", bytes(events.bytes_per_event));
    }
    if let Some(most) = growth::most(run.profile, &processes) {
        let name = &run.profile.strings[run.profile.labels.name[most.label]];
        message += &format!(". It grows most in {}", short_name(name));
    }
    let mut grown = (rate * (end - start) as f64).min(peak);
    if !is_sampled && let Some(events) = events {
        // Start-up, before the first event, adds nothing to a leak per event.
        grown = grown.min(events.bytes_per_event * events.events as f64);
    }
    let map = run.profile.time_map(job.track);
    let cost = (end - start) as f64 * (grown / (low + high)).min(1.0);
    let place = Place::at(job.track, None).during(map.place(from)..map.place(end));
    Some(Finding {
        bytes: Some(grown),
        is_danger: true,
        ..Finding::new("leak", cost, place, message + ".", ADVICE)
    })
}

pub fn finding(run: &Run) -> Option<Finding> {
    let events = steepest(run.profile).filter(|events| events.bytes_per_event > 0.0);
    let leaks = run.ledger.jobs.iter().filter_map(|job| of_job(run, job, events.as_ref()));
    leaks.max_by(|a, b| a.cost.total_cmp(&b.cost))
}
