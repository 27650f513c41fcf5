//! Functions, inlined calls and lines from DWARF.

use std::borrow::Cow;
use std::sync::Arc;

use addr2line::{Context, Frame};
use foldhash::HashMap;
use gimli::{AttributeValue, DwarfSections, EndianSlice, RunTimeEndian, Unit, UnitOffset, UnitRef};
use object::{Object, ObjectSection};
use perfloom_model::limits::most_unpacked;

use crate::{Binary, Chain, Kind, Link, debug_file, demangle};

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

/// An entry may point to the one that it is a copy of, and that to its declaration.
const LONGEST_DETOUR: u32 = 8;

/// Only what lines and functions need is unpacked. A section that cannot be is taken as empty.
fn sections<'a>(object: &object::File<'a>, is_damaged: &mut bool) -> DwarfSections<Cow<'a, [u8]>> {
    let load = |id: gimli::SectionId| {
        let is_needed = !["loc", "macro", "macinfo", "names"].iter().any(|part| id.name().contains(part));
        let bytes = object.section_by_name(id.name()).filter(|_| is_needed).map(|section| {
            let packed = section.compressed_data().ok()?;
            let is_within_limit = packed.uncompressed_size <= most_unpacked(packed.data.len() as u64);
            is_within_limit.then(|| packed.decompress().ok())?
        });
        *is_damaged |= matches!(bytes, Some(None));
        Ok::<_, std::convert::Infallible>(bytes.flatten().unwrap_or_default())
    };
    let Ok(sections) = DwarfSections::load(load);
    sections
}

/// The chain of each address, and whether some of the DWARF could not be read. A chain's function has
/// no name where only the line is known.
pub fn chains(debug: &Binary, addresses: &[u64]) -> Option<(Vec<Chain>, bool)> {
    let object = debug.object()?;
    let endian = if object.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let supplement = debug_file::supplement(debug);
    let mut is_damaged = false;
    let own = sections(&object, &mut is_damaged);
    let shared = supplement.as_ref().and_then(Binary::object).map(|file| sections(&file, &mut is_damaged));
    let dwarf = own.borrow_with_sup(shared.as_ref(), |section| EndianSlice::new(section, endian));
    let units = dwarf.units().map_while(Result::ok).collect();
    let dwarf = Arc::new(dwarf);
    let context = Context::from_arc_dwarf(dwarf.clone()).ok()?;
    let mut reader =
        Reader { context: &context, units, functions: HashMap::default(), files: HashMap::default() };
    let chain = |&address| reader.chain(address).inspect_err(|_| is_damaged = true).unwrap_or_default();
    let chains: Vec<Chain> = addresses.iter().map(chain).collect();
    // The context passes over a unit whose start it cannot read. Opening all again is seldom worth its time.
    is_damaged |=
        chains.iter().all(Chain::is_empty) && reader.units.iter().any(|&unit| dwarf.unit(unit).is_err());
    Some((chains, is_damaged))
}

struct Reader<'a, 'data> {
    context: &'a Context<Slice<'data>>,
    /// In the order of their offsets.
    units: Vec<gimli::UnitHeader<Slice<'data>>>,
    /// By the offset of their entry.
    functions: HashMap<u64, Link>,
    files: HashMap<&'a str, Arc<str>>,
}

#[derive(Default)]
struct Declaration {
    name: Option<String>,
    file: Option<String>,
    line: Option<u32>,
}

impl<'a, 'data> Reader<'a, 'data> {
    fn chain(&mut self, address: u64) -> gimli::Result<Chain> {
        let mut frames = self.context.find_frames(address).skip_all_loads()?;
        let mut chain = Chain::new();
        let Some(unit) = self.context.find_dwarf_and_unit(address).skip_all_loads() else { return Ok(chain) };
        while let Some(frame) = frames.next()? {
            let (file, line) = frame.location.as_ref().map_or((None, None), |place| (place.file, place.line));
            let file = file.unwrap_or_default();
            let file = self.files.entry(file).or_insert_with(|| file.into()).clone();
            let function =
                self.function(unit, &frame).unwrap_or_else(|| Link { file: file.clone(), ..Link::default() });
            chain.extend([Link::line(file, line.unwrap_or(0)), function]);
        }
        chain.reverse();
        if let Some(outermost) = chain.first_mut() {
            outermost.kind = Kind::Function;
        }
        Ok(chain)
    }

    fn function(&mut self, unit: UnitRef<Slice<'data>>, frame: &Frame<Slice<'data>>) -> Option<Link> {
        let (offset, name) = (frame.dw_die_offset?, frame.function.as_ref()?);
        let key = offset.to_unit_section_offset(&unit.header).0 as u64;
        if let Some(known) = self.functions.get(&key) {
            return Some(known.clone());
        }
        let entry = unit.entry(offset).ok()?;
        let mut declared = Declaration::default();
        self.declare(unit, offset, &mut declared, LONGEST_DETOUR);
        let link_name = name.raw_name().ok()?;
        // Fortran adds underscores to a plain name, and calls its program `MAIN__`.
        let is_fortran = name
            .language
            .and_then(|language| language.static_string())
            .is_some_and(|name| name.contains("Fortran"));
        let name = match demangle(&link_name) {
            plain if is_fortran && plain == link_name => declared.name.unwrap_or(plain),
            demangled => demangled,
        };
        let (kind, address) = match entry.tag() {
            gimli::DW_TAG_inlined_subroutine => (Kind::Inlined, key),
            _ => (
                Kind::Function,
                unit.die_ranges(&entry)
                    .and_then(|mut ranges| ranges.next())
                    .ok()
                    .flatten()
                    .map_or(0, |range| range.begin),
            ),
        };
        let (file, line) = (declared.file.unwrap_or_default().into(), declared.line.unwrap_or(0));
        let link = Link { kind, name: name.into(), file, line, address, element: 0 };
        self.functions.insert(key, link.clone());
        Some(link)
    }

    /// Fills in what `declared` lacks from an entry and from those that it points to.
    fn declare(
        &self,
        unit: UnitRef<Slice<'data>>,
        offset: UnitOffset,
        declared: &mut Declaration,
        detours: u32,
    ) -> Option<()> {
        let entry = unit.entry(offset).ok()?;
        let text = |value| Some(unit.attr_string(value).ok()?.to_string_lossy().into_owned());
        let number = |attribute| entry.attr(attribute)?.udata_value();
        declared.name = declared.name.take().or_else(|| text(entry.attr_value(gimli::DW_AT_name)?));
        declared.file = declared.file.take().or_else(|| file_name(unit, number(gimli::DW_AT_decl_file)?));
        declared.line = declared.line.or_else(|| number(gimli::DW_AT_decl_line)?.try_into().ok());
        let origin =
            entry.attr_value(gimli::DW_AT_abstract_origin).or(entry.attr_value(gimli::DW_AT_specification))?;
        match origin {
            AttributeValue::UnitRef(offset) => self.declare(unit, offset, declared, detours.checked_sub(1)?),
            // Link-time optimisation leaves declarations in the units of their own source files.
            AttributeValue::DebugInfoRef(offset) => {
                let header =
                    self.units[..self.units.partition_point(|unit| unit.offset().0 <= offset.0)].last()?;
                let other = Unit::new(unit.dwarf, *header).ok()?;
                self.declare(
                    other.unit_ref(unit.dwarf),
                    offset.to_unit_offset(header)?,
                    declared,
                    detours.checked_sub(1)?,
                )
            }
            _ => None,
        }
    }
}

/// Joined as the line table's own names are, so that both name one file alike.
fn file_name(unit: UnitRef<Slice>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let directory = file.directory(header).filter(|_| file.directory_index() != 0);
    let mut path = std::path::PathBuf::from(
        unit.comp_dir.map(|text| text.to_string_lossy().into_owned()).unwrap_or_default(),
    );
    for part in directory.into_iter().chain([file.path_name()]) {
        path.push(&*unit.attr_string(part).ok()?.to_string_lossy());
    }
    Some(path.to_string_lossy().into_owned())
}
