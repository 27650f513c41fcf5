//! An ELF object that a JIT compiler keeps in its memory for debuggers. Its sections have the addresses at which
//! they were loaded.

use std::ops::Range;

use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};

use super::JitFunction;

pub struct DebuggerObject {
    pub functions: Vec<JitFunction>,
    /// Where the process has the unwind table. The object's own copy lacks the addresses.
    pub eh_frame: Option<Range<u64>>,
}

impl DebuggerObject {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let object = object::File::parse(bytes).ok()?;
        let function = |symbol: object::Symbol| {
            let section = object.section_by_index(symbol.section_index()?).ok()?;
            let base = if object.kind() == ObjectKind::Relocatable { section.address() } else { 0 };
            JitFunction::new(base.checked_add(symbol.address())?, symbol.size(), symbol.name_bytes().ok()?)
        };
        let in_code = object.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
        let eh_frame = object.section_by_name(".eh_frame");
        Some(Self {
            functions: in_code.filter_map(function).collect(),
            eh_frame: eh_frame.map(|table| table.address()..table.address().saturating_add(table.size())),
        })
    }
}
