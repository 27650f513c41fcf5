//! Every span and every wait, placed on the shared clock.

use arrow_array::RecordBatch;
use perfloom_model::{Nanos, Profile, SpanId, Wait};

use crate::table::{Batches, Table, in_batches};

/// A span with its placed times.
struct Row {
    span: SpanId,
    start: Nanos,
    end: Nanos,
}

pub fn batches(profile: &Profile, most: usize) -> Batches<'_> {
    let rows = profile.shown_spans().map(|span| {
        let (start, end) = profile.placed(span);
        Row { span, start, end }
    });
    in_batches(rows, most, |rows| columns(profile, rows))
}

fn columns(profile: &Profile, rows: &[Row]) -> RecordBatch {
    let Profile { spans, labels, strings, .. } = profile;
    // Self time is taken from the placed length, so that a span with no gaps is all self time.
    let self_time = |&Row { span, start, end }: &Row| {
        let elsewhere = spans.end[span] - spans.start[span] - spans.self_time[span];
        (end - start - profile.time_map(spans.track[span]).stretch(elsewhere)).max(0)
    };
    Table::of(rows)
        .id("span", |row| row.span)
        .id("track", |row| spans.track[row.span])
        .text("name", |row| profile.span_name(row.span))
        .text("category", |row| &strings[labels.category[spans.label[row.span]]])
        .int("start_ns", |row| row.start)
        .int("end_ns", |row| row.end)
        .int("self_ns", self_time)
        .int("depth", |row| spans.depth[row.span])
        .int("parent", |row| spans.parent[row.span])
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
