//! What one tile of a slot shows: every segment if it is full, else with the smallest merged.

use perfloom_analysis::view::Placer;
use perfloom_model::*;

use crate::schema::Interval;
use crate::slot::{Segment, Slot, State};

/// In a tile that is not full, items up to this share of its length are merged.
const SMALL_ITEMS_PER_TILE: Nanos = 1000;

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub span: SpanId,
    /// Not clipped to the tile.
    pub segment: Segment,
    /// How many items it stands for.
    pub items: u64,
    /// How many waits before or in it are too short to show.
    pub hidden_waits: u64,
}

/// The pieces that a tile shows, row by row.
pub fn pieces(profile: &Profile, slot: &Slot, tile: Interval, is_full: bool) -> Vec<Vec<Piece>> {
    let small = if is_full { -1 } else { (tile.stop - tile.start) / SMALL_ITEMS_PER_TILE };
    let is_inside = |start, end| start < tile.stop && (end > tile.start || start >= tile.start);
    let of_row = |spans: &Vec<SpanId>| {
        let earlier = spans.partition_point(|&span| Placer::span(profile, span).1 < tile.start);
        let mut row: Vec<Piece> = Vec::new();
        let mut last_is_small = false;
        for &span in &spans[earlier..] {
            let (start, end) = Placer::span(profile, span);
            if start >= tile.stop {
                break;
            } else if !is_inside(start, end) {
                continue;
            }
            let whole = Segment { state: State::Running, start, end };
            let follows_small = std::mem::replace(&mut last_is_small, end - start <= small);
            match row.last_mut() {
                Some(last) if last_is_small && follows_small && start - last.segment.end <= small => {
                    (last.segment.end, last.items) = (end, last.items + 1);
                }
                _ if last_is_small || start == end => {
                    row.push(Piece { span, segment: whole, items: 1, hidden_waits: 0 });
                }
                _ => {
                    let shown = without_short_waits(span, &slot.segments(profile, span), small / 2);
                    let has_place = |Segment { start, end, .. }| start < end && is_inside(start, end);
                    row.extend(shown.into_iter().filter(|piece| has_place(piece.segment)));
                }
            }
        }
        row
    };
    slot.rows.iter().map(of_row).collect()
}

/// `segments` is a running one, and then for each wait a waiting, a ready and a running one.
fn without_short_waits(span: SpanId, segments: &[Segment], shortest: Nanos) -> Vec<Piece> {
    let piece = |&segment| Piece { span, segment, items: 1, hidden_waits: 0 };
    let mut pieces = vec![piece(&segments[0])];
    for wait in segments[1..].chunks_exact(3) {
        match pieces.last_mut() {
            Some(running) if wait[1].end - wait[0].start < shortest => {
                (running.segment.end, running.hidden_waits) = (wait[2].end, running.hidden_waits + 1);
            }
            _ => pieces.extend(wait.iter().map(piece)),
        }
    }
    pieces
}
