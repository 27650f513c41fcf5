//! A lane is drawn from tiles of [`BUCKETS`] buckets, each about a pixel wide. A tile's size is bound by
//! its buckets, and the work for it by [`SCAN_LIMIT`], however long the run.

mod bars;
mod curves;
mod function_stacks;
mod marks;
mod messages;
mod pyramid;
mod run;
mod spans;
mod stacks;
#[cfg(test)]
mod tests;
mod tile;
mod usage;

pub use bars::{Bar, BarSource, Layer, ROWS_PER_BAND};
pub use curves::{Curve, CurveTile, Joining};
pub use marks::MarkBars;
pub use messages::MessageEnd;
pub use pyramid::Pyramid;
pub use run::Run;
pub use spans::SpanBars;
pub use stacks::StackBars;
pub use tile::{Tile, TileKey, json};
pub use usage::Usage;
#[cfg(test)]
pub use {bars::WireBars, tile::BUCKETS};
