//! What a span, or one of its waits, was waiting for last.

use arrow_array::RecordBatch;
use perfloom_model::*;

use crate::table::{Batches, Table, in_batches};

/// The edge that came last, by the times as logged. An unknown one may have come at any time, so
/// it wins; a creation wins a tie.
pub fn of(profile: &Profile, span: SpanId, wait: Option<WaitId>) -> Option<Edge> {
    if profile.frame.no_causes.is_some() {
        return None;
    }
    let lateness = |edge: &Edge| (edge.kind == EdgeKind::UNKNOWN, edge.time, edge.kind == EdgeKind::CREATION);
    profile.edges_into(span, wait).max_by_key(lateness)
}

/// The track on whose clock an edge's time is.
pub fn track(profile: &Profile, edge: &Edge) -> TrackId {
    profile.spans.track[edge.source.get().unwrap_or(edge.target)]
}

/// When an edge happened, on the shared clock.
fn placed(profile: &Profile, edge: &Edge) -> Option<Nanos> {
    (edge.kind != EdgeKind::UNKNOWN).then(|| profile.time_map(track(profile, edge)).place(edge.time))
}

pub fn batches(profile: &Profile, most: usize) -> Batches<'_> {
    let of_span = move |span| {
        let starts_and_waits = [None].into_iter().chain(ids(profile.waits_of(span)).map(Some));
        starts_and_waits.filter_map(move |wait| of(profile, span, wait))
    };
    in_batches(profile.shown_spans().flat_map(of_span), most, |rows| columns(profile, rows))
}

fn columns(profile: &Profile, rows: &[Edge]) -> RecordBatch {
    let wait_start = |edge: &Edge| {
        Some(profile.time_map(profile.spans.track[edge.target]).place(profile.waits.start[edge.wait.get()?]))
    };
    Table::of(rows)
        .id("span", |edge| edge.target)
        .int("wait_start_ns", wait_start)
        .text("kind", |edge| edge.kind.name())
        .int("cause", |edge| edge.source)
        .text("cause_name", |edge| edge.source.get().map_or("", |source| profile.span_name(source)))
        .int("time_ns", |edge| placed(profile, edge))
        .text("note", |edge| &profile.strings[edge.note])
        .finish()
}
