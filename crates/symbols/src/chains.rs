//! The chains of a binary's addresses, from its DWARF and its symbols.

use std::io::{self, Read};

use foldhash::HashSet;
use object::{Object, ObjectSection};
use perfloom_model::limits;

use crate::dwarf::Reading;
use crate::namesakes::{Declared, shorten, tell_apart_with};
use crate::symbol_table::SymbolTable;
use crate::{Binary, Chain, Link, LinkKind, debug_file, demangle, dwarf};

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
    /// Some of it, or of the packed symbols that stand in for it, is missing, is damaged or unpacks beyond the limit.
    Unreadable,
}

/// The chains of `addresses` by DWARF, with functions of one name told apart. The symbols say which other
/// functions have a name, so that it does not depend on what happened to be sampled.
fn described(chain_at: &mut dyn FnMut(u64) -> Chain, addresses: &[u64], symbols: &SymbolTable) -> Vec<Chain> {
    let mut chains: Vec<Chain> = addresses.iter().map(|&address| chain_at(address)).collect();
    // A function in C has its link name even where it was inlined.
    let inlined =
        chains.iter().flatten().filter(|link| link.kind == LinkKind::Inlined).map(|link| &*link.name);
    let outermost = addresses.iter().filter_map(|&address| symbols.link_name_at(address));
    let names: HashSet<&str> = inlined.chain(outermost.map(|name| -> &str { name })).collect();
    let (mut others, mut public) = (Vec::new(), HashSet::<Declared>::default());
    for entry in names.into_iter().flat_map(|name| symbols.entries_named(name)) {
        let Some(function) = chain_at(entry).into_iter().next() else { continue };
        if symbols.is_global_at(entry) {
            public.insert((function.name.clone(), function.file.clone()));
        }
        others.push(function);
    }
    tell_apart_with(&mut chains, &others, &public);
    chains
}

impl Binary {
    /// The size of its debug information when unpacked, wherever that is kept.
    pub fn dwarf_bytes(&self) -> u64 {
        let has_own = self.object().is_some_and(|object| object.has_debug_symbols());
        let separate = (!has_own).then(|| debug_file::separate(self)).flatten();
        let Some(object) = separate.as_ref().unwrap_or(self).object() else { return 0 };
        let of_dwarf =
            object.sections().filter(|section| section.name().is_ok_and(|name| name.contains("debug_")));
        of_dwarf
            .filter_map(|section| Some(section.compressed_data().ok()?.uncompressed_size))
            .fold(0, u64::saturating_add)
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

        // Fedora and its kin keep the local symbols of a stripped library in a small packed file.
        let packed = object.section_by_name(".gnu_debugdata").map(|section| unxz(section.data().ok()?).ok());
        let packed_loss = matches!(packed, Some(None)).then_some(DwarfLoss::Unreadable);
        let packed = packed.flatten().map(Self::of_bytes);
        let others = separate.iter().chain(&packed).filter_map(Self::object);
        let symbols = SymbolTable::of(&object, others);

        let (mut chains, loss) = if !has_dwarf {
            (unknown(), None)
        } else if size as u64 >= dwarf_limit {
            (unknown(), Some(DwarfLoss::TooLarge))
        } else {
            let read = dwarf::read(self, debug, |chain_at| described(chain_at, addresses, &symbols));
            let Some(Reading { answer: mut chains, is_damaged, bare_names }) = read else {
                return (self.chains(module, addresses, 0).0, Some(DwarfLoss::Unreadable));
            };
            if self.prefers_bare_names {
                shorten(&mut chains, &bare_names);
            }
            (chains, is_damaged.then_some(DwarfLoss::Unreadable))
        };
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
                // DWARF knows the function, and only its name is better taken from the symbol.
                (Some(symbol), Some(first)) if first.line > 0 => {
                    let is_copy = symbol.name.contains(" [clone ");
                    let whole = symbols.link_name_at(address).filter(|_| is_copy);
                    first.name = whole.map_or(symbol.name, |name| demangle(name).into());
                }
                (Some(symbol), Some(first)) => *first = Link { file: first.file.clone(), ..symbol },
                (Some(symbol), None) => chain.push(symbol),
                (None, _) if !is_named => chain.clear(),
                (None, _) => {}
            }
        }
        (chains, loss.or(packed_loss))
    }
}
