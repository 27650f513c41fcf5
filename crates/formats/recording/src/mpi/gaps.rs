//! The times in which some rank did not keep its MPI calls. There, no rank's calls are of use.

use std::ops::Range;

use perfloom_model::Nanos;

/// They are on the timeline of all ranks, in order and apart.
pub struct SharedGaps(Vec<Range<Nanos>>);

impl SharedGaps {
    pub fn of(all: impl Iterator<Item = Range<Nanos>>) -> Self {
        let mut all: Vec<Range<Nanos>> = all.collect();
        all.sort_by_key(|gap| gap.start);
        let mut joined: Vec<Range<Nanos>> = Vec::new();
        for gap in all {
            match joined.last_mut().filter(|last| gap.start <= last.end) {
                Some(last) => last.end = last.end.max(gap.end),
                None => joined.push(gap),
            }
        }
        Self(joined)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Range<Nanos>> {
        self.0.iter()
    }

    pub fn length(&self) -> Nanos {
        self.iter().map(|gap| gap.end - gap.start).sum()
    }

    /// Whether a call lies wholly inside one.
    pub fn hide(&self, call: Range<Nanos>) -> bool {
        let begun = &self.0[..self.0.partition_point(|gap| gap.start <= call.start)];
        begun.last().is_some_and(|gap| call.end < gap.end)
    }
}

#[test]
fn gaps_that_overlap_are_one_and_hide_only_what_lies_inside() {
    let gaps = SharedGaps::of([30..40, 10..20, 15..25].into_iter());
    assert_eq!(gaps.length(), 25);
    assert_eq!([5..12, 12..24, 24..26, 31..32].map(|call| gaps.hide(call)), [false, true, false, true]);
}
