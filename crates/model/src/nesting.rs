//! Nesting for sources that give only the times of spans.

use std::cmp::Reverse;

use crate::builder::Builder;
use crate::ids::{Id, SpanId};

impl Builder {
    /// Makes each of `spans`, which share a track, a child of the innermost one that contains it.
    /// Of two with the same times, the one listed first is the parent.
    pub fn nest_by_time(&mut self, spans: &mut [SpanId]) {
        let (starts, ends) = (&self.spans.start, &self.spans.end);
        spans.sort_by_key(|span| (starts[span.index()], Reverse(ends[span.index()])));
        self.nest_sorted(spans);
    }

    /// As [`Self::nest_by_time`], for spans that are already in order of start, the longer first.
    pub fn nest_sorted(&mut self, spans: &[SpanId]) {
        let ends = &self.spans.end;
        let mut open: Vec<SpanId> = Vec::new();
        for &span in spans {
            while open.pop_if(|outer| ends[outer.index()] < ends[span.index()]).is_some() {}
            self.spans.parent[span.index()] = open.last().copied().into();
            open.push(span);
        }
    }
}
