//! Tells cost that was added from cost that only moved between the parts of a run.
//!
//! Nothing says which part a loss went to, so all parts that grew are taken to have got an equal share of their growth
//! that way. Losses are measured twice. The parts that shrank beyond the noise are not blurred by a machine that was a
//! little slower, and the whole also shows losses that are spread too thinly to be seen in any part.

use super::breakdown::{ROOT, Tree};
use super::noise::MOST_DRIFT;
use super::row::{Change, Verdict};

/// Growth only moved if less than this share of it is left once the losses are taken off.
const LEAST_NET_SHARE: f64 = 1.0 / 3.0;

/// What some rows gained and lost beyond the noise. None of those rows lies within another.
struct Flows {
    gained: f64,
    lost: f64,
}

impl Flows {
    /// Code that was renamed or inlined is a loss in one row and a gain in another, and those cancel first.
    fn of<'a: 'b, 'b>(rows: impl Iterator<Item = &'b Change<'a>>) -> Self {
        let (mut grown, mut others) = (0.0, 0.0f64);
        for row in rows {
            match row.verdict {
                Verdict::More => grown += row.estimate.change(),
                Verdict::Same | Verdict::Minor => {}
                _ => others += row.estimate.change(),
            }
        }
        Self { gained: grown + others.max(0.0), lost: (-others).max(0.0) }
    }

    /// The share of a part's `growth` that these losses do not explain.
    fn net_share(&self, growth: f64) -> f64 {
        1.0 - self.lost / self.gained.max(growth)
    }
}

/// The paths that changed while nothing below them did. They show calls that went from one caller to another.
/// One that is gone may have been inlined into its caller, and is left out.
fn innermost_paths<'a, 'b>(tree: &Tree, paths: &'b [Change<'a>]) -> Vec<&'b Change<'a>> {
    let mut has_change_below = vec![false; paths.len()];
    let mut innermost = Vec::new();
    for node in (1..paths.len()).rev() {
        let has_changed = paths[node].is_marked() && paths[node].verdict != Verdict::Gone;
        if has_changed && !has_change_below[node] {
            innermost.push(&paths[node]);
        }
        has_change_below[tree.nodes[node].parent] |= has_changed || has_change_below[node];
    }
    innermost
}

/// Sets the net growth of one metric's judged rows, which are those of self cost, inclusive cost and paths.
/// The whole counts as having grown by `room` at most.
pub(super) fn take_off_moves(tree: &Tree, rows: [&mut Vec<Change>; 3], room: Option<f64>) {
    let [own, _, paths] = &rows;
    let by_name = Flows::of(own.iter().skip(1));
    let by_path = Flows::of(innermost_paths(tree, paths).into_iter());
    let whole = paths[ROOT];
    let whole_growth = whole.estimate.change().min(room.unwrap_or(f64::INFINITY));
    let has_clearly_grown = whole_growth > whole.noise.max(MOST_DRIFT * whole.estimate.base);

    for row in rows.into_iter().flatten().filter(|row| row.estimate.change() > 0.0) {
        let growth = row.estimate.change();
        let (by_parts, by_whole) = match row.is_whole() {
            true => (1.0, whole_growth / growth),
            false => (
                by_name.net_share(growth).min(by_path.net_share(growth)),
                whole_growth / by_name.gained.max(growth),
            ),
        };
        let has_only_moved = by_parts.min(by_whole) < LEAST_NET_SHARE && !has_clearly_grown;
        row.net_growth = if has_only_moved { 0.0 } else { growth * by_parts.max(0.0) };
    }
}
