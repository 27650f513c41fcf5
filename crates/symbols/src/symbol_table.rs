//! Functions without DWARF: from symbols, or else from the ranges that unwinding knows.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashMap;
use gimli::{BaseAddresses, CieOrFde, EhFrame, RunTimeEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use perfloom_model::base_name;
use perfloom_model::vocabulary::function::WITHOUT_SYMBOL;

use crate::namesakes::with_file;
use crate::{Link, demangle};

struct Symbol<'a> {
    start: u64,
    end: u64,
    name: &'a str,
    /// Of a local symbol, the source file that was being compiled. It is empty where that is not known.
    file: &'a str,
    is_global: bool,
}

/// A name without what marks a copy or a part of its function, as in `solve.constprop.0` or `solve.cold`.
fn stem(name: &str) -> &str {
    const MARKS: [&str; 7] = [".constprop", ".isra", ".part", ".cold", ".lto_priv", ".llvm", ".localalias"];
    let is_mark = |&at: &usize| MARKS.iter().any(|mark| name[at..].starts_with(mark));
    name.match_indices('.').map(|(at, _)| at).find(is_mark).map_or(name, |at| &name[..at])
}

/// Of the functions that share a name, no more are looked up. A header's `static` one may have a copy in every file.
const MOST_NAMESAKES: usize = 16;

pub struct SymbolTable<'a, 'file> {
    object: &'a object::File<'file>,
    /// Sorted, and one for each start.
    symbols: Vec<Symbol<'file>>,
    unwind_ranges: OnceCell<Vec<(u64, u64)>>,
    /// Positions in `symbols`, by the stem of the name.
    by_stem: OnceCell<HashMap<&'file str, Vec<usize>>>,
}

fn symbols_of<'file>(object: &object::File<'file>) -> Vec<Symbol<'file>> {
    let mut source = "";
    let of_code = |symbol: object::Symbol<'file, '_>| {
        // The local symbols of each object file follow the name of its source.
        if symbol.kind() == SymbolKind::File {
            source = base_name(symbol.name().unwrap_or_default());
        }
        if symbol.is_undefined() || !matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Unknown) {
            return None;
        }
        // Arm marks code and data with symbols such as `$x`.
        let name = symbol.name().ok()?.split('@').next().filter(|name| !name.is_empty())?;
        let is_marker = symbol.size() == 0 && name.starts_with('$');
        let (start, end) = (symbol.address(), symbol.address().checked_add(symbol.size())?);
        let is_global = symbol.is_global();
        (!is_marker).then_some(Symbol {
            start,
            end,
            name,
            file: if is_global { "" } else { source },
            is_global,
        })
    };
    object.symbols().chain(object.dynamic_symbols()).filter_map(of_code).collect()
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
        Self { object, symbols, unwind_ranges: OnceCell::new(), by_stem: OnceCell::new() }
    }

    /// The addresses of each function that has a size, in order.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        self.symbols.iter().map(|symbol| symbol.start..symbol.end).filter(|range| !range.is_empty()).collect()
    }

    fn up_to(&self, address: u64) -> &[Symbol<'file>] {
        &self.symbols[..self.symbols.partition_point(|symbol| symbol.start <= address)]
    }

    /// Code past a symbol's end never takes that symbol's name.
    fn around(&self, address: u64) -> Option<&Symbol<'file>> {
        // Labels without a size may lie inside a function.
        let sized = self.up_to(address).iter().rev().take(64).find(|symbol| symbol.start < symbol.end);
        sized.filter(|symbol| address < symbol.end)
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Symbol<'file>> {
        let by_stem = self.by_stem.get_or_init(|| {
            let mut by_stem: HashMap<&str, Vec<usize>> = HashMap::default();
            for (position, symbol) in self.symbols.iter().enumerate() {
                by_stem.entry(stem(symbol.name)).or_default().push(position);
            }
            by_stem
        });
        by_stem
            .get(stem(name))
            .into_iter()
            .flatten()
            .take(MOST_NAMESAKES)
            .map(|&position| &self.symbols[position])
    }

    /// The entries of the functions that have this link name.
    pub fn entries_named(&self, name: &str) -> impl Iterator<Item = u64> {
        self.named(name).map(|symbol| symbol.start)
    }

    /// The link name of the function around `address`, which its copies and parts share.
    pub fn link_name_at(&self, address: u64) -> Option<&'file str> {
        self.around(address).map(|symbol| stem(symbol.name))
    }

    pub fn is_global_at(&self, address: u64) -> bool {
        self.around(address).is_some_and(|symbol| symbol.is_global)
    }

    pub fn function_at(&self, module: &str, address: u64) -> Option<Link> {
        if let Some(symbol) = self.around(address) {
            let name = demangle(symbol.name);
            let is_shared =
                !symbol.file.is_empty() && self.named(symbol.name).any(|other| other.file != symbol.file);
            return Some(Link::function(
                &if is_shared { with_file(&name, symbol.file) } else { name },
                symbol.start,
            ));
        }
        let before = self.up_to(address);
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
            _ => format!("{WITHOUT_SYMBOL} {start:#x} [{}]", base_name(module)),
        };
        Some(Link::function(&name, start))
    }
}
