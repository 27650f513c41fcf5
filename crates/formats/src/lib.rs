//! Readers and writers of profile formats, and the registry that picks a reader by content.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod call_paths;
mod error;
pub mod folded;
pub mod hpctoolkit;
mod inputs;
pub mod legion;
pub mod mantid;
mod portable_path;
pub mod pprof;
mod read_options;
mod recording;
mod registry;
pub mod sprof;
mod stream;
mod text;
pub mod traces;

pub use call_paths::CallPaths;
pub use error::ReadError;
pub use inputs::{Division, Inputs};
pub use read_options::ReadOptions;
pub use registry::format_names;
pub use stream::Progress;
