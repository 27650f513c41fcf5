//! An ELF file.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::{Architecture, Object, ObjectSection, ObjectSegment};
use perfloom_model::limits::most_unpacked;

use crate::Locator;
use crate::calls::{self, Call, LOOK_BACK};
use crate::symbol_table::SymbolTable;

/// `None` if the section is damaged, or unpacks beyond the limit.
pub(crate) fn unpacked<'a>(section: &object::Section<'a, '_>) -> Option<Cow<'a, [u8]>> {
    let packed = section.compressed_data().ok()?;
    let is_within_limit = packed.uncompressed_size <= most_unpacked(packed.data.len() as u64);
    is_within_limit.then(|| packed.decompress().ok())?
}

pub struct Binary {
    /// Its debug file is looked for beside this.
    pub(crate) path: PathBuf,
    pub(crate) bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    /// Where the other files of its debug information may be looked for.
    pub(crate) locator: Locator,
    /// As [`crate::Resolver::prefers_bare_names`].
    pub(crate) prefers_bare_names: bool,
}

impl Binary {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::of_file(path, &File::open(path)?)
    }

    /// `file` may have been deleted since it was opened at `path`.
    pub fn of_file(path: &Path, file: &File) -> io::Result<Self> {
        // SAFETY: the mapping is only read, as bytes. Linkers and installers replace a binary by
        // a new file, and so leave this one as it is.
        let bytes = Box::new(unsafe { Mmap::map(file)? });
        Ok(Self { path: path.to_owned(), bytes, locator: Locator::default(), prefers_bare_names: false })
    }

    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        Self {
            path: PathBuf::new(),
            bytes: Box::new(bytes),
            locator: Locator::default(),
            prefers_bare_names: false,
        }
    }

    /// The files that it refers to are then looked for by the user's rules.
    pub(crate) fn with_locator(self, locator: &Locator) -> Self {
        Self { locator: locator.clone(), ..self }
    }

    pub(crate) fn data(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    pub(crate) fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(self.data()).ok()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Turns offsets in the file into addresses as in its symbol table. One that is not loaded stays as it is.
    pub fn offsets_to_addresses(&self, offsets: &mut [u64]) {
        let Some(info) = crate::UnwindInfo::of_bytes(self.data()) else { return };
        offsets.iter_mut().for_each(|offset| *offset = info.address_of(*offset).unwrap_or(*offset));
    }

    /// Empty if it has none.
    pub fn build_id(&self) -> &[u8] {
        self.object().and_then(|object| object.build_id().ok()?).unwrap_or_default()
    }

    /// The addresses of each function in its symbol tables, in order.
    pub fn function_ranges(&self) -> Vec<Range<u64>> {
        self.object().map(|object| SymbolTable::of(&object, std::iter::empty()).ranges()).unwrap_or_default()
    }

    /// Its read-only data, where its strings are.
    pub fn constants(&self) -> &[u8] {
        self.object().and_then(|object| object.section_by_name(".rodata")?.data().ok()).unwrap_or_default()
    }

    /// Whether this can be the binary in which calls were seen at `sites`, each the last byte of a
    /// call or the first after it. It stands in for a build id where none was recorded. Some sites
    /// are no calls, as a signal can come anywhere; by chance, few are.
    pub fn has_calls_at(&self, sites: &[u64]) -> bool {
        let Some(object) = self.object() else { return false };
        if !matches!(object.architecture(), Architecture::X86_64 | Architecture::Aarch64) {
            return true;
        }
        let follows_call = |address: u64| call_before(&object, address);
        let is_call =
            |site: &&u64| follows_call(site.wrapping_add(1)).or_else(|| follows_call(**site)).is_some();
        sites.len() < 2 || 2 * sites.iter().filter(is_call).count() >= sites.len()
    }

    /// For each of `sites`, which is the last byte of a call, the function of this binary that it calls directly.
    pub fn own_callees(&self, sites: &[u64]) -> Vec<Option<u64>> {
        let object = self.object();
        let callee = |site: &u64| {
            let (object, return_address) = (object.as_ref()?, site.checked_add(1)?);
            let Call::Direct(distance) = call_before(object, return_address)? else { return None };
            let (target, text) =
                (return_address.wrapping_add_signed(distance), object.section_by_name(".text")?);
            (target.wrapping_sub(text.address()) < text.size()).then_some(target)
        };
        sites.iter().map(callee).collect()
    }
}

/// The call that ends at `address`.
fn call_before(object: &object::File, address: u64) -> Option<Call> {
    let decode = match object.architecture() {
        Architecture::X86_64 => calls::on_x86_64,
        Architecture::Aarch64 => calls::on_aarch64,
        _ => return None,
    };
    let start = address.checked_sub(LOOK_BACK as u64)?;
    let before = object.segments().find_map(|segment| segment.data_range(start, LOOK_BACK as u64).ok()?)?;
    decode(before.try_into().ok()?)
}
