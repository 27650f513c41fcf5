//! One name, or the runtime as a whole, dominates the critical path while most workers are idle.
//!
//! The path of a healthy run is made of its work too, so that alone is no finding.

use perfloom_model::*;

use crate::bottleneck::Bottleneck;
use crate::critical_path::Step;
use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time, short_name};
use crate::ledger::{TimeUse, Worker, working};
use crate::running::covered;

const LEAST_SHARE_OF_PATH: f64 = 0.25;

/// With this share of the workers busy beside it, a step is just part of parallel work.
const PARALLEL_SHARE: f64 = 0.6;

const NAME_ADVICE: &str = "Make it faster, or split it so that idle workers can share it. Speeding up anything off \
    the critical path will not shorten the run.";
const RUNTIME_ADVICE: &str = "Ask less of the runtime, or give it more processors of its own. `perfloom table \
    critical-path` shows which of its steps take the time.";

pub fn check(run: &Run) -> Vec<Finding> {
    // Idle ranks beside the path are waiting in MPI, and the rules for that say why.
    if run.ledger.mpi.is_some() {
        return Vec::new();
    }
    let profile = run.profile;
    let is_runtime = |span| run.ledger.labels.time_use(profile, span) == Some(TimeUse::Runtime);
    let is_overhead_found = run.explained_by(&["small-tasks", "debug-build"]) > 0.0;
    let of_name = || {
        let (name, bottleneck) = Bottleneck::longest_name(profile, &run.path)?;
        let first_span = bottleneck.steps.first()?.span?;
        if is_overhead_found && is_runtime(first_span) {
            return None;
        }
        finding(run, &short_name(&profile.strings[name]), &bottleneck, NAME_ADVICE)
    };
    let of_runtime = || {
        if is_overhead_found || run.explained_by(&["idle-gpu"]) > 0.0 {
            return None;
        }
        let bottleneck = Bottleneck::of(profile, &run.path, is_runtime)?;
        finding(run, "The runtime's own work", &bottleneck, RUNTIME_ADVICE)
    };
    of_name().or_else(of_runtime).into_iter().collect()
}

/// The useful time that `workers` had in all while `steps` went on. The steps are in order, and do not overlap.
fn useful_time_during(run: &Run, workers: &[&Worker], steps: &[Step]) -> f64 {
    let mut prefix_sums = vec![0];
    let mut total = 0;
    for step in steps {
        total += step.end - step.start;
        prefix_sums.push(total);
    }
    // This clock runs only during the steps, so an interval on it has the length of its overlap with them.
    let step_clock = |time: Nanos| {
        let finished = steps.partition_point(|step| step.end <= time);
        let in_current_step = steps.get(finished).map_or(0, |step| (time - step.start).max(0));
        prefix_sums[finished] + in_current_step
    };
    let of_worker = |worker: &&Worker| {
        let useful = run.ledger.labels.intervals(run.profile, &worker.tracks, TimeUse::Work);
        let overlaps =
            useful.into_iter().map(|interval| step_clock(interval.start)..step_clock(interval.end));
        covered(overlaps.collect()) as f64
    };
    workers.iter().map(of_worker).sum()
}

fn finding(run: &Run, subject: &str, bottleneck: &Bottleneck, advice: &'static str) -> Option<Finding> {
    let time = bottleneck.time as f64;
    if time < LEAST_SHARE_OF_PATH * run.length() {
        return None;
    }
    let workers = working(run.ledger.main_workers());
    let busy = useful_time_during(run, &workers, &bottleneck.steps) / time;
    let are_most_idle = busy < PARALLEL_SHARE * workers.len() as f64;
    if !are_most_idle {
        return None;
    }
    let span = bottleneck.steps.iter().max_by_key(|step| step.end - step.start)?.span?;
    let message = format!(
        "{subject} takes {} of the critical path, while on average {busy:.1} of {} workers are busy. If it took no time, the \
         run would be at most {} shorter.",
        format_time(time),
        workers.len(),
        format_time(bottleneck.gain as f64)
    );
    Some(Finding::new(
        "critical-path",
        bottleneck.gain as f64,
        Place::span(run.profile, span),
        message,
        advice,
    ))
}
