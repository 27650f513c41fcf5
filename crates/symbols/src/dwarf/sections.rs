//! The sections of a file that hold DWARF.

use std::borrow::Cow;
use std::convert::Infallible;

use gimli::{DwarfSections, EndianSlice, RunTimeEndian};
use object::Object;

use crate::binary::unpacked;

pub type Slice<'a> = EndianSlice<'a, RunTimeEndian>;
pub type Dwarf<'a> = gimli::Dwarf<Slice<'a>>;

/// Empty if the file has no such section, or lines and functions do not need it. `None` if it cannot be unpacked.
pub fn section<'a>(object: &object::File<'a>, name: &str) -> Option<Cow<'a, [u8]>> {
    let is_needed = !["loc", "macro", "macinfo", "names", "types"].iter().any(|part| name.contains(part));
    object.section_by_name(name).filter(|_| is_needed).map_or(Some(Cow::default()), |found| unpacked(&found))
}

/// A section that cannot be unpacked is taken as empty.
pub fn sections<'a>(object: &object::File<'a>, is_damaged: &mut bool) -> DwarfSections<Cow<'a, [u8]>> {
    let Ok(sections) = DwarfSections::load(|id| {
        let bytes = section(object, id.name());
        *is_damaged |= bytes.is_none();
        Ok::<_, Infallible>(bytes.unwrap_or_default())
    });
    sections
}
