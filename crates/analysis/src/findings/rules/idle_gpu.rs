//! Even the busiest GPU stood idle. What others stood idle beyond that is imbalance.

use perfloom_model::*;

use crate::findings::exposure::Intervals;
use crate::findings::run::{Run, lasting, short};
use crate::findings::{Finding, Place};
use crate::running::{covered, gaps, stretches};
use crate::work::{Activity, Worker};

/// A device is never quite full: there is a gap after every kernel.
const LEAST_IDLE_SHARE: f64 = 0.25;

const ADVICE: &str = "Keep the GPU fed: prepare the next batch while it works, remove calls that wait for it, and move \
    the host's work to it.";

/// When the device ran anything, or its rank copied anything.
fn busy(run: &Run, device: &Worker) -> Intervals {
    let (profile, rank) = (run.profile, run.profile.tracks.rank[device.track()]);
    let tracks = profile.shown_tracks().filter(|&track| profile.tracks.rank[track] == rank);
    let copies = tracks
        .flat_map(|track| profile.spans_of(track))
        .filter(|&span| profile.span_role(span) == Role::TRANSFER);
    let kernels = [Activity::Work, Activity::Mpi]
        .map(|activity| run.work.labels.intervals(profile, &device.tracks, activity));
    copies.map(|span| profile.placed(span)).chain(kernels.into_iter().flatten()).collect()
}

fn longest_gap(mut busy: Intervals, length: Nanos) -> (Nanos, Nanos) {
    busy.sort_unstable();
    let (mut reached, mut longest) = (0, (0, 0));
    for (start, end) in busy.into_iter().chain([(length, length)]) {
        longest = std::cmp::max_by_key((reached, start), longest, |(from, to)| to - from);
        reached = reached.max(end);
    }
    longest
}

/// The span of the device's rank that itself ran for most of `gap`, if that was a good part of it.
fn culprit(run: &Run, device: &Worker, gap: (Nanos, Nanos)) -> Option<SpanId> {
    let profile = run.profile;
    let hosts = run.work.threads.iter().chain(&run.work.processors).map(Worker::track);
    let mut times: std::collections::BTreeMap<SpanId, Nanos> = Default::default();
    for track in hosts.filter(|&track| profile.tracks.rank[track] == profile.tracks.rank[device.track()]) {
        let map = profile.time_map(track);
        for stretch in stretches(profile, track, &gaps(profile, track)) {
            let overlap = map.place(stretch.end).min(gap.1) - map.place(stretch.start).max(gap.0);
            if overlap > 0 && run.work.labels.activity(profile, stretch.span).is_some() {
                *times.entry(stretch.span).or_default() += overlap;
            }
        }
    }
    times
        .into_iter()
        .max_by_key(|&(_, time)| time)
        .filter(|&(_, time)| time >= (gap.1 - gap.0) / 4)
        .map(|(span, _)| span)
}

pub fn check(run: &Run) -> Vec<Finding> {
    let used = run.work.devices.iter().filter(|device| device.useful() > 0.0);
    let Some(device) = used.max_by(|a, b| a.times.total().total_cmp(&b.times.total())) else {
        return Vec::new();
    };
    let busy = busy(run, device);
    let idle = run.length() - covered(busy.clone()) as f64;
    if idle < LEAST_IDLE_SHARE * run.length() {
        return Vec::new();
    }
    let gap = longest_gap(busy, run.work.length);
    let span = culprit(run, device, gap);
    let who = match run.work.devices.len() {
        1 => run.title(device),
        _ => format!("Even the busiest device, {},", run.title(device)),
    };
    let when =
        if gap.0 == 0 { "at the start".to_owned() } else { format!("from {} on", lasting(gap.0 as f64)) };
    let mut message = format!(
        "{who} was idle for {}. Its longest pause was {}, {when}",
        run.share(idle),
        lasting((gap.1 - gap.0) as f64)
    );
    if let Some(span) = span {
        message += &format!(", while the host was in {}", short(run.profile.span_name(span)));
    }
    let explained = run.explained_by(&["small-tasks", "debug-build"]);
    if explained > 0.0 {
        message += &format!(". The runtime's overhead accounts for {} of the idle time", lasting(explained));
    }
    let place = Place { span, ..Place::at(device.track(), None) }.during(gap);
    vec![Finding::new("idle-gpu", idle - explained, place, message + ".", ADVICE)]
}
