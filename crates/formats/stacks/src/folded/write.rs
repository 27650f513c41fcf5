//! Writing one metric as folded stacks.

use std::collections::BTreeMap;
use std::io::{self, Write};

use perfloom_model::*;

/// The stacks that read alike, as a tree. Lines repeat their callers, so they are not kept as text.
#[derive(Default)]
struct Stack<'a> {
    cost: f64,
    /// Positions among all stacks, by the title of the next frame.
    callees: BTreeMap<&'a str, usize>,
}

const ROOT: usize = 0;

fn stacks<'a>(profile: &Profile, metric: MetricId, titles: &'a [String]) -> Vec<Stack<'a>> {
    let mut stacks = vec![Stack::default()];
    let callee = |stacks: &mut Vec<Stack<'a>>, caller: usize, context: ContextId| {
        let new = stacks.len();
        let title = &*titles[profile.contexts.scope[context].index()];
        let found = *stacks[caller].callees.entry(title).or_insert(new);
        stacks.extend((found == new).then(Stack::default));
        found
    };
    let mut of_contexts: Vec<usize> = Vec::with_capacity(profile.contexts.len());
    for context in profile.contexts.ids() {
        let above = profile.contexts.parent[context].get().map_or(ROOT, |parent| of_contexts[parent.index()]);
        of_contexts.push(if profile.is_frame(context) { callee(&mut stacks, above, context) } else { above });
    }
    for (context, value) in profile.shown_tracks().flat_map(|track| profile.costs_in(track, metric)) {
        let stack = match of_contexts[context.index()] {
            ROOT => callee(&mut stacks, ROOT, context),
            stack => stack,
        };
        stacks[stack].cost += value;
    }
    stacks
}

/// Seconds become whole microseconds, as most such tools take only whole numbers.
pub fn write(profile: &Profile, metric: MetricId, out: &mut impl Write) -> io::Result<()> {
    let scale = if profile.metrics.unit[metric] == Unit::SECONDS { 1e6 } else { 1.0 };
    let title = |scope| profile.scope_title(scope).replace(';', ":").replace(char::is_control, " ");
    let titles: Vec<String> = profile.scopes.ids().map(title).collect();
    let stacks = stacks(profile, metric, &titles);
    // Each open stack has the length of its text, and the callees that are still to come.
    let (mut line, mut open) = (String::new(), vec![(0, stacks[ROOT].callees.iter())]);
    while let Some((length, callees)) = open.last_mut() {
        let Some((title, &stack)) = callees.next() else {
            open.pop();
            continue;
        };
        line.truncate(*length);
        line += title;
        let cost = (stacks[stack].cost * scale).round() as i64;
        if cost > 0 {
            writeln!(out, "{line} {cost}")?;
        }
        line.push(';');
        open.push((line.len(), stacks[stack].callees.iter()));
    }
    Ok(())
}
