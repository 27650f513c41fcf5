//! Views of the call tree: top-down, flat by function or line, and bottom-up.
//!
//! [`Totals`] holds one metric's values at every context. A [`Grouping`] adds up contexts that
//! belong together, and counts recursion once.

mod excerpts;
mod grouping;
mod hot_path;
mod line_split;
mod own_code;
mod source;
pub(crate) mod tables;
mod totals;

use perfloom_model::vocabulary::{fact, sampler};
use perfloom_model::*;

pub use excerpts::{CostlyCode, Excerpt};
pub use grouping::{Group, Grouping};
pub use hot_path::hot_path;
pub use line_split::{SplitLine, split_lines};
pub use own_code::{OwnCode, OwnPlace};
pub(crate) use source::SourceLines;
pub use totals::{Totals, subtree_ends};

/// The metrics that have costs, the most telling first: time on a processor, then other times, and the heap's last.
pub fn metrics(profile: &Profile) -> Vec<MetricId> {
    let mut has_costs = vec![false; profile.metrics.len()];
    for row in profile.shown_tracks().flat_map(|track| profile.costs_of(track)) {
        has_costs[profile.costs.metric[row].index()] = true;
    }
    let mut metrics: Vec<MetricId> =
        profile.metrics.ids().filter(|metric| has_costs[metric.index()]).collect();
    metrics.sort_by_key(|&id| {
        let Metric { kind, unit, visibility, .. } = profile.metrics.get(id);
        let is_processor_time = matches!(kind, MetricKind::CPU_TIME | MetricKind::REAL_TIME);
        let is_hidden = matches!(visibility, Visibility::ON_REQUEST | Visibility::NEVER);
        (
            kind.is_of_heap(),
            !is_processor_time,
            kind == MetricKind::BLOCKED_TIME,
            is_hidden,
            unit.seconds().is_none(),
        )
    });
    metrics
}

pub fn metric_name(profile: &Profile, metric: MetricId) -> &str {
    &profile.strings[profile.metrics.name[metric]]
}

/// The metric with costs that has this name, or else the most telling one whose name starts with it.
pub fn metric_named(profile: &Profile, wanted: &str) -> Result<MetricId, String> {
    let metrics = metrics(profile);
    let name = |metric: &MetricId| metric_name(profile, *metric);
    let has_prefix = |metric: &&MetricId| name(metric).to_lowercase().starts_with(&wanted.to_lowercase());
    let found =
        metrics.iter().find(|metric| name(metric) == wanted).or_else(|| metrics.iter().find(has_prefix));
    let known = || metrics.iter().map(name).collect::<Vec<_>>().join(", ");
    found.copied().ok_or_else(|| format!("it has no metric {wanted}; choose from {}", known()))
}

/// The function, or the code without a name, that each context lies in. Entries lie in none.
pub fn frames(profile: &Profile) -> Vec<Option<ContextId>> {
    let mut frames: Vec<Option<ContextId>> = Vec::with_capacity(profile.contexts.len());
    for context in profile.contexts.ids() {
        let around = || frames[profile.contexts.parent[context].get()?.index()];
        frames.push(profile.is_frame(context).then_some(context).or_else(around));
    }
    frames
}

/// The same without the heap's, which are shown only where they are asked for.
pub fn usual_metrics(profile: &Profile) -> Vec<MetricId> {
    metrics(profile).into_iter().filter(|&metric| !profile.metrics.kind[metric].is_of_heap()).collect()
}

/// If the profile has no costs but the heap's: that fact, and what to try.
pub fn absence(profile: &Profile) -> Option<String> {
    let mut costs = profile.shown_tracks().flat_map(|track| profile.costs_of(track));
    if costs.any(|row| !profile.metrics.kind[profile.costs.metric[row]].is_of_heap()) {
        return None;
    }
    let text = |key| profile.facts_named(key).find_map(|(_, value)| value.as_text());
    let advice = match (text(fact::SAMPLER), text(fact::SAMPLER_NOTE)) {
        _ if profile.frame.window_ns.is_some() && !profile.contexts.is_empty() => {
            "none lies in the trimmed window; widen it"
        }
        (Some(sampler::NONE), Some(reason)) => reason,
        (Some(_), _) if profile.is_blank() => {
            "nothing at all was measured; check any delay, duration or trim"
        }
        (Some(_), _) => "the job used too little CPU time; run it for longer, or raise --freq",
        (None, _) if profile.sampled_tracks().next().is_some() => {
            "the threads were measured and nothing was caught; run for longer, or sample more often, as with hpcrun -e CPUTIME@1000"
        }
        (None, _) => "this input has no call paths; `perfloom record -- PROGRAM` samples them",
    };
    Some(format!("there are no samples: {advice}"))
}
