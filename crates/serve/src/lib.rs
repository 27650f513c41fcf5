//! The viewer's back end. A [`Viewer`] answers the page's questions, either over HTTP or ahead of
//! time into one HTML file. The page itself is built from `viewer/` into `assets/`.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod calls;
mod charts;
mod critical;
mod details;
mod finding_places;
mod lanes;
mod live;
mod overview;
pub mod page;
mod range;
mod scene;
mod search;
pub mod server;
mod tables;
mod texts;
mod tiles;
#[cfg(test)]
mod typescript;
mod viewer;

pub use viewer::{Look, Viewer};
