//! The sums over a run's MPI calls that the rules and the report share.

use perfloom_model::*;

use super::call_sites::{self, CallSite};
use super::wait_states::{self, WaitState};
use crate::graph::{Durations, Graph};

/// The analysis of a run's measured MPI calls.
pub struct MpiRun {
    pub graph: Graph,
    pub communication: Communication,
}

impl MpiRun {
    /// `None` unless the profile has such calls.
    pub fn of(profile: &Profile) -> Option<Self> {
        Graph::of_mpi_run(profile)
            .map(|graph| Self { communication: Communication::of(profile, &graph), graph })
    }
}

pub struct Communication {
    pub sites: Vec<CallSite>,
    pub wait_states: Vec<WaitState>,
    /// The number of ranks that made calls.
    pub rank_count: usize,
    /// How long the run would have taken if transfers took no time.
    pub ideal_network_length: Nanos,
    /// The share of the run in which calls were only counted.
    pub share_not_kept: f64,
}

impl Communication {
    pub fn of(profile: &Profile, graph: &Graph) -> Self {
        let sums = || (call_sites::of(profile, graph), wait_states::of(profile, graph));
        let (ideal_network_length, (sites, wait_states)) = rayon::join(|| ideal_network_length(graph), sums);
        let (rank_count, share_not_kept) = (graph.main_lanes(profile).len(), graph.share_not_kept());
        Self { sites, wait_states, rank_count, ideal_network_length, share_not_kept }
    }
}

fn ideal_network_length(graph: &Graph) -> Nanos {
    graph.replay(Durations { has_ideal_network: true, ..Durations::default() })
}
