//! From an address to its function, inlined calls, loops and line, and from a recorded path to a file.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod binary;
pub mod calls;
mod debug_file;
mod demangle;
mod dwarf;
mod locator;
mod replacement;
mod resolver;
mod structure;
mod symbol_table;
mod unwind_info;
pub mod xml;

use std::sync::Arc;

pub use binary::{Binary, DwarfLoss, unxz};
pub use demangle::demangle;
pub use locator::Locator;
pub use replacement::Replacement;
pub use resolver::{Resolver, SymbolOptions, Unavailable};
pub use structure::{CallSite, Structure};
pub use unwind_info::UnwindInfo;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Function,
    /// A function that was inlined at the line before it.
    Inlined,
    Loop,
    Line,
}

/// One of the things that an address lies in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Link {
    pub kind: Kind,
    pub name: Arc<str>,
    pub file: Arc<str>,
    pub line: u32,
    /// A function's entry or a loop's header. For an inlined function, any number that tells it
    /// from its other copies.
    pub address: u64,
    /// The id of the structure file's element, or 0.
    pub element: u32,
}

impl Link {
    pub fn function(name: &str, address: u64) -> Self {
        Self { name: name.into(), address, ..Self::default() }
    }

    pub fn line(file: Arc<str>, line: u32) -> Self {
        Self { kind: Kind::Line, file, line, ..Self::default() }
    }
}

/// What an address lies in, outermost first. It is empty if nothing is known.
pub type Chain = Vec<Link>;
