//! Reads a thread's Python frames from the memory of a CPython process.
//!
//! The agent does that in a signal handler, and the recorder from outside, so nothing here allocates or takes a
//! lock, and all reading goes through [`Memory`]. What is read is untrusted: the interpreter may be halfway through
//! a change. Every walk is bounded, and one that meets anything impossible ends in [`Torn`].
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

#![cfg_attr(not(test), no_std)]

mod chain;
mod code;
mod layout;
mod line_table;
#[cfg(test)]
mod model_process;
mod reader;
pub mod snapshot;
mod thread_name;
mod threads;

pub use chain::{Chain, Frame, Link, MOST_FRAMES};
pub use code::Code;
pub use layout::{Layout, MINOR_VERSIONS};
pub use reader::{Interpreter, LONGEST_TEXT, Memory, RUNTIME_SYMBOL, Reader, Torn, minor_version};
pub use threads::ThreadIdentity;
