//! Profiles that are lists of call stacks: pprof's, and folded stacks.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

pub mod folded;
pub mod pprof;
