//! Analyses of marks: SProf's stamps, and ours.

pub mod events;
pub mod junctures;
pub mod leak;
pub mod marks;
mod placed;
pub mod range_spec;
pub mod ranges;
