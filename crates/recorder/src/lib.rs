//! Launching a job or attaching to one, watching it, and writing the recording.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod cgroup;
pub mod directory;
mod ending;
pub mod gpus;
pub mod hardware;
mod idle_cores;
mod job;
pub mod last_resort;
pub mod limits;
pub mod memory_file;
pub mod monitor;
mod recorder;
pub mod sampler;
mod schedule;
mod signals;
mod slurm_inquiry;
pub mod timing_log;
pub mod witness;

pub use ending::Ending;
pub use job::{AttachError, Job, Launched};
pub use perfloom_procfs as procfs;
pub use recorder::Recorder;
pub use schedule::{Observer, Schedule, watch};
pub use signals::{Signals, is_ignored};
pub use slurm_inquiry::Inquiry;
