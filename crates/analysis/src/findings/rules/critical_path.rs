//! One name, or the runtime as a whole, dominates the critical path while most workers are idle.
//!
//! The path of a healthy run is made of its work too, so that alone is no finding.

use perfloom_model::*;

use crate::bottleneck::Bottleneck;
use crate::findings::run::{Run, lasting, short};
use crate::findings::{Finding, Place};
use crate::running::covered;
use crate::work::{Activity, working};

const LEAST_SHARE_OF_PATH: f64 = 0.25;

/// With this share of the workers busy beside it, a step is just part of parallel work.
const CROWDED: f64 = 0.6;

const NAME_ADVICE: &str = "Make it faster, or split it so that idle workers can share it. Speeding up anything off \
    the critical path will not shorten the run.";
const RUNTIME_ADVICE: &str = "Ask less of the runtime, or give it more processors of its own. `perfloom table \
    critical-path` shows which of its steps take the time.";

pub fn check(run: &Run) -> Vec<Finding> {
    let profile = run.profile;
    let is_runtime = |span| run.work.labels.activity(profile, span) == Some(Activity::Runtime);
    let is_overhead_found = run.explained_by(&["small-tasks", "debug-build"]) > 0.0;
    let of_name = || {
        let (name, bottleneck) = Bottleneck::longest_name(profile, &run.path)?;
        bottleneck.steps.first()?.span.filter(|&span| !(is_overhead_found && is_runtime(span)))?;
        finding(run, &short(&profile.strings[name]), &bottleneck, NAME_ADVICE)
    };
    let of_runtime = || {
        let is_explained = is_overhead_found || run.explained_by(&["idle-gpu"]) > 0.0;
        let bottleneck = Bottleneck::of(profile, &run.path, is_runtime).filter(|_| !is_explained)?;
        finding(run, "The runtime's own work", &bottleneck, RUNTIME_ADVICE)
    };
    of_name().or_else(of_runtime).into_iter().collect()
}

fn finding(run: &Run, subject: &str, bottleneck: &Bottleneck, advice: &'static str) -> Option<Finding> {
    let time = Some(bottleneck.time as f64).filter(|&time| time >= LEAST_SHARE_OF_PATH * run.length())?;
    // A clock that runs only during the steps, so that a worker's intervals are measured without them.
    let (steps, mut sums) = (&bottleneck.steps, vec![0]);
    steps.iter().for_each(|step| sums.push(sums[sums.len() - 1] + step.end - step.start));
    let in_steps = |until: Nanos| {
        let over = steps.partition_point(|step| step.end <= until);
        sums[over] + steps.get(over).map_or(0, |step| (until - step.start).max(0))
    };
    let workers = working(run.work.engines());
    let beside = workers.iter().map(|worker| {
        let useful = run.work.labels.intervals(run.profile, &worker.tracks, Activity::Work);
        covered(useful.into_iter().map(|(start, end)| (in_steps(start), in_steps(end))).collect()) as f64
    });
    let busy = Some(beside.sum::<f64>() / time).filter(|&busy| busy < CROWDED * workers.len() as f64)?;
    let span = bottleneck.steps.iter().max_by_key(|step| step.end - step.start)?.span?;
    let message = format!(
        "{subject} takes {} of the critical path, while on average {busy:.1} of {} workers are busy. If it took no time, the \
         run would be at most {} shorter.",
        lasting(time),
        workers.len(),
        lasting(bottleneck.gain as f64)
    );
    Some(Finding::new(
        "critical-path",
        bottleneck.gain as f64,
        Place::span(run.profile, span),
        message,
        advice,
    ))
}
