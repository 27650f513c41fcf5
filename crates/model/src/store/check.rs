//! The invariants that analyses rely on, checked for a profile that came from disk.

use crate::tables::all_tables;
use crate::*;

/// The error says which invariant does not hold.
pub(super) fn invariants(profile: &Profile) -> Result<(), String> {
    let rows = RowCounts {
        strings: profile.strings.len(),
        clocks: profile.clocks.len(),
        tracks: profile.tracks.len(),
        labels: profile.labels.len(),
        spans: profile.spans.len(),
        waits: profile.waits.len(),
        series: profile.series.len(),
        scopes: profile.scopes.len(),
        contexts: profile.contexts.len(),
        metrics: profile.metrics.len(),
    };
    macro_rules! in_range {
        ($($field:ident: $table:ident, $draft:ident;)*) => {
            $(if let Some(column) = profile.$field.unsound_column(&rows) {
                return Err(format!("{}.{column} holds a value out of range", stringify!($field)));
            })*
        };
    }
    all_tables!(in_range);

    let Profile { frame, clocks, tracks, spans, waits, contexts, .. } = profile;
    let is_nested = |span: Span| match span.parent.get() {
        Some(parent) => {
            spans.depth[parent].checked_add(1) == Some(span.depth) && spans.track[parent] == span.track
        }
        None => span.depth == 0,
    };
    let is_timed = |span: Span| (0..=span.end - span.start).contains(&span.self_time);
    let holds = [
        (
            "the window",
            frame.window_ns.is_none_or(|(start, stop)| 0 <= start && start <= stop && stop <= TIME_LIMIT),
        ),
        ("clocks", clocks.drift.iter().all(|drift| drift.abs() < 0.5)),
        ("strings", rows.strings > 0 && profile.strings[StrId::EMPTY].is_empty()),
        ("tracks", is_tree_of_tracks(tracks.parent.iter().map(|parent| parent.get()))),
        ("contexts", is_preorder(&contexts.parent)),
        ("costs", profile.costs.rows().is_sorted_by_key(|cost| (cost.track, cost.metric, cost.context))),
        ("spans", spans.track.is_sorted() && spans.rows().all(|span| is_nested(span) && is_timed(span))),
        (
            "waits",
            waits.span.is_sorted() && waits.rows().all(|wait| [wait.start, wait.ready, wait.end].is_sorted()),
        ),
        ("launches", profile.launches.span.is_sorted()),
        ("sizes", profile.sizes.span.is_sorted()),
        ("messages", profile.messages.span.is_sorted()),
        ("edges", profile.edges.target.is_sorted()),
        ("attributes", profile.attributes.span.is_sorted()),
        ("series", profile.series.track.is_sorted()),
        ("facts", profile.facts.track.is_sorted()),
        ("points", profile.points.rows().is_sorted_by_key(|point| (point.series, point.time))),
        ("marks", profile.marks.track.is_sorted()),
        ("samples", profile.samples.rows().is_sorted_by_key(|sample| (sample.track, sample.time))),
    ];
    match holds.iter().find(|(_, holds)| !holds) {
        Some((part, _)) => Err(format!("values in {part} are out of order")),
        None => Ok(()),
    }
}

fn is_preorder(parents: &[Maybe<ContextId>]) -> bool {
    let mut open: Vec<ContextId> = Vec::new();
    parents.iter().enumerate().all(|(row, parent)| {
        while open.pop_if(|last| Some(*last) != parent.get()).is_some() {}
        let is_open = open.last().copied() == parent.get();
        open.push(ContextId::new(row));
        is_open
    })
}
