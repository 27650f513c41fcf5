use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use perfloom_api::outputs;
use perfloom_model::{Detail, store};
use perfloom_resources::spill;
use perfloom_serve::server::NewIndex;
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
    fn applies_to(self, store_bytes: u64) -> bool {
        match self {
            Self::Auto => store_bytes >= LEAST_INDEXED_BYTES,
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
        let is_indexed = self.index.applies_to(team.combine(import.part().bytes(), u64::saturating_add));
        ranks::write_together(team, destination, |new| match team.size() {
            _ if !is_indexed || !team.is_first() => import.write(new),
            1 => write_beside_index(import, new),
            _ => write_before_index(import, new),
        })?;
        if flags.verbose {
            ranks::tell_memory(team);
        }
        Ok(())
    }
}

/// Writing is mostly the kernel's work and takes about as long as making the index, so the two go side by side.
fn write_beside_index(import: perfloom_api::Import, new: &Path) -> io::Result<()> {
    let (profile, mut index) = (import.part().clone(), Ok(NewIndex::default()));
    rayon::in_place_scope(|scope| {
        scope.spawn(|_| index = NewIndex::of(profile));
        import.write(new)
    })?;
    index?.write(new)
}

/// Of several ranks none holds the whole profile, so the first maps the store that all have written.
fn write_before_index(import: perfloom_api::Import, new: &Path) -> io::Result<()> {
    import.write(new)?;
    // The budget so far was for this rank's share of the input.
    spill::expect_input(store::table_bytes(new));
    NewIndex::of(store::open(new, Detail::Full).map_err(io::Error::other)?)?.write(new)
}
