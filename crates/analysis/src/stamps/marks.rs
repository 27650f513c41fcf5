//! Every mark, with the time and the memory since the one before it on its track.

use arrow_array::RecordBatch;
use perfloom_model::Profile;

use super::placed::{PlacedMark, by_track};
use crate::table::{Batches, Table, in_batches};

pub fn batches(profile: &Profile, most: usize) -> Batches<'_> {
    let rows = by_track(profile).flatten().scan(None, |last: &mut Option<PlacedMark>, mark| {
        Some((mark, last.replace(mark).filter(|before| before.track == mark.track)))
    });
    in_batches(rows, most, |rows| columns(profile, rows))
}

/// Each mark comes with the one before it on its track.
fn columns(profile: &Profile, rows: &[(PlacedMark, Option<PlacedMark>)]) -> RecordBatch {
    Table::of(rows)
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
