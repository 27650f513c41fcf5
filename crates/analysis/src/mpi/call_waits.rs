//! The wait of each single MPI call with its cause. The table `wait-states` has their sums.

use perfloom_model::*;

use super::delays::Delays;
use crate::graph::{Graph, StopId, WaitKind};

/// The first part of a call, in which its partner had not yet come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallWait {
    call: SpanId,
    kind: WaitKind,
    pub time: Nanos,
    /// The partner's call, whose start ended the wait.
    pub late_call: Maybe<SpanId>,
    /// The rank whose work held the partner up, which may be another than the partner's.
    pub cause_rank: Maybe<Rank>,
    /// It is empty if nothing says what that rank ran.
    pub cause_function: StrId,
}

impl CallWait {
    /// As in the table `wait-states`.
    pub fn kind(&self) -> &'static str {
        self.kind.name()
    }
}

/// These are sorted by call.
pub struct CallWaits(Vec<CallWait>);

impl CallWaits {
    pub fn of(profile: &Profile) -> Self {
        let Some(graph) = Graph::of_mpi_run(profile) else { return Self(Vec::new()) };
        let delays = Delays::of(profile, &graph);
        let wait_at = |stop: StopId| {
            let wait = Some(graph.wait_in_call(stop)).filter(|wait| wait.time > 0)?;
            let has_partner = wait.kind != WaitKind::Unfinished;
            let cause = delays.cause_of(stop).filter(|_| has_partner);
            Some(CallWait {
                call: graph.stops[stop].call.get()?,
                kind: wait.kind,
                time: wait.time,
                late_call: if has_partner { graph.stops[wait.source as StopId].call } else { Maybe::none() },
                cause_rank: cause.map_or(Maybe::none(), |cause| profile.tracks.rank[cause.track]),
                cause_function: cause.map_or(StrId::EMPTY, |cause| cause.function),
            })
        };
        let mut waits: Vec<CallWait> = (0..graph.first_join).filter_map(wait_at).collect();
        waits.sort_unstable_by_key(|wait| wait.call);
        Self(waits)
    }

    pub fn of_call(&self, call: SpanId) -> Option<CallWait> {
        self.0.binary_search_by_key(&call, |wait| wait.call).ok().map(|at| self.0[at])
    }
}
