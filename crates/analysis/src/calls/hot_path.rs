//! The way down the tree that most of the cost takes.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::*;

use super::{Totals, subtree_ends};

/// The path ends where the next step would hold less than this share of the total.
const LEAST_SHARE: f64 = 0.1;

/// Each step with its inclusive value, from an entry down. Siblings of one scope, such as two calls
/// of a function from one line, are one step; the context given is the costliest of them.
pub fn hot_path(profile: &Profile, totals: &Totals) -> Vec<(ContextId, f64)> {
    let ends = subtree_ends(profile);
    let value = |context: &ContextId| totals.inclusive[context.index()];
    let mut path = Vec::new();
    // Each range holds the ids below one context of the last step. The first holds the whole tree.
    let whole_tree = 0..ends.len() as u32;
    let mut families = vec![whole_tree];
    loop {
        let mut steps: BTreeMap<ScopeId, Vec<ContextId>> = BTreeMap::new();
        for Range { start: first, end } in families {
            let children = std::iter::successors(Some(first), |&child| ends.get(child as usize).copied());
            for child in children.take_while(|&child| child < end).map(ContextId) {
                steps.entry(profile.contexts.scope[child]).or_default().push(child);
            }
        }
        let sums = steps.into_values().rev().map(|step| (step.iter().map(value).sum::<f64>(), step));
        let best = sums.max_by(|(a, _), (b, _)| a.total_cmp(b));
        let Some((sum, step)) = best.filter(|&(sum, _)| sum > 0.0 && sum >= LEAST_SHARE * totals.total)
        else {
            return path;
        };
        path.extend(step.iter().max_by(|a, b| value(a).total_cmp(&value(b))).map(|&context| (context, sum)));
        families = step.iter().map(|context| context.0 + 1..ends[context.index()]).collect();
    }
}
