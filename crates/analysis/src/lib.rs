//! Analyses: each takes a [`perfloom_model::Profile`] to a table. None knows a file format.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod attributes;
mod bottleneck;
pub mod calls;
mod catalog;
mod causes;
pub mod cells;
mod clocks;
mod copies;
mod counters;
mod critical_path;
mod curves;
pub mod diff;
mod escape;
pub mod findings;
mod growth;
mod health;
mod lifecycle;
mod memories;
mod messages;
mod names;
mod print;
pub mod report;
mod resources;
mod running;
#[cfg(test)]
mod sketch;
mod spans;
mod stamps;
pub mod statistics;
mod summary;
mod table;
mod timeline;
mod tracks;
pub mod units;
mod utilization;
pub mod view;
pub mod warnings;
mod work;

pub use catalog::{Analysis, Options, TABLES};
pub use counters::derived as derived_counters;
pub use escape::{inert, printable};
pub use health::warning as health_warning;
pub use print::{Style, print, print_json_lines};
pub use stamps::ranges::RangeSpec;
