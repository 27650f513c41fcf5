//! Functions without DWARF: from symbols, or else from the ranges that unwinding knows.

use std::cell::OnceCell;

use gimli::{BaseAddresses, CieOrFde, EhFrame, RunTimeEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use perfloom_model::base_name;

use crate::{Link, demangle};

struct Symbol<'a> {
    start: u64,
    end: u64,
    name: &'a str,
}

pub struct SymbolTable<'a, 'file> {
    object: &'a object::File<'file>,
    /// Sorted, and one for each start.
    symbols: Vec<Symbol<'file>>,
    unwind_ranges: OnceCell<Vec<(u64, u64)>>,
}

fn symbols_of<'file>(object: &object::File<'file>) -> Vec<Symbol<'file>> {
    let code = object.symbols().chain(object.dynamic_symbols()).filter(|symbol| {
        !symbol.is_undefined() && matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Unknown)
    });
    code.filter_map(|symbol| {
        // Arm marks code and data with symbols such as `$x`.
        let name = symbol.name().ok()?.split('@').next().filter(|name| !name.is_empty())?;
        let is_marker = symbol.size() == 0 && name.starts_with('$');
        let (start, end) = (symbol.address(), symbol.address().checked_add(symbol.size())?);
        (!is_marker).then_some(Symbol { start, end, name })
    })
    .collect()
}

fn unwind_ranges(object: &object::File) -> Option<Vec<(u64, u64)>> {
    let section = object.section_by_name(".eh_frame")?;
    let endian = if object.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let frames = EhFrame::new(section.data().ok()?, endian);
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let (mut entries, mut ranges) = (frames.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
        {
            ranges.push((entry.initial_address(), entry.end_address()));
        }
    }
    ranges.sort_unstable();
    Some(ranges)
}

impl<'a, 'file> SymbolTable<'a, 'file> {
    pub fn of(object: &'a object::File<'file>, others: impl Iterator<Item = object::File<'file>>) -> Self {
        let mut symbols = symbols_of(object);
        others.for_each(|other| symbols.extend(symbols_of(&other)));
        // Of aliases, the one that users know is the plainest: `malloc`, not `__libc_malloc`.
        symbols.sort_unstable_by_key(|symbol| {
            let underscores = symbol.name.len() - symbol.name.trim_start_matches('_').len();
            (symbol.start, symbol.start == symbol.end, underscores, symbol.name.len(), symbol.name)
        });
        symbols.dedup_by_key(|symbol| symbol.start);
        Self { object, symbols, unwind_ranges: OnceCell::new() }
    }

    /// Code past a symbol's end never takes that symbol's name.
    pub fn function_at(&self, module: &str, address: u64) -> Option<Link> {
        let before = &self.symbols[..self.symbols.partition_point(|symbol| symbol.start <= address)];
        // Labels without a size may lie inside a function.
        let sized = before.iter().rev().take(64).find(|symbol| symbol.start < symbol.end);
        if let Some(symbol) = sized.filter(|symbol| address < symbol.end) {
            return Some(Link::function(&demangle(symbol.name), symbol.start));
        }
        let ranges = self.unwind_ranges.get_or_init(|| unwind_ranges(self.object).unwrap_or_default());
        let &(start, _) = ranges[..ranges.partition_point(|range| range.0 <= address)]
            .last()
            .filter(|range| address < range.1)?;
        let is_stub = self.object.sections().any(|section| {
            section.name().is_ok_and(|name| name.starts_with(".plt"))
                && address.wrapping_sub(section.address()) < section.size()
        });
        let name = match before.binary_search_by_key(&start, |symbol| symbol.start) {
            Ok(label) if before[label].end == start => demangle(before[label].name),
            _ if is_stub => format!("<call stubs> [{}]", base_name(module)),
            _ => format!("<unknown procedure> {start:#x} [{}]", base_name(module)),
        };
        Some(Link::function(&name, start))
    }
}
