//! OpenMP: the totals that the agent kept, and the stacks of the threads that worked in its regions.

mod log;
mod places;
mod worker_stacks;

pub use log::{Code, OpenMpLog, Tally};
pub use places::{SourcePlace, SourcePlaces, WantedPlaces};
pub use worker_stacks::hang_below_openers;
