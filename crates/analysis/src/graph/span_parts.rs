//! Which spans a lane ran between two of its stops.

use std::ops::Range;

use perfloom_model::*;

use super::stops::{Graph, Lane, StopId, place};

impl Graph {
    /// Divides the work before `stop` among the innermost spans, in order of time. A part outside any span has none.
    pub fn for_each_span_part(
        &self,
        profile: &Profile,
        lane: &Lane,
        stop: StopId,
        mut visit: impl FnMut(Option<SpanId>, Range<Nanos>),
    ) {
        let spans = &profile.spans;
        let (mut time, end_of_work) = (self.stops[stop - 1].end, self.stops[stop].start);
        if time == end_of_work {
            return;
        }
        // Spans that start as a call without length returns are sorted before it.
        let starts: &[Logged] = &spans.start;
        let is_earlier = |&start: &Logged| place(lane.map, start) < time;
        let mut next = match self.stops[stop - 1].call.get() {
            Some(call) if self.stops[stop - 1].start < time => call.index() + 1,
            Some(call) => {
                let through_call = &starts[lane.spans.start..=call.index()];
                lane.spans.start + through_call.iter().rposition(is_earlier).map_or(0, |last| last + 1)
            }
            None => lane.spans.start + starts[lane.spans.clone()].partition_point(is_earlier),
        };
        // The span that started last may have ended by now. The loop then goes up to the one that has not.
        let mut current = (next > lane.spans.start).then(|| SpanId::new(next - 1));
        while time < end_of_work {
            let next_start = match next < lane.spans.end {
                true => place(lane.map, spans.start[SpanId::new(next)]).min(end_of_work),
                false => end_of_work,
            };
            let current_end = current.map_or(Nanos::MAX, |span| place(lane.map, spans.end[span]));
            let until = next_start.min(current_end);
            if until > time {
                visit(current, time..until);
                time = until;
            }
            if current_end <= next_start {
                current = current.and_then(|span| spans.parent[span].get());
            } else {
                let span = SpanId::new(next);
                if next < lane.spans.end && spans.end[span] > spans.start[span] {
                    current = Some(span);
                }
                next += 1;
            }
        }
    }
}
