//! The text logs of Mantid and of Opticks' SProf.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

pub mod mantid;
pub mod sprof;
