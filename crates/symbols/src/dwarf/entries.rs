//! Going from one entry of DWARF to another: to what it refers to, in any unit or in a supplement, and to
//! what it lies in.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::rc::Rc;

use foldhash::HashMap;
use gimli::{AttributeValue, DebugInfoOffset, DwAt, DwLang, DwTag, DwoId, UnitHeader, UnitOffset, UnitRef};

use super::sections::{Dwarf, Slice};

/// An entry may point to the one that it is a copy of, and that to its declaration.
const LONGEST_DETOUR: usize = 8;

/// How the entries of a unit nest. It takes a pass over the unit, so it is made only for names that need it.
#[derive(Default)]
struct Outline {
    /// The parent of each type, function, namespace and block below the top level, sorted by the child.
    parents: Vec<(UnitOffset, UnitOffset)>,
    /// The types of lambdas, by the function or type whose text they stand in. 0 stands for the top level.
    closures: HashMap<usize, Vec<UnitOffset>>,
    describes_types: bool,
}

pub struct Unit<'a, 'data> {
    dwarf: &'a Dwarf<'data>,
    unit: gimli::Unit<Slice<'data>>,
    outline: OnceCell<Outline>,
}

/// What tells an entry from all others, in whichever file.
pub type EntryId = (usize, usize);

#[derive(Clone)]
pub struct Entry<'a, 'data> {
    unit: Rc<Unit<'a, 'data>>,
    entry: gimli::DebuggingInformationEntry<Slice<'data>>,
}

fn identity(dwarf: &Dwarf) -> usize {
    std::ptr::from_ref(dwarf).addr()
}

pub fn id_in(unit: UnitRef<Slice>, offset: UnitOffset) -> EntryId {
    (identity(unit.dwarf), unit.header.offset().0.wrapping_add(offset.0))
}

pub fn is_class(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type)
}

fn text<'data>(unit: UnitRef<Slice<'data>>, value: AttributeValue<Slice<'data>>) -> Option<String> {
    Some(unit.attr_string(value).ok()?.to_string_lossy().into_owned())
}

impl<'a, 'data> Unit<'a, 'data> {
    fn borrowed(&self) -> UnitRef<'_, Slice<'data>> {
        self.unit.unit_ref(self.dwarf)
    }

    fn at(self: &Rc<Self>, offset: UnitOffset) -> Option<Entry<'a, 'data>> {
        Some(Entry { unit: self.clone(), entry: self.unit.entry(offset).ok()? })
    }

    fn name_at(&self, offset: UnitOffset) -> Option<String> {
        text(self.borrowed(), self.unit.entry(offset).ok()?.attr_value(gimli::DW_AT_name)?)
    }

    /// Fills `outline` as far as the unit can be read.
    fn trace(&self, outline: &mut Outline) -> gimli::Result<()> {
        struct Open {
            offset: UnitOffset,
            /// The nearest entry that is no block, from this one outwards.
            owner: usize,
            may_be_closure: bool,
        }
        let mut open: Vec<Open> = Vec::new();
        let mut entries = self.unit.entries_raw(None)?;
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else {
                open.pop();
                continue;
            };
            entries.skip_attributes(abbreviation.attributes())?;
            let tag = abbreviation.tag();
            let is_type = is_class(tag) || tag == gimli::DW_TAG_enumeration_type;
            let is_block = tag == gimli::DW_TAG_lexical_block;
            outline.describes_types |= is_type
                || matches!(
                    tag,
                    gimli::DW_TAG_base_type | gimli::DW_TAG_imported_unit | gimli::DW_TAG_partial_unit
                );
            if let [.., outer, parent] = &mut open[..] {
                if is_type || is_block || matches!(tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_namespace) {
                    outline.parents.push((offset, parent.offset));
                }
                if parent.may_be_closure
                    && tag == gimli::DW_TAG_subprogram
                    && self.name_at(offset).is_some_and(|name| name.starts_with("operator()"))
                {
                    parent.may_be_closure = false;
                    outline.closures.entry(outer.owner).or_default().push(parent.offset);
                }
            }
            if abbreviation.has_children() {
                let owner = open.last().map_or(0, |parent| if is_block { parent.owner } else { offset.0 });
                let is_named = abbreviation.attributes().iter().any(|it| it.name() == gimli::DW_AT_name);
                open.push(Open { offset, owner, may_be_closure: is_class(tag) && !is_named });
            }
        }
        Ok(())
    }

    fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| {
            let mut outline = Outline::default();
            let _ = self.trace(&mut outline);
            let place = |&offset: &UnitOffset| {
                let entry = self.unit.entry(offset).ok()?;
                Some(
                    [gimli::DW_AT_decl_line, gimli::DW_AT_decl_column]
                        .map(|it| entry.attr(it)?.udata_value()),
                )
            };
            outline.closures.values_mut().for_each(|closures| closures.sort_by_cached_key(place));
            outline
        })
    }

    /// Joined as the line table's own names are, so that both name one file alike. A unit that several
    /// share may have no directory of its own, and then counts from `home`.
    fn file_name(&self, index: u64, home: Option<Slice<'data>>) -> Option<String> {
        let header = self.unit.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let directory =
            file.directory(header).filter(|_| file.directory_index() != 0 || self.unit.comp_dir.is_none());
        let root = self.unit.comp_dir.or(home).map(|text| text.to_string_lossy().into_owned());
        let mut path = PathBuf::from(root.unwrap_or_default());
        for part in directory.into_iter().chain([file.path_name()]) {
            path.push(text(self.borrowed(), part)?);
        }
        Some(path.to_string_lossy().into_owned())
    }
}

impl<'a, 'data> Entry<'a, 'data> {
    pub fn id(&self) -> EntryId {
        id_in(self.unit.borrowed(), self.entry.offset())
    }

    pub fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub fn has(&self, attribute: DwAt) -> bool {
        self.entry.attr_value(attribute).is_some_and(|value| value != AttributeValue::Flag(false))
    }

    pub fn text(&self, attribute: DwAt) -> Option<String> {
        text(self.unit.borrowed(), self.entry.attr_value(attribute)?)
    }

    pub fn number(&self, attribute: DwAt) -> Option<u64> {
        self.entry.attr(attribute)?.udata_value()
    }

    pub fn value(&self, attribute: DwAt) -> Option<AttributeValue<Slice<'data>>> {
        self.entry.attr_value(attribute)
    }

    /// `None` in a unit that several share.
    pub fn language(&self) -> Option<DwLang> {
        match self.unit.at(self.unit.unit.header.root_offset())?.value(gimli::DW_AT_language)? {
            AttributeValue::Language(language) => Some(language),
            _ => None,
        }
    }

    /// With `-g1`, a unit has neither types nor scopes.
    pub fn is_in_terse_unit(&self) -> bool {
        !self.unit.outline().describes_types
    }

    /// The function, type, namespace or module that it lies in.
    pub fn scope(&self) -> Option<Self> {
        let parents = &self.unit.outline().parents;
        let parent = |child: &Self| {
            let found = parents.binary_search_by_key(&child.entry.offset(), |pair| pair.0).ok()?;
            self.unit.at(parents[found].1)
        };
        std::iter::successors(parent(self), parent).find(|outer| outer.tag() != gimli::DW_TAG_lexical_block)
    }

    /// If it is the type of a lambda: which of those in its scope it is, from 1 and in the order of the source.
    pub fn lambda_number(&self) -> Option<usize> {
        let owner = self.scope().map_or(0, |scope| scope.entry.offset().0);
        let closures = self.unit.outline().closures.get(&owner)?;
        Some(1 + closures.iter().position(|&closure| closure == self.entry.offset())?)
    }

    pub fn children(&self) -> Vec<Self> {
        let mut found = Vec::new();
        if let Ok(mut tree) = self.unit.unit.entries_tree(Some(self.entry.offset()))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                found.push(Self { unit: self.unit.clone(), entry: child.entry().clone() });
            }
        }
        found
    }
}

/// The units that have been opened, each once.
pub struct Units<'a, 'data> {
    primary: &'a Dwarf<'data>,
    opened: HashMap<EntryId, Option<Rc<Unit<'a, 'data>>>>,
    /// Of each file, in the order of their offsets.
    headers: HashMap<usize, Vec<UnitHeader<Slice<'data>>>>,
    /// A split unit leaves its table of files with its skeleton in the binary.
    skeletons: Option<HashMap<DwoId, UnitHeader<Slice<'data>>>>,
}

impl<'a, 'data> Units<'a, 'data> {
    pub fn of(primary: &'a Dwarf<'data>) -> Self {
        Self { primary, opened: HashMap::default(), headers: HashMap::default(), skeletons: None }
    }

    fn open(
        &mut self,
        dwarf: &'a Dwarf<'data>,
        header: UnitHeader<Slice<'data>>,
    ) -> Option<Rc<Unit<'a, 'data>>> {
        let open = || Some(Rc::new(Unit { dwarf, unit: dwarf.unit(header).ok()?, outline: OnceCell::new() }));
        self.opened.entry((identity(dwarf), header.offset().0)).or_insert_with(open).clone()
    }

    pub fn entry(&mut self, unit: UnitRef<'a, Slice<'data>>, offset: UnitOffset) -> Option<Entry<'a, 'data>> {
        self.open(unit.dwarf, unit.header)?.at(offset)
    }

    fn in_file(&mut self, dwarf: &'a Dwarf<'data>, offset: DebugInfoOffset) -> Option<Entry<'a, 'data>> {
        let headers = self.headers.entry(identity(dwarf));
        let headers = headers.or_insert_with(|| dwarf.units().map_while(Result::ok).collect());
        let header = *headers[..headers.partition_point(|unit| unit.offset().0 <= offset.0)].last()?;
        self.open(dwarf, header)?.at(offset.to_unit_offset(&header)?)
    }

    /// Link-time optimisation and `dwz` leave references to other units, and `dwz` to another file too.
    pub fn follow(&mut self, from: &Entry<'a, 'data>, attribute: DwAt) -> Option<Entry<'a, 'data>> {
        let dwarf = from.unit.dwarf;
        match from.value(attribute)? {
            AttributeValue::UnitRef(offset) => from.unit.at(offset),
            AttributeValue::DebugInfoRef(offset) => self.in_file(dwarf, offset),
            AttributeValue::DebugInfoRefSup(offset) => self.in_file(dwarf.sup()?, offset),
            _ => None,
        }
    }

    /// The entry, and then those that it is a copy or the definition of.
    pub fn with_origins(&mut self, entry: Entry<'a, 'data>) -> Vec<Entry<'a, 'data>> {
        let origin = |entry: &Entry<'a, 'data>| {
            let copied = self.follow(entry, gimli::DW_AT_abstract_origin);
            copied.or_else(|| self.follow(entry, gimli::DW_AT_specification))
        };
        std::iter::successors(Some(entry), origin).take(1 + LONGEST_DETOUR).collect()
    }

    /// The unit that has the table of files for `unit`.
    fn with_files(&mut self, unit: &Rc<Unit<'a, 'data>>) -> Option<Rc<Unit<'a, 'data>>> {
        let (primary, Some(id)) = (self.primary, unit.unit.dwo_id) else { return Some(unit.clone()) };
        let skeletons = self.skeletons.get_or_insert_with(|| {
            let headers = primary.units().map_while(Result::ok);
            headers.filter_map(|header| Some((primary.unit(header).ok()?.dwo_id?, header))).collect()
        });
        let header = *skeletons.get(&id)?;
        self.open(primary, header)
    }

    /// The file in which the first of `origins` that names one was declared.
    pub fn declared_file(&mut self, origins: &[Entry<'a, 'data>]) -> Option<String> {
        let home = self.with_files(&origins.first()?.unit)?.unit.comp_dir;
        origins.iter().find_map(|entry| {
            let index = entry.number(gimli::DW_AT_decl_file)?;
            self.with_files(&entry.unit)?.file_name(index, home)
        })
    }
}
