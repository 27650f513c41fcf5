//! Walks from a span or a track towards its root, which must stay short however deep an input nests.

use std::sync::OnceLock;

use crate::ids::{Id, Maybe, SpanId, TrackId, ids};
use crate::limits;
use crate::sort::by_owner;

/// Walks are nearly always shorter, and then no jumps are ever worked out.
const PLAIN_STEPS: usize = 64;

/// Searches above spans in logarithmic time. The parents must not change between its searches.
#[derive(Default)]
pub struct Ancestry {
    /// For each span, an ancestor. Their distances are those of Myers' skew-binary lists.
    jumps: OnceLock<Vec<SpanId>>,
}

impl Ancestry {
    /// The first span from `span` upwards that `is_wanted`, given that all above such a span are too.
    #[inline]
    pub fn find(
        &self,
        parents: &[Maybe<SpanId>],
        mut span: SpanId,
        is_wanted: impl Fn(SpanId) -> bool,
    ) -> Option<SpanId> {
        let mut steps = 0;
        while !is_wanted(span) {
            let far = (steps >= PLAIN_STEPS).then(|| self.jumps.get_or_init(|| jumps(parents))[span.index()]);
            let parent = parents[span.index()].get()?;
            (span, steps) = (far.filter(|&far| !is_wanted(far)).unwrap_or(parent), steps + 1);
        }
        Some(span)
    }
}

/// The number of ancestors of each span. A parent usually comes first, but a call may be logged as
/// starting before its caller.
pub(crate) fn depths(parents: &[Maybe<SpanId>]) -> Vec<u32> {
    const UNSET: u32 = u32::MAX;
    let mut depths = vec![UNSET; parents.len()];
    let mut unset_ancestors = Vec::new();
    for span in 0..parents.len() {
        let above = parents[span].get().map(|parent| depths[parent.index()]);
        if above != Some(UNSET) {
            depths[span] = above.map_or(0, |depth| depth + 1);
            continue;
        }
        let mut next = Some(span);
        while let Some(ancestor) = next.filter(|&ancestor| depths[ancestor] == UNSET) {
            unset_ancestors.push(ancestor);
            next = parents[ancestor].get().map(Id::index);
        }
        let first = next.map_or(0, |known| depths[known] + 1);
        for (depth, ancestor) in (first..).zip(unset_ancestors.drain(..).rev()) {
            depths[ancestor] = depth;
        }
    }
    depths
}

fn jumps(parents: &[Maybe<SpanId>]) -> Vec<SpanId> {
    let depths = depths(parents);
    let depth = |span: SpanId| depths[span.index()];
    let mut jumps: Vec<SpanId> = ids(0..parents.len()).collect();
    for span in by_owner::<SpanId>(bytemuck::cast_slice(&depths)) {
        let Some(parent) = parents[span as usize].get() else { continue };
        let near = jumps[parent.index()];
        let far = jumps[near.index()];
        jumps[span as usize] =
            if depth(parent) - depth(near) == depth(near) - depth(far) { far } else { parent };
    }
    jumps
}

/// Whether each track comes after its parent, and none lies deeper than [`limits::TRACKS`].
pub fn is_tree_of_tracks(mut parents: impl Iterator<Item = Option<TrackId>>) -> bool {
    let mut levels: Vec<usize> = Vec::new();
    parents.all(|parent| {
        let above = parent.map_or(Some(0), |parent| levels.get(parent.index()).copied());
        above.filter(|&above| above < limits::TRACKS.most).map(|above| levels.push(above + 1)).is_some()
    })
}

#[test]
fn a_search_from_100_000_deep_looks_at_few_spans() {
    const DEPTH: u32 = 100_000;
    let parents: Vec<Maybe<SpanId>> = (0..DEPTH).map(|span| span.checked_sub(1).map(SpanId).into()).collect();
    let ancestry = Ancestry::default();
    for wanted in (0..DEPTH).step_by(997).map(SpanId).map(Some).chain([None]) {
        let looks = std::cell::Cell::new(0);
        let is_wanted = |span| {
            looks.set(looks.get() + 1);
            Some(span) <= wanted
        };
        assert_eq!(ancestry.find(&parents, SpanId(DEPTH - 1), is_wanted), wanted);
        assert!(looks.get() < 200, "{wanted:?}: {looks:?}");
    }
}
