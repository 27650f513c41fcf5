//! Even the busiest GPU stood idle. Any further idle time of the other GPUs counts as imbalance.
//! A GPU that is busy only in waiting for an idle one does not count as busier.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::*;

use crate::findings::finding::{Finding, Place};
use crate::findings::run::{Run, format_time, short_name};
use crate::ledger::{TimeUse, Worker};
use crate::running::{Intervals, covered, gaps, placed_interval, stretches};

/// A device is never quite full: there is a gap after every kernel.
pub(super) const LEAST_IDLE_SHARE: f64 = 0.25;

pub(super) const ADVICE: &str = "Keep the GPU fed: prepare the next batch while it works, remove calls that wait for it, and move \
    the host's work to it.";

/// When the device ran anything, or its rank copied anything.
fn busy(run: &Run, device: &Worker) -> Intervals {
    let profile = run.profile;
    let rank = profile.tracks.rank[device.track()];
    let tracks = profile.shown_tracks().filter(|&track| profile.tracks.rank[track] == rank);
    let copies = tracks
        .flat_map(|track| profile.spans_of(track))
        .filter(|&span| profile.span_role(span) == Role::TRANSFER);
    let kernels = [TimeUse::Work, TimeUse::Mpi]
        .map(|time_use| run.ledger.labels.intervals(profile, &device.tracks, time_use));
    copies.map(|span| placed_interval(profile, span)).chain(kernels.into_iter().flatten()).collect()
}

/// The longest interval of a run of this `length` that is not `busy`. The first wins a tie.
pub(super) fn longest_gap(mut busy: Intervals, length: Nanos) -> Range<Nanos> {
    busy.sort_unstable_by_key(|interval| (interval.start, interval.end));
    // An empty interval at the end of the run closes the last gap.
    busy.push(length..length);
    let mut busy_until = 0;
    let mut longest = 0..0;
    for interval in busy {
        if interval.start - busy_until > longest.end - longest.start {
            longest = busy_until..interval.start;
        }
        busy_until = busy_until.max(interval.end);
    }
    longest
}

/// The span of the device's rank that itself ran for most of `gap`, if that was at least a quarter of it.
fn host_span_during(run: &Run, device: &Worker, gap: &Range<Nanos>) -> Option<SpanId> {
    let profile = run.profile;
    let hosts = run.ledger.threads.iter().chain(&run.ledger.processors).map(Worker::track);
    let mut times: BTreeMap<SpanId, Nanos> = BTreeMap::new();
    for track in hosts.filter(|&track| profile.tracks.rank[track] == profile.tracks.rank[device.track()]) {
        let map = profile.time_map(track);
        // A sleeping thread keeps the device idle only if it is one that gives the device its work.
        let launches = profile.spans_of(track).any(|span| profile.span_role(span) == Role::RUNTIME_CALL);
        let counts = |time_use: TimeUse| launches || time_use != TimeUse::Sleep;
        for stretch in stretches(profile, track, &gaps(profile, track)) {
            let overlap = map.place(stretch.end).min(gap.end) - map.place(stretch.start).max(gap.start);
            if overlap > 0 && run.ledger.labels.time_use(profile, stretch.span).is_some_and(counts) {
                *times.entry(stretch.span).or_default() += overlap;
            }
        }
    }
    let (span, time) = times.into_iter().max_by_key(|&(_, time)| time)?;
    (time >= (gap.end - gap.start) / 4).then_some(span)
}

/// The device that comes last to the collectives, if `busiest` is busier only by waiting in them. It comes with the
/// time for which `busiest` waits.
fn late_device<'a>(run: &'a Run, busiest: &Worker) -> Option<(&'a Worker, f64)> {
    let used = run.ledger.devices.iter().filter(|device| device.useful() > 0.0);
    let late = used.min_by(|a, b| a.times[TimeUse::Mpi].total_cmp(&b.times[TimeUse::Mpi]))?;
    let waited = busiest.times[TimeUse::Mpi] - late.times[TimeUse::Mpi];
    let while_idle = waited.min(busiest.times.total() - late.times.total());
    run.matters(while_idle).then_some((late, while_idle))
}

pub(super) fn pause_in_words(pause: &Range<Nanos>) -> String {
    let when = match pause.start {
        0 => "at the start".to_owned(),
        start => format!("from {} on", format_time(start as f64)),
    };
    format!("Its longest pause was {}, {when}", format_time((pause.end - pause.start) as f64))
}

pub fn check(run: &Run) -> Vec<Finding> {
    let used = run.ledger.devices.iter().filter(|device| device.useful() > 0.0);
    let Some(device) = used.max_by(|a, b| a.times.total().total_cmp(&b.times.total())) else {
        return Vec::new();
    };
    let late = late_device(run, device);
    let device = late.map_or(device, |(late, _)| late);
    let busy = busy(run, device);
    let idle = run.length() - covered(busy.clone()) as f64;
    if idle < LEAST_IDLE_SHARE * run.length() {
        return Vec::new();
    }
    let gap = longest_gap(busy, run.ledger.length);
    let span = host_span_during(run, device, &gap);
    let who = match run.ledger.devices.len() {
        count if count == 1 || late.is_some() => run.title(device),
        _ => format!("Even the busiest device, {},", run.title(device)),
    };
    let mut message = format!("{who} was idle for {}. {}", run.share(idle), pause_in_words(&gap));
    if let Some(span) = span {
        message += &format!(", while the host was in {}", short_name(run.profile.span_name(span)));
    }
    if let Some((_, waited)) = late {
        message += &format!(". Other devices waited up to {} for it in collectives", format_time(waited));
    }
    let explained = run.explained_by(&["small-tasks", "debug-build"]);
    if explained > 0.0 {
        message +=
            &format!(". The runtime's overhead accounts for {} of the idle time", format_time(explained));
    }
    let place = Place { span, ..Place::at(device.track(), None) }.during(gap);
    vec![Finding::new("idle-gpu", idle - explained, place, message + ".", ADVICE)]
}
