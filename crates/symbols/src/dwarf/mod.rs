//! Functions, inlined calls and lines from DWARF.

mod entries;
mod names;
mod sections;
mod split;

use std::sync::Arc;

use addr2line::Context;
use foldhash::HashMap;
use gimli::{EndianSlice, RunTimeEndian, UnitOffset, UnitRef};
use object::Object;
use perfloom_model::base_name;

use self::entries::{EntryId, Units};
use self::names::Namer;
use self::sections::{Slice, sections};
use self::split::SplitFiles;
use crate::{Binary, Chain, Link, LinkKind, debug_file};

pub struct Reading<T> {
    pub answer: T,
    /// Some of the DWARF could not be read.
    pub is_damaged: bool,
    /// For each name that was put together from scopes, the function's own.
    pub bare_names: HashMap<Arc<str>, Arc<str>>,
}

/// Calls `ask` with what gives the chain of an address.
/// `debug` is `binary` or its debug file. A chain's function has no name where its symbol knows better.
pub fn read<T>(
    binary: &Binary,
    debug: &Binary,
    ask: impl FnOnce(&mut dyn FnMut(u64) -> Chain) -> T,
) -> Option<Reading<T>> {
    let object = debug.object()?;
    let endian = if object.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let supplement = debug_file::supplement(debug);
    let mut is_damaged = matches!(supplement, Some(None));
    let own = sections(&object, &mut is_damaged);
    let shared =
        supplement.iter().flatten().find_map(Binary::object).map(|file| sections(&file, &mut is_damaged));
    let unit_count =
        own.borrow(|section| EndianSlice::new(section, endian)).units().map_while(Result::ok).count();
    let package = debug_file::package(binary);
    let split = SplitFiles::new(binary, package.as_ref(), endian, unit_count);
    let dwarf = Arc::new(own.borrow_with_sup(shared.as_ref(), |section| EndianSlice::new(section, endian)));
    let context = Context::from_arc_dwarf(dwarf.clone()).ok()?;
    let mut reader = Reader {
        context: &context,
        split: &split,
        namer: Namer::new(Units::of(&dwarf)),
        functions: HashMap::default(),
        files: HashMap::default(),
        bare_names: HashMap::default(),
    };
    let mut has_found = false;
    let answer = ask(&mut |address| {
        let chain = reader.chain(address).inspect_err(|_| is_damaged = true).unwrap_or_default();
        has_found |= !chain.is_empty();
        chain
    });
    // The context passes over a unit whose start it cannot read. Opening all again is seldom worth its time.
    is_damaged |= !has_found && dwarf.units().map_while(Result::ok).any(|unit| dwarf.unit(unit).is_err());
    Some(Reading { answer, is_damaged: is_damaged || split.has_gaps.get(), bare_names: reader.bare_names })
}

struct Reader<'a, 'data> {
    context: &'a Context<Slice<'data>>,
    split: &'data SplitFiles<'data>,
    namer: Namer<'a, 'data>,
    functions: HashMap<EntryId, Option<Link>>,
    files: HashMap<&'a str, Arc<str>>,
    bare_names: HashMap<Arc<str>, Arc<str>>,
}

impl<'a, 'data> Reader<'a, 'data> {
    fn chain(&mut self, address: u64) -> gimli::Result<Chain> {
        let mut frames = self.split.complete(self.context.find_frames(address))?;
        let mut chain = Chain::new();
        let Some(unit) = self.split.complete(self.context.find_dwarf_and_unit(address)) else {
            return Ok(chain);
        };
        while let Some(frame) = frames.next()? {
            let (file, line) = frame.location.as_ref().map_or((None, None), |place| (place.file, place.line));
            let file = file.unwrap_or_default();
            let file = self.files.entry(file).or_insert_with(|| file.into()).clone();
            let mut function =
                frame.dw_die_offset.and_then(|offset| self.function(unit, offset)).unwrap_or_default();
            if function.file.is_empty() && function.name.is_empty() {
                function.file = file.clone();
            }
            chain.extend([Link::line(file, line.unwrap_or(0)), function]);
        }
        chain.reverse();
        if let Some(outermost) = chain.first_mut() {
            outermost.kind = LinkKind::Function;
        }
        Ok(chain)
    }

    fn function(&mut self, unit: UnitRef<'a, Slice<'data>>, offset: UnitOffset) -> Option<Link> {
        let id = entries::id_in(unit, offset);
        if !self.functions.contains_key(&id) {
            let link = self.describe(unit, offset);
            self.functions.insert(id, link);
        }
        self.functions[&id].clone()
    }

    fn describe(&mut self, unit: UnitRef<'a, Slice<'data>>, offset: UnitOffset) -> Option<Link> {
        let entry = self.namer.units.entry(unit, offset)?;
        let (kind, address) = if entry.tag() == gimli::DW_TAG_inlined_subroutine {
            (LinkKind::Inlined, entry.id().1 as u64)
        } else {
            let first = unit.die_ranges(&unit.entry(offset).ok()?).and_then(|mut ranges| ranges.next());
            (LinkKind::Function, first.ok().flatten().map_or(0, |range| range.begin))
        };
        let origins = self.namer.units.with_origins(entry);
        let file = self.namer.units.declared_file(&origins).unwrap_or_default();
        let line = origins.iter().find_map(|entry| entry.number(gimli::DW_AT_decl_line)?.try_into().ok());
        let name = match (self.namer.function(&origins)?, line) {
            (name, _) if name.is_bare && kind == LinkKind::Function => String::new(),
            (name, Some(line)) if name.is_bare => format!("{} [{}:{line}]", name.text, base_name(&file)),
            (name, _) => name.text,
        };
        let bare = names::plain_name(&origins).filter(|_| names::link_name(&origins).is_none());
        if let Some(bare) = bare.filter(|bare| *bare != name && name.contains(bare)) {
            self.bare_names.insert(name.as_str().into(), bare.into());
        }
        Some(Link {
            kind,
            name: name.into(),
            file: file.into(),
            line: line.unwrap_or(0),
            address,
            element: 0,
        })
    }
}
