//! The ledger: who the workers were, and what each moment of theirs went to. Every efficiency, every rule and the
//! report's shares start here.
//!
//! A moment gets its activity from the best evidence that there is: a measured call, else a sample's stack or a span,
//! else the monitor's counts. A worker's activities add up to its lifetime, and what nothing explains stays unknown.

mod accounts;
mod activities;
mod build;
mod course;
mod measured_calls;
mod measured_locks;
mod monitored;
mod page_faults;
mod paths;
mod roles;
mod sampled;
mod slots;
mod spanned;
pub(crate) mod tables;
#[cfg(test)]
mod tests;
mod time_use;
mod timeline;
mod worker;

pub(crate) use accounts::{Evidence, Ledger};
pub use activities::Activities;
pub(crate) use activities::MPI;
pub(crate) use page_faults::MOST_NS_PER_FAULTED_BYTE;
pub use paths::path_activities;
pub(crate) use sampled::{Measure, Sampling, TimedCost};
pub(crate) use spanned::LabelUses;
pub(crate) use time_use::{TimeUse, Times};
pub use timeline::{Timeline, TimelineRow};
pub(crate) use worker::{Site, Worker, by_slot, working};
