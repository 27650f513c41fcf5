//! Choosing the structure file or the binary that answers for a module.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use perfloom_model::base_name;
use rayon::prelude::*;

use crate::{Binary, Chain, DwarfLoss, Locator, Structure};

/// What the user said about names and lines.
#[derive(Clone, Debug, Default)]
pub struct SymbolOptions {
    /// They take priority over those that come with the input.
    pub structure_files: Vec<PathBuf>,
    pub locator: Locator,
    /// Skip the structure files that come with the input.
    pub ignore_own_structures: bool,
    /// Skip the DWARF of binaries that have this many bytes.
    pub dwarf_limit: Option<u64>,
}

/// Why a module has no binary.
#[derive(Debug)]
pub enum Unavailable {
    Missing,
    /// This file has its name, and is another build or no binary at all.
    Different(PathBuf),
}

pub struct Resolver {
    pub locator: Locator,
    pub dwarf_limit: u64,
    /// A function without a link name is not qualified, as in HPCToolkit, unless it would merge with another.
    pub prefers_bare_names: bool,
    /// Each with the file that the user named, if they did.
    structures: Vec<(Structure, Option<PathBuf>)>,
    /// The structure files that could not be read to their end, and why.
    pub faults: Vec<(PathBuf, String)>,
}

fn read_structures(path: &Path) -> (Vec<Structure>, Result<(), String>) {
    match File::open(path).map(|file| Structure::read(BufReader::with_capacity(1 << 16, file))) {
        Ok((modules, Ok(()))) if modules.is_empty() => (modules, Err("it describes no code".to_owned())),
        Ok(read) => read,
        Err(cause) => (Vec::new(), Err(cause.to_string())),
    }
}

impl Resolver {
    /// `homes` are the directories of the input. Their `structs/` are read too.
    pub fn new(options: &SymbolOptions, homes: &[PathBuf]) -> Self {
        let listed = homes
            .iter()
            .filter(|_| !options.ignore_own_structures)
            .flat_map(|home| home.join("structs").read_dir());
        let mut own: Vec<PathBuf> = listed.flatten().flatten().map(|entry| entry.path()).collect();
        own.retain(|path| path.extension().is_some_and(|ending| ending == "hpcstruct") && path.is_file());
        own.sort();
        let paths: Vec<&PathBuf> = options.structure_files.iter().chain(&own).collect();
        let read: Vec<_> = paths.par_iter().map(|path| read_structures(path)).collect();
        let (mut structures, mut faults) = (Vec::new(), Vec::new());
        for (at, (path, (modules, outcome))) in paths.into_iter().zip(read).enumerate() {
            let named = (at < options.structure_files.len()).then(|| path.clone());
            structures.extend(modules.into_iter().map(|module| (module, named.clone())));
            faults.extend(outcome.err().map(|fault| (path.clone(), fault)));
        }
        let dwarf_limit = options.dwarf_limit.unwrap_or(u64::MAX);
        Self {
            locator: options.locator.with_homes(homes),
            dwarf_limit,
            prefers_bare_names: false,
            structures,
            faults,
        }
    }

    /// [`Binary::chains`], by what the user and the input's format ask for.
    pub fn chains(&self, binary: Binary, module: &str, addresses: &[u64]) -> (Vec<Chain>, Option<DwarfLoss>) {
        let binary =
            Binary { prefers_bare_names: self.prefers_bare_names, ..binary.with_locator(&self.locator) };
        binary.chains(module, addresses, self.dwarf_limit)
    }

    fn describes(&self, structure: &Structure, module: &str) -> bool {
        let spellings = |path| self.locator.rewritten(path).chain([PathBuf::from(path)]);
        // A relative path counts from the measurements, which may have moved since.
        let ends_alike =
            |long: &str, short: &str| !short.starts_with('/') && Path::new(long).ends_with(short);
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        structure.module == module
            || (!structure.module.is_empty() && !module.is_empty())
                && (ends_alike(module, &structure.module)
                    || ends_alike(&structure.module, module)
                    || spellings(module)
                        .map(absolute)
                        .any(|ours| spellings(&structure.module).map(absolute).any(|theirs| ours == theirs)))
    }

    pub fn structure(&self, module: &str) -> Option<&Structure> {
        self.structures
            .iter()
            .map(|(structure, _)| structure)
            .find(|structure| self.describes(structure, module))
    }

    /// For each structure file that the user named in vain, a sentence that says so.
    pub fn unused_structures(&self, modules: &[&str]) -> Vec<String> {
        let named =
            || self.structures.iter().filter_map(|(structure, path)| Some((structure, path.as_ref()?)));
        let is_used = |file: &PathBuf| {
            named().any(|(structure, path)| {
                path == file && modules.iter().any(|module| self.describes(structure, module))
            })
        };
        let unused =
            named().filter(|(_, path)| !is_used(path)).map(|(Structure { module: theirs, .. }, path)| {
                let advice = match modules.iter().find(|module| base_name(module) == base_name(theirs)) {
                    Some(ours) => format!("if that is {ours}, add -R '{ours}={theirs}'"),
                    None => "it has no effect".to_owned(),
                };
                format!(
                    "{} describes {theirs}, in which the input has no unnamed code; {advice}",
                    path.display()
                )
            });
        unused.collect()
    }

    /// The first of `candidates` that is the binary that was measured: by its build id if one was
    /// recorded, or else by having calls where `call_sites` saw them.
    pub fn binary(
        candidates: Vec<PathBuf>,
        build_id: &[u8],
        call_sites: &[u64],
    ) -> Result<Binary, Unavailable> {
        let mut why = Unavailable::Missing;
        for binary in candidates
            .iter()
            .filter_map(|path| Binary::open(path).inspect_err(perfloom_resources::memory::check).ok())
        {
            match build_id {
                [] if binary.has_calls_at(call_sites) => return Ok(binary),
                [_, ..] if binary.build_id() == build_id => return Ok(binary),
                _ => why = Unavailable::Different(binary.path),
            }
        }
        Err(why)
    }
}
