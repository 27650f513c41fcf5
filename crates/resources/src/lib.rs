//! Threads and memory within the process's limits, and what to say when they run out.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod limits;
pub mod memory;
pub mod spill;
pub mod threads;
pub mod usage;
