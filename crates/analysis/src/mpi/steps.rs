//! Divides an MPI run into steps, and shares each step's work equally among the ranks.
//!
//! Steps are counted along dependencies and not by time, so they need no collective to mark them. A rank's *round*
//! lasts from one call in which it hears from other ranks to the next, and covers the steps that they have taken
//! meanwhile. Ranks that work side by side have rounds of one step, however the heavy part moves among them. Ranks
//! that take turns have rounds as long as a whole turn, in which all do the same work, so balance changes nothing.

use std::ops::Range;

use perfloom_model::*;
use rayon::prelude::*;

use crate::graph::{Graph, Lane, StopId, StopKind, WaitKind};

/// Work counts as a step from this share of the mean work between two stops. Less is the gap between two calls.
const LEAST_STEP_SHARE: f64 = 0.5;

struct Round {
    /// The round has the work before each of these.
    stops: Range<StopId>,
    steps: Range<usize>,
}

/// The stops whose work can be shared. What comes before MPI starts and after it ends cannot.
fn shared_stops(graph: &Graph, lane: &Lane) -> Range<StopId> {
    let mut calls = lane.stops.clone().filter(|&stop| graph.stops[stop].call.get().is_some());
    let is_setup = |stop: &StopId| graph.stops[*stop].kind == StopKind::Setup;
    let init = calls.next().filter(is_setup).unwrap_or(lane.stops.start);
    let finalize = calls.next_back().filter(is_setup).unwrap_or(lane.last_stop());
    init + 1..finalize + 1
}

struct Steps<'a> {
    graph: &'a Graph,
    /// For each stop, the most steps on any chain of dependencies up to its end.
    completed: Vec<u32>,
    count: usize,
}

impl<'a> Steps<'a> {
    fn of(graph: &'a Graph, work: &[Nanos], least_step: Nanos) -> Self {
        // A source passes on the steps up to its start, and not those that it went on to wait for.
        let mut started = vec![0u32; graph.stops.len()];
        let mut completed = vec![0u32; graph.stops.len()];
        for stop in graph.in_order() {
            let sources = graph.dependencies_of(stop).iter().map(|it| started[it.source as StopId]);
            completed[stop] = sources.fold(started[stop], u32::max);
            started[stop + 1] = completed[stop] + u32::from(work[stop + 1] >= least_step);
        }
        let most = graph.lanes.iter().map(|lane| started[lane.last_stop()]).max().unwrap_or(0);
        // One more step holds whatever follows the last.
        Self { graph, completed, count: most as usize + 1 }
    }

    /// Together the rounds have each of `stops` and each step once.
    fn rounds(&self, stops: Range<StopId>) -> impl Iterator<Item = Round> {
        let hears_from_others = |stop: StopId| {
            self.graph
                .dependencies_of(stop)
                .iter()
                .any(|dependency| dependency.kind != WaitKind::LateReceiver)
        };
        let (mut first_stop, mut first_step) = (stops.start, 0);
        stops.clone().filter_map(move |stop| {
            let is_last = stop + 1 == stops.end;
            let end_step = if is_last { self.count } else { self.completed[stop] as usize };
            if end_step <= first_step || !(is_last || hears_from_others(stop)) {
                return None;
            }
            let round = Round { stops: first_stop..stop + 1, steps: first_step..end_step };
            (first_stop, first_step) = (stop + 1, end_step);
            Some(round)
        })
    }
}

fn total(work: &[Nanos]) -> f64 {
    work.iter().map(|&time| time as f64).sum()
}

/// Changes `work`, which has the work before each stop, so that in each step every rank has the mean.
pub fn balance(profile: &Profile, graph: &Graph, work: &mut [Nanos]) {
    let shared = |lane: usize| shared_stops(graph, &graph.lanes[lane]);
    let mut ranks: Vec<Range<StopId>> = graph.main_lanes(profile).into_iter().map(shared).collect();
    ranks.sort_by_key(|stops| stops.start);
    let all_work: f64 = ranks.iter().map(|stops| total(&work[stops.clone()])).sum();
    let stop_count: usize = ranks.iter().map(|stops| stops.len()).sum();
    let least_step = (LEAST_STEP_SHARE * all_work / stop_count as f64) as Nanos;
    let steps = Steps::of(graph, work, least_step.max(1));

    // A round's work is spread evenly over its steps. Only the changes are noted, and summed afterwards.
    let mut changes = vec![0.0; steps.count + 1];
    for round in ranks.iter().flat_map(|stops| steps.rounds(stops.clone())) {
        let per_step = total(&work[round.stops]) / (round.steps.len() * ranks.len()) as f64;
        changes[round.steps.start] += per_step;
        changes[round.steps.end] -= per_step;
    }
    let mut mean_work_before_step = vec![0.0];
    let (mut mean_work, mut sum) = (0.0, 0.0);
    for change in changes {
        mean_work += change;
        sum += mean_work;
        mean_work_before_step.push(sum);
    }

    let mut work_of_ranks = Vec::new();
    let (mut rest, mut rest_start) = (work, 0);
    for stops in &ranks {
        let (through_rank, after) = rest.split_at_mut(stops.end - rest_start);
        work_of_ranks.push(&mut through_rank[stops.start - rest_start..]);
        (rest, rest_start) = (after, stops.end);
    }
    ranks.par_iter().zip(work_of_ranks).for_each(|(stops, work)| {
        for round in steps.rounds(stops.clone()) {
            let mean = mean_work_before_step[round.steps.end] - mean_work_before_step[round.steps.start];
            scale_to(
                &mut work[round.stops.start - stops.start..round.stops.end - stops.start],
                mean.max(0.0),
            );
        }
    });
}

/// Scales `work` so that it adds up to `wanted`. A rank that had none gets all of it at once.
fn scale_to(work: &mut [Nanos], wanted: f64) {
    let had = total(work);
    if had == 0.0 {
        work[0] = wanted.round() as Nanos;
        return;
    }
    for time in work {
        *time = (*time as f64 * wanted / had).round() as Nanos;
    }
}
