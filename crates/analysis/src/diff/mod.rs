//! What changed between two sets of runs, and whether that is more than noise.
//!
//! Each run is boiled down to its totals and to trees of names, so only one profile is in memory at a time.

mod breakdown;
mod changes;
mod comparison;
mod flame;
mod gate;
mod listing;
mod noise;
mod samples;
mod spans;
#[cfg(test)]
mod tests;
mod totals;

pub use changes::{ChangeKind, Changes};
pub use comparison::{Comparison, Side, Thresholds};
pub use gate::Outcome;
