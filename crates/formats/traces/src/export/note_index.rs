//! What must be known of the whole profile before the note on any span is written.

use foldhash::HashMap;
use perfloom_model::*;

use super::levels::Levels;

pub struct NoteIndex {
    /// For each span, whether a note refers to it.
    pub is_named: Vec<bool>,
    /// For each label, whether an earlier one has its name and category.
    pub is_shadowed: Vec<bool>,
    /// The texts of waits and edges, ascending. The first is the empty one.
    pub texts: Vec<StrId>,
}

impl NoteIndex {
    pub fn new(profile: &Profile, levels: &Levels) -> Self {
        let mut is_named = vec![false; profile.spans.len()];
        let parents = levels.displaced.iter().map(|&span| profile.spans.parent[span]);
        let named = parents.chain(profile.edges.source.iter().copied()).filter_map(Maybe::get);
        named.for_each(|span| is_named[span.index()] = true);

        let mut firsts = HashMap::default();
        let is_shadowed = profile.labels.rows().enumerate().map(|(at, Label { name, category, .. })| {
            *firsts.entry((&profile.strings[name], &profile.strings[category])).or_insert(at) != at
        });

        let used = [
            &*profile.waits.provenance,
            &*profile.waits.backtrace,
            &*profile.edges.note,
            &[StrId::EMPTY][..],
        ];
        let texts: foldhash::HashSet<StrId> = used.into_iter().flatten().copied().collect();
        let mut texts = Vec::from_iter(texts);
        texts.sort_unstable();

        Self { is_named, is_shadowed: is_shadowed.collect(), texts }
    }

    pub fn text(&self, text: StrId) -> u32 {
        self.texts.partition_point(|&known| known < text) as u32
    }
}
