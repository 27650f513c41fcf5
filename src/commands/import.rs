use std::path::PathBuf;

use clap::Args;
use perfloom_api::outputs;
use perfloom_model::Detail;
use perfloom_team::Team;

use crate::input::Input;
use crate::ranks::{self, RankFlags};
use crate::staging::Destination;

/// Read profiles once into a store, which every command then opens at once
///
/// Under mpirun, a build with the feature `mpi` divides the files among the ranks.
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom import prof_*.gz -o run.loom")]
pub struct Import {
    /// The store to write, a directory
    #[arg(short, long, value_name = "X.loom")]
    output: PathBuf,
    /// Replace an existing store
    #[arg(short, long)]
    force: bool,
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
        let Some(inputs) = self.input.find_together(team, Detail::Full)? else { return Ok(()) };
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
        ranks::write_together(team, destination, |new| import.write(new))?;
        if flags.verbose {
            ranks::tell_memory(team);
        }
        Ok(())
    }
}
