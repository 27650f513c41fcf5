//! An ELF file, and the chains of its addresses.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::{Architecture, Object, ObjectSection, ObjectSegment};
use perfloom_model::limits;

use crate::calls::{self, LOOK_BACK};
use crate::symbol_table::SymbolTable;
use crate::{Chain, Link, debug_file, dwarf};

/// Far above the 64 MiB of `xz -9`.
const LARGEST_DICTIONARY_KIB: u32 = 1 << 20;

/// Unpacks an xz stream.
pub fn unxz(packed: &[u8]) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    let reader = lzma_rust2::XzReader::new_mem_limit(packed, true, LARGEST_DICTIONARY_KIB);
    limits::unpacked(reader, packed.len() as u64).read_to_end(&mut plain)?;
    Ok(plain)
}

/// Why a binary's DWARF gave fewer lines than it should.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DwarfLoss {
    /// It was not read, because of the limit that the user set.
    TooLarge,
    /// Some of it, or of the packed symbols that stand in for it, is damaged or unpacks beyond the limit.
    Unreadable,
}

pub struct Binary {
    /// Its debug file is looked for beside this.
    pub(crate) path: PathBuf,
    pub(crate) bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
}

impl Binary {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::of_file(path, &File::open(path)?)
    }

    /// `file` may have been deleted since it was opened at `path`.
    pub fn of_file(path: &Path, file: &File) -> io::Result<Self> {
        // SAFETY: the mapping is only read, as bytes. Linkers and installers replace a binary by
        // a new file, and so leave this one as it is.
        Ok(Self { path: path.to_owned(), bytes: Box::new(unsafe { Mmap::map(file)? }) })
    }

    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        Self { path: PathBuf::new(), bytes: Box::new(bytes) }
    }

    pub(crate) fn data(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    pub(crate) fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(self.data()).ok()
    }

    /// Empty if it has none.
    pub fn build_id(&self) -> &[u8] {
        self.object().and_then(|object| object.build_id().ok()?).unwrap_or_default()
    }

    /// Whether this can be the binary in which calls were seen at `sites`, each the last byte of a
    /// call or the first after it. It stands in for a build id where none was recorded. Some sites
    /// are no calls, as a signal can come anywhere; by chance, few are.
    pub fn has_calls_at(&self, sites: &[u64]) -> bool {
        let Some(object) = self.object() else { return false };
        let decode = match object.architecture() {
            Architecture::X86_64 => calls::on_x86_64,
            Architecture::Aarch64 => calls::on_aarch64,
            _ => return true,
        };
        let follows_call = |address: u64| {
            let start = address.checked_sub(LOOK_BACK as u64)?;
            let before =
                object.segments().find_map(|segment| segment.data_range(start, LOOK_BACK as u64).ok()?)?;
            decode(before.try_into().ok()?)
        };
        let is_call =
            |site: &&u64| follows_call(site.wrapping_add(1)).or_else(|| follows_call(**site)).is_some();
        sites.len() < 2 || 2 * sites.iter().filter(is_call).count() >= sites.len()
    }

    /// The chain of each address. DWARF is left out if the files together have `dwarf_limit` bytes or
    /// more. `module` goes into the names of stripped functions.
    pub fn chains(
        &self,
        module: &str,
        addresses: &[u64],
        dwarf_limit: u64,
    ) -> (Vec<Chain>, Option<DwarfLoss>) {
        let unknown = || vec![Chain::new(); addresses.len()];
        let Some(object) = self.object() else { return (unknown(), None) };
        let separate = (!object.has_debug_symbols()).then(|| debug_file::separate(self)).flatten();
        let debug = separate.as_ref().unwrap_or(self);
        let size = self.data().len() + separate.as_ref().map_or(0, |file| file.data().len());
        let has_dwarf = debug.object().is_some_and(|object| object.has_debug_symbols());
        let (mut chains, loss) = if !has_dwarf {
            (unknown(), None)
        } else if size as u64 >= dwarf_limit {
            (unknown(), Some(DwarfLoss::TooLarge))
        } else {
            let (chains, is_damaged) = dwarf::chains(debug, addresses).unwrap_or_else(|| (unknown(), true));
            (chains, is_damaged.then_some(DwarfLoss::Unreadable))
        };

        // Fedora and its kin keep the local symbols of a stripped library in a small packed file.
        let packed = object.section_by_name(".gnu_debugdata").map(|section| unxz(section.data().ok()?).ok());
        let loss = loss.or(matches!(packed, Some(None)).then_some(DwarfLoss::Unreadable));
        let packed = packed.flatten().map(Self::of_bytes);
        let others = separate.iter().chain(&packed).filter_map(Self::object);
        let symbols = SymbolTable::of(&object, others);
        for (chain, &address) in chains.iter_mut().zip(addresses) {
            let is_named = chain.first().is_some_and(|link| !link.name.is_empty());
            if is_named && !chain[0].name.starts_with("__") {
                continue;
            }
            match (symbols.function_at(module, address), chain.first_mut()) {
                // The C library's own name for `malloc` is `__GI___libc_malloc`.
                (Some(alias), Some(first)) if is_named => {
                    if alias.address == first.address && first.name.ends_with(&*alias.name) {
                        first.name = alias.name;
                    }
                }
                (Some(symbol), Some(first)) => *first = Link { file: first.file.clone(), ..symbol },
                (Some(symbol), None) => chain.push(symbol),
                (None, _) if !is_named => chain.clear(),
                (None, _) => {}
            }
        }
        (chains, loss)
    }
}
