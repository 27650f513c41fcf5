//! The chain of steps that set the run's length. The steps tile the run.

mod over_calls;
mod over_edges;
mod step;

use perfloom_model::Profile;

use crate::graph::Graph;
use crate::table::{Batches, in_batches};
pub use over_calls::steps as steps_in_graph;
pub use step::{State, Step, table_of};

pub fn steps(profile: &Profile) -> Vec<Step> {
    match Graph::of_mpi_run(profile) {
        Some(graph) => over_calls::steps(profile, &graph),
        None => over_edges::steps(profile),
    }
}

pub fn batches(profile: &Profile, most: usize) -> Batches<'_> {
    in_batches(steps(profile).into_iter().enumerate(), most, |rows| step::columns(profile, rows))
}
