//! What schedulers and parallel launchers tell their jobs. No other crate names their variables or options.
//!
//! Only [`command`] allocates, as the agent asks the rest from inside the job. Functions take the environment as
//! a lookup, which may be that of another process, or one that a trace has kept.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

pub mod command;
pub mod gpus;
mod hydra;
mod launch;
mod launchers;
mod mpi_family;
pub mod scheduler;
mod slurm;
pub mod slurm_limits;

pub use launch::Launch;
pub use mpi_family::MpiFamily;
