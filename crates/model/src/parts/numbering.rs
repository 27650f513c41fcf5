//! The ids that a span has in the whole profile and in each part.

use std::ops::Range;

use perfloom_team::Team;

use crate::ids::{Id, SpanId, TooManyRows};
use crate::remap::rotated;

/// A part counts its own spans from 0, then those of the later parts, and last those of the earlier ones.
pub struct Numbering {
    /// For each part, and one more, its first span in the whole.
    starts: Vec<usize>,
    own: Range<usize>,
    count: usize,
}

impl Numbering {
    pub fn of(own_spans: usize, team: &Team) -> Result<Self, TooManyRows> {
        let (mut starts, mut count) = (vec![0], 0);
        for spans in team.concatenate(vec![own_spans]) {
            count += spans;
            starts.push(count);
        }
        TooManyRows::check("spans", count as u64)?;
        Ok(Self { own: starts[team.rank()]..starts[team.rank() + 1], starts, count })
    }

    #[inline]
    pub fn in_whole(&self, in_part: SpanId) -> SpanId {
        SpanId::new(rotated(in_part.index(), self.own.start, self.count))
    }

    #[inline]
    pub fn in_part(&self, in_whole: SpanId) -> SpanId {
        SpanId::new(rotated(in_whole.index(), self.count - self.own.start, self.count))
    }

    /// The rank of the team that has the span.
    #[inline]
    pub fn owner(&self, in_whole: SpanId) -> usize {
        self.starts.partition_point(|&start| start <= in_whole.index()) - 1
    }

    /// This part's spans, as the whole counts them.
    pub(super) fn own(&self) -> Range<usize> {
        self.own.clone()
    }
}
