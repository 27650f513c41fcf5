//! Every file and directory that a command writes goes through a [`Destination`], which keeps three rules:
//!
//! - An output appears whole or not at all.
//! - It replaces only what the user named, or what perfloom wrote, and never an input.
//! - Nobody can read it who could not read the files whose text it holds, or what it replaces.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod destination;
mod error;
mod modes;
mod replacing;
mod scratch;
pub mod unfinished;

pub use destination::{Destination, Request};
pub use error::OutputError;
pub use modes::Restriction;
pub use replacing::{DirectoryKind, OwnFiles};
pub use scratch::Scratch;
