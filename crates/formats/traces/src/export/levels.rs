//! Spreads each track's spans over levels on which they nest strictly, as viewers drop a slice that
//! overlaps another. A span lies inside another on its level only if it is that one's child.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use perfloom_model::*;

pub struct Levels {
    /// The level of each span.
    levels: Vec<u32>,
    /// How many levels each track has.
    counts: Vec<u32>,
    /// The spans whose place does not tell their parent, ascending.
    pub displaced: Vec<SpanId>,
}

pub struct PlacedSpan {
    pub span: SpanId,
    pub start: Nanos,
    pub end: Nanos,
}

/// The spans of a track with their placed times, each after those that could enclose it.
pub fn in_order(profile: &Profile, track: TrackId) -> impl Iterator<Item = PlacedSpan> {
    let (map, spans) = (profile.time_map(track), &profile.spans);
    let placed =
        move |span| PlacedSpan { span, start: map.place(spans.start[span]), end: map.place(spans.end[span]) };
    let key = |&span: &SpanId| {
        let PlacedSpan { start, end, .. } = placed(span);
        (start, Reverse(end), spans.depth[span])
    };
    // Most tracks are in this order already, and need no list of their spans.
    let (mut as_stored, mut sorted) = (profile.spans_of(track), Vec::new());
    if !as_stored.clone().is_sorted_by_key(|span| key(&span)) {
        sorted.extend(&mut as_stored);
        sorted.sort_by_key(key);
    }
    as_stored.chain(sorted).map(placed)
}

impl Levels {
    pub fn new(profile: &Profile) -> Self {
        let (levels, counts) = (vec![0; profile.spans.len()], vec![0; profile.tracks.len()]);
        let mut all = Self { levels, counts, displaced: Vec::new() };
        profile.shown_tracks().for_each(|track| all.spread(profile, track));
        all.displaced.sort_unstable();
        all
    }

    pub fn of(&self, span: SpanId) -> u32 {
        self.levels[span.index()]
    }

    pub fn count(&self, track: TrackId) -> u32 {
        self.counts[track.index()]
    }

    fn spread(&mut self, profile: &Profile, track: TrackId) {
        // For each level, its open spans with their ends, outermost first.
        let mut open: Vec<Vec<(SpanId, Nanos)>> = Vec::new();
        let mut busy: BinaryHeap<Reverse<(Nanos, u32)>> = BinaryHeap::new();
        let mut free: BinaryHeap<Reverse<u32>> = BinaryHeap::new();
        for PlacedSpan { span, start, end } in in_order(profile, track) {
            let parent = profile.spans.parent[span].get();
            let parents_level = parent.map_or(0, |parent| self.of(parent));
            // An instant fits anywhere, but on a boundary it could be in either neighbour.
            if start == end {
                self.levels[span.index()] = parents_level;
                self.displaced.push(span);
                continue;
            }
            let fits = open.get_mut(parents_level as usize).is_some_and(|stack| {
                while stack.pop_if(|&mut (_, until)| until <= start).is_some() {}
                stack.last().is_some_and(|&(outer, until)| Some(outer) == parent && end <= until)
            });
            let mut level = parents_level;
            if !fits {
                while let Some(&Reverse((until, level))) = busy.peek()
                    && until <= start
                {
                    busy.pop();
                    open[level as usize].clear();
                    free.push(Reverse(level));
                }
                level = free.pop().map_or(open.len() as u32, |Reverse(lowest)| lowest);
                open.resize_with(open.len().max(level as usize + 1), Vec::new);
                busy.push(Reverse((end, level)));
                self.displaced.extend(parent.map(|_| span));
            }
            open[level as usize].push((span, end));
            self.levels[span.index()] = level;
        }
        self.counts[track.index()] = open.len().max(profile.spans_of(track).len().min(1)) as u32;
    }
}
