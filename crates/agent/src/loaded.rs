//! The loaded binaries and their dynamic symbols, read from memory.
//!
//! `dlsym` would not do. It takes the lock that `dlopen` holds while it runs constructors, so a worker that
//! called it would hang a constructor's parallel region.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use libc::{Elf64_Phdr, Elf64_Sym};

use crate::call_stack::build_id_in;

const DT_NEEDED: u64 = 1;
const DT_PLTRELSZ: u64 = 2;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_SONAME: u64 = 14;
const DT_JMPREL: u64 = 23;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_VERSYM: u64 = 0x6fff_fff0;
const DT_VERDEF: u64 = 0x6fff_fffc;
const DT_VERNEED: u64 = 0x6fff_fffe;

/// The bit of a symbol's version number that says that it is not the default one.
const HIDDEN: u16 = 0x8000;

/// Lower numbers mean that a symbol has no version.
const FIRST_VERSION: u16 = 2;

static UNLOADINGS: AtomicU64 = AtomicU64::new(0);

/// Call it after each `dlclose`, from when an address may belong to another binary.
pub fn note_unloading() {
    UNLOADINGS.fetch_add(1, Ordering::Relaxed);
}

/// What was learnt about an address holds while this number stays the same.
#[inline]
pub fn unloadings() -> u64 {
    UNLOADINGS.load(Ordering::Relaxed)
}

#[repr(C)]
struct DynamicEntry {
    tag: u64,
    value: u64,
}

#[repr(C)]
struct Relocation {
    offset: u64,
    info: u64,
    addend: i64,
}

#[repr(C)]
struct GnuHashHeader {
    buckets: u32,
    first_hashed: u32,
    filter_words: u32,
    filter_shift: u32,
}

#[repr(C)]
struct VersionDefinition {
    revision: u16,
    flags: u16,
    number: u16,
    names: u16,
    hash: u32,
    to_names: u32,
    to_next: u32,
}

#[repr(C)]
struct NeededFile {
    revision: u16,
    versions: u16,
    file: u32,
    to_versions: u32,
    to_next: u32,
}

#[repr(C)]
struct NeededVersion {
    hash: u32,
    flags: u16,
    number: u16,
    name: u32,
    to_next: u32,
}

/// Which of a function's versions a caller gets from the loader.
#[derive(Clone, Copy)]
pub enum Version<'a> {
    /// The caller looks the function up by its name alone.
    Default,
    /// The caller was linked without the function's library.
    Oldest,
    Named(&'a CStr),
}

/// A binary that stays loaded for as long as this is used.
#[derive(Clone, Copy)]
pub struct Library<'a> {
    /// It is empty for the program itself.
    pub path: &'a [u8],
    pub bias: usize,
    segments: &'a [Elf64_Phdr],
}

/// Calls `visit` on each binary in the order of loading. None can be unloaded meanwhile.
pub fn for_each(mut visit: impl FnMut(Library)) {
    unsafe extern "C" fn each(binary: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded binary, and passes on the closure that it was given.
        unsafe {
            let binary = &*binary;
            (*visit.cast::<&mut dyn FnMut(Library)>())(Library {
                path: CStr::from_ptr(binary.dlpi_name).to_bytes(),
                bias: binary.dlpi_addr as usize,
                segments: std::slice::from_raw_parts(binary.dlpi_phdr, binary.dlpi_phnum.into()),
            });
        }
        0
    }
    let mut visit: &mut dyn FnMut(Library) = &mut visit;
    // SAFETY: the callback takes its last argument for the closure that it is.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

/// Calls `visit` on the binary that holds `address`. `None` if there is none, as for code from a JIT compiler.
pub fn with_holder<T>(address: usize, mut visit: impl FnMut(Library) -> T) -> Option<T> {
    let mut result = None;
    for_each(|library| {
        if result.is_none() && library.addresses().contains(&address) {
            result = Some(visit(library));
        }
    });
    result
}

impl<'a> Library<'a> {
    fn segments_of(self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(move |segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            start..start + segment.p_memsz as usize
        })
    }

    pub fn addresses(self) -> Range<usize> {
        self.segments_of(libc::PT_LOAD).reduce(|all, next| all.start..next.end).unwrap_or_default()
    }

    pub fn is_agent(self) -> bool {
        self.addresses().contains(&(&raw const UNLOADINGS).addr())
    }

    /// What the loader has made read-only once it had relocated this binary.
    pub fn read_only_after_loading(self) -> Range<usize> {
        self.segments_of(libc::PT_GNU_RELRO).next().unwrap_or_default()
    }

    pub fn build_id(self) -> &'a [u8] {
        // SAFETY: linkers put notes into a segment that is loaded.
        let bytes =
            |notes: Range<usize>| unsafe { std::slice::from_raw_parts(notes.start as _, notes.len()) };
        self.segments_of(libc::PT_NOTE).map(bytes).find_map(build_id_in).unwrap_or_default()
    }

    /// What lies at an address that one of this binary's tables gives.
    fn at<T>(self, address: usize) -> &'a T {
        // SAFETY: the loader has mapped these tables, and relies on them in the same way.
        unsafe { &*(address as *const T) }
    }

    fn values(self, tag: u64) -> impl Iterator<Item = usize> {
        let places =
            self.segments_of(libc::PT_DYNAMIC).flat_map(|all| all.step_by(size_of::<DynamicEntry>()));
        let entries = places.map(move |place| self.at::<DynamicEntry>(place));
        let used = entries.take_while(|entry| entry.tag != 0);
        used.filter(move |entry| entry.tag == tag).map(|entry| entry.value as usize)
    }

    /// The loader has added the bias to some of these addresses, and not to others.
    fn table(self, tag: u64) -> Option<usize> {
        let address = self.values(tag).next()?;
        Some(if self.addresses().contains(&address) { address } else { self.bias.wrapping_add(address) })
    }

    /// `None` for a binary without dynamic symbols.
    pub fn symbols(self) -> Option<Symbols<'a>> {
        Some(Symbols { library: self, entries: self.table(DT_SYMTAB)?, texts: self.table(DT_STRTAB)? })
    }

    pub fn defines(self, name: &CStr) -> bool {
        self.function(name, Version::Default).is_some()
    }

    /// The address of a function that this binary defines.
    pub fn function(self, name: &CStr, version: Version) -> Option<usize> {
        self.symbols()?.definition(name, version)
    }
}

/// The place of an address that the loader fills in.
#[derive(Clone, Copy)]
pub struct Slot(usize);

impl Slot {
    #[cfg(feature = "mpi")]
    pub fn place(self) -> usize {
        self.0
    }

    pub fn value(self) -> usize {
        // SAFETY: the loader writes to this place, so it is mapped.
        unsafe { (self.0 as *const usize).read_unaligned() }
    }
}

#[derive(Clone, Copy)]
pub struct Symbols<'a> {
    library: Library<'a>,
    entries: usize,
    texts: usize,
}

impl<'a> Symbols<'a> {
    fn text(self, offset: usize) -> &'a CStr {
        // SAFETY: the offset comes from this binary's own tables, and its texts end in NUL.
        unsafe { CStr::from_ptr((self.texts + offset) as *const c_char) }
    }

    fn entry(self, index: usize) -> &'a Elf64_Sym {
        self.library.at(self.entries + index * size_of::<Elf64_Sym>())
    }

    fn name(self, index: usize) -> &'a CStr {
        self.text(self.entry(index).st_name as usize)
    }

    fn word(self, table: usize, index: usize) -> usize {
        *self.library.at::<u32>(table + 4 * index) as usize
    }

    /// All symbols, by the count in the older kind of hash table.
    fn all(self) -> Range<usize> {
        0..self.library.table(DT_HASH).map_or(0, |table| self.word(table, 1))
    }

    /// The symbols among which the definitions of `name` are.
    fn bucket_of(self, name: &CStr) -> Range<usize> {
        let Some(table) = self.library.table(DT_GNU_HASH) else { return self.all() };
        let header = self.library.at::<GnuHashHeader>(table);
        let buckets = table + size_of::<GnuHashHeader>() + 8 * header.filter_words as usize;
        let hash = name
            .to_bytes()
            .iter()
            .fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let first = hash.checked_rem(header.buckets).map_or(0, |bucket| self.word(buckets, bucket as usize));
        if first == 0 {
            return 0..0;
        }
        // The lowest bit of a symbol's hash marks the last one of its bucket.
        let hashes = buckets + 4 * header.buckets as usize;
        let is_last = |index: &usize| self.word(hashes, index - header.first_hashed as usize) & 1 == 1;
        first..(first..usize::MAX).find(is_last).map_or(first, |last| last + 1)
    }

    fn version_number(self, index: usize) -> u16 {
        self.library.table(DT_VERSYM).map_or(0, |table| *self.library.at(table + 2 * index))
    }

    /// The places of a list whose entries each give the distance to the next.
    fn list<T: 'a>(self, first: Option<usize>, to_next: fn(&T) -> u32) -> impl Iterator<Item = usize> {
        std::iter::successors(first, move |&place| {
            let distance = to_next(self.library.at(place)) as usize;
            (distance != 0).then_some(place + distance)
        })
    }

    fn defined_version(self, number: u16) -> Option<&'a CStr> {
        let mut places = self.list(self.library.table(DT_VERDEF), |it: &VersionDefinition| it.to_next);
        places.find_map(|place| {
            let version = self.library.at::<VersionDefinition>(place);
            (version.number == number).then(|| self.text(self.word(place + version.to_names as usize, 0)))
        })
    }

    fn needed_version(self, number: u16) -> Option<&'a CStr> {
        let files = self.list(self.library.table(DT_VERNEED), |it: &NeededFile| it.to_next);
        let places = files.flat_map(|file| {
            let first = file + self.library.at::<NeededFile>(file).to_versions as usize;
            self.list(Some(first), |it: &NeededVersion| it.to_next)
        });
        let mut versions = places.map(|place| self.library.at::<NeededVersion>(place));
        versions.find(|version| version.number == number).map(|version| self.text(version.name as usize))
    }

    pub fn definition(self, name: &CStr, version: Version) -> Option<usize> {
        let is_definition = |&index: &usize| self.entry(index).st_shndx != 0 && self.name(index) == name;
        let mut definitions = self.bucket_of(name).filter(is_definition);
        let number = |index: usize| self.version_number(index) & !HIDDEN;
        let is_default = |&index: &usize| self.version_number(index) & HIDDEN == 0;
        let index = match version {
            Version::Default => definitions.find(is_default),
            Version::Oldest => (definitions.clone().find(|&index| number(index) <= FIRST_VERSION))
                .or_else(|| definitions.find(is_default)),
            Version::Named(wanted) => definitions.find(|&index| {
                number(index) < FIRST_VERSION || self.defined_version(number(index)) == Some(wanted)
            }),
        }?;
        Some(self.library.bias.wrapping_add(self.entry(index).st_value as usize))
    }

    /// The symbols that this binary asks others for.
    fn imports(self) -> impl Iterator<Item = usize> {
        let unhashed = |table| 0..self.library.at::<GnuHashHeader>(table).first_hashed as usize;
        let symbols = self.library.table(DT_GNU_HASH).map_or_else(|| self.all(), unhashed);
        symbols.filter(move |&index| self.entry(index).st_shndx == 0)
    }

    /// The version of `name` that this binary asks others for. `None` if it does not ask for the name.
    pub fn import(self, name: &CStr) -> Option<Version<'a>> {
        let index = self.imports().find(|&index| self.name(index) == name)?;
        Some(
            self.needed_version(self.version_number(index) & !HIDDEN).map_or(Version::Oldest, Version::Named),
        )
    }

    /// The places that one table of relocations has the loader fill in, each with the symbol that it is for.
    fn slots(self, table: u64, size: u64) -> impl Iterator<Item = (Slot, usize)> {
        let library = self.library;
        let all = library.table(table).zip(library.values(size).next());
        let places = all.map_or(0..0, |(start, bytes)| start..start + bytes).step_by(size_of::<Relocation>());
        let slot_of = move |relocation: &Relocation| {
            (Slot(library.bias.wrapping_add(relocation.offset as usize)), (relocation.info >> 32) as usize)
        };
        places.map(move |place| slot_of(library.at(place))).filter(|&(_, symbol)| symbol != 0)
    }

    /// The addresses that the loader has filled in for the symbols that pass `test`. One that is bound lazily
    /// lies in this binary until its first call.
    pub fn bindings(self, test: fn(&[u8]) -> bool) -> impl Iterator<Item = usize> {
        let slots = self.slots(DT_JMPREL, DT_PLTRELSZ).chain(self.slots(DT_RELA, DT_RELASZ));
        slots.filter(move |&(_, symbol)| test(self.name(symbol).to_bytes())).map(|(slot, _)| slot.value())
    }

    /// Where this binary keeps the addresses of symbols that pass `test`, and that it can do without.
    #[cfg(feature = "mpi")]
    pub fn weak_references(self, test: fn(&[u8]) -> bool) -> impl Iterator<Item = Slot> {
        const WEAK: u8 = 2;
        let is_wanted =
            move |index: usize| self.entry(index).st_info >> 4 == WEAK && test(self.name(index).to_bytes());
        // Imports are far fewer than relocations, and hardly any binary has such an import.
        let slots = self.imports().any(is_wanted).then(|| self.slots(DT_RELA, DT_RELASZ));
        slots.into_iter().flatten().filter(move |&(_, symbol)| is_wanted(symbol)).map(|(slot, _)| slot)
    }

    /// Whether this binary was linked against `other`.
    pub fn needs(self, other: Symbols) -> bool {
        let name = other.library.values(DT_SONAME).next().map(|offset| other.text(offset));
        self.library.values(DT_NEEDED).any(|offset| Some(self.text(offset)) == name)
    }
}
