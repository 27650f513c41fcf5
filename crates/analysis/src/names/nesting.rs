//! Tells which spans lie within another span of their own name, so that a total counts their time once.

use perfloom_model::*;

pub struct Nesting<'a> {
    profile: &'a Profile,
    /// For each label, a number that it shares with the labels that count as the same name.
    groups: &'a [usize],
    /// For each group, the span that ends last of those that were asked about on the current track.
    last_to_end: Vec<Option<SpanId>>,
    ancestry: Ancestry,
}

impl<'a> Nesting<'a> {
    pub fn new(profile: &'a Profile, groups: &'a [usize]) -> Self {
        let group_count = groups.iter().max().map_or(0, |last| last + 1);
        Self { profile, groups, last_to_end: vec![None; group_count], ancestry: Ancestry::default() }
    }

    /// Whether an ancestor of `span` is in its group. Ask about all spans of a track, in their order.
    #[inline]
    pub fn is_nested(&mut self, span: SpanId) -> bool {
        let spans = &self.profile.spans;
        let group = self.groups[spans.label[span].index()];
        let earlier = self.last_to_end[group].filter(|&earlier| spans.track[earlier] == spans.track[span]);
        if earlier.is_none_or(|earlier| spans.end[earlier] < spans.end[span]) {
            self.last_to_end[group] = Some(span);
        }
        let Some(open) = earlier.filter(|&earlier| spans.end[earlier] > spans.start[span]) else {
            return false;
        };
        // On a thread, the open span is always an ancestor. Only where spans overlap freely can it be another.
        let is_as_high = |ancestor| spans.depth[ancestor] <= spans.depth[open];
        let mut ancestors = std::iter::successors(spans.parent[span].get(), |&next| spans.parent[next].get());
        self.ancestry.find(&spans.parent, span, is_as_high) == Some(open)
            || ancestors.any(|ancestor| self.groups[spans.label[ancestor].index()] == group)
    }
}
