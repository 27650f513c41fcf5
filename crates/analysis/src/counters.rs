//! Every value of every counter, placed on the shared clock.

use arrow_array::RecordBatch;
use perfloom_model::{Nanos, Profile, TrackId, TrackKind};

use crate::memories::live_bytes;
use crate::table::Table;

struct Reading<'a> {
    track: TrackId,
    name: &'a str,
    unit: &'a str,
    time: Nanos,
    value: f64,
}

pub fn table(profile: &Profile) -> RecordBatch {
    let mut rows = Vec::new();
    for (id, series) in profile.series.ids().zip(profile.series.rows()) {
        let (track, map) = (series.track, profile.time_map(series.track));
        let (name, unit) = (&profile.strings[series.name], &profile.strings[series.unit]);
        let points = profile.points_of(id).filter(|_| profile.tracks.hidden[track] == 0);
        rows.extend(points.map(|point| Reading {
            track,
            name,
            unit,
            time: map.place(point.time),
            value: point.value,
        }));
    }
    // What a memory holds follows from its allocations, so it is not stored a second time.
    for track in profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::MEMORY) {
        let reading =
            |(time, bytes)| Reading { track, name: "allocated", unit: "bytes", time, value: bytes as f64 };
        rows.extend(live_bytes(profile, track).into_iter().map(reading));
    }
    Table::of(&rows)
        .id("track", |row| row.track)
        .text("name", |row| row.name)
        .text("unit", |row| row.unit)
        .int("time_ns", |row| row.time)
        .float("value", |row| row.value)
        .finish()
}
