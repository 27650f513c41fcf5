//! The chain of steps that set the run's length. The steps tile the run.

mod over_calls;
mod over_edges;
mod step;

use arrow_array::RecordBatch;
use perfloom_model::Profile;

use crate::graph::Graph;
pub use over_calls::steps as steps_in_graph;
pub use step::{State, Step, table_of};

pub fn steps(profile: &Profile) -> Vec<Step> {
    match Graph::of_mpi_run(profile) {
        Some(graph) => over_calls::steps(profile, &graph),
        None => over_edges::steps(profile),
    }
}

pub fn table(profile: &Profile) -> RecordBatch {
    table_of(profile, &steps(profile))
}
