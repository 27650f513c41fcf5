//! Tasks or kernels took less time than it took to start them.
//!
//! The cost is the time in which that overhead ran and no work did.

use std::collections::BTreeMap;

use perfloom_model::*;

use crate::findings::exposure::{exposed, tracks_by_rank};
use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time, short_name};
use crate::ledger::TimeUse;
use crate::running::{Intervals, placed_interval};
use crate::units::counted;

/// With fewer tasks than this, the overhead is mostly the runtime's start.
const LEAST_COUNT: usize = 30;

const TASK_ADVICE: &str = "Give each task more to do: use fewer and larger pieces, index launches, and tracing for \
    loops that repeat.";
const KERNEL_ADVICE: &str = "Fuse kernels, use larger batches, or launch them together as a graph.";

pub fn check(run: &Run) -> Vec<Finding> {
    [tasks(run), kernels(run)].into_iter().flatten().collect()
}

fn tasks(run: &Run) -> Option<Finding> {
    let (profile, overhead) = (run.profile, run.overhead.as_ref()?);
    let spans = run.ledger.processors.iter().flat_map(|processor| profile.spans_of(processor.track()));
    let tasks = spans
        .filter(|&span| profile.span_role(span) == Role::WORK && profile.spans.depth[span] == 0)
        .collect();
    let cost = overhead.exposed - run.explained_by(&["debug-build"]);
    finding(run, tasks, overhead.total, cost, "task", TASK_ADVICE)
}

fn kernels(run: &Run) -> Option<Finding> {
    let profile = run.profile;
    let (mut kernels, mut total) = (Vec::new(), 0.0);
    let mut launches: BTreeMap<Maybe<Rank>, Intervals> = BTreeMap::new();
    for edge in profile.edges.rows().filter(|edge| edge.kind == EdgeKind::LAUNCH) {
        let Track { rank, hidden, .. } = profile.tracks.get(profile.spans.track[edge.target]);
        let is_kernel = hidden == 0 && profile.span_role(edge.target) == Role::KERNEL;
        let Some(call) =
            edge.source.get().filter(|&call| is_kernel && profile.span_role(call) == Role::RUNTIME_CALL)
        else {
            continue;
        };
        kernels.push(edge.target);
        total += profile.spans.self_time[call] as f64;
        launches.entry(rank).or_default().push(placed_interval(profile, call));
    }
    let on_rank = |(rank, tracks): (_, Vec<TrackId>)| {
        exposed(&run.ledger, &tracks, launches.remove(&rank).unwrap_or_default())
    };
    let cost = tracks_by_rank(profile, run.ledger.devices.iter().collect())
        .into_iter()
        .map(on_rank)
        .fold(0.0, f64::max);
    // A launch that waits for a full queue lasts longer than its own overhead.
    finding(run, kernels, total, cost.min(total), "kernel", KERNEL_ADVICE)
}

fn finding(
    run: &Run,
    mut spans: Vec<SpanId>,
    overhead: f64,
    cost: f64,
    noun: &str,
    advice: &'static str,
) -> Option<Finding> {
    let profile = run.profile;
    spans.retain(|&span| run.ledger.labels.time_use(profile, span) == Some(TimeUse::Work));
    let count = spans.len();
    if count < LEAST_COUNT {
        return None;
    }
    spans.select_nth_unstable_by_key(count / 2, |&span| (profile.spans.self_time[span], span));
    let median = spans[count / 2];
    let length = profile.spans.self_time[median] as f64;
    let overhead_each = overhead / count as f64;
    let message = format!(
        "Half of the {} took {} or less, such as {}, and the runtime spent {} on each.",
        counted(count as u64, noun),
        format_time(length),
        short_name(profile.span_name(median)),
        format_time(overhead_each)
    );
    (length < overhead_each)
        .then(|| Finding::new("small-tasks", cost, Place::span(profile, median), message, advice))
}
