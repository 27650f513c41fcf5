//! Finds bars by name, and spans also by their attributes, in the whole run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};
use perfloom_model::*;
use rayon::prelude::*;
use serde::Serialize;

use crate::Viewer;
use crate::lanes::LaneKind;
use crate::tiles::{Layer, json};

pub const HITS_PER_PAGE: usize = 500;

/// The order of the fields puts the longest first.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Hit {
    #[serde(skip)]
    shortness: Reverse<Nanos>,
    start: Nanos,
    lane: usize,
    row: u32,
    id: u32,
    end: Nanos,
    name: String,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Found {
    total: u64,
    /// One page of them. The longest comes first.
    hits: Vec<Hit>,
}

fn spans_with_attribute(profile: &Profile, query: &str) -> HashSet<SpanId> {
    let mut texts = HashMap::default();
    let may_be_number = query.bytes().all(|byte| byte.is_ascii_digit());
    let matching = profile.attributes.rows().filter(|attribute| match attribute.kind {
        ValueKind::TEXT | ValueKind::LINK => *texts
            .entry(attribute.text)
            .or_insert_with(|| profile.strings[attribute.text].to_lowercase().contains(query)),
        ValueKind::INT | ValueKind::UNSIGNED => may_be_number && attribute.number.to_string().contains(query),
        _ => false,
    });
    matching.map(|attribute| attribute.span).collect()
}

impl Viewer {
    /// Upper and lower case are alike. The `skipped` longest hits are counted, and not listed.
    pub(crate) fn search(&self, query: &str, in_attributes: bool, skipped: usize) -> Vec<u8> {
        let run = &self.run;
        let query = query.to_lowercase();
        let wanted = skipped.saturating_add(HITS_PER_PAGE);
        let by_attribute =
            if in_attributes { spans_with_attribute(&run.profile, &query) } else { HashSet::default() };
        let of_lanes = self.lanes.par_iter().enumerate().filter_map(|(position, lane)| {
            let source = lane.bars()?;
            let mut total = 0;
            let mut longest = BinaryHeap::new();
            let mut names = HashMap::default();
            source.scan(run, &run.root().window(), &mut |bar| {
                let key = source.name_key(run, bar.id);
                let is_named = *names
                    .entry(key)
                    .or_insert_with(|| source.name(run, key).to_lowercase().contains(&query));
                let has_attribute =
                    || lane.about.kind == LaneKind::Spans && by_attribute.contains(&SpanId(bar.id));
                if bar.layer != Layer::Item || !(is_named || has_attribute()) {
                    return;
                }
                total += 1;
                // Only the hits that are sent get their names.
                let hit = Hit {
                    shortness: Reverse(bar.end - bar.start),
                    start: bar.start,
                    lane: position,
                    row: bar.row,
                    id: bar.id,
                    end: bar.end,
                    name: String::new(),
                };
                if longest.len() < wanted {
                    longest.push(hit);
                } else if let Some(mut last) = longest.peek_mut().filter(|last| hit < **last) {
                    *last = hit;
                }
            });
            Some(Found { total, hits: longest.into_vec() })
        });
        let join = |mut found: Found, more: Found| {
            found.hits.extend(more.hits);
            found.hits.sort();
            found.hits.truncate(wanted);
            Found { total: found.total + more.total, ..found }
        };
        let mut found = of_lanes.reduce(Found::default, join);
        found.hits.sort();
        found.hits.drain(..skipped.min(found.hits.len()));
        for hit in &mut found.hits {
            if let Some(source) = self.lanes[hit.lane].bars() {
                hit.name = source.name(run, source.name_key(run, hit.id)).into_owned();
            }
        }
        json(&found)
    }
}
