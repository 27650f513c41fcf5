//! The byte format of recordings, shared by everything that writes or reads one, and what the recorder
//! and the agent tell each other. `docs/recording-format.md` describes it.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

pub mod chunk;
pub mod counter;
pub mod file_table;
pub mod files;
pub mod handover;
mod hash;
mod header;
pub mod heap_table;
pub mod host;
pub mod mpi;
pub mod naming;
pub mod openmp;
mod record;
pub mod sprof;
pub mod timer_ring;
pub mod wire;

pub use hash::{StableHash, stable_hash};
pub use header::{FILE_HEADER_BYTES, VERSION, file_header, version_of};
pub use record::*;
