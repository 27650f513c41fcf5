//! The interface of Opticks' SProf: a list of stamps in memory, and its text file.
//!
//! Unlike the writer, it allocates, as the list grows and is the program's to read.

mod describe;
mod file;
mod interface;
pub(crate) mod list;

pub use interface::*;
