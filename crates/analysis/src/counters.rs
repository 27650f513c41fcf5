//! Every value of every counter, placed on the shared clock.

use arrow_array::RecordBatch;
use perfloom_model::{Nanos, Profile, TrackId, TrackKind};

use crate::memories::live_bytes;
use crate::table::{Batches, Table, in_batches};

struct Reading<'a> {
    track: TrackId,
    name: &'a str,
    unit: &'a str,
    time: Nanos,
    value: f64,
}

/// A counter that follows from the model, and is not stored in it.
pub struct Derived {
    pub track: TrackId,
    pub name: &'static str,
    pub unit: &'static str,
    /// The points have placed times.
    pub points: Vec<(Nanos, f64)>,
}

/// What a memory holds follows from its allocations, so it is not stored a second time.
pub fn derived(profile: &Profile) -> impl Iterator<Item = Derived> {
    let memories = profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::MEMORY);
    memories.map(|track| {
        let points = live_bytes(profile, track).into_iter().map(|(time, bytes)| (time, bytes as f64));
        Derived { track, name: "allocated", unit: "bytes", points: points.collect() }
    })
}

pub fn batches(profile: &Profile, most: usize) -> Batches<'_> {
    let stored = profile.series.ids().zip(profile.series.rows()).flat_map(move |(id, series)| {
        let (track, map) = (series.track, profile.time_map(series.track));
        let (name, unit) = (&profile.strings[series.name], &profile.strings[series.unit]);
        let points = profile.points_of(id).filter(move |_| profile.tracks.hidden[track] == 0);
        points.map(move |point| Reading {
            track,
            name,
            unit,
            time: map.place(point.time),
            value: point.value,
        })
    });
    let allocated = derived(profile).flat_map(|Derived { track, name, unit, points }| {
        points.into_iter().map(move |(time, value)| Reading { track, name, unit, time, value })
    });
    in_batches(stored.chain(allocated), most, columns)
}

fn columns(rows: &[Reading]) -> RecordBatch {
    Table::of(rows)
        .id("track", |row| row.track)
        .text("name", |row| row.name)
        .text("unit", |row| row.unit)
        .int("time_ns", |row| row.time)
        .float("value", |row| row.value)
        .finish()
}
