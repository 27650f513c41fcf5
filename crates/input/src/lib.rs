//! What every reader is built on: the [`Format`] trait with its capabilities, streams, and errors.
//! It knows no format.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

pub mod bundle;
mod call_paths;
pub mod compression;
mod error;
mod format;
mod read_options;
pub mod scratch_path;
pub mod stream;
pub mod text;

pub use call_paths::{CallPaths, MetricInfo, ThreadCost, ThreadData};
pub use error::ReadError;
pub use format::{CallPathReader, Claim, Companion, Division, Foreign, Format};
pub use read_options::ReadOptions;
pub use stream::Progress;
