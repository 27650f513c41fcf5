//! Traces each wait back, through other waits, to the lane and the function that caused it.
//!
//! Since the two were last in step, the late lane has spent more time on something than the waiting one has. If its
//! largest excess is in a function, that is the cause. If it is in waiting, the cause is that of its longest wait.

use std::ops::Range;

use perfloom_model::*;
use perfloom_team::Team;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::functions::Functions;
use crate::graph::{Graph, Lane, Stop, StopId};

/// Two lanes are compared over at most this many stops, which keeps the analysis linear.
const MOST_STOPS_BACK: usize = 64;

/// The ranks of a team ask each other about this many waits at a time.
const WAITS_PER_ROUND: usize = 1 << 16;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cause {
    pub track: TrackId,
    /// It is empty if nothing says what the track ran.
    pub function: StrId,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Explanation {
    Delay(Cause),
    /// The late lane was itself held up, in this stop of the graph of this rank of the team.
    EarlierWait {
        holder: u32,
        stop: u32,
    },
}

/// The cause of each wait of a graph.
pub struct Delays(Vec<Explanation>);

impl Delays {
    pub fn of(profile: &Profile, graph: &Graph) -> Self {
        let mut delays = Tracer::new(profile, graph, 0).explain_all(|_| true);
        delays.follow_own_waits(graph, 0);
        delays
    }

    /// The causes of the waits in a part's own calls. `graph` is that of the part with its partners.
    pub fn of_part(part: &WithPartners, graph: &Graph, team: &Team) -> Self {
        let holder = team.rank() as u32;
        let tracer = Tracer::new(&part.profile, graph, holder);
        let is_own = |stop: StopId| graph.stops[stop].call.get().is_some_and(|call| part.is_own(call));
        let source_of = |stop: StopId| graph.waits[stop].source as StopId;
        let mut delays = tracer.explain_all(|stop| is_own(stop) && is_own(source_of(stop)));

        let late_call = |stop| graph.stops[source_of(stop)].call.get().filter(|&call| !part.is_own(call));
        let own_waits = (0..graph.first_join).filter(|&stop| graph.waits[stop].time > 0 && is_own(stop));
        let mut for_other_parts = own_waits.filter_map(|stop| Some((stop, late_call(stop)?)));
        let mut excess = Excess::default();
        loop {
            let waits = Vec::from_iter(for_other_parts.by_ref().take(WAITS_PER_ROUND));
            if team.every(waits.is_empty()) {
                break;
            }
            let questions = waits
                .iter()
                .map(|&(stop, call)| (part.owner(call), (part.in_whole(call), tracer.waiter(stop))));
            let answers = team.ask(questions, |(call, waiter)| {
                let source = graph.stop_of_call(&part.profile, part.here(call))?;
                Some((tracer.add_late_lane(source, &waiter, &mut excess), Vec::from_iter(excess.drain())))
            });
            for (&(stop, _), answer) in waits.iter().zip(answers) {
                let Some((late, times)) = answer else { continue };
                times.into_iter().for_each(|(function, time)| excess.add(function, time));
                delays.0[stop] = tracer.compare(stop, &late, &mut excess);
            }
        }
        delays.follow_own_waits(graph, holder);
        delays.follow_others_waits(team);
        delays
    }

    /// An earlier wait comes first in the graph's order, so it has already been followed as far as this graph goes.
    fn follow_own_waits(&mut self, graph: &Graph, own_rank: u32) {
        for stop in graph.in_order().filter(|&stop| stop < graph.first_join) {
            if let Explanation::EarlierWait { holder, stop: earlier } = self.0[stop]
                && holder == own_rank
            {
                self.0[stop] = self.0[earlier as StopId];
            }
        }
    }

    /// Each round halves what is left of every chain of waits. One that outlasts them all is a circle, and has no cause.
    fn follow_others_waits(&mut self, team: &Team) {
        for _ in 0..=u32::BITS {
            let question = |(stop, explanation): (StopId, &Explanation)| match *explanation {
                Explanation::EarlierWait { holder, stop: earlier } => {
                    Some((stop, (holder as usize, earlier)))
                }
                Explanation::Delay(_) => None,
            };
            let (stops, questions): (Vec<_>, Vec<_>) = self.0.iter().enumerate().filter_map(question).unzip();
            if team.every(stops.is_empty()) {
                return;
            }
            let answers = team.ask(questions, |earlier| self.0[earlier as StopId]);
            stops.into_iter().zip(answers).for_each(|(stop, answer)| self.0[stop] = answer);
        }
    }

    /// `stop` must have waited.
    pub fn cause_of(&self, stop: StopId) -> Option<Cause> {
        match self.0[stop] {
            Explanation::Delay(cause) => Some(cause),
            Explanation::EarlierWait { .. } => None,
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

    /// Takes out the functions with their excess, in the order in which they were first seen.
    fn drain(&mut self) -> impl Iterator<Item = (StrId, Nanos)> {
        self.touched
            .drain(..)
            .map(|function| (function, std::mem::take(&mut self.by_function[function.index()])))
    }

    /// The function with the largest excess, and that excess. The first one seen wins a tie.
    fn take_largest(&mut self) -> (StrId, Nanos) {
        self.drain().fold((StrId::EMPTY, 0), |largest, next| if next.1 > largest.1 { next } else { largest })
    }
}

/// What one lane waited within a window.
#[derive(Default)]
struct Waited {
    total: Nanos,
    longest: Nanos,
    longest_stop: StopId,
}

/// What must be known of a wait in order to look at its late lane, which another rank of the team may hold.
#[derive(Serialize, Deserialize)]
struct Waiter {
    track: TrackId,
    root: Option<SpanId>,
    /// When it last heard from the late lane.
    since: Nanos,
    wait: Range<Nanos>,
}

/// What the late lane did since it was last in step with the waiting one, apart from its functions.
#[derive(Serialize, Deserialize)]
struct LateLane {
    track: TrackId,
    since: Nanos,
    waited: Nanos,
    longest_wait: Explanation,
}

struct Tracer<'a> {
    profile: &'a Profile,
    graph: &'a Graph,
    functions: Functions<'a>,
    /// This rank of the team.
    holder: u32,
}

fn overlap(window: &Range<Nanos>, start: Nanos, end: Nanos) -> Nanos {
    (end.min(window.end) - start.max(window.start)).max(0)
}

impl<'a> Tracer<'a> {
    fn new(profile: &'a Profile, graph: &'a Graph, holder: u32) -> Self {
        Self { profile, graph, functions: Functions::of(profile, graph), holder }
    }

    /// Takes each wait that `is_wanted` one step back.
    fn explain_all(&self, is_wanted: impl Fn(StopId) -> bool + Sync) -> Delays {
        let explain = |excess: &mut Excess, stop: StopId| {
            let wait = self.graph.waits[stop];
            if wait.time == 0 || !is_wanted(stop) {
                return Explanation::Delay(Cause::default());
            }
            let late = self.add_late_lane(wait.source as StopId, &self.waiter(stop), excess);
            self.compare(stop, &late, excess)
        };
        Delays((0..self.graph.first_join).into_par_iter().map_init(Excess::default, explain).collect())
    }

    fn waiter(&self, stop: StopId) -> Waiter {
        let graph = self.graph;
        let (wait, start) = (graph.waits[stop], graph.stops[stop].start);
        let [lane, late_lane] = [stop, wait.source as StopId].map(|stop| &graph.lanes[graph.lane_of(stop)]);
        let heard_from_late_lane = |earlier: StopId| {
            let mut sources = graph.dependencies_of(earlier).iter().map(|it| it.source as StopId);
            sources.any(|source| source >= graph.first_join || late_lane.stops.contains(&source))
        };
        let since = self.last_in_step(lane, stop, 0, heard_from_late_lane);
        Waiter { track: lane.track, root: lane.root, since, wait: start..start + wait.time }
    }

    /// Adds what the lane of `source` did while it fell behind the waiter.
    fn add_late_lane(&self, source: StopId, waiter: &Waiter, excess: &mut Excess) -> LateLane {
        let (graph, late) = (self.graph, self.graph.lane_of(source));
        let waiters_stops = graph.lane_at(waiter.track, waiter.root).map_or(0..0, |lane| lane.stops.clone());
        let waited_for_waiter = |earlier: StopId| {
            let wait = graph.waits[earlier];
            wait.time > 0 && waiters_stops.contains(&(wait.source as StopId))
        };
        let since = self.last_in_step(&graph.lanes[late], source, waiter.since, waited_for_waiter);
        let since = since.min(waiter.wait.start);
        let waited = self.add_times(late, source, since..waiter.wait.end, 1, excess);
        let longest_wait = Explanation::EarlierWait { holder: self.holder, stop: waited.longest_stop as u32 };
        LateLane { track: graph.lanes[late].track, since, waited: waited.total, longest_wait }
    }

    /// Takes what the lane of `stop` did from the late lane's `excess`, and explains the wait by what is left.
    fn compare(&self, stop: StopId, late: &LateLane, excess: &mut Excess) -> Explanation {
        let window = late.since..self.graph.stops[stop].start;
        let own_waits = self.add_times(self.graph.lane_of(stop), stop, window, -1, excess);
        let (function, largest) = excess.take_largest();
        if late.waited - own_waits.total > largest {
            late.longest_wait
        } else {
            Explanation::Delay(Cause { track: late.track, function })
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
        let Self { profile, graph, functions, .. } = self;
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
