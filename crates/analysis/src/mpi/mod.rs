//! What a run's measured MPI calls say: who waited for whom, why, and what the transfers cost.

pub mod call_sites;
pub mod call_waits;
mod communication;
mod delays;
mod functions;
#[cfg(test)]
pub mod simulation;
pub mod steps;
#[cfg(test)]
mod tests;
pub mod wait_states;

pub use communication::{Communication, MpiRun};
