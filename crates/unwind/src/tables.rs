//! Finding the rule for an address in a binary's `.eh_frame` or `.debug_frame`.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, DebugFrame, EhFrame, EhFrameHdr, NativeEndian, UnwindContext, UnwindSection,
};

use crate::binaries::Binary;
use crate::frame::{IS_ARM, STACK_POINTER};
use crate::rules::Rule;
use crate::table_entry::{Found, VENDOR};
use crate::table_index::{Index, Slice};

/// How the code starts that makes the system call `rt_sigreturn`.
const SIGRETURN: [u8; 8] = if IS_ARM {
    [0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4]
} else {
    [0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f]
};

fn debug_frame(bytes: &[u8]) -> DebugFrame<Slice<'_>> {
    let mut section = DebugFrame::new(bytes, NativeEndian);
    section.set_vendor(VENDOR);
    section
}

impl Binary {
    fn in_eh_frame(&self, address: u64) -> Option<Found<'_, EhFrame<Slice<'_>>>> {
        let (start, bytes) = self.info.eh_frame.as_ref()?;
        let mut section = EhFrame::new(bytes, NativeEndian);
        section.set_vendor(VENDOR);
        let mut bases = BaseAddresses::default().set_eh_frame(*start);
        let header = self.info.eh_frame_hdr.as_ref().and_then(|(start, bytes)| {
            bases = bases.clone().set_eh_frame_hdr(*start);
            EhFrameHdr::new(bytes, NativeEndian).parse(&bases, 8).ok()
        });
        let entry = match header.as_ref().and_then(|header| header.table()) {
            Some(table) => table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset).ok(),
            None => self
                .tables
                .eh_index
                .get_or_init(|| Index::of(&section, &bases))
                .find(&section, &bases, address),
        };
        Some(Found { section, bases, entry: entry? })
    }

    fn in_debug_frame(&self, address: u64) -> Option<Found<'_, DebugFrame<Slice<'_>>>> {
        let bases = BaseAddresses::default();
        let (bytes, index) = self.tables.debug_frame.get_or_init(|| {
            let bytes = self.symbols().and_then(|file| file.debug_frame()).unwrap_or_default();
            let index = Index::of(&debug_frame(&bytes), &bases);
            (bytes, index)
        });
        let section = debug_frame(bytes);
        let entry = index.find(&section, &bases, address)?;
        Some(Found { section, bases, entry })
    }

    /// The start of the function around `address`, if the tables or the symbols know one.
    pub(crate) fn function_start(&self, address: u64) -> Option<u64> {
        if let Some(code) = self.jit() {
            return code.function_start(address);
        }
        let entry = self.in_eh_frame(address).map(|found| found.entry);
        let entry = entry.or_else(|| Some(self.in_debug_frame(address)?.entry));
        entry.map(|entry| entry.initial_address()).or_else(|| {
            let read = || self.symbols().map(|file| file.function_ranges()).unwrap_or_default();
            let functions = self.tables.functions.get_or_init(read);
            let last = functions[..functions.partition_point(|function| function.start <= address)].last()?;
            last.contains(&address).then_some(last.start)
        })
    }

    /// The seldom used code that GCC has split off the function around `address`, which has no symbol in a stripped
    /// binary. Its entry comes next in the table, and unlike a function's it starts with a frame on the stack.
    pub fn cold_part(&self, address: u64) -> Option<Range<u64>> {
        let Found { section, bases, entry } = self.in_eh_frame(address)?;
        let behind = entry.offset() + size_of::<u32>() + entry.entry_len();
        let next = section.fde_from_offset(&bases, behind.into(), EhFrame::cie_from_offset).ok()?;
        let (start, mut context) = (next.initial_address(), UnwindContext::new());
        let row = next.unwind_info_for_address(&section, &bases, &mut context, start).ok()?;
        let is_function = matches!(*row.cfa(), CfaRule::RegisterAndOffset { register, offset: ..=8 } if register.0 == STACK_POINTER);
        (!is_function).then(|| start..next.end_address())
    }

    /// Whether the function around `address` starts with `push %rbp; mov %rsp, %rbp`.
    pub(crate) fn sets_frame_pointer(&self, address: u64) -> bool {
        const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
        let first = self.function_start(address).and_then(|start| self.bytes_before(start.wrapping_add(8)));
        first
            .is_some_and(|it| it.strip_prefix(&ENDBR64).unwrap_or(&it).starts_with(&[0x55, 0x48, 0x89, 0xe5]))
    }

    pub(crate) fn rule_at(&self, address: u64) -> Rule {
        if let Some(code) = self.jit() {
            return code.rule_at(address).unwrap_or(Rule::NoTable);
        }
        let described = self.in_eh_frame(address).and_then(|found| found.rule(address));
        // A handler's caller lies just before the trampoline, and a sample may fall on its first instruction.
        let starts_sigreturn = |start: u64| self.bytes_before(start.wrapping_add(8)) == Some(SIGRETURN);
        match described {
            // AArch64's kernels have described too few of the registers, if any.
            Some(rule) if !(IS_ARM && rule.is_signal_frame()) => rule,
            _ if starts_sigreturn(address.wrapping_add(1)) || starts_sigreturn(address) => Rule::Trampoline,
            _ => self.in_debug_frame(address).and_then(|found| found.rule(address)).unwrap_or(Rule::NoTable),
        }
    }
}
