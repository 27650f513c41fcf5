//! Spreads the spans of a track over lanes. The regions of one location must nest strictly, but those of a
//! pool or a memory may overlap in any way.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use perfloom_model::{Nanos, Profile, SpanId, TrackId};

/// A span in a lane.
#[derive(Clone, Copy)]
pub struct Entry {
    pub span: SpanId,
    /// How many spans of its lane are open around it.
    pub depth: u32,
}

/// Spans in the order in which they are entered.
pub type Lane = Vec<Entry>;

/// Sorting these puts siblings side by side, with an instant before a span that starts with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Interval {
    parent: Option<SpanId>,
    start: Nanos,
    end: Nanos,
    span: SpanId,
}

/// A track's spans as trees whose children lie inside their parents, one after another.
struct Forest {
    /// Sorted by time.
    roots: Vec<Interval>,
    /// Sorted by parent, and then by time.
    children: Vec<Interval>,
}

impl Forest {
    /// A span that sticks out of its parent, or overlaps a sibling, becomes a root.
    fn of(profile: &Profile, track: TrackId) -> Self {
        let interval = |span| {
            let (start, end) = profile.placed(span);
            let parent =
                profile.spans.parent[span].get().filter(|&parent| profile.spans.track[parent] == track);
            Interval { parent, start, end, span }
        };
        let mut intervals: Vec<Interval> = profile.spans_of(track).map(interval).collect();
        intervals.sort();

        let (mut roots, mut children) = (Vec::new(), Vec::with_capacity(intervals.len()));
        for siblings in intervals.chunk_by(|a, b| a.parent == b.parent) {
            let Some(parent) = siblings[0].parent else {
                roots.extend_from_slice(siblings);
                continue;
            };
            let (mut free_from, parent_end) = profile.placed(parent);
            for &child in siblings {
                if free_from <= child.start && child.end <= parent_end {
                    free_from = child.end;
                    children.push(child);
                } else {
                    roots.push(Interval { parent: None, ..child });
                }
            }
        }
        roots.sort();
        Self { roots, children }
    }

    fn children_of(&self, span: SpanId) -> &[Interval] {
        let from_first = &self.children[self.children.partition_point(|child| child.parent < Some(span))..];
        &from_first[..from_first.iter().take_while(|child| child.parent == Some(span)).count()]
    }

    fn append_tree(&self, root: SpanId, lane: &mut Lane, to_visit: &mut Vec<Entry>) {
        to_visit.push(Entry { span: root, depth: 0 });
        while let Some(entry) = to_visit.pop() {
            lane.push(entry);
            let children = self.children_of(entry.span).iter().rev();
            to_visit.extend(children.map(|child| Entry { span: child.span, depth: entry.depth + 1 }));
        }
    }
}

/// A lane that is taken until some time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Taken {
    until: Nanos,
    lane: usize,
}

/// At least one lane. Each tree goes to the first lane that is free when it starts.
pub fn lanes_of(profile: &Profile, track: TrackId) -> Vec<Lane> {
    let forest = Forest::of(profile, track);
    let mut lanes = vec![Lane::new()];
    let mut free = BinaryHeap::from([Reverse(0)]);
    let mut taken: BinaryHeap<Reverse<Taken>> = BinaryHeap::new();
    let mut to_visit = Vec::new();
    for root in &forest.roots {
        while taken.peek().is_some_and(|first| first.0.until <= root.start) {
            free.extend(taken.pop().map(|first| Reverse(first.0.lane)));
        }
        let lane = free.pop().map_or(lanes.len(), |Reverse(lane)| lane);
        if lane == lanes.len() {
            lanes.push(Lane::new());
        }
        taken.push(Reverse(Taken { until: root.end, lane }));
        forest.append_tree(root.span, &mut lanes[lane], &mut to_visit);
    }
    lanes.iter_mut().for_each(Lane::shrink_to_fit);
    lanes
}
