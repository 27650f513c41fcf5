//! Which call paths a lane ran between two of its stops, as far as samples tell.

use foldhash::HashMap;
use perfloom_model::*;

use super::stops::{Graph, Lane, StopId};
use crate::ledger::Sampling;

struct WorkSample {
    /// The sample fell in the work before this stop.
    stop: StopId,
    context: ContextId,
    weight: f64,
}

/// The samples of one lane that fell between its stops.
pub struct SampledWork {
    first_stop: StopId,
    /// These are in order of time.
    samples: Vec<WorkSample>,
    /// The contexts that were sampled on the way to each call site.
    by_next_call: HashMap<Option<LabelId>, Vec<ContextId>>,
}

fn call_site(profile: &Profile, graph: &Graph, stop: StopId) -> Option<LabelId> {
    graph.stops[stop].call.get().map(|call| profile.spans.label[call])
}

impl SampledWork {
    /// `None` if the lane has no such samples.
    pub fn of(profile: &Profile, sampling: &Sampling, graph: &Graph, lane: &Lane) -> Option<Self> {
        let mut work =
            Self { first_stop: lane.stops.start, samples: Vec::new(), by_next_call: HashMap::default() };
        let mut stop = lane.stops.start + 1;
        for (time, cost) in sampling.samples(profile, lane.track) {
            while stop < lane.last_stop() && graph.stops[stop].start <= time {
                stop += 1;
            }
            let is_between_stops = (graph.stops[stop - 1].end..=graph.stops[stop].start).contains(&time);
            if is_between_stops && cost.nanos > 0.0 {
                work.samples.push(WorkSample { stop, context: cost.context, weight: cost.nanos });
                work.by_next_call.entry(call_site(profile, graph, stop)).or_default().push(cost.context);
            }
        }
        (!work.samples.is_empty()).then_some(work)
    }

    /// Divides the work before `stop` among its samples.
    ///
    /// Work that is shorter than the sampling period mostly has none. It borrows one that was taken on the way to
    /// the same call site, each time another, so that sums over many steps are in the right proportion.
    pub fn for_each_part(
        &self,
        profile: &Profile,
        graph: &Graph,
        stop: StopId,
        mut visit: impl FnMut(Option<ContextId>, Nanos),
    ) {
        let work = graph.work_before(stop);
        let from_stop = &self.samples[self.samples.partition_point(|sample| sample.stop < stop)..];
        let own = &from_stop[..from_stop.partition_point(|sample| sample.stop == stop)];
        if own.is_empty() {
            let alike = self.by_next_call.get(&call_site(profile, graph, stop));
            return visit(
                alike.map(|contexts| contexts[scattered(stop - self.first_stop) % contexts.len()]),
                work,
            );
        }
        let total_weight: f64 = own.iter().map(|sample| sample.weight).sum();
        for sample in own {
            visit(Some(sample.context), (work as f64 * sample.weight / total_weight) as Nanos);
        }
    }
}

/// Fibonacci hashing. A loop reaches one call site at a fixed stride, which would pick only some of the samples.
fn scattered(position_on_lane: usize) -> usize {
    ((position_on_lane as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize
}
