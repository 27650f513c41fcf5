//! Runs the graph again with other durations. Each lane keeps its order, and each stop its dependencies.

use perfloom_model::*;
use rayon::prelude::*;

use super::stops::{Graph, Lane, StopId, StopKind, WaitKind};

/// How long each part of a replay takes. By default, that is as long as was measured.
#[derive(Clone, Copy, Default)]
pub struct Durations<'a> {
    /// For each stop, the work before it.
    pub work: Option<&'a [Nanos]>,
    /// For each stop, the time that follows its wait.
    pub after_wait: Option<&'a [Nanos]>,
    /// Whether whatever crosses the network takes no time.
    pub has_ideal_network: bool,
}

impl Durations<'_> {
    /// The time from the end of the wait in `stop` to the start of the next stop.
    #[inline]
    fn until_next(&self, graph: &Graph, stop: StopId) -> Nanos {
        let wait = graph.waits[stop];
        let is_network = graph.stops[stop].kind == StopKind::Transfer
            || (wait.time > 0 && wait.kind == WaitKind::RemoteEdge);
        let after_wait = match self.after_wait {
            _ if self.has_ideal_network && is_network => 0,
            Some(times) => times[stop],
            None => graph.time_after_wait(stop),
        };
        after_wait
            .saturating_add(self.work.map_or_else(|| graph.work_before(stop + 1), |work| work[stop + 1]))
    }
}

impl Graph {
    /// For each stop, the measured work before it.
    pub fn measured_work(&self) -> Vec<Nanos> {
        // The first stop of a lane or a join starts at 0, and so gets none.
        let work = |stop: StopId| if stop == 0 { 0 } else { self.work_before(stop).max(0) };
        (0..self.stops.len()).into_par_iter().map(work).collect()
    }

    /// The length of the run with these durations.
    pub fn replay(&self, durations: Durations) -> Nanos {
        let mut starts: Vec<Nanos> = vec![0; self.stops.len()];
        for stop in self.in_order() {
            let mut ready = starts[stop];
            for dependency in self.dependencies_of(stop) {
                let source = dependency.source as StopId;
                // A stop that was measured to end before its source started may keep that lead.
                let lead = (self.stops[source].start - self.stops[stop].end).max(0);
                ready = ready.max(starts[source] - lead);
            }
            starts[stop + 1] = ready.saturating_add(durations.until_next(self, stop)).min(2 * TIME_LIMIT);
        }
        self.length_with(&starts)
    }

    /// The length of the run with these durations, if no stop had to wait.
    pub fn replay_without_waits(&self, durations: Durations) -> Nanos {
        let mut starts: Vec<Nanos> = vec![0; self.stops.len()];
        for stop in self.lanes.iter().flat_map(|lane| lane.stops.start..lane.last_stop()) {
            starts[stop + 1] =
                starts[stop].saturating_add(durations.until_next(self, stop)).min(2 * TIME_LIMIT);
        }
        self.length_with(&starts)
    }

    /// The length of a run whose stops have these `starts`. What it did after its last lane had ended takes as long
    /// as it did.
    fn length_with(&self, starts: &[Nanos]) -> Nanos {
        let last_stops = || self.lanes.iter().filter(|lane| lane.holds_up_the_end).map(Lane::last_stop);
        let measured_end = last_stops().map(|stop| self.stops[stop].end).max().unwrap_or(0);
        let end = last_stops().map(|stop| starts[stop]).max().unwrap_or(0);
        (end + self.change_in_gaps(starts)).max(0) + (self.duration - measured_end)
    }
}
