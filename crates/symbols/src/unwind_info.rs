//! What unwinding needs of a binary. It is copied, so that a change to the file cannot hurt.

use std::fs::File;
use std::ops::Range;

use object::{Object, ObjectSection, ObjectSegment, ReadCache, ReadRef};

#[derive(Default)]
pub struct UnwindInfo {
    pub build_id: Vec<u8>,
    /// Of each loaded segment: its bytes in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    /// Each with its address.
    pub eh_frame: Option<(u64, Box<[u8]>)>,
    pub eh_frame_hdr: Option<(u64, Box<[u8]>)>,
    pub text: Option<Range<u64>>,
}

impl UnwindInfo {
    pub fn of_file(file: &File) -> Option<Self> {
        Self::of(&ReadCache::new(file))
    }

    pub fn of_bytes(bytes: &[u8]) -> Option<Self> {
        Self::of(bytes)
    }

    fn of<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        let object = object::File::parse(data).ok()?;
        let copy = |name| {
            let section = object.section_by_name(name)?;
            Some((section.address(), section.data().ok()?.into()))
        };
        let segments = object.segments().map(|segment| {
            let (start, size) = segment.file_range();
            (start..start.saturating_add(size), segment.address())
        });
        Some(Self {
            build_id: object.build_id().ok().flatten().unwrap_or_default().to_vec(),
            segments: segments.collect(),
            eh_frame: copy(".eh_frame"),
            eh_frame_hdr: copy(".eh_frame_hdr"),
            text: object
                .section_by_name(".text")
                .map(|text| text.address()..text.address().saturating_add(text.size())),
        })
    }

    /// Where in the file the byte at `address` lies.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let inside = |(bytes, start): &(Range<u64>, u64)| {
            bytes.start.checked_add(address.checked_sub(*start)?).filter(|offset| bytes.contains(offset))
        };
        self.segments.iter().find_map(inside)
    }

    /// The address, as in the symbol table, of the byte at `offset` in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let (bytes, address) = self.segments.iter().find(|(bytes, _)| bytes.contains(&offset))?;
        address.checked_add(offset - bytes.start)
    }
}
