//! Memory grew steadily to the end, and was never given back.
//!
//! The cost is the share of the job's memory, over its whole time, that the growth took up.

use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use crate::findings::run::{Run, short};
use crate::findings::{Finding, Place};
use crate::growth;
use crate::resources::Job;
use crate::stamps::leak::{Leak, steepest};
use crate::units::{bytes, duration};

/// The run is cut into this many parts. The first is warm-up, and the last may be the exit.
const PARTS: usize = 8;

/// A shorter run that only fills its arrays grows steadily too.
const LEAST_LENGTH: Nanos = 800_000_000;

/// Less than this is what allocators keep anyway.
const LEAST_BYTES: f64 = (8 << 20) as f64;
const LEAST_SHARE_OF_PEAK: f64 = 0.1;

/// Each part must add at least this share of the mean, so that a step or two is no leak.
const STEADY: f64 = 0.3;

const ADVICE: &str = "Look for memory that each step allocates and none frees, or a list or cache that only grows. \
    A longer run will hit the limit.";

/// The least size in each part after warm-up, with its time. What is freed again never shows in it.
fn floors(readings: &[(Nanos, f64)]) -> Option<Vec<(Nanos, f64)>> {
    let (first, last) = (readings.first()?.0, readings.last()?.0);
    let part = |time: Nanos| ((time - first) as f64 / (last - first).max(1) as f64 * PARTS as f64) as usize;
    let least = |wanted| {
        readings
            .iter()
            .filter(|reading| part(reading.0) == wanted)
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .copied()
    };
    (1..PARTS - 1).map(least).collect()
}

fn of_job(run: &Run, job: &Job, events: Option<&Leak>) -> Option<Finding> {
    let processes = growth::processes(job);
    let (readings, is_sampled) = (&growth::of_job(job, &processes), job.curve(counter::RSS).is_some());
    // A few events leave parts of the run without a stamp, and are parts themselves.
    let events = events.filter(|events| job.threads.contains(&events.track));
    let floors =
        floors(readings).or_else(|| Some(events?.floors.clone()).filter(|floors| floors.len() > 2))?;
    let ((from, low), (to, high), (start, end)) =
        (floors[0], floors[floors.len() - 1], (readings[0].0, readings.last()?.0));
    let least_step = STEADY * (high - low) / (floors.len() - 1) as f64;
    let rate = (high - low) / (to - from).max(1) as f64;
    let (peak, grown) = (job.peak_rss()?, rate * (end - start) as f64);
    let is_steady = floors.windows(2).all(|pair| pair[1].1 - pair[0].1 >= least_step);
    let is_large = high - low >= LEAST_BYTES.max(LEAST_SHARE_OF_PEAK * peak);
    if !is_steady || !is_large || (is_sampled && end - start < LEAST_LENGTH) {
        return None;
    }

    let mut message = format!(
        "Memory{} grew steadily by {} a second, from {} to {} in {}",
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
        message += &format!(
            ". It grew most in {}",
            short(&run.profile.strings[run.profile.labels.name[most.label]])
        );
    }
    // Start-up, before the first event, adds nothing to a leak per event.
    let grown = events
        .filter(|_| !is_sampled)
        .map_or(grown, |events| grown.min(events.bytes_per_event * events.events as f64));
    let (map, grown) = (run.profile.time_map(job.track), grown.min(peak));
    let cost = (end - start) as f64 * (grown / (low + high)).min(1.0);
    let place = Place::at(job.track, None).during((map.place(from), map.place(end)));
    Some(Finding {
        bytes: Some(grown),
        is_danger: true,
        ..Finding::new("leak", cost, place, message + ".", ADVICE)
    })
}

pub fn check(run: &Run) -> Vec<Finding> {
    let events = steepest(run.profile).filter(|events| events.bytes_per_event > 0.0);
    let leaks = run.jobs.iter().filter_map(|job| of_job(run, job, events.as_ref()));
    leaks.max_by(|a, b| a.cost.total_cmp(&b.cost)).into_iter().collect()
}
