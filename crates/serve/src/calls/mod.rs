//! The call paths, as the page asks for them: each metric's tree, its values on each thread, and the cost of each
//! source line. The page works out the tree's other shapes itself.

mod keys;
mod mentions;
mod spread;
mod tree;

use std::collections::BTreeMap;

use perfloom_analysis::calls::{self, CostlyCode, Grouping, Totals};
use perfloom_model::*;
use serde::Serialize;

pub use keys::flame_keys;
pub use mentions::{Mention, mentions};
pub use spread::{costs_by_thread, sums_by_thread, threads};
pub use tree::Tree;
#[cfg(test)]
pub use {
    spread::{Thread, ThreadCosts},
    tree::WireTree,
};

use crate::tiles::json;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Metric"))]
pub struct MetricEntry<'a> {
    id: u32,
    name: &'a str,
    description: &'a str,
    kind: &'static str,
    unit: &'static str,
}

pub fn metric_entries(profile: &Profile) -> Vec<MetricEntry<'_>> {
    let entry = |id: MetricId| {
        let Metric { description, kind, unit, .. } = profile.metrics.get(id);
        MetricEntry {
            id: id.0,
            name: calls::metric_name(profile, id),
            description: &profile.strings[description],
            kind: kind.name(),
            unit: unit.name(),
        }
    };
    calls::metrics(profile).into_iter().map(entry).collect()
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LineCost {
    line: u32,
    total: f64,
    own: f64,
}

/// By file: each line that has a cost, with its inclusive and its exclusive value.
pub fn lines(profile: &Profile, metric: MetricId) -> Vec<u8> {
    let mut files = BTreeMap::<u32, Vec<LineCost>>::new();
    for group in Grouping::lines(profile).sums(&Totals::of_metric(profile, metric)) {
        let Scope { file, line, .. } = profile.scope_of(group.example);
        let cost = LineCost { line, total: group.inclusive, own: group.exclusive };
        files.entry(file.0).or_default().push(cost);
    }
    json(&files)
}

/// Lines that follow each other in a source file.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Excerpt {
    first_line: u32,
    lines: Vec<String>,
}

/// The functions of `file` that have cost. There are none unless the profile names it and it may be shown.
pub fn excerpts(profile: &Profile, code: &CostlyCode, file: StrId) -> Vec<Excerpt> {
    let excerpts = code.excerpts(profile, file).into_iter();
    excerpts.map(|calls::Excerpt { first_line, lines }| Excerpt { first_line, lines }).collect()
}
