//! Finds an order in which every stop comes after those that it needs, and breaks the cycles that prevent one.

use std::ops::Range;

use super::stops::{Graph, StopId};

/// How far one lane or join has come.
struct Progress {
    /// The first stop that has not had its turn. It has started, as all before it have ended.
    stop: StopId,
    last_stop: StopId,
    /// The first of that stop's dependencies that is not known to be met.
    dependency: usize,
    is_on_stack: bool,
}

/// A lane or join that must go on until `until` has started, because the one below it on the stack needs that.
struct Demand {
    chain: usize,
    until: StopId,
}

/// Sets `graph.order`. A dependency that closes a cycle is turned onto its own stop, where it is always met.
pub fn sort(graph: &mut Graph) {
    let joins = (graph.first_join..graph.stops.len()).step_by(2).map(|join| join..join + 2);
    let mut has_started = vec![false; graph.stops.len()];
    let start_chain = |stops: Range<StopId>| {
        has_started[stops.start] = true;
        let dependency = graph.first_dependency[stops.start] as usize;
        Progress { stop: stops.start, last_stop: stops.end - 1, dependency, is_on_stack: false }
    };
    let lanes = graph.lanes.iter().map(|lane| lane.stops.clone());
    let mut chains: Vec<Progress> = lanes.chain(joins).map(start_chain).collect();

    let mut stack = Vec::new();
    for chain in 0..chains.len() {
        stack.push(Demand { chain, until: chains[chain].last_stop });
        while let Some(&Demand { chain, until }) = stack.last() {
            let missing = advance(graph, &mut chains[chain], &mut has_started);
            let Some(source) = missing.filter(|_| !has_started[until]) else {
                chains[chain].is_on_stack = false;
                stack.pop();
                continue;
            };
            chains[chain].is_on_stack = true;
            let needed = match source.checked_sub(graph.first_join) {
                Some(among_joins) => graph.lanes.len() + among_joins / 2,
                None => graph.lane_of(source),
            };
            if chains[needed].is_on_stack {
                graph.dependencies[chains[chain].dependency].source = chains[chain].stop as u32;
            } else {
                stack.push(Demand { chain: needed, until: source });
            }
        }
    }
}

/// Goes on as far as it can, which keeps the runs of the order long. Returns the source that it then lacks.
fn advance(graph: &mut Graph, progress: &mut Progress, has_started: &mut [bool]) -> Option<StopId> {
    let first = progress.stop;
    let mut missing = None;
    while progress.stop < progress.last_stop && missing.is_none() {
        if progress.dependency == graph.first_dependency[progress.stop + 1] as usize {
            progress.stop += 1;
            has_started[progress.stop] = true;
            continue;
        }
        match graph.dependencies[progress.dependency].source as StopId {
            source if has_started[source] => progress.dependency += 1,
            source => missing = Some(source),
        }
    }
    if progress.stop > first {
        graph.order.push(first as u32..progress.stop as u32);
    }
    missing
}
