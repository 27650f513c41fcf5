//! How each rank was put on the shared clock.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use perfloom_model::{Clock, Profile, TrackId};

use crate::table::Table;

/// The clocks of the shown ranks, each with the first track that stands for its rank.
pub fn shown(profile: &Profile) -> Vec<(Clock, TrackId)> {
    let mut firsts = BTreeMap::new();
    for track in profile.shown_tracks().filter(|&track| profile.tracks.kind[track].is_rank()) {
        firsts.entry(profile.tracks.clock[track]).or_insert(track);
    }
    firsts.into_iter().map(|(clock, track)| (profile.clocks.get(clock), track)).collect()
}

pub fn table(profile: &Profile) -> RecordBatch {
    Table::of(&shown(profile))
        .id("rank", |(clock, _)| clock.rank)
        .int("offset_ns", |(clock, _)| clock.offset)
        .int("error_ns", |(clock, _)| (clock.error >= 0).then_some(clock.error))
        .text("method", |(clock, _)| clock.method.name())
        .float("drift_ppm", |(clock, _)| clock.drift * 1e6 + 0.0)
        .id("track", |&(_, track)| track)
        .finish()
}
