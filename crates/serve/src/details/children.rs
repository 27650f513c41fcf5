//! The children of spans, summed by name.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use perfloom_model::*;
use serde::Serialize;

use crate::texts::Texts;

/// The children that have one name: that name, their count and total time, and the first of them.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireChildren"))]
pub struct Children(u32, u32, Nanos, u32);

/// The children of one span that have one name.
struct Siblings {
    count: u32,
    total: Nanos,
    first: u32,
}

/// The children of one span, by name.
#[derive(Default)]
pub struct Family(HashMap<StrId, Siblings>);

/// The families of some `parents` of one track, from one pass over all that starts before the last of them ends.
pub fn families(profile: &Profile, parents: Range<usize>, track_end: usize) -> Vec<Family> {
    let spans = &profile.spans;
    let mut families: Vec<Family> = parents.clone().map(|_| Family::default()).collect();
    let last_end = ids::<SpanId>(parents.clone()).map(|span| spans.end[span]).max();
    let count = (*spans.start)[parents.start..track_end].partition_point(|&start| Some(start) <= last_end);
    for next in ids::<SpanId>(parents.start..parents.start + count) {
        let parent = spans.parent[next].get().and_then(|parent| parent.index().checked_sub(parents.start));
        let Some(Family(by_name)) = parent.and_then(|parent| families.get_mut(parent)) else { continue };
        let name = profile.labels.name[spans.label[next]];
        let siblings = by_name.entry(name).or_insert(Siblings { count: 0, total: 0, first: next.0 });
        siblings.count += 1;
        siblings.total = siblings.total.saturating_add(spans.end[next] - spans.start[next]);
    }
    families
}

impl Family {
    /// The name with the most time comes first.
    pub fn listed<'a>(self, profile: &'a Profile, texts: &mut Texts<'a>) -> Vec<Children> {
        let mut found: Vec<(StrId, Siblings)> = self.0.into_iter().collect();
        found.sort_by_key(|(_, siblings)| (Reverse(siblings.total), siblings.first));
        let named = |(name, Siblings { count, total, first })| {
            Children(texts.add(&profile.strings[name]), count, total, first)
        };
        found.into_iter().map(named).collect()
    }
}
