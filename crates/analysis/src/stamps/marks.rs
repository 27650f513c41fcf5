//! Every mark, with the time and the memory since the one before it on its track.

use arrow_array::RecordBatch;
use perfloom_model::Profile;

use super::placed::{PlacedMark, by_track};
use crate::table::Table;

pub fn table(profile: &Profile) -> RecordBatch {
    let marks: Vec<PlacedMark> = by_track(profile).flatten().collect();
    let before = [None].into_iter().chain(marks.iter().map(Some));
    let rows: Vec<(&PlacedMark, Option<&PlacedMark>)> = marks
        .iter()
        .zip(before)
        .map(|(mark, before)| (mark, before.filter(|before| before.track == mark.track)))
        .collect();
    Table::of(&rows)
        .id("track", |(mark, _)| mark.track)
        .text("name", |(mark, _)| &profile.strings[mark.name])
        .int("time_ns", |(mark, _)| mark.time)
        .int("vm_bytes", |(mark, _)| mark.vm_bytes)
        .int("rss_bytes", |(mark, _)| mark.rss_bytes)
        .text("meta", |(mark, _)| &profile.strings[mark.meta])
        .int("since_previous_ns", |&(mark, before)| Some(mark.time - before?.time))
        .int("rss_change_bytes", |&(mark, before)| Some(mark.rss_bytes? - before?.rss_bytes?))
        .finish()
}
