//! The flags that say where names, lines and source files are found.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use perfloom_analysis::printable;
use perfloom_symbols::{Locator, Replacement, SymbolOptions};

use crate::console;

/// A bare number counts KiB, as in hpcprof.
fn size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["K", "M", "G", "T"]
        .iter()
        .position(|known| known.eq_ignore_ascii_case(unit))
        .or(unit.is_empty().then_some(0));
    match number.parse::<f64>().ok().filter(|number| *number >= 0.0).zip(power) {
        Some((number, power)) => Ok((number * 1024f64.powi(power as i32 + 1)) as u64),
        None if text == "unlimited" => Ok(u64::MAX),
        None => Err("give a number with K, M, G or T, or the word unlimited".to_owned()),
    }
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = crate::help::NAMES_AND_SOURCES)]
pub struct SymbolFlags {
    /// Take functions, inlined calls, loops and lines from this hpcstruct file
    #[arg(short = 'S', long = "structure", value_name = "FILE")]
    structures: Vec<PathBuf>,
    /// Look for sources and binaries in this directory, or with DIR/+ in all below it
    #[arg(short = 'I', long = "include", value_name = "DIR")]
    includes: Vec<PathBuf>,
    /// Look for what was recorded below OLD below NEW; write \= for a = in OLD
    #[arg(short = 'R', long = "replace-path", alias = "replace-prefix", value_name = "OLD=NEW")]
    replacements: Vec<Replacement>,
    /// Open no binary or source outside the input's own directories
    #[arg(long)]
    foreign: bool,
    /// Skip the structure files in the measurements' structs/
    #[arg(long, hide_short_help = true)]
    ignore_structs: bool,
    /// Read only symbols, and no lines, from binaries this large [default: unlimited; for hpcprof 100M]
    #[arg(long, value_name = "SIZE", value_parser = size, hide_short_help = true)]
    dwarf_max_size: Option<u64>,
}

impl SymbolFlags {
    /// The flags that were given.
    pub fn given(&self) -> impl Iterator<Item = &'static str> + use<> {
        let flags = [
            ("-S", !self.structures.is_empty()),
            ("-I", !self.includes.is_empty()),
            ("-R", !self.replacements.is_empty()),
            ("--foreign", self.foreign),
            ("--ignore-structs", self.ignore_structs),
            ("--dwarf-max-size", self.dwarf_max_size.is_some()),
        ];
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag))
    }

    pub fn structure_files(&self) -> &[PathBuf] {
        &self.structures
    }

    /// Fails if a structure file cannot be opened, and warns of directories that are not there.
    pub fn check(&self) -> Result<()> {
        for path in &self.structures {
            let readable =
                std::fs::File::open(path).and_then(|mut file| std::io::Read::read(&mut file, &mut [0]));
            readable.with_context(|| {
                format!("{}: cannot read this structure file; check the path after -S", path.display())
            })?;
        }
        for (directory, _) in self.includes.iter().map(|include| Locator::included_directory(include)) {
            if !directory.is_dir() {
                console::warn(&printable(&format!(
                    "{}: -I names no directory, so it is ignored",
                    directory.display()
                )));
            }
        }
        Ok(())
    }

    pub fn options(&self) -> SymbolOptions {
        SymbolOptions {
            structure_files: self.structures.clone(),
            locator: Locator::new(self.replacements.clone(), self.includes.clone(), self.foreign),
            ignore_own_structures: self.ignore_structs,
            dwarf_limit: self.dwarf_max_size,
        }
    }
}
