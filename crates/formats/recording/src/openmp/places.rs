//! The function, file and line of each region and wait.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use perfloom_call_paths::Module;
use perfloom_model::meaning::openmp::{LibraryRole, enclosing_function, is_runtime_function};
use perfloom_model::{OpenMpKind, base_name};
use perfloom_symbols::{Binary, Chain, LinkKind, Resolver, SymbolOptions};

use super::log::{Code, Tally};
use crate::samples::SampleLog;

const UNNAMED_BODY: &str = "(inside a region)";

#[derive(Default)]
pub struct SourcePlace {
    pub function: String,
    pub file: Arc<str>,
    pub line: u32,
}

/// What the addresses of a run's tallies lie in. Each binary is read once, however many ranks ran it.
#[derive(Default)]
pub struct SourcePlaces {
    chains: HashMap<Code, Chain>,
}

/// A function that ends in a jump to the runtime leaves its caller's return address. So a call of one of the
/// binary's own functions stands for that function, with its first line.
fn chains_of(binary: &Binary, module: &Module, addresses: &[u64], options: &SymbolOptions) -> Vec<Chain> {
    let callees = binary.own_callees(addresses);
    let mut all = Vec::from_iter(addresses.iter().chain(callees.iter().flatten()).copied());
    all.sort_unstable();
    all.dedup();
    let (chains, _) = binary.chains(&module.path, &all, options.dwarf_limit.unwrap_or(u64::MAX));
    let chain_at = |address: u64| chains.get(all.binary_search(&address).ok()?);
    let of_callee = |entry: u64| {
        let chain = chain_at(entry)?;
        let function = chain.first().filter(|function| !is_runtime_function(&function.name))?;
        let line = chain.iter().find(|link| link.kind == LinkKind::Line);
        Some(Chain::from_iter([function].into_iter().chain(line).cloned()))
    };
    let chain_of = |(&address, callee): (&u64, Option<u64>)| {
        callee.and_then(of_callee).or_else(|| chain_at(address).cloned()).unwrap_or_default()
    };
    addresses.iter().zip(callees).map(chain_of).collect()
}

/// The addresses that a run's tallies have, with what its samples say of them.
#[derive(Default)]
pub struct WantedPlaces {
    by_module: HashMap<Arc<Module>, HashSet<u64>>,
    /// By the build id of a binary, what the samples have named in it. Ranks mostly name the same addresses.
    sampled: HashMap<Vec<u8>, HashMap<u64, Chain>>,
}

impl WantedPlaces {
    pub fn add_tallies(&mut self, tallies: &[Tally]) {
        for code in tallies.iter().flat_map(|tally| tally.site.iter().chain(&tally.region)) {
            self.by_module.entry(code.module.clone()).or_default().insert(code.address);
        }
    }

    /// It keeps only the names in the binaries of the tallies that have been added.
    pub fn add_names(&mut self, samples: &SampleLog) {
        let is_wanted = |module: &Module| {
            !module.build_id.is_empty() && self.by_module.keys().any(|it| it.build_id == module.build_id)
        };
        let wanted: Vec<bool> = samples.modules.iter().map(is_wanted).collect();
        for named in samples.names.iter().filter(|named| wanted[named.module as usize]) {
            let build_id = samples.modules[named.module as usize].build_id.clone();
            self.sampled.entry(build_id).or_default().insert(named.address, named.chain.clone());
        }
    }

    /// The binaries name the addresses. Where one is gone, the samples may have named them as the job ended.
    pub fn find(self, options: &SymbolOptions) -> SourcePlaces {
        let mut places = SourcePlaces::default();
        for (module, addresses) in self.by_module {
            let mut addresses = Vec::from_iter(addresses);
            addresses.sort_unstable();
            let code = |address| Code { module: module.clone(), address };
            match Resolver::binary(options.locator.candidates(&module.path), &module.build_id, &addresses) {
                Ok(binary) => {
                    let chains = chains_of(&binary, &module, &addresses, options);
                    places.chains.extend(addresses.into_iter().map(code).zip(chains));
                }
                Err(_) => {
                    let sampled = self.sampled.get(&module.build_id);
                    let named = |address| Some((code(address), sampled?.get(&address)?.clone()));
                    places.chains.extend(addresses.into_iter().filter_map(named));
                }
            }
        }
        places
    }
}

impl SourcePlaces {
    /// The innermost function at a call, with the call's line.
    fn of_call(&self, code: &Code) -> Option<SourcePlace> {
        let chain = self.chains.get(code)?;
        let function =
            chain.iter().rfind(|link| matches!(link.kind, LinkKind::Function | LinkKind::Inlined))?;
        let line = chain.last().filter(|link| link.kind == LinkKind::Line).cloned().unwrap_or_default();
        Some(SourcePlace { function: enclosing_function(&function.name), file: line.file, line: line.line })
    }

    /// A body begins on the line of its directive. Without lines, the call that opens it is the likelier to
    /// have a name, since stripping takes that of the body.
    fn of_body(&self, code: &Code) -> Option<SourcePlace> {
        let chain = self.chains.get(code)?;
        let line = chain.iter().find(|link| link.kind == LinkKind::Line && link.line > 0)?;
        let function = enclosing_function(&chain.first()?.name);
        Some(SourcePlace { function, file: line.file.clone(), line: line.line })
    }

    fn of_site(&self, site: &Code) -> SourcePlace {
        self.of_call(site).unwrap_or_else(|| SourcePlace {
            function: format!("{}+{:#x}", base_name(&site.module.path), site.address),
            ..SourcePlace::default()
        })
    }

    pub fn of(&self, tally: &Tally) -> SourcePlace {
        let region = tally.region.as_ref();
        // A body that ends in a jump to the runtime seems to call from the runtime or the agent.
        let is_in_program = |site: &&Code| {
            !matches!(
                LibraryRole::of(base_name(&site.module.path)),
                LibraryRole::Runtime | LibraryRole::Agent
            )
        };
        let Some(site) = tally.site.as_ref().filter(is_in_program) else {
            return region.map(|region| self.of_site(region)).unwrap_or_default();
        };
        let body = region.filter(|&region| tally.kind == OpenMpKind::REGION && region != site);
        let mut place = body.and_then(|body| self.of_body(body)).unwrap_or_else(|| self.of_site(site));
        if let Some(region) = region.filter(|_| place.function.is_empty()) {
            place.function = self.of_site(region).function;
        }
        if place.function.is_empty() {
            place.function = UNNAMED_BODY.to_owned();
        }
        place
    }
}
