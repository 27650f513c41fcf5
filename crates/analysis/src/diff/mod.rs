//! What changed between two sets of runs, and whether that is more than noise.
//!
//! Each run is boiled down to its totals and to trees of names, so only one profile is in memory at a time.

mod breakdown;
mod changes;
mod comparison;
mod culprit;
mod evidence;
mod flame;
mod gate;
mod listing;
mod moves;
mod noise;
mod outcome;
mod page;
mod row;
mod samples;
mod spans;
mod summary;
mod tallies;
#[cfg(test)]
mod tests;
mod thresholds;
mod totals;
mod wording;

pub use changes::Changes;
pub use comparison::{Comparison, Side};
pub use outcome::Outcome;
pub use row::ChangeKind;
pub use thresholds::{GateTarget, Thresholds};
