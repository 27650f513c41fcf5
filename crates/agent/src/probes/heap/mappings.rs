//! The anonymous mappings that the job holds. Unlike a block, one can be given back in part.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::paths::PathId;

/// It is what the kernel allows by default.
const MOST_MAPPINGS: usize = 65_536;

#[derive(Clone, Copy)]
struct Mapping {
    start: usize,
    end: usize,
    path: PathId,
}

/// All zeros are an empty list. The highest mapping comes first, since the kernel hands out ever lower addresses.
#[derive(Default)]
pub struct Mappings<const MOST: usize = MOST_MAPPINGS>(ArrayVec<Mapping, MOST>);

impl<const MOST: usize> Mappings<MOST> {
    /// `pages` must overlap no other mapping. `None` if there is no room.
    pub fn insert(&mut self, pages: Range<usize>, path: PathId) -> Option<()> {
        let position = self.0.partition_point(|mapping| mapping.start >= pages.end);
        self.0.try_insert(position, Mapping { start: pages.start, end: pages.end, path }).ok()
    }

    /// Takes `pages` out, and tells `release` of the bytes that each path has lost.
    pub fn remove(&mut self, pages: Range<usize>, mut release: impl FnMut(PathId, usize)) {
        let first = self.0.partition_point(|mapping| mapping.start >= pages.end);
        let end = self.0.partition_point(|mapping| mapping.end > pages.start);
        if first >= end {
            return;
        }
        let (highest, lowest) = (self.0[first], self.0[end - 1]);
        for Mapping { start, end, path } in self.0.drain(first..end) {
            release(path, end.min(pages.end) - start.max(pages.start));
        }
        for (rest, path) in [(pages.end..highest.end, highest.path), (lowest.start..pages.start, lowest.path)]
        {
            if !rest.is_empty() && self.insert(rest.clone(), path).is_none() {
                release(path, rest.len());
            }
        }
    }
}

#[test]
fn unmapping_cuts_holes_and_spans_several_mappings() {
    let mut mappings = Mappings::<8>::default();
    for (path, pages) in [(1, 10..20), (2, 20..30), (3, 40..50)] {
        mappings.insert(pages, PathId(path)).unwrap();
    }
    let mut remove = |pages| {
        let mut released = Vec::new();
        mappings.remove(pages, |path, bytes| released.push((path.0, bytes)));
        released
    };
    assert_eq!(remove(30..40), []);
    assert_eq!(remove(12..14), [(1, 2)]);
    assert_eq!(remove(18..45), [(3, 5), (2, 10), (1, 2)]);
    assert_eq!(remove(0..100), [(3, 5), (1, 4), (1, 2)]);
}
