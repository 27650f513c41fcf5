//! Readers and writers of profile formats, and the registry that picks a reader by content.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod error;
mod input;
pub mod legion;
pub mod mantid;
mod recording;
mod registry;
pub mod sprof;

pub use error::ReadError;
pub use input::Progress;
pub use registry::{Inputs, ReadOptions};
