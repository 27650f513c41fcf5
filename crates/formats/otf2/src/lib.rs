//! OTF2, the Open Trace Format 2: what Score-P and EZTrace write, and what Vampir reads.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod anchor;
mod defects;
mod extensions;
mod read;
mod wire;
mod write;

pub use read::Otf2Trace;
pub use write::{omissions, own_files, write};

const FORMAT_NAME: &str = "OTF2 trace";
