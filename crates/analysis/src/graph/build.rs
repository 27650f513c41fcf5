//! Makes the graph of a profile.

use std::cmp::Reverse;

use perfloom_model::*;
use rayon::prelude::*;

use super::calls::{self, CallStops};
use super::lanes::{self, LaneDraft};
use super::stops::{Dependency, Graph, Lane, Link, Roots, Stop, StopId, Wait, WaitKind};
use super::{edges, gaps, order};

/// Tracks are divided this many at a time, so that the stops of all of them are never held twice.
const TRACKS_PER_BATCH: usize = 16;

/// Whether the profile has measured MPI calls, with their messages and collectives.
pub fn has_mpi_calls(profile: &Profile) -> bool {
    profile.labels.role.contains(&Role::MPI_CALL)
        && profile.shown_spans().any(|span| profile.span_role(span) == Role::MPI_CALL)
}

/// Whether the profile says of anything what it waited for.
pub fn has_causes(profile: &Profile) -> bool {
    let has_edges = profile.edges.source.iter().any(|source| source.get().is_some());
    has_mpi_calls(profile) || (has_edges && profile.frame.no_causes.is_none())
}

impl Graph {
    /// `None` unless the profile has measured MPI calls.
    pub fn of_mpi_run(profile: &Profile) -> Option<Self> {
        has_mpi_calls(profile).then(|| Self::of(profile))
    }

    pub fn of(profile: &Profile) -> Self {
        let mut graph = Self {
            stops: Vec::with_capacity(profile.spans.len() + 2 * profile.tracks.len()),
            lanes: Vec::new(),
            roots: Roots::of(profile),
            lane_ends: Vec::new(),
            first_join: 0,
            first_dependency: Vec::new(),
            dependencies: Vec::new(),
            waits: Vec::new(),
            order: Vec::new(),
            gaps: Vec::new(),
            duration: profile.duration(),
        };
        let links = graph.add_stops(profile);
        graph.add_dependencies(links);
        order::sort(&mut graph);
        graph.waits = graph.find_waits();
        graph.gaps = gaps::find(profile, &graph);
        graph
    }

    /// Adds the lanes and the joins, and returns the links between their stops.
    fn add_stops(&mut self, profile: &Profile) -> Vec<Vec<Link>> {
        let call_kinds = lanes::call_kinds(profile);
        let edge_ends = edges::ends(profile);
        let cuts = edges::cuts_by_track(profile, &edge_ends);
        for batch in Vec::from_iter(profile.tracks.ids()).chunks(TRACKS_PER_BATCH) {
            let lanes_of = |track: &TrackId| {
                let cuts = cuts.get(track).map_or(&[][..], Vec::as_slice);
                lanes::of_track(profile, *track, &call_kinds, &self.roots, cuts)
            };
            let drafts: Vec<LaneDraft> = batch.par_iter().flat_map_iter(lanes_of).collect();
            for LaneDraft { lane, stops } in drafts {
                self.lanes.push(Lane { stops: self.stops.len()..self.stops.len() + stops.len(), ..lane });
                self.stops.extend_from_slice(&stops);
                self.lane_ends.push(self.stops.len() as u32);
            }
        }
        self.first_join = self.stops.len();

        let calls = CallStops::of(profile, self);
        calls::mark_unmatched(profile, &calls, &mut self.stops);
        let mut links = calls::message_links(profile, &calls, &self.stops);
        links.push(calls::collective_links(profile, &calls, &mut self.stops));
        links.push(edges::links(profile, self, &edge_ends));
        links
    }

    /// Sorts the links by target, by counting.
    fn add_dependencies(&mut self, links: Vec<Vec<Link>>) {
        let mut ends = vec![0u32; self.stops.len() + 1];
        for link in links.iter().flatten() {
            ends[link.target as usize] += 1;
        }
        let mut total = 0;
        for end in &mut ends {
            total += *end;
            *end = total;
        }
        // Each stop's range is filled from its end, so that the end has become its start when all are in.
        self.dependencies = vec![Dependency::default(); total as usize];
        for link in links.into_iter().flatten() {
            ends[link.target as usize] -= 1;
            self.dependencies[ends[link.target as usize] as usize] = link.dependency;
        }
        self.first_dependency = ends;
    }

    fn find_waits(&self) -> Vec<Wait> {
        let joins = (self.first_join..self.stops.len()).into_par_iter().step_by(2);
        let last_members: Vec<u32> = joins.map(|join| self.wait_of(join).source).collect();
        let resolved = |stop: StopId| {
            let wait = self.wait_of(stop);
            let Some(among_joins) = (wait.source as StopId).checked_sub(self.first_join) else { return wait };
            match last_members[among_joins / 2] {
                // The join lost all of its members to cycles.
                member if member as StopId >= self.first_join => Wait::default(),
                member => Wait { source: member, ..wait },
            }
        };
        let wait = |stop| if stop < self.first_join { resolved(stop) } else { self.wait_of(stop) };
        (0..self.stops.len()).into_par_iter().map(wait).collect()
    }

    /// The wait of a stop, whose source may still be a join.
    fn wait_of(&self, stop: StopId) -> Wait {
        let Stop { start, end, .. } = self.stops[stop];
        let start_of = |dependency: &Dependency| self.stops[dependency.source as StopId].start;
        let dependencies = self.dependencies_of(stop);
        let last =
            dependencies.iter().max_by_key(|dependency| (start_of(dependency), Reverse(dependency.kind)));
        let Some(last) = last.filter(|last| start_of(last) > start) else {
            return Wait { source: stop as u32, ..Wait::default() };
        };
        let time = start_of(last).min(end) - start;
        // In an exchange, a late partner is late with both its send and its receive. That is a late sender.
        let explains_most = |dependency: &Dependency| {
            dependency.kind == WaitKind::LateSender && start_of(dependency) - start > time / 2
        };
        let is_exchange = last.kind == WaitKind::LateReceiver && dependencies.iter().any(explains_most);
        Wait { time, source: last.source, kind: if is_exchange { WaitKind::LateSender } else { last.kind } }
    }
}
