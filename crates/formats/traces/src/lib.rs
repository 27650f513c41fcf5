//! Timelines in other tools' formats: Chrome trace JSON, Perfetto protobuf, rocpd and Nsight Systems' SQLite.
//!
//! They say much the same in different bytes. So each reader only decodes, into a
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
pub mod nsight;
pub mod perfetto;
pub mod rocpd;
mod sqlite;

pub use export::{Curve, Layout};
