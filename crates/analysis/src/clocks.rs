//! How each rank was put on the shared clock.

use arrow_array::RecordBatch;
use foldhash::HashSet;
use perfloom_model::{Clock, ClockId, Profile};

use crate::table::Table;

/// The clocks of the shown processes.
pub fn shown(profile: &Profile) -> Vec<Clock> {
    let processes = profile.shown_tracks().filter(|&track| profile.tracks.kind[track].is_rank());
    let used: HashSet<ClockId> = processes.map(|track| profile.tracks.clock[track]).collect();
    profile.clocks.ids().filter(|clock| used.contains(clock)).map(|clock| profile.clocks.get(clock)).collect()
}

pub fn table(profile: &Profile) -> RecordBatch {
    Table::of(&shown(profile))
        .id("rank", |clock| clock.rank)
        .int("offset_ns", |clock| clock.offset)
        .int("error_ns", |clock| (clock.error >= 0).then_some(clock.error))
        .text("method", |clock| clock.method.name())
        .float("drift_ppm", |clock| clock.drift * 1e6 + 0.0)
        .finish()
}
