//! Analyses: each takes a [`perfloom_model::Profile`] to a table. None knows a file format.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod algorithms;
mod attributes;
mod balance;
mod bottleneck;
pub mod calls;
mod catalog;
mod causes;
pub mod cells;
pub mod charts;
mod clocks;
mod collectives;
pub mod compact_table;
mod copies;
mod counters;
mod critical_path;
mod curves;
pub mod diff;
mod endings;
mod escape;
mod files;
pub mod findings;
mod gpus;
mod graph;
mod growth;
mod health;
mod heap;
mod html;
mod last_places;
pub mod ledger;
mod lifecycle;
mod limits;
mod memories;
mod messages;
mod mpi;
mod names;
mod openmp;
mod options;
mod print;
mod processes;
pub mod report;
mod resources;
mod running;
#[cfg(test)]
mod sampled_sketch;
pub mod scaling;
#[cfg(test)]
mod sketch;
mod spans;
pub mod stacks;
mod stamps;
pub mod statistics;
mod summary;
mod table;
mod timeline;
mod tracks;
#[cfg(test)]
mod typescript;
pub mod units;
mod utilization;
pub mod view;
pub mod warnings;
pub mod whatif;

pub use balance::Efficiencies;
pub use catalog::{Analysis, TABLES};
pub use counters::derived as derived_counters;
pub use escape::{acts_on_terminal, inert, printable};
pub use health::warning as health_warning;
pub use options::Options;
pub use print::{Style, print, print_batches, print_json_lines};
pub use stamps::range_spec::RangeSpec;
