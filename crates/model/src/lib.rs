//! The one model that every reader fills and every analysis reads, and its memory-mapped store.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

pub mod align;
mod amend;
mod ancestry;
mod attribute;
mod builder;
mod call_index;
mod calls;
mod cell;
mod clock;
mod codes;
mod column;
mod copy;
mod drop_spans;
mod finish;
#[cfg(test)]
mod growth_tests;
mod health;
mod ids;
pub mod limits;
pub mod meaning;
mod merge;
mod nesting;
mod operations;
mod parts;
mod portable;
mod profile;
mod remap;
mod select;
mod sort;
pub mod source_files;
pub mod store;
mod strings;
mod table;
mod tables;
mod time;
pub mod upgrade;
pub mod vocabulary;

pub use ancestry::{Ancestry, is_tree_of_tracks};
pub use attribute::Value;
pub use builder::{Builder, SpanColumns};
pub use calls::{HeapMetrics, Propagated, Spread, Step, base_name};
pub use clock::{ClockTime, TimeMap};
pub use codes::*;
pub use column::Column;
pub use health::{Defect, Losses};
pub use ids::*;
pub use merge::merge;
pub use operations::Operations;
pub use parts::{JoinedNames, Numbering, WithPartners};
pub use profile::{Detail, Frame, Profile};
pub use remap::Remap;
pub use select::{RankSet, Selection};
pub use strings::Strings;
pub use tables::*;
pub use time::{Logged, Nanos, RemoteTime, TIME_LIMIT};
