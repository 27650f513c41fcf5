//! Finding a binary's code and data by their symbols.

use std::ops::Range;

use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};

use crate::Binary;

pub struct DefinedSymbol<'a> {
    pub name: &'a str,
    pub addresses: Range<u64>,
    pub is_global_function: bool,
}

impl Binary {
    /// The symbols that it exports, and with `is_full` all that it has, whose names are `wanted`. Some may come twice.
    pub fn defined_symbols(&self, is_full: bool, wanted: impl Fn(&str) -> bool) -> Vec<DefinedSymbol<'_>> {
        let Some(object) = self.object() else { return Vec::new() };
        let all = object.dynamic_symbols().chain(object.symbols().take(if is_full { usize::MAX } else { 0 }));
        all.filter(|symbol| !symbol.is_undefined())
            .filter_map(|symbol| {
                Some(DefinedSymbol {
                    name: symbol.name().ok().filter(|name| wanted(name))?,
                    addresses: symbol.address()..symbol.address().checked_add(symbol.size())?,
                    is_global_function: symbol.is_global() && symbol.kind() == SymbolKind::Text,
                })
            })
            .collect()
    }

    /// Whether it asks another binary for `name`.
    pub fn imports(&self, name: &str) -> bool {
        let is_import = |symbol: object::Symbol| symbol.is_undefined() && symbol.name() == Ok(name);
        self.object().is_some_and(|object| object.dynamic_symbols().any(is_import))
    }

    /// What a process has at `address` before it runs.
    pub fn bytes_at(&self, address: u64, length: usize) -> Option<&[u8]> {
        self.object()?.segments().find_map(|segment| segment.data_range(address, length as u64).ok()?)
    }
}
