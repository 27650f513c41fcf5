//! The monitor saw GPUs that the job never used, or saw even the busiest one stand idle.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use super::idle_gpu::{ADVICE, LEAST_IDLE_SHARE, longest_gap, pause_in_words};
use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, short_name};
use crate::gpus::Gpu;

/// A reading below this is a pause, and not only the gaps between kernels.
const PAUSE_PERCENT: f64 = 10.0;

const UNUSED_ADVICE: &str = "Start a process for each GPU, as torchrun and `srun --gpus-per-task=1` do, and check that each \
    picks another device. If the program cannot use them, ask for fewer: the job will queue less and cost less.";

pub fn check(run: &Run) -> Vec<Finding> {
    // A trace of the kernels is the better evidence of idle time.
    let has_kernels = run.ledger.devices.iter().any(|device| device.useful() > 0.0);
    unused(run).into_iter().chain(idle(run).filter(|_| !has_kernels)).collect()
}

fn title(run: &Run, gpu: Gpu) -> String {
    short_name(run.profile.track_name(gpu.track)) + &run.on_rank(gpu.track)
}

/// The cost is the share of the GPUs' time that nothing used, which is the most that using all could save.
fn unused(run: &Run) -> Option<Finding> {
    // A GPU whose driver stopped answering may have been used afterwards.
    let is_unused = |gpu: &&Gpu| !gpu.is_used() && gpu.watched_time() >= run.length() / 2.0;
    let unused: Vec<Gpu> = run.gpus.iter().filter(is_unused).copied().collect();
    let (first, given) = (*unused.first()?, run.gpus.len());
    let message = match (given, given - unused.len()) {
        (1, _) => format!("The job was given {} and never used it.", title(run, first)),
        (_, 0) => format!("The job was given {given} GPUs and used none of them."),
        (_, used) => {
            let others =
                if unused.len() > 1 { format!(" and {} more", unused.len() - 1) } else { String::new() };
            format!(
                "The job was given {given} GPUs and used {used}. Nothing ran on {}{others}.",
                title(run, first)
            )
        }
    };
    let cost = unused.iter().map(|gpu| gpu.watched_time()).sum::<f64>() / given as f64;
    Some(Finding::new("idle-gpu", cost, Place::at(first.track, None), message, UNUSED_ADVICE))
}

/// The function of the GPU's rank that ran for most of `pause`, if that was at least a quarter of it.
fn host_function_during(run: &Run, gpu: Gpu, pause: &Range<Nanos>) -> Option<(ContextId, MetricId)> {
    let (profile, sampling) = (run.profile, run.ledger.sampling.as_ref()?);
    let threads = run.ledger.threads.iter().map(|thread| thread.track());
    let mut times: BTreeMap<(ContextId, MetricId), f64> = BTreeMap::new();
    for thread in threads.filter(|&thread| profile.tracks.rank[thread] == profile.tracks.rank[gpu.track]) {
        for (_, cost) in sampling.samples(profile, thread).filter(|(time, _)| pause.contains(time)) {
            // Every runtime has threads that sleep throughout, so only running counts.
            let frame = sampling
                .path_to(cost.context)
                .own_frame
                .filter(|_| cost.measure != crate::ledger::Measure::Blocked);
            frame.into_iter().for_each(|frame| *times.entry((frame, cost.metric)).or_default() += cost.nanos);
        }
    }
    let (place, time) = times.into_iter().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    (time >= (pause.end - pause.start) as f64 / 4.0).then_some(place)
}

fn idle(run: &Run) -> Option<Finding> {
    let used: Vec<Gpu> = run.gpus.iter().copied().filter(|gpu| gpu.is_used()).collect();
    let gpu = *used.iter().rev().max_by(|a, b| a.busy_time().total_cmp(&b.busy_time()))?;
    let curve = gpu.curve(counter::GPU_BUSY)?;
    // Time without readings is not known to have been idle.
    let idle = curve.seconds() * 1e9 - gpu.busy_time();
    if idle < LEAST_IDLE_SHARE * run.length() {
        return None;
    }
    let who = if used.len() == 1 {
        title(run, gpu)
    } else {
        format!("Even the busiest device, {},", title(run, gpu))
    };
    let mut message = format!("{who} was idle for {}", run.share(idle));

    let map = run.profile.time_map(gpu.track);
    let (first, last) = (map.place(curve.points().next()?.time), map.place(curve.points().next_back()?.time));
    let working = curve.intervals().filter(|&(_, _, percent)| percent >= PAUSE_PERCENT);
    let working =
        working.map(|(start, end, _)| map.place(start)..map.place(end)).chain(std::iter::once(0..first));
    let pause = longest_gap(working.collect(), last);
    let mut place = Place::at(gpu.track, None);
    if !pause.is_empty() {
        message += &format!(". {}", pause_in_words(&pause));
        place.context = host_function_during(run, gpu, &pause);
        if let Some((context, _)) = place.context {
            message += &format!(", while the host was in {}", run.function(context));
        }
        place = place.during(pause);
    }
    Some(Finding::new("idle-gpu", idle, place, message + ".", ADVICE))
}
