//! The functions that a lane ran between two stops: from its samples if it has any, and else from its spans.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfloom_model::*;
use rayon::prelude::*;

use crate::graph::{Graph, Lane, SampledWork, StopId};
use crate::ledger::Sampling;

/// Work with more spans than this is summed ahead, because every rank that waits for it asks about it.
const MOST_SPANS_TO_WALK: usize = 32;

pub struct Functions<'a> {
    profile: &'a Profile,
    graph: &'a Graph,
    sampling: Option<Sampling>,
    /// There is one for each lane.
    sampled: Vec<Option<SampledWork>>,
    summed: HashMap<StopId, BTreeMap<StrId, Nanos>>,
}

impl<'a> Functions<'a> {
    pub fn of(profile: &'a Profile, graph: &'a Graph) -> Self {
        let sampling = Sampling::of(profile);
        let sampled_on = |lane| SampledWork::of(profile, sampling.as_ref()?, graph, lane);
        let sampled = graph.lanes.par_iter().map(sampled_on).collect();
        let mut functions = Self { profile, graph, sampling, sampled, summed: HashMap::default() };
        let summed: Vec<_> = graph.lanes.par_iter().flat_map_iter(|lane| functions.long_work(lane)).collect();
        functions.summed = summed.into_iter().collect();
        functions
    }

    fn long_work(&self, lane: &Lane) -> impl Iterator<Item = (StopId, BTreeMap<StrId, Nanos>)> {
        let has_many_spans = move |&stop: &StopId| {
            let first = self.graph.stops[stop - 1].call.get().map_or(lane.spans.start, Id::index);
            let end = self.graph.stops[stop].call.get().map_or(lane.spans.end, Id::index);
            end.saturating_sub(first) > MOST_SPANS_TO_WALK
        };
        lane.stops_after_work().filter(has_many_spans).map(move |stop| {
            let mut sums = BTreeMap::new();
            self.walk_spans(lane, stop, |function, time| *sums.entry(function).or_default() += time);
            (stop, sums)
        })
    }

    /// Divides the work before `stop`, which is on the lane at `position`, among the names of functions.
    pub fn for_each(&self, position: usize, stop: StopId, mut visit: impl FnMut(StrId, Nanos)) {
        if let Some((sampled, sampling)) = self.sampled[position].as_ref().zip(self.sampling.as_ref()) {
            sampled.for_each_part(self.profile, self.graph, stop, |context, time| {
                let frame = context.and_then(|context| sampling.path_to(context).users_frame);
                visit(
                    frame.map_or_else(|| self.caller(stop), |frame| self.profile.scope_of(frame).name),
                    time,
                );
            });
        } else if let Some(sums) = self.summed.get(&stop) {
            sums.iter().for_each(|(&function, &time)| visit(function, time));
        } else {
            self.walk_spans(&self.graph.lanes[position], stop, visit);
        }
    }

    fn walk_spans(&self, lane: &Lane, stop: StopId, mut visit: impl FnMut(StrId, Nanos)) {
        self.graph.for_each_span_part(self.profile, lane, stop, |span, time| {
            let name = span.map(|span| self.profile.labels.name[self.profile.spans.label[span]]);
            visit(name.unwrap_or_else(|| self.caller(stop)), time.end - time.start);
        });
    }

    /// The function that made the call at `stop` stands in for work of which nothing else is known.
    fn caller(&self, stop: StopId) -> StrId {
        let call = self.graph.stops[stop].call.get();
        call.map_or(StrId::EMPTY, |call| self.profile.labels.caller[self.profile.spans.label[call]])
    }
}
