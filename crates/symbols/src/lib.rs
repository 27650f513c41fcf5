//! From an address to its function, inlined calls, loops and line, and from a recorded path to a file.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod binary;
pub mod calls;
mod chains;
mod debug_file;
mod debuginfod;
mod defined_symbols;
mod demangle;
mod dwarf;
pub mod jit;
mod locator;
mod namesakes;
mod needed;
mod package;
mod replacement;
mod resolver;
mod structure;
mod symbol_table;
mod unwind_info;
pub mod xml;

use std::sync::Arc;

pub use binary::Binary;
pub use chains::{DwarfLoss, unxz};
pub use defined_symbols::DefinedSymbol;
pub use demangle::demangle;
pub use locator::Locator;
pub use namesakes::tell_apart;
pub use package::{DebugPackage, debug_package};
pub use replacement::Replacement;
pub use resolver::{Resolver, SymbolOptions, Unavailable};
pub use structure::{CallSite, Structure};
pub use unwind_info::UnwindInfo;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LinkKind {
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
    pub kind: LinkKind,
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
        Self { kind: LinkKind::Line, file, line, ..Self::default() }
    }
}

/// What an address lies in, outermost first. It is empty if nothing is known.
pub type Chain = Vec<Link>;
