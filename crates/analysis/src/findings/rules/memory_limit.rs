//! Memory came close to a limit. The cost is the time spent there, or the whole run if it was killed.

use std::collections::BTreeMap;

use perfloom_model::vocabulary::{counter, fact};
use perfloom_model::*;

use crate::findings::run::{Run, lasting, short};
use crate::findings::{Finding, Place};
use crate::memories::live_bytes;
use crate::resources::{Job, most};
use crate::units::{bytes, percent};

const CLOSE: f64 = 0.9;

const ADVICE: &str = "Ask for more memory, run fewer ranks on each node, or hold less data at once. A slightly larger \
    input will not fit.";

/// Something that fills up.
struct Vessel {
    name: String,
    limit_name: &'static str,
    track: TrackId,
    limit: f64,
    /// The bytes in use from each placed time on.
    levels: Vec<(Nanos, f64)>,
    /// It may have been reached between two levels.
    peak: f64,
    is_fatal: bool,
}

fn placed(job: &Job, name: &str) -> Vec<(Nanos, f64)> {
    let (map, points) =
        (job.profile.time_map(job.track), job.curve(name).into_iter().flat_map(|curve| curve.points()));
    points.map(|point| (map.place(point.time), point.value)).collect()
}

/// The ranks of a host are taken to share its memory and its control group.
fn host(run: &Run, jobs: &[Job]) -> Option<Vessel> {
    let limits = [(fact::MEMORY_LIMIT, "its limit of"), (fact::HOST_MEMORY, "the host's")];
    let limits =
        limits.into_iter().filter_map(|(key, whose)| Some((most(jobs, |job| job.number(key))?, whose)));
    let (limit, whose) = limits.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let mut changes: Vec<(Nanos, f64)> = Vec::new();
    for levels in jobs.iter().map(|job| placed(job, counter::RSS)) {
        let before = [0.0].into_iter().chain(levels.iter().map(|level| level.1));
        changes.extend(levels.iter().zip(before).map(|(&(time, level), before)| (time, level - before)));
        changes.extend(levels.last().map(|&(time, level)| (time + 1, -level)));
    }
    changes.sort_by_key(|change| change.0);
    let sum = |sum: &mut f64, (time, change)| {
        *sum += change;
        Some((time, *sum))
    };
    let name =
        jobs[0].host().map_or(String::new(), |host| format!(" on {}", short(run.profile.track_name(host))));
    Some(Vessel {
        name: format!("Memory{name}"),
        limit_name: whose,
        track: jobs[0].track,
        limit,
        levels: changes.into_iter().scan(0.0, sum).collect(),
        peak: most(jobs, Job::peak_rss).unwrap_or(0.0),
        is_fatal: most(jobs, |job| job.number(fact::OOM_KILLED)) == Some(1.0),
    })
}

/// The limit of `ulimit -v` holds for each process, and their mean size is all that is known.
fn address_space(run: &Run, job: &Job) -> Option<Vessel> {
    let (limit, processes) =
        (job.number(fact::ADDRESS_SPACE_LIMIT)?, job.curve(counter::PROCESSES)?.max().max(1.0));
    let levels =
        placed(job, counter::VIRTUAL).into_iter().map(|(time, size)| (time, size / processes)).collect();
    let name = format!("Address space{}", run.on_rank(job.track));
    Some(Vessel {
        name,
        limit_name: "its limit of",
        track: job.track,
        limit,
        levels,
        peak: 0.0,
        is_fatal: false,
    })
}

fn runtime_memory(profile: &Profile, track: TrackId) -> Option<Vessel> {
    let limit = Some(profile.tracks.capacity[track] as f64).filter(|&bytes| bytes > 0.0)?;
    let levels = live_bytes(profile, track).into_iter().map(|(time, bytes)| (time, bytes as f64)).collect();
    let name = short(profile.track_name(track));
    Some(Vessel { name, limit_name: "its capacity of", track, limit, levels, peak: 0.0, is_fatal: false })
}

fn finding(run: &Run, vessel: Vessel) -> Option<Finding> {
    let Vessel { name, limit_name, track, limit, levels, peak, is_fatal } = vessel;
    let peak = Some(levels.iter().map(|level| level.1).fold(peak, f64::max))
        .filter(|&peak| is_fatal || peak >= CLOSE * limit)?;
    let close: Vec<(Nanos, Nanos)> = levels
        .windows(2)
        .filter(|pair| pair[0].1 >= CLOSE * limit)
        .map(|pair| (pair[0].0, pair[1].0))
        .collect();
    let time = close.iter().map(|(start, end)| (end - start) as f64).sum::<f64>() + 0.0;
    let ending = match is_fatal {
        true => "and the job was killed for lack of memory".to_owned(),
        false => format!("and stayed within a tenth of that for {}", lasting(time)),
    };
    let message = format!(
        "{name} reached {}, {:.0}% of {limit_name} {}, {ending}.",
        bytes(peak),
        percent(peak, limit),
        bytes(limit)
    );
    let place = Place {
        time: close.first().zip(close.last()).map(|(first, last)| (first.0, last.1)),
        ..Place::at(track, None)
    };
    let cost = if is_fatal { run.length() } else { time };
    Some(Finding {
        bytes: Some(peak),
        is_danger: true,
        ..Finding::new("memory-near-limit", cost, place, message, ADVICE)
    })
}

pub fn check(run: &Run) -> Vec<Finding> {
    let mut hosts: BTreeMap<Option<TrackId>, Vec<Job>> = BTreeMap::new();
    run.jobs.iter().for_each(|job| hosts.entry(job.host()).or_default().push(job.clone()));
    let vessels = (hosts.values().filter_map(|jobs| host(run, jobs)))
        .chain(run.jobs.iter().filter_map(|job| address_space(run, job)))
        .chain(run.profile.shown_tracks().filter_map(|track| runtime_memory(run.profile, track)));
    vessels
        .filter_map(|vessel| finding(run, vessel))
        .max_by(|a, b| a.cost.total_cmp(&b.cost))
        .into_iter()
        .collect()
}
