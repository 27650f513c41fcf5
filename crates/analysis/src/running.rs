//! When spans were really running: not waiting, and not inside a child.

use std::ops::Range;

use perfloom_model::*;

/// A stretch of logged time in which `span` itself ran.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    pub start: Logged,
    pub end: Logged,
    pub span: SpanId,
}

/// What interrupts a span.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pause {
    Child(SpanId),
    Wait(WaitId),
}

#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub owner: SpanId,
    pub start: Logged,
    pub end: Logged,
    pub pause: Pause,
}

/// The children and waits of one track's spans, sorted by span, then time.
pub fn gaps(profile: &Profile, track: TrackId) -> Vec<Gap> {
    let Profile { spans, waits, .. } = profile;
    let mut on_track = profile.spans_of(track);
    let children = on_track.clone().filter_map(|child| {
        let (start, end) = (spans.start[child], spans.end[child]);
        Some(Gap { owner: spans.parent[child].get()?, start, end, pause: Pause::Child(child) })
    });
    let mut gaps: Vec<Gap> = children.collect();
    if let Some((first, last)) = on_track.clone().next().zip(on_track.next_back()) {
        gaps.extend(ids(profile.waits_of(first).start..profile.waits_of(last).end).map(|wait: WaitId| Gap {
            owner: waits.span[wait],
            start: waits.start[wait],
            end: waits.end[wait],
            pause: Pause::Wait(wait),
        }));
    }
    gaps.sort_by_key(|gap| (gap.owner, gap.start, gap.end));
    gaps
}

/// The non-empty stretches of a track, in order of span. `gaps` are that track's.
pub fn stretches(profile: &Profile, track: TrackId, gaps: &[Gap]) -> Vec<Stretch> {
    let mut gaps = gaps.iter().peekable();
    let mut stretches = Vec::new();
    for span in profile.spans_of(track) {
        let (mut start, last) = (profile.spans.start[span], profile.spans.end[span]);
        let mut run_until = |start: Logged, end: Logged| {
            stretches.extend((start < end).then_some(Stretch { start, end, span }));
        };
        while let Some(gap) = gaps.next_if(|gap| gap.owner == span) {
            run_until(start, gap.start.min(last));
            start = start.max(gap.end);
        }
        run_until(start, last);
    }
    stretches
}

/// Intervals of placed time, in any order. They may overlap.
pub type Intervals = Vec<Range<Nanos>>;

/// The placed time from a span's start to its end.
pub fn placed_interval(profile: &Profile, span: SpanId) -> Range<Nanos> {
    let (start, end) = profile.placed(span);
    start..end
}

/// The time covered by at least one of the intervals.
pub fn covered(mut intervals: Intervals) -> Nanos {
    intervals.sort_by_key(|interval| (interval.start, interval.end));
    covered_in_order(intervals.into_iter())
}

/// The same for intervals that are in order of their starts.
fn covered_in_order(intervals: impl Iterator<Item = Range<Nanos>>) -> Nanos {
    let mut covered_until = Nanos::MIN;
    let mut total = 0;
    for Range { start, end } in intervals {
        total += (end - start.max(covered_until)).max(0);
        covered_until = covered_until.max(end);
    }
    total
}

/// The placed intervals in which something ran on `track`. They may overlap.
pub fn busy_intervals(profile: &Profile, track: TrackId) -> Intervals {
    let map = profile.time_map(track);
    let stretches = stretches(profile, track, &gaps(profile, track));
    stretches.iter().map(|stretch| map.place(stretch.start)..map.place(stretch.end)).collect()
}

/// The time that [`busy_intervals`] cover. Without waits, something runs wherever any span is open, so then
/// nothing is kept or sorted for each span.
pub fn busy_time(profile: &Profile, track: TrackId) -> Nanos {
    let (map, spans, of_track) = (profile.time_map(track), &profile.spans, profile.spans_of(track));
    let Some((first, last)) = of_track.clone().next().zip(of_track.clone().next_back()) else { return 0 };
    if profile.waits_of(first).start < profile.waits_of(last).end {
        return covered(busy_intervals(profile, track));
    }
    covered_in_order(of_track.map(|span| map.place(spans.start[span])..map.place(spans.end[span])))
}
