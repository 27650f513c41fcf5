//! Folded stacks, as flame graph tools read them: `main;solve;dot 1200`.

mod read;
mod write;

pub use read::FoldedStacks;
pub use write::write;
