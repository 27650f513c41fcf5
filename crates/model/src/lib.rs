//! The one model that every reader fills and every analysis reads, and its memory-mapped store.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

pub mod align;
mod amend;
mod ancestry;
mod attribute;
mod builder;
mod calls;
mod codes;
mod column;
mod health;
mod ids;
pub mod limits;
mod merge;
mod nesting;
mod parts;
mod portable;
mod profile;
mod select;
mod sort;
pub mod store;
mod strings;
mod table;
mod tables;
mod team;
pub mod vocabulary;

pub use ancestry::{Ancestry, is_tree_of_tracks};
pub use attribute::Value;
pub use builder::Builder;
pub use calls::{Propagated, Spread, Step, base_name};
pub use codes::*;
pub use column::Column;
pub use health::{Defect, Losses};
pub use ids::*;
pub use merge::merge;
pub use profile::{Detail, Frame, Profile, TimeMap};
pub use select::{RankSet, Selection};
pub use strings::Strings;
pub use tables::*;
pub use team::{Portable, Team, Transport};

/// A time or a duration in nanoseconds.
pub type Nanos = i64;

/// No time in a profile is further from zero than this (36 years), so sums and differences of a
/// few times cannot overflow.
pub const TIME_LIMIT: Nanos = 1 << 60;
