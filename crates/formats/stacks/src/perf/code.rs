//! From the addresses of a process to frames: the binaries behind its mappings, and the kernel's functions.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use foldhash::HashMap;
use perfloom_call_paths::{Attribution, KnownNames, Module, Stacks, report_unavailable};
use perfloom_model::Builder;
use perfloom_symbols::{Binary, Chain, Link, Resolver, Unavailable};
use perfloom_unwind::{
    AddressSpace, Binaries, Mapping, NO_BINARY, Place, Registers, Stack, Subject, Unwinder, own_vdso,
};

use super::kernel::{Kernel, KernelSymbols};
use crate::{KERNEL, binaries};

const VDSO: &str = "[vdso]";

/// The module of code in a hypervisor or a guest.
const OTHER_MACHINE: &str = "[guest]";

/// How many binaries the unwinder may hold open.
const DESCRIPTORS: u64 = 128;

/// A named kernel function has as its address this plus its number, which is the same for every boot and host.
const FIRST_KERNEL_FUNCTION: u64 = 1 << 63;

/// A module of [`Stacks`] and an address in it.
pub type Address = (u32, u64);

/// Where a module's names come from, if not from the file at its path.
enum Names {
    Copy(PathBuf),
    OwnVdso,
    /// Its addresses are only offsets in a file that is not at hand.
    None(Unavailable),
}

/// What the unwinder is told of a mapped file. It opens no file whose inode is 0.
#[derive(Clone)]
struct Source {
    path: Vec<u8>,
    inode: u64,
}

/// One boot of a kernel.
struct Boot {
    symbols: Option<KernelSymbols>,
    /// The frames' addresses, by the recorded ones.
    known: HashMap<u64, u64>,
}

pub struct Code<'a> {
    resolver: &'a Resolver,
    pub stacks: Stacks,
    unwinder: Unwinder,
    /// By recorded path and build id.
    sources: HashMap<(String, Vec<u8>), Source>,
    /// By the path of their [`Source`].
    modules: HashMap<Vec<u8>, Module>,
    /// The module of each of the unwinder's binaries.
    of_binaries: HashMap<u32, u32>,
    names: HashMap<Module, Names>,
    kernels: HashMap<Kernel, usize>,
    boots: Vec<Boot>,
    kernel_functions: HashMap<String, u64>,
    kernel_module: u32,
}

impl<'a> Code<'a> {
    pub fn new(resolver: &'a Resolver) -> Self {
        let (sources, modules, of_binaries, names, kernels, boots, kernel_functions) = Default::default();
        let (mut stacks, unwinder) = (Stacks::default(), Unwinder::new(Binaries::new(DESCRIPTORS)));
        let kernel_module = stacks.module(&Module::binary(KERNEL.to_owned(), Vec::new()));
        Self {
            resolver,
            stacks,
            unwinder,
            sources,
            modules,
            of_binaries,
            names,
            kernels,
            boots,
            kernel_functions,
            kernel_module,
        }
    }

    /// Fills in the path and the inode at which the unwinder finds the build that `kernel` had mapped from `path`.
    pub fn mapping(&mut self, mapping: Mapping, path: &str, build_id: &[u8], kernel: &Kernel) -> Mapping {
        let is_anonymous =
            ["//", "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"].iter().any(|it| path.starts_with(it));
        if is_anonymous || !(path.starts_with('/') || path == VDSO) {
            return mapping;
        }
        let key = (path.strip_suffix(" (deleted)").unwrap_or(path).to_owned(), build_id.to_vec());
        let Source { path, inode } = self.sources.get(&key).cloned().unwrap_or_else(|| {
            let source = self.find(&key.0, build_id, kernel);
            self.sources.entry(key).or_insert(source).clone()
        });
        Mapping { path, inode, ..mapping }
    }

    fn find(&mut self, path: &str, build_id: &[u8], kernel: &Kernel) -> Source {
        let mut module = Module::binary(path.to_owned(), build_id.to_vec());
        let is_own = |image: Vec<u8>| match build_id {
            [] => kernel.is_running(),
            id => Binary::of_bytes(image).build_id() == id,
        };
        let (source, names) = if path == VDSO && own_vdso().is_some_and(is_own) {
            (Source { path: path.into(), inode: 0 }, Some(Names::OwnVdso))
        } else {
            match binaries::find(self.resolver, path, build_id) {
                Ok(binaries::Found { binary, is_cached }) => {
                    let (file, inode) =
                        (binary.path(), binary.path().metadata().map_or(0, |file| file.ino()));
                    let source = Source { path: file.as_os_str().as_bytes().to_vec(), inode };
                    (source, is_cached.then(|| Names::Copy(file.to_owned())))
                }
                Err(why) => {
                    // With its build id, a debug file would be asked about offsets as if they were addresses.
                    module.build_id.clear();
                    (Source { path: format!("missing {path}").into(), inode: 0 }, Some(Names::None(why)))
                }
            }
        };
        self.names.extend(names.map(|names| (module.clone(), names)));
        self.modules.entry(source.path.clone()).or_insert(module);
        source
    }

    /// `place` is what the unwinder made of `address`. `process` differs between the processes of all files.
    fn frame(&mut self, space: &AddressSpace, process: u64, place: Place, address: u64) -> Address {
        let Self { stacks, modules, unwinder, .. } = self;
        if place.binary != NO_BINARY {
            let path = &unwinder.binaries.all[place.binary as usize].path;
            let module = || stacks.module(&modules.get(path).cloned().unwrap_or_default());
            return (*self.of_binaries.entry(place.binary).or_insert_with(module), place.address);
        }
        match space.mapping_at(address).map(|mapping| (mapping, modules.get(&mapping.path))) {
            Some((mapping, Some(module))) => {
                (stacks.module(module), mapping.offset.wrapping_add(address - mapping.start))
            }
            Some((_, None)) => (stacks.module(&Module::jit("[JIT]", process)), address),
            None => (stacks.module(&Module::default()), address),
        }
    }

    /// Adds the frames of a call chain. Code without frame pointers leaves other numbers in it, so it ends before the
    /// first caller that is not in any code.
    pub fn add_chain(
        &mut self,
        space: &mut AddressSpace,
        process: u64,
        chain: impl Iterator<Item = u64>,
        frames: &mut Vec<Address>,
    ) {
        let stack = &mut Stack::new(None, 0, &[], 0);
        for (depth, address) in chain.enumerate() {
            let place = self.unwinder.locate(&mut Subject { pid: None, space, stack, now: 0 }, address);
            let Some(place) = place.or((depth == 0).then_some(Place::UNKNOWN)) else { return };
            frames.push(self.frame(space, process, place, address));
        }
    }

    /// Adds the frames that are found in a copy of a stack, and returns whether they reach the thread's start.
    pub fn unwind(
        &mut self,
        space: &mut AddressSpace,
        process: u64,
        registers: Registers,
        copy: &[u8],
        frames: &mut Vec<Address>,
    ) -> bool {
        let stack = &mut Stack::new(None, registers.sp, copy, copy.len());
        let is_whole = self.unwinder.unwind(&mut Subject { pid: None, space, stack, now: 0 }, registers);
        let addresses = self.unwinder.frame_addresses().map(|(instruction, _)| instruction);
        let found: Vec<(Place, u64)> = self.unwinder.places.iter().copied().zip(addresses).collect();
        frames.extend(found.into_iter().map(|(place, address)| self.frame(space, process, place, address)));
        is_whole
    }

    pub fn on_other_machine(&mut self, address: u64) -> Address {
        (self.stacks.module(&Module::binary(OTHER_MACHINE.to_owned(), Vec::new())), address)
    }

    /// The number by which [`Code::in_kernel`] knows this boot. Its symbols are read now.
    pub fn boot(&mut self, kernel: &Kernel) -> usize {
        *self.kernels.entry(kernel.clone()).or_insert_with(|| {
            self.boots.push(Boot {
                symbols: KernelSymbols::find(kernel, self.resolver),
                known: HashMap::default(),
            });
            self.boots.len() - 1
        })
    }

    pub fn in_kernel(&mut self, boot: usize, address: u64) -> Address {
        let Boot { symbols, known } = &mut self.boots[boot];
        let numbered = || {
            let Some(name) = symbols.as_ref().and_then(|symbols| symbols.function_at(address)) else {
                return address;
            };
            let next = FIRST_KERNEL_FUNCTION + self.kernel_functions.len() as u64;
            *self.kernel_functions.entry(name).or_insert(next)
        };
        (self.kernel_module, *known.entry(address).or_insert_with(numbered))
    }

    /// Adds the contexts of all frames to `builder`, and says which code has no names.
    pub fn name(self, builder: &mut Builder, keep_statements: bool) -> Vec<perfloom_call_paths::Place> {
        let Self { resolver, stacks, names, boots, kernel_functions, .. } = self;
        let kernel_functions: HashMap<u64, String> =
            kernel_functions.into_iter().map(|(name, at)| (at, name)).collect();
        let known = |module: &Module, addresses: &[u64]| {
            let in_kernel =
                |address| Chain::from_iter(kernel_functions.get(address).map(|name| Link::function(name, 0)));
            let of_binary =
                |binary: Option<Binary>| Some(resolver.chains(binary?, &module.path, addresses).0);
            let chains = match names.get(module) {
                Some(Names::Copy(path)) => of_binary(Binary::open(path).ok()),
                Some(Names::OwnVdso) => of_binary(own_vdso().map(Binary::of_bytes)),
                None if module.path == KERNEL => Some(addresses.iter().map(in_kernel).collect()),
                None if module.path.starts_with('/') => return None,
                Some(Names::None(_)) | None => None,
            };
            let chains = chains.unwrap_or_else(|| vec![Chain::new(); addresses.len()]);
            Some(KnownNames { chains, is_complete: true, logical_module: None })
        };
        let places = Attribution { resolver, known: &known, rename: |_, _| None, keep_statements }
            .run(&stacks, builder);

        let mut unavailable = BTreeMap::new();
        for module in stacks.modules.iter().filter(|module| module.path != VDSO) {
            if let Some(Names::None(why)) = names.get(module) {
                unavailable.insert(module.path.as_str(), why);
            }
        }
        report_unavailable(resolver, unavailable.into_iter(), builder);
        if boots.iter().any(|boot| boot.symbols.is_none()) {
            let note = "the kernel's code has no names, which takes the ~/.debug of whoever recorded it, or the right to \
                        read /proc/kallsyms on the same kernel; `perfloom table modules` has its total";
            builder.frame.notes.push(note.to_owned());
        }
        places
    }
}
