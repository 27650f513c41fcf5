//! `record`: from its flags to a job that runs, a recording, and the job's own exit status.

mod assignment;
mod coordinator;
mod exports;
mod flags;
mod helper;
mod injection;
mod kokkos;
mod launcher;
mod output;
mod run;
mod sampling;
mod session;
mod summary;
mod target;
mod window;

pub use flags::Record;
pub use target::variables_of;
