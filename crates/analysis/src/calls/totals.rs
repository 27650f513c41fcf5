//! One metric's values at every context, summed over threads.

use perfloom_model::*;

/// The vectors are indexed by context.
pub struct Totals {
    pub inclusive: Vec<f64>,
    /// An exclusive value takes in the loops and lines below a context, but no call or inlined call.
    pub exclusive: Vec<f64>,
    pub total: f64,
}

impl Totals {
    /// The costs may come in any order, and a context may have several.
    pub fn of(profile: &Profile, costs: impl IntoIterator<Item = (ContextId, f64)>) -> Self {
        let mut points = vec![0.0; profile.contexts.len()];
        for (context, value) in costs {
            points[context.index()] += value;
        }
        let mut totals = Self {
            inclusive: vec![0.0; points.len()],
            exclusive: vec![0.0; points.len()],
            total: points.iter().sum(),
        };
        for values in profile.propagate(profile.contexts.ids().zip(points).filter(|&(_, cost)| cost != 0.0)) {
            totals.inclusive[values.context.index()] = values.inclusive;
            totals.exclusive[values.context.index()] = values.exclusive;
        }
        totals
    }

    pub fn of_metric(profile: &Profile, metric: MetricId) -> Self {
        Self::of(profile, profile.shown_tracks().flat_map(|track| profile.costs_in(track, metric)))
    }
}

/// For each context, the end of the range of ids that its subtree takes. So its first child is the
/// next id, and each further child starts where the last one's subtree ends.
pub fn subtree_ends(profile: &Profile) -> Vec<u32> {
    let mut ends: Vec<u32> = (1..=profile.contexts.len() as u32).collect();
    for context in profile.contexts.ids().rev() {
        if let Some(parent) = profile.contexts.parent[context].get() {
            ends[parent.index()] = ends[parent.index()].max(ends[context.index()]);
        }
    }
    ends
}
