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
    // What a memory holds follows from its allocations, so it is not stored a second time.
    let memories = profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::MEMORY);
    let allocated = memories.flat_map(move |track| {
        let reading = move |(time, bytes)| Reading {
            track,
            name: "allocated",
            unit: "bytes",
            time,
            value: bytes as f64,
        };
        live_bytes(profile, track).into_iter().map(reading)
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
