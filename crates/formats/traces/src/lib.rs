//! Timelines in other tools' formats: Chrome trace JSON, Perfetto protobuf and rocpd.
//!
//! The three say much the same in different bytes. So each reader only decodes, into a
//! [`capture::Capture`], and `assemble` makes the model of that. Likewise `export` lays a profile out
//! once, and each writer only encodes.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod assemble;
mod capture;
pub mod chrome;
mod defects;
mod export;
mod files;
mod kinds;
mod manifest;
pub mod perfetto;
pub mod rocpd;

pub use export::{Curve, Layout};
