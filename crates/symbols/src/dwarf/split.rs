//! Split DWARF: the binary has lines and a skeleton of each unit, and the rest is in a `.dwo` file for each
//! unit or in one `.dwp` package.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{DwarfPackageSections, DwarfSections, EndianSlice, RunTimeEndian, SectionId};
use object::Object;

use super::sections::{Dwarf, Slice, section};
use crate::binary::unpacked;
use crate::{Binary, debug_file};

/// It owns what is read, for as long as the lookups last. Only the units that an address lies in are read.
pub struct SplitFiles<'a> {
    binary: &'a Binary,
    endian: RunTimeEndian,
    package: Option<DwarfPackageSections<Cow<'a, [u8]>>>,
    /// One for each unit, filled from the front.
    objects: Vec<OnceCell<DwarfSections<Vec<u8>>>>,
    used: Cell<usize>,
    /// Some unit's file is missing, damaged or of another build.
    pub has_gaps: Cell<bool>,
}

fn copy(file: &object::File, id: SectionId) -> gimli::Result<Vec<u8>> {
    Ok(id.dwo_name().and_then(|name| section(file, name)).unwrap_or_default().into_owned())
}

/// A package's index points into every section, so none can be left out.
fn package_sections(file: &Binary) -> Option<DwarfPackageSections<Cow<'_, [u8]>>> {
    let object = file.object()?;
    let load = |id: SectionId| -> gimli::Result<_> {
        let found = id.dwo_name().and_then(|name| object.section_by_name(name));
        Ok(found.and_then(|found| unpacked(&found)).unwrap_or_default())
    };
    DwarfPackageSections::load(load).ok()
}

impl<'a> SplitFiles<'a> {
    pub fn new(binary: &'a Binary, package: Option<&'a Binary>, endian: RunTimeEndian, units: usize) -> Self {
        Self {
            binary,
            endian,
            package: package.and_then(package_sections),
            objects: (0..units).map(|_| OnceCell::new()).collect(),
            used: Cell::new(0),
            has_gaps: Cell::new(false),
        }
    }

    fn in_package<'data>(&'data self, wanted: &SplitDwarfLoad<Slice<'data>>) -> Option<Dwarf<'data>> {
        let empty = EndianSlice::new(&[], self.endian);
        let package =
            self.package.as_ref()?.borrow(|bytes| EndianSlice::new(bytes, self.endian), empty).ok()?;
        package.find_cu(wanted.dwo_id, &wanted.parent).ok()?
    }

    fn in_object<'data>(&'data self, wanted: &SplitDwarfLoad<Slice<'data>>) -> Option<Dwarf<'data>> {
        let directory = wanted.comp_dir.map(|text| text.to_string_lossy()).unwrap_or_default();
        let name = wanted.path?.to_string_lossy();
        let sections = debug_file::split_objects(self.binary, &directory, &name).find_map(|file| {
            let object = file.object()?;
            let sections = DwarfSections::load(|id| copy(&object, id)).ok()?;
            let mut dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, self.endian));
            dwarf.file_type = gimli::DwarfFileType::Dwo;
            let id = dwarf.unit(dwarf.units().next().ok()??).ok()?.dwo_id;
            drop(dwarf);
            (id == Some(wanted.dwo_id)).then_some(sections)
        })?;
        let kept = self.objects.get(self.used.replace(self.used.get() + 1))?.get_or_init(|| sections);
        let mut dwarf = kept.borrow(|bytes| EndianSlice::new(bytes, self.endian));
        dwarf.make_dwo(&wanted.parent);
        Some(dwarf)
    }

    /// Takes a lookup to its end, with the files that it asks for.
    pub fn complete<'data, L: LookupContinuation<Buf = Slice<'data>>>(
        &'data self,
        mut lookup: LookupResult<L>,
    ) -> L::Output {
        loop {
            match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    let found = self.in_package(&load).or_else(|| self.in_object(&load));
                    self.has_gaps.set(self.has_gaps.get() || found.is_none());
                    lookup = continuation.resume(found.map(Arc::new));
                }
            }
        }
    }
}
