//! The dependencies that a profile states as edges, such as those between tasks, or from a launch to its kernel.

use foldhash::HashMap;
use perfloom_model::*;

use super::lanes::{Cut, CutKind};
use super::stops::{Graph, Link, WaitKind, place};
use crate::causes;
use crate::timeline::Timeline;

/// The two ends of an edge.
pub struct Ends {
    source: Cut,
    target: Cut,
}

/// The ends of every edge whose source is in the profile.
pub fn ends(profile: &Profile) -> Vec<Ends> {
    if profile.frame.no_causes.is_some() {
        return Vec::new();
    }
    let timeline = Timeline::new(profile);
    let place_within = |span: SpanId, time: Logged| {
        let Span { track, start, end, .. } = profile.spans.get(span);
        place(profile.time_map(track), time.min(end).max(start))
    };
    let cut = |span, time, kind| Cut { span, time: place_within(span, time), kind };
    let ends_of = |edge: Edge| {
        let source = edge.source.get().filter(|_| edge.kind != EdgeKind::UNKNOWN)?;
        let start = profile.spans.start[edge.target];
        let target = match (edge.wait.get(), causes::interruption(profile, &edge)) {
            (Some(wait), _) => cut(edge.target, profile.waits.end[wait], CutKind::Target),
            (None, Some(arrival)) => {
                let resumed = timeline.gap_before(edge.target, arrival).map_or(start, |gap| gap.end);
                let since = place_within(edge.target, resumed.min(arrival));
                cut(edge.target, arrival, CutKind::Interruption { since })
            }
            (None, None) => cut(edge.target, start, CutKind::Target),
        };
        Some(Ends { source: cut(source, edge.time.on_its_clock(), CutKind::Source), target })
    };
    profile.edges.rows().filter_map(ends_of).collect()
}

pub fn cuts_by_track(profile: &Profile, ends: &[Ends]) -> HashMap<TrackId, Vec<Cut>> {
    let mut by_track: HashMap<TrackId, Vec<Cut>> = HashMap::default();
    for cut in ends.iter().flat_map(|ends| [ends.source, ends.target]) {
        by_track.entry(profile.spans.track[cut.span]).or_default().push(cut);
    }
    by_track
}

/// `graph` needs only its lanes and stops.
pub fn links(profile: &Profile, graph: &Graph, ends: &[Ends]) -> Vec<Link> {
    let link = |Ends { source, target }: &Ends| {
        let from = graph.lane_of_span(profile, source.span)?;
        let to = graph.lane_of_span(profile, target.span)?;
        let started = graph.stops[from.stops.clone()].partition_point(|stop| stop.start <= source.time);
        let ended = graph.stops[to.stops.clone()].partition_point(|stop| stop.end < target.time);
        let source_stop = from.stops.start + started.checked_sub(1)?;
        let target_stop = to.stops.start + ended;
        let is_remote = profile.tracks.rank[from.track] != profile.tracks.rank[to.track];
        let kind = if is_remote { WaitKind::RemoteEdge } else { WaitKind::LocalEdge };
        // The order of a lane already says all about two of its own stops.
        let is_needed = from.stops != to.stops && target_stop < to.last_stop();
        is_needed.then(|| Link::new(source_stop, target_stop, kind))
    };
    ends.iter().filter_map(link).collect()
}
