//! Launching a job or attaching to one, watching it, and writing the recording.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod cgroup;
pub mod directory;
pub mod hardware;
mod job;
mod limits;
pub mod monitor;
mod recorder;
pub mod sampler;
mod schedule;
mod signals;
pub mod timing_log;
pub mod witness;

pub use job::{AttachError, Ending, Job};
pub use recorder::Recorder;
pub use schedule::{Observer, Schedule, watch};
pub use signals::{die_of, is_ignored, keep_inherited_sigpipe};
