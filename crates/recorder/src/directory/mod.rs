//! The directory of a recording: which run gets it, and what may be deleted there.

mod claim;
mod contents;
mod marker;
mod products;
mod writers;

pub use claim::{Claim, Claimant, DirectoryError, numbered};
pub use contents::{holds_recording, holds_run};
pub use products::{PAGE, PERFETTO, ROCPD, TABLES, of_rank};
pub use writers::{has_recorders, has_writer};
