//! Runs whose MPI calls were kept only in stretches. Each stretch stands for the gap after it too.

use std::ops::Range;

use perfloom_model::*;

use super::stops::{Gap, Graph, Stop, StopKind, place};

fn gaps_of(profile: &Profile, track: TrackId) -> impl Iterator<Item = Range<Nanos>> {
    let (gaps, map) = (&profile.call_gaps, profile.time_map(track));
    let rows = gaps.track.partition_point(|&other| other < track)
        ..gaps.track.partition_point(|&other| other <= track);
    rows.map(move |row| place(map, gaps.start[row])..place(map, gaps.end[row]))
}

/// Adds a stop for each gap of `track`, between the calls around it. The first and the last of `stops` are no calls.
pub(super) fn add_stops(profile: &Profile, track: TrackId, stops: &mut Vec<Stop>) {
    let mut added = Vec::new();
    for gap in gaps_of(profile, track) {
        let middle = gap.start.midpoint(gap.end);
        let next = stops.partition_point(|stop| stop.start <= middle).clamp(1, stops.len() - 1);
        let floor = added.last().map_or(0, |last: &Stop| last.end).max(stops[next - 1].end);
        let (start, end) = (gap.start.max(floor), gap.end.min(stops[next].start));
        added.extend((start < end).then_some(Stop { kind: StopKind::NotKept, ..Stop::idle(start, end) }));
    }
    if !added.is_empty() {
        stops.append(&mut added);
        // The sort is stable, so that calls without length keep their order.
        stops.sort_by_key(|stop| (stop.end, stop.start));
    }
}

pub(super) fn find(profile: &Profile, graph: &Graph) -> Vec<Gap> {
    let Some(&first_track) = profile.call_gaps.track.first() else { return Vec::new() };
    let main_lanes = graph.main_lanes(profile);
    let (mut gaps, mut stretch_start) = (Vec::new(), 0);
    for time in gaps_of(profile, first_track).filter(|time| !time.is_empty()) {
        let ratio = (time.end - time.start) as f64 / (time.start - stretch_start).max(1) as f64;
        stretch_start = time.end;
        gaps.push(Gap { time, ratio, stops: Vec::new() });
    }
    let stops = main_lanes.iter().flat_map(|&lane| graph.lanes[lane].stops.clone());
    for stop in stops.filter(|&stop| graph.stops[stop].kind == StopKind::NotKept) {
        let middle = graph.stops[stop].start.midpoint(graph.stops[stop].end);
        let position = gaps.partition_point(|gap| gap.time.end <= middle);
        gaps.get_mut(position).into_iter().for_each(|gap| gap.stops.push(stop));
    }
    gaps
}

impl Graph {
    /// For how much of the run a moment within `time` stands, on average.
    pub fn weight_of(&self, time: Range<Nanos>) -> f64 {
        let position = self.gaps.partition_point(|gap| gap.time.start <= time.start);
        let Some(gap) = self.gaps.get(position).filter(|_| !time.is_empty()) else { return 1.0 };
        // A call may reach into the gaps on both sides, where it stands for nothing but itself.
        let stretch_start = position.checked_sub(1).map_or(0, |before| self.gaps[before].time.end);
        let in_stretch = (time.end.min(gap.time.start) - time.start.max(stretch_start)).max(0);
        1.0 + gap.ratio * in_stretch as f64 / (time.end - time.start) as f64
    }

    /// By how much the gaps would change, if each did as the stretch before it has done in a replay. That had the
    /// gaps at their measured lengths, and gave `starts` for the stops.
    pub(super) fn change_in_gaps(&self, starts: &[Nanos]) -> Nanos {
        let (mut total, mut shift_before) = (0.0, 0);
        for gap in &self.gaps {
            let Some(shift) = gap.stops.iter().map(|&stop| starts[stop] - self.stops[stop].start).max()
            else {
                continue;
            };
            let change = (shift - std::mem::replace(&mut shift_before, shift)) as f64 * gap.ratio;
            total += change.max((gap.time.start - gap.time.end) as f64);
        }
        (total as Nanos).clamp(-TIME_LIMIT, TIME_LIMIT)
    }

    /// The share of the run in which calls were not kept.
    pub fn share_not_kept(&self) -> f64 {
        self.gaps.iter().map(|gap| (gap.time.end - gap.time.start) as f64).sum::<f64>()
            / self.duration.max(1) as f64
    }
}
