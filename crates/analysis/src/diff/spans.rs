//! One run's spans, and its ranges between marks. Durations are as logged.

use perfloom_model::*;
use rayon::prelude::*;

use super::breakdown::{ROOT, Tree, Values};
use super::noise::Amount;
use crate::Options;
use crate::stamps::ranges::Ranges;

/// Spans of one name differ by chance, but also by their work, which is the same in the next run.
/// So no more than this share of their sum is taken for its standard deviation.
const MOST_CHANCE: f64 = 0.04;

fn add(spreads: &mut Vec<Spread>, at: usize, time: Nanos) {
    spreads.resize(spreads.len().max(at + 1), Spread::default());
    spreads[at].add(time as f64 / 1e9);
}

fn amounts(mut spreads: Vec<Spread>, count: usize) -> Vec<Amount> {
    spreads.resize(count, Spread::default());
    let amount = |spread: Spread| {
        let variance = f64::from(spread.count) * spread.deviation().powi(2);
        Amount { value: spread.sum, variance: variance.min((MOST_CHANCE * spread.sum).powi(2)), slack: 0.0 }
    };
    spreads.into_iter().map(amount).collect()
}

/// `starved` is how long its threads waited for a core, which may have been inside any span.
pub fn measure(profile: &Profile, options: &Options, starved: f64, tree: &mut Tree) -> Values {
    let spans = &profile.spans;
    let names: Vec<usize> =
        profile.labels.name.iter().map(|&name| tree.name(&profile.strings[name])).collect();
    let mut callers_first: Vec<SpanId> =
        profile.shown_spans().filter(|&span| profile.span_role(span) != Role::ALLOCATION).collect();
    callers_first.par_sort_by_key(|&span| spans.depth[span]);

    let (mut of_nodes, mut own, mut inclusive) = (Vec::new(), Vec::new(), Vec::new());
    let mut count = |tree: &mut Tree, parent: usize, name: usize, self_time: Nanos, duration: Nanos| {
        let node = tree.child(parent, name);
        add(&mut of_nodes, node, self_time);
        add(&mut own, name, self_time);
        add(&mut inclusive, name, duration);
        node
    };
    let mut nodes = vec![ROOT; spans.len()];
    for span in callers_first {
        let Span { label, start, end, parent, self_time, .. } = spans.get(span);
        let parent = parent.get().map_or(ROOT, |parent| nodes[parent.index()]);
        nodes[span.index()] = count(tree, parent, names[label.index()], self_time, end - start);
    }
    for range in Ranges::of(profile, options.ranges.as_deref()).ranges {
        let name = tree.name(&range.label);
        count(tree, ROOT, name, range.duration(), range.duration());
    }

    let mut values = Values {
        own: amounts(own, tree.names.len()),
        inclusive: amounts(inclusive, tree.names.len()),
        paths: tree.inclusive(amounts(of_nodes, tree.nodes.len())),
        samples: 0.0,
    };
    for amount in [&mut values.own, &mut values.inclusive, &mut values.paths].into_iter().flatten() {
        amount.slack = starved.min(amount.value);
    }
    values
}
