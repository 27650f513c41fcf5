//! The critical path of an MPI run, found by walking back through its graph from the lane that ended last.

use perfloom_model::*;

use super::step::{State, Step};
use crate::graph::{Graph, Stop, StopId, StopKind};

/// The steps from some time to the end of the run, the latest first.
struct Path {
    steps: Vec<Step>,
    charged_from: Nanos,
}

impl Path {
    /// Charges the time between `start` and the steps so far. There is none where clocks disagree.
    fn charge(&mut self, span: Option<SpanId>, state: State, start: Nanos) {
        if start >= self.charged_from {
            return;
        }
        match self.steps.last_mut() {
            Some(next) if next.span == span && next.state == state => next.start = start,
            _ => self.steps.push(Step { span, state, start, end: self.charged_from }),
        }
        self.charged_from = start;
    }
}

/// What a stop does once its wait is over.
fn state_after_wait(kind: StopKind, has_waited: bool) -> State {
    match kind {
        StopKind::Transfer => State::Message,
        StopKind::Setup | StopKind::FileAccess => State::Running,
        StopKind::Blocked => State::Waiting,
        StopKind::Unmatched | StopKind::Unfinished | StopKind::NotKept => State::Unknown,
        StopKind::Idle if has_waited => State::Deferred,
        StopKind::Idle => State::Idle,
    }
}

pub fn steps(profile: &Profile, graph: &Graph) -> Vec<Step> {
    let shown =
        graph.lanes.iter().filter(|lane| lane.holds_up_the_end && profile.tracks.hidden[lane.track] == 0);
    let Some(mut lane) = shown.max_by_key(|lane| graph.stops[lane.last_stop()].end) else {
        return Vec::new();
    };
    let mut stop = lane.last_stop();
    let mut path = Path { steps: Vec::new(), charged_from: graph.duration };
    path.charge(None, State::Shutdown, graph.stops[stop].start);

    // The walk is at the start of `stop`. It ends, because the graph has no cycle.
    let mut parts = Vec::new();
    while stop > lane.stops.start {
        graph.for_each_span_part(profile, lane, stop, |span, time| parts.push((span, time.start)));
        for (span, start) in parts.drain(..).rev() {
            path.charge(span, State::Running, start);
        }
        stop -= 1;
        let (Stop { start, call, kind, .. }, wait) = (graph.stops[stop], graph.waits[stop]);
        if stop > lane.stops.start || wait.time > 0 {
            path.charge(call.get(), state_after_wait(kind, wait.time > 0), start + wait.time);
        }
        if wait.time > 0 {
            stop = wait.source as StopId;
            lane = &graph.lanes[graph.lane_of(stop)];
        }
    }
    path.steps.push(Step { span: None, state: State::Startup, start: 0, end: path.charged_from });
    path.steps.reverse();
    path.steps
}
