//! The tree of tracks, and what is known about each.

use arrow_array::RecordBatch;
use perfloom_model::{Profile, TrackId, Value};

use crate::attributes::plain;
use crate::table::Table;

pub fn table(profile: &Profile) -> RecordBatch {
    let tracks = &profile.tracks;
    let shown_parent = |track: TrackId| {
        let mut ancestors =
            std::iter::successors(tracks.parent[track].get(), |&above| tracks.parent[above].get());
        ancestors.find(|&above| tracks.hidden[above] == 0).map(|above| above.0)
    };
    let rows: Vec<TrackId> = profile.shown_tracks().collect();
    Table::of(&rows)
        .id("track", |&track| track)
        .int("parent", |&track| shown_parent(track))
        .text("kind", |&track| tracks.kind[track].name())
        .text("name", |&track| profile.track_name(track))
        .int("rank", |&track| tracks.rank[track])
        .text("group", |&track| &profile.strings[tracks.group[track]])
        .finish()
}

pub fn facts(profile: &Profile) -> RecordBatch {
    struct Row<'a> {
        track: TrackId,
        key: &'a str,
        value: Value<'a>,
    }
    let of_track = |track| profile.facts_of(track).map(move |(key, value)| Row { track, key, value });
    let rows: Vec<Row> = profile.shown_tracks().flat_map(of_track).collect();
    Table::of(&rows)
        .id("track", |row| row.track)
        .text("key", |row| row.key)
        .text("value", |row| plain(row.value))
        .finish()
}
