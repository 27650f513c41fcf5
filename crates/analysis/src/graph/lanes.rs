//! Divides a track into work and stops.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::vocabulary::UNFINISHED;
use perfloom_model::*;

use super::stops::{Lane, Roots, Stop, StopKind, place};
use crate::running::{Intervals, gaps, stretches};

/// A placed time at which an edge leaves or reaches a span, so that its lane needs a stop there.
#[derive(Clone, Copy)]
pub struct Cut {
    pub span: SpanId,
    pub time: Nanos,
    pub kind: CutKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CutKind {
    Source,
    /// The span starts or resumes at the cut.
    Target,
    /// The span seemed to run, but was blocked from `since` until the cut.
    Interruption {
        since: Nanos,
    },
}

/// A lane whose stops are not yet among those of the graph.
pub struct LaneDraft {
    pub lane: Lane,
    pub stops: Vec<Stop>,
}

/// For each label, the kind of stop that its spans are if they are MPI calls.
pub fn call_kinds(profile: &Profile) -> Vec<Option<StopKind>> {
    let kind = |label: Label| match (label.activity, label.mechanism) {
        (_, Mechanism::SETUP) => StopKind::Setup,
        (Activity::IO, _) => StopKind::FileAccess,
        _ => StopKind::Transfer,
    };
    profile.labels.rows().map(|label| (label.role == Role::MPI_CALL).then(|| kind(label))).collect()
}

/// The lanes of a track, in order of root. A lane with neither calls nor cuts is left out.
pub fn of_track(
    profile: &Profile,
    track: TrackId,
    call_kinds: &[Option<StopKind>],
    roots: &Roots,
    cuts: &[Cut],
) -> Vec<LaneDraft> {
    let mut spans = profile.spans_of(track);
    let Some((first, last)) = spans.clone().next().zip(spans.next_back()) else { return Vec::new() };
    let map = profile.time_map(track);
    let draft = |root: Option<SpanId>, stops: Vec<Stop>, cuts: &[Cut]| {
        let spans = root.map_or(first.index()..last.index() + 1, |root| root.index()..root.index() + 1);
        let is_work =
            |span| !matches!(profile.span_role(span), Role::BYSTANDER | Role::ALLOCATION | Role::PROFILER);
        let holds_up_the_end = ids(spans.clone()).any(is_work);
        let call_count = stops.iter().filter(|stop| stop.call.get().is_some()).count();
        let lane = Lane { track, root, spans, map, stops: 0..0, call_count, holds_up_the_end };
        LaneDraft { lane, stops: with_cuts(stops, cuts) }
    };
    if profile.tracks.kind[track] == TrackKind::THREAD
        && let Some(stops) = call_stops(profile, track, call_kinds)
    {
        return vec![draft(None, stops, cuts)];
    }
    if cuts.is_empty() {
        return Vec::new();
    }

    #[derive(Default)]
    struct Content {
        cuts: Vec<Cut>,
        busy: Intervals,
    }
    let mut by_root: BTreeMap<Option<SpanId>, Content> = BTreeMap::new();
    for &cut in cuts {
        by_root.entry(roots.get(cut.span)).or_default().cuts.push(cut);
    }
    for stretch in stretches(profile, track, &gaps(profile, track)) {
        if let Some(content) = by_root.get_mut(&roots.get(stretch.span)) {
            content.busy.push(place(map, stretch.start)..place(map, stretch.end));
        }
    }
    let lane = |(root, Content { cuts, busy })| {
        let last_cut = cuts.iter().map(|cut: &Cut| cut.time).max().unwrap_or(0);
        draft(root, idle_stops(busy, last_cut), &cuts)
    };
    by_root.into_iter().map(lane).collect()
}

/// The stops of a thread that calls MPI. It works whenever it is not in a call, even where no span says so.
fn call_stops(profile: &Profile, track: TrackId, call_kinds: &[Option<StopKind>]) -> Option<Vec<Stop>> {
    let Profile { spans, samples, .. } = profile;
    let kind_of = |span: SpanId| call_kinds[spans.label[span].index()];
    profile.spans_of(track).find_map(kind_of)?;

    let map = profile.time_map(track);
    let sampled = &(*samples.time)[profile.samples_of(track)];
    let first_span = spans.start[profile.spans_of(track).next()?];
    let first_seen = sampled.first().map_or(first_span, |&sample| sample.min(first_span));
    let mut last_seen = sampled.last().copied().unwrap_or(first_seen);

    let mut stops = Vec::with_capacity(profile.spans_of(track).len() + 2);
    stops.push(Stop::idle(0, place(map, first_seen)));
    let mut latest: Option<SpanId> = None;
    for span in profile.spans_of(track) {
        let (start, end) = (spans.start[span], spans.end[span]);
        last_seen = last_seen.max(end);
        let Some(kind) = kind_of(span) else { continue };
        let stop = Stop { start: place(map, start), end: place(map, end), call: span.into(), kind };
        match latest {
            // A call without length is sorted after the longer one that starts as it returns.
            Some(next)
                if end == spans.start[next]
                    && start < spans.end[next]
                    && spans.parent[span] == spans.parent[next] =>
            {
                stops.insert(stops.len() - 1, stop);
            }
            // A call that MPI makes for itself is part of the call around it.
            Some(outer) if start < spans.end[outer] => {}
            _ => {
                stops.push(stop);
                latest = Some(span);
            }
        }
    }
    let last_call = stops.last_mut()?;
    if profile.attribute_row(last_call.call.get()?, UNFINISHED).is_some() {
        last_call.kind = StopKind::Unfinished;
    }
    stops.push(Stop::idle(place(map, last_seen), place(map, last_seen)));
    super::gaps::add_stops(profile, track, &mut stops);
    Some(stops)
}

/// The gaps between `busy` intervals, from 0 until at least `end`.
fn idle_stops(mut busy: Intervals, end: Nanos) -> Vec<Stop> {
    busy.sort_unstable_by_key(|interval| interval.start);
    let mut stops = Vec::new();
    let mut busy_until = 0;
    for Range { start, end } in busy {
        if start > busy_until || stops.is_empty() {
            stops.push(Stop::idle(busy_until, start));
        }
        busy_until = busy_until.max(end);
    }
    if busy_until < end || stops.is_empty() {
        stops.push(Stop::idle(busy_until, end));
        busy_until = end;
    }
    stops.push(Stop::idle(busy_until, busy_until));
    stops
}

/// Adds stops, so that one ends at each target and one starts at each source that lies in work.
fn with_cuts(mut stops: Vec<Stop>, cuts: &[Cut]) -> Vec<Stop> {
    if cuts.is_empty() {
        return stops;
    }
    let end = stops.pop().map_or(0, |last| last.end);
    let mut added = Vec::new();
    for &Cut { time, kind, .. } in cuts {
        let next = stops.get(stops.partition_point(|stop| stop.end < time));
        added.extend(match (kind, next.filter(|stop| stop.start <= time)) {
            (CutKind::Source, Some(around)) if time < around.end => None,
            (CutKind::Source, _) | (CutKind::Target, None) => Some(Stop::idle(time, time)),
            (CutKind::Interruption { since }, None) => {
                Some(Stop { kind: StopKind::Blocked, ..Stop::idle(since, time) })
            }
            // A call stays whole, and takes the edge as one more of its own dependencies.
            (_, Some(around)) if around.call.get().is_some() => None,
            (_, Some(around)) => Some(Stop::idle(around.start, time)),
        });
    }
    stops.append(&mut added);
    // The sort is stable, so that calls without length keep their order.
    stops.sort_by_key(|stop| (stop.end, stop.start));
    stops.dedup_by(|stop, before| {
        stop.call.get().is_none() && (stop.start, stop.end) == (before.start, before.end)
    });

    let mut reached = 0;
    for stop in &mut stops {
        stop.start = stop.start.max(reached);
        reached = stop.end;
    }
    stops.push(Stop::idle(end.max(reached), end.max(reached)));
    stops
}
