//! One name dominates the critical path, while most workers have nothing to do.
//!
//! The path of a healthy run is made of its work too, so that alone is no finding.

use foldhash::HashMap;
use perfloom_model::*;

use crate::critical_path::{State, Step};
use crate::findings::run::{Run, lasting, short};
use crate::findings::{Finding, Place};
use crate::running::covered;
use crate::work::{Activity, working};

const LEAST_SHARE_OF_PATH: f64 = 0.25;

/// With this share of the workers busy beside it, a step is just part of parallel work.
const CROWDED: f64 = 0.6;

const ADVICE: &str = "Make it faster, or split it so that idle workers can share it. Speeding up anything off the \
    critical path will not shorten the run.";

/// The name that runs longest on the critical path.
pub struct Bottleneck {
    pub name: StrId,
    steps: Vec<Step>,
    pub time: Nanos,
    /// If it took no time at all, the run would be shorter by at most this.
    pub gain: Nanos,
}

impl Bottleneck {
    pub fn of(profile: &Profile, path: &[Step]) -> Option<Self> {
        let name_of = |span: SpanId| profile.labels.name[profile.spans.label[span]];
        let mut by_name: HashMap<StrId, (Nanos, Vec<Step>)> = HashMap::default();
        for &step in path.iter().filter(|step| step.state == State::Running) {
            if let Some(span) = step.span.filter(|&span| profile.span_role(span) != Role::BYSTANDER) {
                let (time, steps) = by_name.entry(name_of(span)).or_default();
                *time += step.end - step.start;
                steps.push(step);
            }
        }
        let (name, (time, steps)) =
            by_name.into_iter().max_by_key(|(name, (time, _))| (*time, &profile.strings[*name]))?;
        // The rest of the path stays, and each processor still has its other work to get through.
        let other_work = |track| {
            let others = profile
                .spans_of(track)
                .filter(|&span| name_of(span) != name && profile.span_role(span) != Role::BYSTANDER);
            others.fold(0, |sum: Nanos, span| sum.saturating_add(profile.spans.self_time[span]))
        };
        let processors =
            profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::PROCESSOR);
        let floor = processors.map(other_work).max().unwrap_or(0);
        Some(Self { name, steps, time, gain: time.min(path.last()?.end - floor).max(0) })
    }
}

pub fn check(run: &Run) -> Vec<Finding> {
    let profile = run.profile;
    let dominates = |bottleneck: &Bottleneck| bottleneck.time as f64 >= LEAST_SHARE_OF_PATH * run.length();
    let Some(bottleneck) = Bottleneck::of(profile, &run.path).filter(dominates) else { return Vec::new() };
    let during: Vec<(Nanos, Nanos)> = bottleneck.steps.iter().map(|step| (step.start, step.end)).collect();
    let workers = working(run.work.engines());
    let beside = workers.iter().map(|worker| {
        let useful = run.work.labels.intervals(profile, &worker.tracks, Activity::Work);
        (bottleneck.time + covered(useful.clone()) - covered([useful, during.clone()].concat())) as f64
    });
    let busy = beside.sum::<f64>() / bottleneck.time as f64;
    let longest = bottleneck.steps.iter().max_by_key(|step| step.end - step.start).and_then(|step| step.span);
    let Some(span) = longest.filter(|_| busy < CROWDED * workers.len() as f64) else { return Vec::new() };
    let message = format!(
        "{} takes {} of the critical path, while {busy:.1} of {} workers are busy. If it took no time, the run would be at most {} shorter.",
        short(&profile.strings[bottleneck.name]),
        lasting(bottleneck.time as f64),
        workers.len(),
        lasting(bottleneck.gain as f64)
    );
    vec![Finding::new("critical-path", bottleneck.gain as f64, Place::span(profile, span), message, ADVICE)]
}
