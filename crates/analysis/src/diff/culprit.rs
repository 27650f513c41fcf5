//! The one function or span that best explains a change in time.
//!
//! A change shows in every caller of the code that made it, and in every rank that waits for that code. The culprit
//! has most of the change in work, is the user's own if possible, and changed most for its size.

use super::breakdown::{Breakdown, Source};
use super::changes::Changes;
use super::noise::Unit;
use super::row::{Change, Subject, Verdict};
use super::totals::WALL_TIME;

/// A candidate has at least this share of the largest change.
const LEADING_SHARE: f64 = 0.6;

/// Work explains a change of the wall time if it changed by this share of that.
const EXPLAINING_SHARE: f64 = 0.4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down,
}

impl Direction {
    /// How far `change` goes in this direction.
    pub fn along(self, change: f64) -> f64 {
        if self == Self::Up { change } else { -change }
    }

    pub fn is_taken_by(self, row: &Change) -> bool {
        row.is_marked() && self.along(row.estimate.change()) > 0.0
    }
}

/// A row, and how much of its change counts.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    row: &'a Change<'a>,
    size: f64,
}

impl Changes<'_> {
    fn leader(&self, of: &Breakdown, direction: Direction, counts_waits: bool) -> Option<Candidate<'_>> {
        let rows = || self.rows.iter().filter(|row| row.is_of(of));
        // What is new may only have been renamed, as far as something else is gone.
        let (appeared, vanished) = if direction == Direction::Up {
            (Verdict::New, Verdict::Gone)
        } else {
            (Verdict::Gone, Verdict::New)
        };
        let replaced =
            rows().filter(|row| row.verdict == vanished && matches!(row.subject, Subject::Own(..)));
        let renamed: f64 = replaced.map(|row| row.estimate.larger()).sum();

        let mut candidates = Vec::new();
        for row in rows().filter(|row| direction.is_taken_by(row)) {
            let Some((_, name)) = row.named() else { continue };
            let mut size = direction.along(row.estimate.change());
            if !counts_waits {
                let work = self.comparison.estimate(|run| of.amount(run, |values| &values.work, name));
                size = size.min(direction.along(work.change()));
            }
            size -= if row.verdict == appeared { renamed } else { 0.0 };
            candidates.extend((size > row.noise / 2.0).then_some(Candidate { row, size }));
        }

        let is_users = |it: &Candidate| it.row.traits().is_some_and(|traits| traits.is_users);
        // Idle helper threads are blocked for as long as the run lasts, and have none of the user's code.
        if of.source == Source::Blocked && candidates.iter().any(is_users) {
            candidates.retain(is_users);
        }
        let informative = candidates.iter().filter(|it| it.row.is_informative);
        let largest = informative.map(|it| it.size).fold(0.0, f64::max);
        candidates.retain(|it| it.size >= LEADING_SHARE * largest);
        // Of callers with the same figures, the innermost was met last.
        let rank = |it: &Candidate| {
            let name = it.row.named().map(|(_, name)| name);
            (is_users(it), it.size / it.row.estimate.larger(), it.row.is_informative, name)
        };
        candidates
            .into_iter()
            .max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal))
    }

    pub(super) fn time_culprit(&self, direction: Direction) -> Option<&Change<'_>> {
        let wall = self.figure(WALL_TIME).filter(|wall| direction.is_taken_by(wall));
        let to_explain = wall.map_or(0.0, |wall| EXPLAINING_SHARE * wall.estimate.change().abs());
        let leader = |source, counts_waits| {
            let of = self.breakdowns(source).next()?;
            let leader = self.leader(of, direction, counts_waits)?;
            // Cycles and other events cannot be held against the wall time.
            Some(if of.unit == Unit::Seconds { leader } else { Candidate { size: f64::INFINITY, ..leader } })
        };
        let blocked = wall.and_then(|_| leader(Source::Blocked, true));
        let [work, span_work, calls, spans] = [
            (Source::Samples, false),
            (Source::Spans, false),
            (Source::Samples, true),
            (Source::Spans, true),
        ]
        .map(|(source, counts_waits)| leader(source, counts_waits));
        let leaders = || [work, span_work, calls, blocked, spans].into_iter().flatten();
        leaders()
            .find(|leader| leader.size >= to_explain)
            .or_else(|| leaders().next())
            .map(|leader| leader.row)
    }
}
