//! How a program's speed changes with its number of workers, and which functions hold it back.
//!
//! Each run is boiled down to its efficiencies and its functions' times, so only one profile is in memory at a time.

mod functions;
mod listing;
mod page;
mod plot;
mod run;
mod sizes;
mod study;
mod summary;
#[cfg(test)]
mod tests;

pub use sizes::Mode;
pub use study::{Scaling, Study};
