//! Each GPU over time, and the kernels and copies that took the most of it.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use perfloom_model::vocabulary::counter;
use perfloom_model::*;
use serde::Serialize;

use super::columns::Columns;
use crate::gpus::{Row, rows};
use crate::running::{gaps, stretches};

const COLUMNS: usize = 200;

/// Of more GPUs, the busiest and the least busy are shown, half and half.
const LISTED_GPUS: usize = 64;
const LISTED_KERNELS: usize = 20;

/// `busy` is in percent, `memory` in bytes and `power` in watts, in each column. They are empty if not measured.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct GpuEntry {
    pub rank: Option<u32>,
    pub index: Option<u64>,
    pub name: String,
    pub tracks: Vec<u32>,
    pub busy_percent: Option<f64>,
    pub peak_memory: Option<f64>,
    pub capacity: Option<f64>,
    pub mean_power: Option<f64>,
    pub busy: Vec<Option<i64>>,
    pub memory: Vec<Option<i64>>,
    pub power: Vec<Option<i64>>,
}

/// `kernels` has the name, the count and the time of what ran on the GPUs' streams, the longest first.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct GpuChart {
    pub gpus: Vec<GpuEntry>,
    pub total: usize,
    pub kernels: Vec<(String, u64, Nanos)>,
    pub more_kernels: usize,
}

fn streams(profile: &Profile) -> impl Iterator<Item = TrackId> {
    profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::GPU_STREAM)
}

pub fn exists(profile: &Profile) -> bool {
    profile.shown_tracks().any(|track| profile.tracks.kind[track] == TrackKind::GPU)
        || streams(profile).any(|stream| profile.spans_of(stream).next().is_some())
}

/// The placed intervals in which a stream ran code. As in the table `gpus`, a copy does not make it busy.
fn working_intervals(profile: &Profile, stream: TrackId) -> impl Iterator<Item = Range<Nanos>> {
    let map = profile.time_map(stream);
    let is_code =
        move |span| !matches!(profile.span_role(span), Role::BYSTANDER | Role::PROFILER | Role::TRANSFER);
    let all = stretches(profile, stream, &gaps(profile, stream)).into_iter();
    all.filter(move |it| is_code(it.span)).map(move |it| map.place(it.start)..map.place(it.end))
}

/// The percentage of each column in which any of a device's streams worked.
fn traced_load(profile: &Profile, streams: &[TrackId], columns: Columns) -> Vec<Option<f64>> {
    let mut intervals = Vec::from_iter(streams.iter().flat_map(|&stream| working_intervals(profile, stream)));
    intervals.sort_unstable_by_key(|interval| interval.start);
    let (mut load, mut counted_until) = (vec![0.0; columns.count], 0);
    for interval in intervals {
        if interval.end > counted_until {
            let new = interval.start.max(counted_until)..interval.end;
            columns.touched(new).for_each(|(column, share)| load[column] += 100.0 * share);
            counted_until = interval.end;
        }
    }
    load.into_iter().map(Some).collect()
}

fn entry(profile: &Profile, row: &Row, columns: Columns) -> GpuEntry {
    let known = |curve: Vec<Option<f64>>| match curve.iter().any(Option::is_some) {
        true => columns.sum([curve]),
        false => Vec::new(),
    };
    let is_traced = !row.streams.is_empty();
    let tracks = if is_traced { &row.streams[..] } else { std::slice::from_ref(&row.track) };
    GpuEntry {
        rank: profile.tracks.rank[row.track].get().map(|rank| rank.0),
        index: row.index,
        name: row.name.to_owned(),
        tracks: tracks.iter().map(|track| track.0).collect(),
        busy_percent: row.busy_percent,
        peak_memory: row.peak_memory,
        capacity: row.capacity,
        mean_power: row.mean_power,
        busy: known(match is_traced {
            true => traced_load(profile, &row.streams, columns),
            false => columns.means(profile, row.track, counter::GPU_BUSY),
        }),
        memory: known(columns.peaks(profile, row.track, row.memory_counter)),
        power: known(columns.means(profile, row.track, counter::GPU_POWER)),
    }
}

fn kernels(profile: &Profile) -> Vec<(String, u64, Nanos)> {
    let mut sums: HashMap<StrId, (u64, Nanos)> = HashMap::default();
    for span in streams(profile).flat_map(|stream| profile.spans_of(stream)) {
        let Label { name, role, .. } = profile.labels.get(profile.spans.label[span]);
        if role != Role::BYSTANDER {
            let (count, time) = sums.entry(name).or_default();
            *count += 1;
            *time = time.saturating_add(profile.spans.self_time[span]);
        }
    }
    let named = sums.into_iter().map(|(name, (count, time))| (profile.strings[name].to_owned(), count, time));
    let mut kernels = Vec::from_iter(named);
    kernels.sort_unstable_by(|a, b| (Reverse(a.2), &a.0).cmp(&(Reverse(b.2), &b.0)));
    kernels
}

pub fn of(profile: &Profile) -> GpuChart {
    let (mut rows, columns) = (rows(profile), Columns::new(profile.duration(), COLUMNS));
    let total = rows.len();
    if total > LISTED_GPUS {
        rows.sort_by(|a, b| a.busy_percent.unwrap_or(0.0).total_cmp(&b.busy_percent.unwrap_or(0.0)));
        rows.drain(LISTED_GPUS / 2..total - LISTED_GPUS / 2);
        rows.sort_by_key(|row| row.track);
    }
    let mut kernels = kernels(profile);
    let more_kernels = kernels.len().saturating_sub(LISTED_KERNELS);
    kernels.truncate(LISTED_KERNELS);
    GpuChart {
        gpus: rows.iter().map(|row| entry(profile, row, columns)).collect(),
        total,
        kernels,
        more_kernels,
    }
}
