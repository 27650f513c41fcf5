//! The heap over time, divided among the call paths that held the most.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::vocabulary::counter;
use perfloom_model::*;
use serde::Serialize;

use super::columns::{Columns, jobs};
use crate::calls::metric_name;
use crate::heap::{Site, Sites};

const COLUMNS: usize = 400;

/// So many call paths get bands of their own. More could not be told apart by their colours.
const NAMED_BANDS: usize = 9;

/// One line that allocates, with its nearest callers. The band of all others has no function.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct HeapBand {
    pub function: Option<String>,
    pub place: String,
    pub callers: Vec<String>,
    pub paths: usize,
    pub at_peak: f64,
    pub at_end: f64,
    pub allocated: f64,
    pub levels: Vec<Option<i64>>,
}

/// Each column shows the moment within it at which the heap was largest. `ranks` has each rank with its peak.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct HeapChart {
    pub bands: Vec<HeapBand>,
    pub resident: Vec<Option<i64>>,
    pub ranks: Vec<(u32, f64)>,
    pub peak_metric: String,
    pub live_metric: String,
    pub is_trimmed: bool,
}

/// The order of the steps that share a time. The heap is looked at after each phase.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Reading,
    /// A job's peak mostly falls between two readings, so it replaces the reading for an instant.
    Peak,
    AfterPeak,
    /// A process that has ended holds nothing.
    End,
}

#[derive(Clone, Copy)]
struct Step {
    time: Nanos,
    phase: Phase,
    path: usize,
    bytes: f64,
}

/// The call paths, in the order in which they were first met.
#[derive(Default)]
struct Paths {
    sites: Vec<Site>,
    sums: Vec<HeapBand>,
}

pub fn exists(profile: &Profile) -> bool {
    profile.heap_changes.track.iter().any(|&track| profile.tracks.hidden[track] == 0)
}

fn changes_of(profile: &Profile) -> impl Iterator<Item = (Option<Rank>, HeapChange)> {
    let shown = profile.heap_changes.rows().filter(|change| profile.tracks.hidden[change.track] == 0);
    shown.map(|change| (profile.tracks.rank[change.track].get(), change))
}

/// The ranks that have a heap, each with its peak, the largest first.
pub fn ranks(profile: &Profile) -> Vec<(u32, f64)> {
    let mut peaks: BTreeMap<u32, f64> = BTreeMap::new();
    for (rank, change) in changes_of(profile) {
        rank.into_iter().for_each(|rank| *peaks.entry(rank.0).or_default() += change.at_peak as f64);
    }
    let mut peaks = Vec::from_iter(peaks);
    peaks.sort_by(|a, b| b.1.total_cmp(&a.1));
    peaks
}

/// Adds the steps that put one job's heap as it was at its peak, and then back. `steps` are all its others.
fn add_peak(steps: &mut Vec<Step>, held_at_peak: &[Step]) {
    let Some(time) = held_at_peak.iter().map(|step| step.time).max() else { return };
    let mut differences: BTreeMap<usize, f64> = BTreeMap::new();
    for step in steps.iter().filter(|step| (step.time, step.phase) < (time, Phase::Peak)) {
        *differences.entry(step.path).or_default() -= step.bytes;
    }
    held_at_peak.iter().for_each(|step| *differences.entry(step.path).or_default() += step.bytes);
    for (path, bytes) in differences {
        steps.push(Step { time, phase: Phase::Peak, path, bytes });
        steps.push(Step { time, phase: Phase::AfterPeak, path, bytes: -bytes });
    }
}

/// The steps of the heaps of all ranks or of one, in order.
fn steps(profile: &Profile, only: Option<Rank>) -> (Vec<Step>, Paths) {
    let (sites, mut paths) = (Sites::new(profile), Paths::default());
    let (mut by_key, mut by_place) = (HashMap::default(), HashMap::default());
    let mut by_rank: BTreeMap<Option<Rank>, (Vec<Step>, Vec<Step>)> = BTreeMap::new();
    for (rank, change) in changes_of(profile).filter(|(rank, _)| only.is_none() || *rank == only) {
        let site = sites.of(change.context);
        let path = *by_place.entry(site.place).or_insert_with(|| {
            *by_key.entry((site.key(profile), site.callers(profile))).or_insert_with(|| {
                paths.sites.push(site);
                paths.sums.push(HeapBand::default());
                paths.sums.len() - 1
            })
        });
        let sums = &mut paths.sums[path];
        sums.at_peak += change.at_peak as f64;
        sums.at_end += change.at_end as f64;
        sums.allocated += change.allocated as f64;

        let time = profile.time_map(change.track).place(change.time);
        let step = |phase, bytes: f64| (bytes != 0.0).then_some(Step { time, phase, path, bytes });
        let (steps, held_at_peak) = by_rank.entry(rank).or_default();
        steps.extend(step(Phase::Reading, change.growth as f64));
        steps.extend(step(Phase::End, -(change.at_end as f64)));
        held_at_peak.extend(step(Phase::Peak, change.at_peak as f64));
    }
    let mut all = Vec::new();
    for (mut steps, held_at_peak) in by_rank.into_values() {
        // A trim has dropped what was allocated before it, so the levels do not compare with the peak.
        if profile.frame.window_ns.is_none_or(|(start, _)| start == 0) {
            add_peak(&mut steps, &held_at_peak);
        }
        all.append(&mut steps);
    }
    all.sort_by_key(|step| (step.time, step.phase));
    (all, paths)
}

/// The paths that ever held the most, the largest first.
fn largest(steps: &[Step], path_count: usize) -> Vec<usize> {
    let (mut levels, mut highest) = (vec![0.0; path_count], vec![0.0_f64; path_count]);
    for moment in steps.chunk_by(|a, b| (a.time, a.phase) == (b.time, b.phase)) {
        moment.iter().for_each(|step| levels[step.path] += step.bytes);
        moment.iter().for_each(|step| highest[step.path] = highest[step.path].max(levels[step.path]));
    }
    let mut order = Vec::from_iter((0..path_count).filter(|&path| highest[path] > 0.0));
    order.sort_by(|&a, &b| highest[b].total_cmp(&highest[a]));
    order.truncate(NAMED_BANDS);
    order
}

/// For each column up to that of the last step, the levels of the bands when their sum was highest.
fn fullest_moments(steps: &[Step], band_of: &[usize], bands: usize, columns: Columns) -> Vec<Vec<f64>> {
    let mut levels = vec![0.0; bands];
    let mut fullest: Vec<Vec<f64>> = Vec::new();
    for moment in steps.chunk_by(|a, b| (a.time, a.phase) == (b.time, b.phase)) {
        let column = columns.at(moment[0].time);
        fullest.resize(column + 1, levels.clone());
        moment.iter().for_each(|step| levels[band_of[step.path]] += step.bytes);
        if levels.iter().sum::<f64>() >= fullest[column].iter().sum() {
            fullest[column].clone_from(&levels);
        }
    }
    fullest
}

/// Of all ranks together, or of one.
pub fn of(profile: &Profile, only: Option<Rank>) -> HeapChart {
    let columns = Columns::new(profile.duration(), COLUMNS);
    let (steps, paths) = steps(profile, only);
    let named = largest(&steps, paths.sites.len());
    let mut band_of = vec![named.len(); paths.sites.len()];
    named.iter().enumerate().for_each(|(band, &path)| band_of[path] = band);

    let describe = |&path: &usize| {
        let site = paths.sites[path];
        HeapBand {
            function: Some(site.function(profile).into_owned()),
            place: site.place_text(profile),
            callers: site.callers(profile),
            ..HeapBand::default()
        }
    };
    let mut bands = Vec::from_iter(named.iter().map(describe).chain([HeapBand::default()]));
    for (sums, &band) in paths.sums.iter().zip(&band_of) {
        let band = &mut bands[band];
        band.paths += 1;
        band.at_peak += sums.at_peak;
        band.at_end += sums.at_end;
        band.allocated += sums.allocated;
    }
    let fullest = fullest_moments(&steps, &band_of, bands.len(), columns);
    for (position, band) in bands.iter_mut().enumerate() {
        let level = |column: usize| fullest.get(column).map(|levels| levels[position].max(0.0) as i64);
        band.levels = (0..columns.count).map(level).collect();
    }
    bands.retain(|band| band.paths > 0);

    let jobs = jobs(profile).filter(|&job| only.is_none() || profile.tracks.rank[job].get() == only);
    let name_of = |metric: Option<MetricId>| metric.map_or("", |it| metric_name(profile, it)).to_owned();
    let metrics = profile.heap_metrics();
    HeapChart {
        bands,
        resident: columns.sum(jobs.map(|job| columns.peaks(profile, job, counter::RSS))),
        ranks: ranks(profile),
        peak_metric: name_of(metrics.map(|metrics| metrics.peak)),
        live_metric: name_of(metrics.map(|metrics| metrics.live)),
        is_trimmed: profile.frame.window_ns.is_some_and(|(start, _)| start > 0),
    }
}
