//! Every span and every wait, placed on the shared clock.

use arrow_array::RecordBatch;
use perfloom_model::{Nanos, Profile, SpanId, Wait};

use crate::table::{Batches, Table, in_batches};

pub fn batches(profile: &Profile, most: usize) -> Batches<'_> {
    let rows = profile.shown_spans().map(|span| (span, profile.placed(span)));
    in_batches(rows, most, |rows| columns(profile, rows))
}

fn columns(profile: &Profile, rows: &[(SpanId, (Nanos, Nanos))]) -> RecordBatch {
    let Profile { spans, labels, strings, .. } = profile;
    // Taken from the placed length, so that a span with no gaps is all self time.
    let self_time = |span: SpanId, (start, end): (Nanos, Nanos)| {
        let elsewhere = spans.end[span] - spans.start[span] - spans.self_time[span];
        (end - start - profile.time_map(spans.track[span]).stretch(elsewhere)).max(0)
    };
    Table::of(rows)
        .id("span", |row| row.0)
        .id("track", |row| spans.track[row.0])
        .text("name", |row| profile.span_name(row.0))
        .text("category", |row| &strings[labels.category[spans.label[row.0]]])
        .int("start_ns", |row| row.1.0)
        .int("end_ns", |row| row.1.1)
        .int("self_ns", |row| self_time(row.0, row.1))
        .int("depth", |row| spans.depth[row.0])
        .int("parent", |row| spans.parent[row.0])
        .finish()
}

pub fn waits(profile: &Profile, most: usize) -> Batches<'_> {
    let rows = profile.waits.rows().filter(|wait| profile.tracks.hidden[profile.spans.track[wait.span]] == 0);
    in_batches(rows, most, |rows| wait_columns(profile, rows))
}

fn wait_columns(profile: &Profile, rows: &[Wait]) -> RecordBatch {
    let track = |wait: &Wait| profile.spans.track[wait.span];
    Table::of(rows)
        .id("span", |wait| wait.span)
        .int("start_ns", |wait| profile.time_map(track(wait)).place(wait.start))
        .int("ready_ns", |wait| profile.time_map(track(wait)).place(wait.ready))
        .int("end_ns", |wait| profile.time_map(track(wait)).place(wait.end))
        .text("provenance", |wait| &profile.strings[wait.provenance])
        .text("backtrace", |wait| &profile.strings[wait.backtrace])
        .finish()
}
