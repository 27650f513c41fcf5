//! Traces each wait back, through other waits, to the lane and the function that caused it.
//!
//! Since the two were last in step, the late lane has spent more time on something than the waiting one has. If its
//! largest excess is in a function, that is the cause. If it is in waiting, the cause is that of its longest wait.

use std::ops::Range;

use perfloom_model::*;
use rayon::prelude::*;

use super::functions::Functions;
use crate::graph::{Graph, Lane, Stop, StopId};

/// Two lanes are compared over at most this many stops, which keeps the analysis linear.
const MOST_STOPS_BACK: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cause {
    /// A position in the graph's lanes.
    pub lane: u32,
    /// It is empty if nothing says what the lane ran.
    pub function: StrId,
}

#[derive(Clone, Copy)]
enum Explanation {
    Delay(Cause),
    /// The late lane was itself held up, in this stop.
    EarlierWait(u32),
}

/// The cause of each wait of a graph.
pub struct Delays(Vec<Explanation>);

impl Delays {
    pub fn of(profile: &Profile, graph: &Graph) -> Self {
        let tracer = Tracer { profile, graph, functions: Functions::of(profile, graph) };
        let explain = |excess: &mut Excess, stop: StopId| match graph.waits[stop].time {
            0 => Explanation::Delay(Cause::default()),
            _ => tracer.explain(stop, excess),
        };
        let mut explanations: Vec<Explanation> =
            (0..graph.first_join).into_par_iter().map_init(Excess::default, explain).collect();
        // An earlier wait comes first in the graph's order, so it has already been traced to its end.
        for stop in graph.in_order().filter(|&stop| stop < graph.first_join) {
            if let Explanation::EarlierWait(earlier) = explanations[stop] {
                explanations[stop] = explanations[earlier as StopId];
            }
        }
        Self(explanations)
    }

    /// `stop` must have waited.
    pub fn cause_of(&self, stop: StopId) -> Option<Cause> {
        match self.0[stop] {
            Explanation::Delay(cause) => Some(cause),
            Explanation::EarlierWait(_) => None,
        }
    }
}

/// How much longer the late lane spent in each function than the waiting one.
#[derive(Default)]
struct Excess {
    /// This is indexed by the function's name. It is all zeros between two waits.
    by_function: Vec<Nanos>,
    touched: Vec<StrId>,
}

impl Excess {
    fn add(&mut self, function: StrId, time: Nanos) {
        if self.by_function.len() <= function.index() {
            self.by_function.resize(function.index() + 1, 0);
        }
        if self.by_function[function.index()] == 0 {
            self.touched.push(function);
        }
        self.by_function[function.index()] += time;
    }

    /// The function with the largest excess, and that excess. The first one seen wins a tie.
    fn take_largest(&mut self) -> (StrId, Nanos) {
        let mut largest = (StrId::EMPTY, 0);
        for function in self.touched.drain(..) {
            let time = std::mem::take(&mut self.by_function[function.index()]);
            if time > largest.1 {
                largest = (function, time);
            }
        }
        largest
    }
}

/// What one lane waited within a window.
#[derive(Default)]
struct Waited {
    total: Nanos,
    longest: Nanos,
    longest_stop: StopId,
}

struct Tracer<'a> {
    profile: &'a Profile,
    graph: &'a Graph,
    functions: Functions<'a>,
}

fn overlap(window: &Range<Nanos>, start: Nanos, end: Nanos) -> Nanos {
    (end.min(window.end) - start.max(window.start)).max(0)
}

impl Tracer<'_> {
    fn explain(&self, stop: StopId, excess: &mut Excess) -> Explanation {
        let graph = self.graph;
        let source = graph.waits[stop].source as StopId;
        let (waiting, late) = (graph.lane_of(stop), graph.lane_of(source));
        let (waiting_lane, late_lane) = (&graph.lanes[waiting], &graph.lanes[late]);

        let heard_from_late_lane = |earlier: StopId| {
            let mut sources = graph.dependencies_of(earlier).iter().map(|it| it.source as StopId);
            sources.any(|source| source >= graph.first_join || late_lane.stops.contains(&source))
        };
        let waited_for_waiting_lane = |earlier: StopId| {
            let wait = graph.waits[earlier];
            wait.time > 0 && waiting_lane.stops.contains(&(wait.source as StopId))
        };
        let since = self.last_in_step(waiting_lane, stop, 0, heard_from_late_lane);
        let since = self.last_in_step(late_lane, source, since, waited_for_waiting_lane);
        let start = graph.stops[stop].start;
        let since = since.min(start);

        let late_waits = self.add_times(late, source, since..start + graph.waits[stop].time, 1, excess);
        let own_waits = self.add_times(waiting, stop, since..start, -1, excess);
        let (function, largest) = excess.take_largest();
        if late_waits.total - own_waits.total > largest {
            Explanation::EarlierWait(late_waits.longest_stop as u32)
        } else {
            Explanation::Delay(Cause { lane: late as u32, function })
        }
    }

    /// The end of the last stop before `stop` that passes `is_in_step`, and no earlier than `floor`.
    fn last_in_step(
        &self,
        lane: &Lane,
        stop: StopId,
        floor: Nanos,
        is_in_step: impl Fn(StopId) -> bool,
    ) -> Nanos {
        for (stops_back, earlier) in (1..).zip((lane.stops.start..stop).rev()) {
            let end = self.graph.stops[earlier].end;
            if end <= floor || stops_back == MOST_STOPS_BACK || is_in_step(earlier) {
                return end.max(floor);
            }
        }
        floor
    }

    /// Adds, times `sign`, what the lane at `position` did within `window` and before `stop`.
    fn add_times(
        &self,
        position: usize,
        stop: StopId,
        window: Range<Nanos>,
        sign: Nanos,
        excess: &mut Excess,
    ) -> Waited {
        let Self { profile, graph, functions } = self;
        let mut waited = Waited::default();
        for earlier in (graph.lanes[position].stops.start..stop).rev().take(MOST_STOPS_BACK) {
            let Stop { start, end, call, .. } = graph.stops[earlier];
            let work_in_window = overlap(&window, end, graph.stops[earlier + 1].start);
            if work_in_window > 0 {
                let scale = (sign * work_in_window) as f64 / graph.work_before(earlier + 1) as f64;
                let add = |function, time: Nanos| excess.add(function, (time as f64 * scale) as Nanos);
                functions.for_each(position, earlier + 1, add);
            }
            if end <= window.start {
                break;
            }
            let end_of_wait = start + graph.waits[earlier].time;
            let name = call.get().map_or(StrId::EMPTY, |call| profile.labels.name[profile.spans.label[call]]);
            excess.add(name, sign * overlap(&window, end_of_wait, end));
            let wait = overlap(&window, start, end_of_wait);
            waited.total += wait;
            if wait > waited.longest {
                waited.longest = wait;
                waited.longest_stop = earlier;
            }
        }
        waited
    }
}
