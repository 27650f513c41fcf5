//! Any profile in the forms that Legion Prof shares: prof-viewer's tiles, served or archived, the
//! files of its legacy viewer, its trace, the tables of its database, and NVTXW's events.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

pub mod archive;
mod color;
pub mod database;
mod fields;
pub mod legacy;
mod listing;
pub mod nvtxw;
pub mod outputs;
mod pieces;
mod presentation;
mod protocol;
mod slot;
mod summary;
pub mod trace;

pub use perfloom_format_legion::viewer::{packed, schema};

pub use presentation::{Encoder, Presentation};
pub use protocol::ProfViewer;
