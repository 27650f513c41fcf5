//! Readers and writers of profile formats, and the registry that picks a reader by content.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod call_paths;
mod error;
pub mod folded;
pub mod hpctoolkit;
mod input;
pub mod legion;
pub mod mantid;
mod portable_path;
pub mod pprof;
mod recording;
mod registry;
pub mod sprof;
pub mod traces;

pub use call_paths::CallPaths;
pub use error::ReadError;
pub use input::Progress;
pub use registry::division::Division;
pub use registry::{Inputs, ReadOptions};
