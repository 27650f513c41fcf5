//! The function, file and line of each place that calls MPI.

use std::sync::Arc;

use foldhash::HashMap;
use perfloom_call_paths::{Code, Module};
use perfloom_model::base_name;
use perfloom_symbols::{Chain, LinkKind, Resolver, SymbolOptions};

use super::log::MpiLog;
use crate::samples::SampleLog;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct SiteName {
    pub function: Arc<str>,
    pub file: Arc<str>,
    pub line: u32,
}

impl SiteName {
    /// It is that of the innermost function, which may have been inlined.
    fn of(chain: &Chain) -> Option<Self> {
        let function =
            chain.iter().rfind(|link| matches!(link.kind, LinkKind::Function | LinkKind::Inlined))?;
        let line = chain.last().filter(|link| link.kind == LinkKind::Line);
        let (file, line) = line.map(|link| (link.file.clone(), link.line)).unwrap_or_default();
        Some(Self { function: function.name.clone(), file, line })
    }
}

/// Names the sites of one rank after another, and looks into a binary only for what no earlier rank had.
pub struct SiteNamer<'a> {
    options: &'a SymbolOptions,
    looked_up: HashMap<Module, HashMap<u64, Option<SiteName>>>,
}

/// The agent and the sampler may know one binary by different paths.
fn is_same_binary(one: &Module, other: &Module) -> bool {
    one.build_id == other.build_id
        && (!one.build_id.is_empty() || base_name(&one.path) == base_name(&other.path))
}

impl<'a> SiteNamer<'a> {
    pub fn new(options: &'a SymbolOptions) -> Self {
        Self { options, looked_up: HashMap::default() }
    }

    /// The names of the sites of `log`, by their numbers. `samples` are those of its job, whose recorder names the
    /// sites along with its own addresses.
    pub fn name(&mut self, log: &MpiLog, samples: &[&SampleLog]) -> HashMap<u64, SiteName> {
        let mut by_module: HashMap<&Module, Vec<(u64, u64)>> = HashMap::default();
        for (&number, site) in &log.sites {
            by_module.entry(&site.module).or_default().push((number, site.address));
        }
        let mut names = HashMap::default();
        for (module, sites) in by_module {
            if let Code::Interpreted { function, .. } = &module.code {
                let (function, file) = (function.as_str(), module.path.as_str());
                let name =
                    |line: u64| SiteName { function: function.into(), file: file.into(), line: line as u32 };
                names.extend(sites.into_iter().map(|(number, line)| (number, name(line))));
                continue;
            }
            let mut recorded: HashMap<u64, &Chain> = HashMap::default();
            let mut lacks_lines = false;
            for log in samples {
                let is_its = |position: u32| is_same_binary(&log.modules[position as usize], module);
                lacks_lines |= log.without_lines.iter().any(|&position| is_its(position));
                recorded.extend(
                    log.names
                        .iter()
                        .filter(|name| is_its(name.module))
                        .map(|name| (name.address, &name.chain)),
                );
            }
            let wanted = sites.iter().map(|&(_, address)| address);
            let looked_up =
                self.look_up(module, wanted.filter(|address| lacks_lines || !recorded.contains_key(address)));
            for (number, address) in sites {
                let name = looked_up
                    .get(&address)
                    .cloned()
                    .flatten()
                    .or_else(|| SiteName::of(recorded.get(&address)?));
                let function = || format!("{}+{address:#x}", base_name(&module.path)).into();
                let by_address = || {
                    if module.path.is_empty() {
                        SiteName::default()
                    } else {
                        SiteName { function: function(), ..SiteName::default() }
                    }
                };
                names.insert(number, name.unwrap_or_else(by_address));
            }
        }
        names
    }

    fn look_up(
        &mut self,
        module: &Module,
        addresses: impl Iterator<Item = u64>,
    ) -> &HashMap<u64, Option<SiteName>> {
        let known = self.looked_up.entry(module.clone()).or_default();
        let new: Vec<u64> = addresses.filter(|address| !known.contains_key(address)).collect();
        if !new.is_empty() {
            let binary =
                Resolver::binary(self.options.locator.candidates(&module.path), &module.build_id, &new);
            let dwarf_limit = self.options.dwarf_limit.unwrap_or(u64::MAX);
            let chains =
                binary.map(|binary| binary.chains(&module.path, &new, dwarf_limit).0).unwrap_or_default();
            known.extend(
                new.iter().enumerate().map(|(at, &address)| (address, chains.get(at).and_then(SiteName::of))),
            );
        }
        known
    }
}
