//! What is kept of a binary so that an address finds its function.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{BaseAddresses, CieOrFde, EndianSlice, FrameDescriptionEntry, NativeEndian, UnwindSection};

pub type Slice<'a> = EndianSlice<'a, NativeEndian>;
pub type Entry<'a> = FrameDescriptionEntry<Slice<'a>>;

/// Each part is made when an address first needs it.
#[derive(Default)]
pub struct Tables {
    /// For an `.eh_frame` that the linker gave no index, as in a static program.
    pub eh_index: OnceLock<Index>,
    pub debug_frame: OnceLock<(Vec<u8>, Index)>,
    /// By the symbols, for code that neither section describes.
    pub functions: OnceLock<Vec<Range<u64>>>,
}

/// The first address and the offset of each entry, sorted.
pub struct Index(Vec<(u64, usize)>);

impl Index {
    pub fn of<'a, S: UnwindSection<Slice<'a>>>(section: &S, bases: &BaseAddresses) -> Self {
        let (mut entries, mut starts) = (section.entries(bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            // The entry of a function that the linker has dropped starts at 0.
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(S::cie_from_offset)
                && entry.initial_address() != 0
            {
                starts.push((entry.initial_address(), entry.offset()));
            }
        }
        starts.sort_unstable();
        Self(starts)
    }

    pub fn find<'a, S: UnwindSection<Slice<'a>>>(
        &self,
        section: &S,
        bases: &BaseAddresses,
        address: u64,
    ) -> Option<Entry<'a>> {
        let &(_, offset) = self.0[..self.0.partition_point(|entry| entry.0 <= address)].last()?;
        let entry = section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
        entry.contains(address).then_some(entry)
    }
}
