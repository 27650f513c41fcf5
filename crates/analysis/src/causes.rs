//! What a span, or one of its waits, was waiting for last.

use arrow_array::RecordBatch;
use perfloom_model::*;

use crate::table::{Batches, Table, in_batches};

/// A number that puts the edges into one span in their order of time.
///
/// The input's own times decide, so that the choice is that of the input's own tool. Where messages have
/// shown those times to be impossible, the corrected ones decide.
pub fn sort_time(profile: &Profile, edge: &Edge) -> Nanos {
    let time = profile.edge_time(edge);
    match profile.clocks.method[profile.clock_of(edge.target)] {
        ClockMethod::MESSAGES => profile.place_unclamped(time),
        _ => profile.stated(time),
    }
}

/// The edge that came last. An unknown edge may have come at any time, so it wins. A creation wins a tie.
pub fn of(profile: &Profile, span: SpanId, wait: Option<WaitId>) -> Option<Edge> {
    if profile.frame.no_causes.is_some() {
        return None;
    }
    let lateness = |edge: &Edge| {
        (edge.kind == EdgeKind::UNKNOWN, sort_time(profile, edge), edge.kind == EdgeKind::CREATION)
    };
    profile.edges_into(span, wait).max_by_key(lateness)
}

/// When an edge happened, as the clock of its target would have logged it.
pub fn time_at_target(profile: &Profile, edge: &Edge) -> Logged {
    profile.logged_on(profile.clock_of(edge.target), profile.edge_time(edge))
}

/// When an edge of a trace reached its target.
pub fn arrival(profile: &Profile, edge: &Edge) -> Option<Logged> {
    let is_of_trace = matches!(edge.kind, EdgeKind::FLOW | EdgeKind::SYNCHRONIZATION);
    (is_of_trace && edge.source.get().is_some()).then(|| time_at_target(profile, edge))
}

/// A trace has no waits. But a span that something reached while it ran was waiting for that.
pub fn interruption(profile: &Profile, edge: &Edge) -> Option<Logged> {
    arrival(profile, edge).filter(|&time| time > profile.spans.start[edge.target])
}

/// When an edge happened, on the shared clock.
fn placed_time(profile: &Profile, edge: &Edge) -> Option<Nanos> {
    (edge.kind != EdgeKind::UNKNOWN).then(|| profile.place(profile.edge_time(edge)))
}

pub fn batches(profile: &Profile, most_rows: usize) -> Batches<'_> {
    let of_span = move |span| {
        let starts_and_waits = [None].into_iter().chain(ids(profile.waits_of(span)).map(Some));
        starts_and_waits.filter_map(move |wait| of(profile, span, wait))
    };
    in_batches(profile.shown_spans().flat_map(of_span), most_rows, |rows| columns(profile, rows))
}

fn columns(profile: &Profile, rows: &[Edge]) -> RecordBatch {
    let wait_start = |edge: &Edge| {
        let wait = edge.wait.get()?;
        let map = profile.time_map(profile.spans.track[edge.target]);
        Some(map.place(profile.waits.start[wait]))
    };
    Table::of(rows)
        .id("span", |edge| edge.target)
        .int("wait_start_ns", wait_start)
        .text("kind", |edge| edge.kind.name())
        .int("cause", |edge| edge.source)
        .text("cause_name", |edge| edge.source.get().map_or("", |source| profile.span_name(source)))
        .int("time_ns", |edge| placed_time(profile, edge))
        .text("note", |edge| &profile.strings[edge.note])
        .finish()
}
