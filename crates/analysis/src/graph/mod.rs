//! What waited for what: the order within each worker, and the causes of each wait.
//!
//! A worker is a *lane*, on which work and *stops* alternate. A stop is an MPI call, a wait or an idle gap, and
//! it ends only after the stops that it depends on have started. Wait states, the critical path of an MPI run
//! and every what-if are walks over these flat arrays.

mod build;
mod calls;
mod edges;
mod gaps;
mod lanes;
mod order;
mod replay;
mod sampled_work;
mod span_parts;
mod stops;

pub use build::{has_causes, has_mpi_calls};
pub use replay::Durations;
pub use sampled_work::SampledWork;
pub use stops::{Graph, Lane, Stop, StopId, StopKind, WaitKind};
