use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use perfloom_api::outputs;
use perfloom_model::{Detail, store};
use perfloom_serve::server::write_index;
use perfloom_team::Team;

use crate::input::Input;
use crate::ranks::{self, RankFlags};
use crate::staging::Destination;

/// A smaller store is served within a fraction of a second anyway.
const LEAST_INDEXED_BYTES: u64 = 128 << 20;

#[derive(Clone, Copy, ValueEnum)]
enum Indexing {
    /// If the store takes 128 MiB or more
    Auto,
    Always,
    Never,
}

impl Indexing {
    fn applies_to(self, store: &Path) -> bool {
        match self {
            Self::Auto => store::table_bytes(store) >= LEAST_INDEXED_BYTES,
            Self::Always => true,
            Self::Never => false,
        }
    }
}

/// Read profiles once into a store, which every command then opens at once
///
/// Under mpirun, the ranks divide the files among them.
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom import run1 -o run1.loom")]
pub struct Import {
    /// The store to write, a directory
    #[arg(short, long, value_name = "X.loom")]
    output: PathBuf,
    /// Replace an existing store
    #[arg(short, long)]
    force: bool,
    /// When to add the index with which the viewer opens at once; making it takes about as long as a report
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    index: Indexing,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    ranks: RankFlags,
}

impl Import {
    pub fn run(self) -> anyhow::Result<()> {
        self.ranks.run(|team| self.import(team))
    }

    fn import(&self, team: &Team) -> anyhow::Result<()> {
        let Some(inputs) = self.input.flags.find_together(&self.input.paths, team, Detail::Full)? else {
            return Ok(());
        };
        let flags = &self.input.flags;
        let team = inputs.team();
        let destination = team.is_first().then(|| {
            let spared = flags.paths_to_spare(&inputs, &self.output);
            Destination::directory(&self.output, outputs::STORE, self.force, &spared)
        });
        let mut destination = destination.transpose()?;
        let import = perfloom_api::Import::read(&flags.loader(flags.options()), &inputs)?;
        if let Some(destination) = &mut destination {
            destination.will_copy(import.originals());
        }
        ranks::write_together(team, destination, |new| {
            import.write(new)?;
            if team.is_first() && self.index.applies_to(new) { write_index(new) } else { Ok(()) }
        })?;
        if flags.verbose {
            ranks::tell_memory(team);
        }
        Ok(())
    }
}
