//! The waits in MPI calls, summed by kind, by who waited where, and by their cause.

use std::cmp::Reverse;
use std::hash::Hash;

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::*;
use perfloom_team::Team;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::delays::Delays;
use crate::graph::{Graph, Lane, WaitKind, has_mpi_calls};
use crate::table::Table;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Circumstances {
    pub kind: WaitKind,
    pub rank: Maybe<Rank>,
    pub call: StrId,
    /// A call that never returned has none.
    pub cause_rank: Maybe<Rank>,
    pub cause_function: StrId,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Waiting {
    pub count: u64,
    pub time: Nanos,
    /// The call that waited longest. The first wins a tie.
    pub longest_span: SpanId,
    longest: Nanos,
}

impl Waiting {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.time = self.time.saturating_add(other.time);
        if (other.longest, Reverse(other.longest_span)) > (self.longest, Reverse(self.longest_span)) {
            self.longest = other.longest;
            self.longest_span = other.longest_span;
        }
    }
}

/// The sum of the waits that have `key` in common.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Group<K> {
    pub key: K,
    pub waiting: Waiting,
}

pub type WaitState = Group<Circumstances>;

/// Joins groups that have the same key. The longest comes first.
fn summed<K: Copy + Eq + Hash>(groups: impl Iterator<Item = Group<K>>) -> Vec<Group<K>> {
    let mut by_key: HashMap<K, Waiting> = HashMap::default();
    for Group { key, waiting } in groups {
        by_key.entry(key).and_modify(|sum| sum.add(waiting)).or_insert(waiting);
    }
    let mut sums: Vec<Group<K>> = by_key.into_iter().map(|(key, waiting)| Group { key, waiting }).collect();
    // No call is in two groups, so the order does not depend on the map's.
    sums.sort_unstable_by_key(|group| (Reverse(group.waiting.time), group.waiting.longest_span));
    sums
}

/// Sums wait states by a part of their circumstances, and leaves out those that have no key. The longest comes first.
pub fn grouped<K: Copy + Eq + Hash>(
    states: &[WaitState],
    key_of: impl Fn(&Circumstances) -> Option<K>,
) -> Vec<Group<K>> {
    summed(states.iter().filter_map(|state| Some(Group { key: key_of(&state.key)?, waiting: state.waiting })))
}

fn states_on(profile: &Profile, graph: &Graph, delays: &Delays, lane: &Lane) -> Vec<WaitState> {
    let state_of = |stop| {
        let wait = Some(graph.wait_in_call(stop)).filter(|wait| wait.time > 0)?;
        let call = graph.stops[stop].call.get()?;
        let cause = delays.cause_of(stop).filter(|_| wait.kind != WaitKind::Unfinished);
        let key = Circumstances {
            kind: wait.kind,
            rank: profile.tracks.rank[lane.track],
            call: profile.labels.name[profile.spans.label[call]],
            cause_rank: cause.map_or(Maybe::none(), |cause| profile.tracks.rank[cause.track]),
            cause_function: cause.map_or(StrId::EMPTY, |cause| cause.function),
        };
        let start = graph.stops[stop].start;
        let weight = graph.weight_of(start..start + wait.time);
        let (count, time) = (weight.round() as u64, (wait.time as f64 * weight) as Nanos);
        Some(Group { key, waiting: Waiting { count, time, longest_span: call, longest: wait.time } })
    };
    summed(lane.stops.clone().filter_map(state_of))
}

/// The longest comes first.
pub fn of(profile: &Profile, graph: &Graph) -> Vec<WaitState> {
    let delays = Delays::of(profile, graph);
    let lanes = graph.calling_lanes(profile);
    let per_lane: Vec<_> = lanes.par_iter().map(|lane| states_on(profile, graph, &delays, lane)).collect();
    summed(per_lane.into_iter().flatten())
}

pub fn table(profile: &Profile) -> RecordBatch {
    let states = Graph::of_mpi_run(profile).map(|graph| of(profile, &graph));
    table_of(profile, &states.unwrap_or_default())
}

/// The same table of a profile that lies in parts. The first rank of `team` gets all its rows.
pub fn table_of_parts(part: &Profile, team: &Team) -> Result<RecordBatch, TooManyRows> {
    if team.every(!has_mpi_calls(part)) {
        return Ok(table_of(part, &[]));
    }
    let part = WithPartners::of(part, team)?;
    let (profile, graph) = (&part.profile, Graph::of(&part.profile));
    let delays = Delays::of_part(&part, &graph, team);
    let mut lanes = graph.calling_lanes(profile);
    lanes.retain(|lane| part.is_own(SpanId::new(lane.spans.start)));
    let per_lane: Vec<_> = lanes.par_iter().map(|lane| states_on(profile, &graph, &delays, lane)).collect();
    let mut states = per_lane.concat();
    states
        .iter_mut()
        .for_each(|state| state.waiting.longest_span = part.in_whole(state.waiting.longest_span));
    Ok(table_of(profile, &summed(team.gather(vec![states]).into_iter().flatten())))
}

pub fn table_of(profile: &Profile, states: &[WaitState]) -> RecordBatch {
    Table::of(states)
        .text("kind", |state| state.key.kind.name())
        .int("rank", |state| state.key.rank)
        .text("call", |state| &profile.strings[state.key.call])
        .int("cause_rank", |state| state.key.cause_rank)
        .text("cause_function", |state| &profile.strings[state.key.cause_function])
        .int("count", |state| state.waiting.count)
        .int("wait_ns", |state| state.waiting.time)
        .finish()
}
