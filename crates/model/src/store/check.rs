//! The invariants that analyses rely on, checked for a profile that came from disk.

use crate::ancestry::is_tree_of_tracks;
use crate::cell::RowCounts;
use crate::ids::{ContextId, Id, Maybe, StrId, Target};
use crate::profile::Profile;
use crate::table::Table;
use crate::tables::{Span, for_each_table};
use crate::time::TIME_LIMIT;

fn count_rows<T: Table>(table: &T, rows: &mut RowCounts) {
    if let Some(target) = T::Id::TARGET {
        rows.set(target, table.row_count());
    }
}

/// Checks what the table's declaration promises.
fn check_table<T: Table>(table: &T, rows: &RowCounts) -> Result<(), String> {
    if let Some(column) = table.invalid_column(rows) {
        return Err(format!("{}.{column} holds a value out of range", T::NAME));
    }
    if table.is_in_order() { Ok(()) } else { Err(out_of_order(T::NAME)) }
}

fn out_of_order(part: &str) -> String {
    format!("values in {part} are out of order")
}

/// The error says which invariant does not hold.
pub(super) fn invariants(profile: &Profile) -> Result<(), String> {
    let mut rows = RowCounts::default();
    rows.set(Target::StrId, profile.strings.len());
    macro_rules! count {
        ($table:ident) => {
            count_rows(&profile.$table, &mut rows)
        };
    }
    for_each_table!(count);
    macro_rules! check {
        ($table:ident) => {
            check_table(&profile.$table, &rows)?
        };
    }
    for_each_table!(check);

    let Profile { frame, strings, clocks, tracks, spans, contexts, .. } = profile;
    let is_window = |(start, stop)| 0 <= start && start <= stop && stop <= TIME_LIMIT;
    let is_nested = |span: Span| match span.parent.get() {
        Some(parent) => {
            spans.depth[parent].checked_add(1) == Some(span.depth) && spans.track[parent] == span.track
        }
        None => span.depth == 0,
    };
    let has_room_for_self_time = |span: Span| (0..=span.end - span.start).contains(&span.self_time);
    let holds = [
        ("the window", frame.window_ns.is_none_or(is_window)),
        ("clocks", clocks.drift.iter().all(|drift| drift.abs() < 0.5)),
        ("strings", strings.len() > 0 && strings[StrId::EMPTY].is_empty()),
        ("tracks", is_tree_of_tracks(tracks.parent.iter().map(|parent| parent.get()))),
        ("contexts", is_preorder(&contexts.parent)),
        ("spans", spans.rows().all(|span| is_nested(span) && has_room_for_self_time(span))),
    ];
    match holds.iter().find(|(_, holds)| !holds) {
        Some((part, _)) => Err(out_of_order(part)),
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
