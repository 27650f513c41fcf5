//! Takes spans out of a builder again, for a reader that learns late that they were none.

use crate::builder::Builder;
use crate::ids::{Id, SpanId, Target, TrackId};
use crate::remap::{Mapping, Remap};
use crate::table::{Content, Draft, Table};
use crate::tables::{Spans, for_each_table};

/// Keeps the rows of a draft that need no dropped row, and says in `map` what became of each.
fn retain_rows<T: Table>(draft: &mut impl Draft<Table = T>, map: &mut Remap) {
    if T::CONTENT == Content::Names || T::NAME == Spans::NAME {
        return;
    }
    let old = std::mem::take(draft).finish();
    let new_ids = (0..old.row_count()).map(|index| T::remap(old.row(index), map).map(|row| draft.add(row)));
    let mapping = Mapping::listing(new_ids);
    if let Some(target) = T::Id::TARGET {
        map.replace(target, mapping);
    }
}

impl Builder {
    /// Drops the spans of `track`, with every row that needs one. It returns the new ids of the other rows.
    pub fn drop_spans_of(&mut self, track: TrackId) -> Remap {
        let old = std::mem::take(&mut self.spans);
        let new_ids = (0..old.len()).map(|row| {
            let is_kept = old.track[row] != track;
            is_kept.then(|| self.span(old.track[row], old.label[row], old.start[row], old.end[row]))
        });
        let mut map = Remap::unchanged();
        map.replace(Target::SpanId, Mapping::listing(new_ids));
        for (row, parent) in old.parent.iter().enumerate() {
            let parent = parent.get().and_then(|parent| map.get(parent));
            if let Some((span, parent)) = map.get(SpanId::new(row)).zip(parent) {
                self.set_parent(span, parent);
            }
        }
        macro_rules! retain {
            ($table:ident) => {
                retain_rows(&mut self.$table, &mut map)
            };
        }
        for_each_table!(retain);
        map
    }
}
