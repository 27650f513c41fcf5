//! Gives each span of a track a row in which it overlaps no other, without keeping a row per span.
//!
//! Rows come from a sweep in order of start. Its state is saved now and then, so the sweep can be
//! taken up anywhere. That also finds the spans that began long before a window and reach into it.

use std::ops::Range;

use perfloom_model::*;

const SPANS_PER_CHECKPOINT: usize = 1024;
const ROWS_PER_BLOCK: usize = 64;

/// Places one track's logged times on a timeline that starts at zero.
#[derive(Clone, Copy)]
pub struct Placer(TimeMap);

impl Placer {
    pub fn of(profile: &Profile, track: TrackId) -> Self {
        Self(profile.time_map(track))
    }

    #[inline]
    pub fn at(self, logged: Logged) -> Nanos {
        self.0.place(logged).max(0)
    }

    /// The start and end of any span.
    pub fn span(profile: &Profile, span: SpanId) -> (Nanos, Nanos) {
        let (start, end) = profile.placed(span);
        (start.max(0), end.max(0))
    }

    /// Those of `rows` whose entry in `times`, which is sorted there, is placed within `window`.
    pub fn within(self, times: &[Logged], rows: Range<usize>, window: &Range<Nanos>) -> Range<usize> {
        let first_from = |time| rows.start + times[rows.clone()].partition_point(|&at| self.at(at) < time);
        first_from(window.start)..first_from(window.end)
    }
}

/// Hands out the lowest free row to intervals that come in order of start. It only compares their times,
/// which may be all placed or all logged.
#[derive(Default)]
pub struct Packer {
    ends: Vec<Nanos>,
    /// Per block of rows, a time before which none of them is free.
    full_until: Vec<Nanos>,
}

impl Packer {
    #[inline]
    pub fn take(&mut self, lowest: usize, start: Nanos, end: Nanos) -> usize {
        let mut row = lowest;
        while self.ends.get(row).is_some_and(|&taken| taken > start) {
            row += 1;
            while row.is_multiple_of(ROWS_PER_BLOCK) && self.is_full(row / ROWS_PER_BLOCK, start) {
                row += ROWS_PER_BLOCK;
            }
        }
        self.hold(row, end);
        row
    }

    fn is_full(&mut self, block: usize, time: Nanos) -> bool {
        let Some(ends) = self.ends.chunks_exact(ROWS_PER_BLOCK).nth(block) else { return false };
        self.full_until.resize(self.full_until.len().max(block + 1), Nanos::MIN);
        if self.full_until[block] <= time {
            self.full_until[block] = ends.iter().copied().min().unwrap_or(Nanos::MIN);
        }
        self.full_until[block] > time
    }

    #[inline]
    fn hold(&mut self, row: usize, end: Nanos) {
        if row >= self.ends.len() {
            self.ends.resize(row + 1, Nanos::MIN);
        }
        self.ends[row] = end;
    }
}

/// The sweep at one span. It yields that span and the later ones, each with its row.
pub struct Cursor<'a> {
    starts: &'a [Logged],
    ends: &'a [Logged],
    depths: &'a [u32],
    parents: &'a [Maybe<SpanId>],
    rest: Range<usize>,
    packer: Packer,
    holders: Vec<SpanId>,
}

impl Cursor<'_> {
    /// The spans already passed that still hold a row and whose logged end passes `is_late`.
    fn holding(&self, is_late: impl Fn(Logged) -> bool) -> Vec<(SpanId, u32)> {
        let rows = self.holders.iter().zip(&self.packer.ends).zip(0..);
        rows.filter(|&((_, &end), _)| end != Nanos::MIN && is_late(Logged(end)))
            .map(|((&span, _), row)| (span, row))
            .collect()
    }

    #[inline]
    fn set_holder(&mut self, span: SpanId, row: usize) {
        if row >= self.holders.len() {
            self.holders.resize(row + 1, span);
        }
        self.holders[row] = span;
    }

    fn advance_to(&mut self, span: usize) {
        while self.rest.start < span && self.next().is_some() {}
    }
}

impl Iterator for Cursor<'_> {
    type Item = (SpanId, u32);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let at = self.rest.next()?;
        let (span, start, depth) = (SpanId::new(at), self.starts[at].0, self.depths[at] as usize);
        // A child goes below its parent, whose row is at least its depth.
        let parent_row = self.parents[at].get().and_then(|parent| {
            let is_parent = |&row: &usize| self.holders[row] == parent && self.packer.ends[row] > start;
            (depth - 1..self.holders.len()).find(is_parent)
        });
        let row = self.packer.take(parent_row.map_or(depth, |row| row + 1), start, self.ends[at].0);
        self.set_holder(span, row);
        Some((span, row as u32))
    }
}

struct Checkpoint {
    next: usize,
    open: Box<[(SpanId, u32)]>,
}

/// The rows of one track.
pub struct TrackRows {
    pub track: TrackId,
    pub count: u32,
    pub placer: Placer,
    pub spans: Range<usize>,
    checkpoints: Vec<Checkpoint>,
}

impl TrackRows {
    pub fn new(profile: &Profile, track: TrackId) -> Self {
        let mut on_track = profile.spans_of(track);
        let count = on_track.len();
        let first = on_track.next().map_or(0, Id::index);
        let (placer, spans) = (Placer::of(profile, track), first..first + count);
        let mut rows = Self { track, count: 0, placer, spans, checkpoints: Vec::new() };
        let mut cursor = rows.cursor(profile, first);
        loop {
            // With many rows, saving less often keeps the checkpoints a small share of the spans.
            cursor.advance_to(cursor.rest.start + SPANS_PER_CHECKPOINT.max(8 * cursor.holders.len()));
            let Some(next) = cursor.rest.clone().next() else { break };
            let now = profile.spans.start[SpanId::new(next)];
            rows.checkpoints.push(Checkpoint { next, open: cursor.holding(|end| end > now).into() });
        }
        Self { count: cursor.holders.len() as u32, ..rows }
    }

    fn checkpoint_by(&self, span: usize) -> Option<&Checkpoint> {
        self.checkpoints[..self.checkpoints.partition_point(|saved| saved.next <= span)].last()
    }

    /// The sweep from `span` to the end of the track.
    pub fn cursor<'a>(&self, profile: &'a Profile, span: usize) -> Cursor<'a> {
        let (spans, rest) = (&profile.spans, self.spans.clone());
        let mut cursor = Cursor {
            starts: &spans.start,
            ends: &spans.end,
            depths: &spans.depth,
            parents: &spans.parent,
            rest,
            packer: Packer::default(),
            holders: Vec::new(),
        };
        if let Some(saved) = self.checkpoint_by(span) {
            cursor.rest.start = saved.next;
            for &(span, row) in &saved.open {
                cursor.packer.hold(row as usize, spans.end[span].0);
                cursor.set_holder(span, row as usize);
            }
        }
        cursor.advance_to(span);
        cursor
    }

    /// The row of each of `spans`, which ascend strictly.
    pub fn rows_of(&self, profile: &Profile, spans: impl Iterator<Item = SpanId>) -> Vec<u32> {
        let mut cursor = self.cursor(profile, self.spans.start);
        let row_of = |span: SpanId| {
            if span.index() - cursor.rest.start > SPANS_PER_CHECKPOINT {
                cursor = self.cursor(profile, span.index());
            }
            cursor.advance_to(span.index());
            cursor.next().map_or(0, |(_, row)| row)
        };
        spans.map(row_of).collect()
    }

    pub fn starting_in(&self, profile: &Profile, window: &Range<Nanos>) -> Range<usize> {
        self.placer.within(&profile.spans.start, self.spans.clone(), window)
    }

    /// The spans that began before `window` and reach into it, and then those that start in it.
    pub fn overlapping<'a>(
        &self,
        profile: &'a Profile,
        window: &Range<Nanos>,
    ) -> (Vec<(SpanId, u32)>, Cursor<'a>) {
        let starting = self.starting_in(profile, window);
        let mut cursor = self.cursor(profile, starting.start);
        cursor.rest.end = starting.end;
        (cursor.holding(|end| self.placer.at(end) > window.start), cursor)
    }

    /// The spans before `first`, the first to start from `time` on, that end after `time`. Without their
    /// rows this needs no sweep, which matters to a sum over thousands of tracks.
    pub fn open_at(&self, profile: &Profile, time: Nanos, first: usize) -> impl Iterator<Item = SpanId> {
        let (saved, ends) = (self.checkpoint_by(first), &*profile.spans.end);
        let from = saved.map_or(self.spans.start, |saved| saved.next);
        let held = saved.into_iter().flat_map(|saved| &saved.open).map(|(span, _)| span.index());
        // Placing keeps order, so this spares nearly all ends from being placed.
        let last_start = (*profile.spans.start)[from..first].last().copied().unwrap_or(Logged::MIN);
        let later = (from..).zip(&ends[from..first]).filter(move |&(_, &end)| end > last_start);
        let open = held.chain(later.map(|(span, _)| span));
        open.filter(move |&span| self.placer.at(ends[span]) > time).map(SpanId::new)
    }

    /// The waits of `span` that end after the start of `window` and begin before its end.
    pub fn waits_in(&self, profile: &Profile, span: SpanId, window: &Range<Nanos>) -> Range<usize> {
        let all = profile.waits_of(span);
        let begun = self.placer.within(&profile.waits.start, all.clone(), window);
        let reaches_in = begun.start > all.start
            && self.placer.at(profile.waits.end[WaitId::new(begun.start - 1)]) > window.start;
        begun.start - usize::from(reaches_in)..begun.end
    }

    /// All the waits of a run of spans.
    pub fn waits_of_all(profile: &Profile, spans: &Range<usize>) -> Range<usize> {
        let first_from = |span| profile.waits.span.partition_point(|owner| owner.index() < span);
        first_from(spans.start)..first_from(spans.end)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::sketch::{Sketch, seeded};

    #[test]
    fn a_child_stays_below_its_parent_when_a_higher_row_is_free() {
        let mut run = Sketch::of("p0: a 0..20, b 10..50, c 30..40, d 50..60");
        run.nest("c", "b");
        let profile = run.finish();
        let rows = TrackRows::new(&profile, TrackId(1));
        assert_eq!(rows.rows_of(&profile, ids(0..4)), [0, 1, 2, 0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, ..seeded() })]

        #[test]
        fn any_window_gets_the_spans_and_rows_of_a_plain_search(
            times in prop::collection::vec((0..9000i64, prop_oneof![9 => 0..9i64, 1 => 0..4000i64]), 4000),
            from in 0..9000i64,
        ) {
            let listed: Vec<_> = times.iter().map(|(at, long)| format!("a {at}..{}", at + long)).collect();
            let profile = Sketch::of(&format!("p0: {}", listed.join(","))).finish();
            let (mut ends, mut expected) = (Vec::new(), Vec::new());
            for (span, Span { start: Logged(start), end: Logged(end), .. }) in profile.spans.ids().zip(profile.spans.rows()) {
                let row = ends.iter().position(|&taken| taken <= start).unwrap_or(ends.len());
                ends.resize(ends.len().max(row + 1), 0);
                ends[row] = end;
                if start < from + 300 && (end > from || start >= from) {
                    expected.push((span, row as u32));
                }
            }
            let rows = TrackRows::new(&profile, TrackId(1));
            let (mut found, starting) = rows.overlapping(&profile, &(from..from + 300));
            let first = rows.starting_in(&profile, &(from..from + 300)).start;
            let open: BTreeSet<SpanId> = rows.open_at(&profile, from, first).collect();
            let begun = expected.iter().map(|&(span, _)| span).filter(|&span| profile.spans.start[span].0 < from);
            prop_assert_eq!(open, begun.collect());
            found.extend(starting);
            found.sort();
            prop_assert_eq!((rows.count as usize, found), (ends.len(), expected));
        }
    }
}
