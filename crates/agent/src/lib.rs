//! All of perfloom that runs inside a job: one writer, and a module in `probes` for each source of events.
//!
//! A probe turns a call of the job's into [`events`]. Writing one neither allocates nor takes a lock that
//! the job could hold, so a probe may run inside `malloc` or a signal handler. [`thread::guarded`] drops
//! whatever the agent would otherwise do in the middle of its own work.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("perfloom supports 64-bit Linux");

#[cfg(target_env = "gnu")]
pub mod call_stack;
mod config;
pub mod details;
pub mod events;
mod hooks;
pub mod intern;
#[cfg(all(feature = "preload", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod interpose;
#[cfg(all(feature = "preload", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod loaded;
mod memory;
pub mod name;
#[cfg(all(feature = "shared-library", target_env = "gnu"))]
mod old_libc;
pub mod probes;
mod system;
pub mod thread;
mod writer;
