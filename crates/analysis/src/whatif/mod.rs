//! How long a run would take after a change, by a replay of its graph.

mod predict;
mod speedup;
#[cfg(test)]
mod tests;

pub use predict::{Changes, Prediction, predict, table, text};
pub use speedup::Speedup;
