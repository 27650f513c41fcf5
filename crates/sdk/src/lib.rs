//! The agent's compiled libraries and their headers, which the program carries and unpacks.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod cache;
mod files;

pub use cache::{AGENT, MPI_AGENT, cached_agent};
pub use files::FILES;
