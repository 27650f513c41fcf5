use std::path::PathBuf;

use clap::Args;
use perfloom_model::{Detail, Selection, Team, store};

use crate::input::{Input, Needs};
use crate::ranks::{self, RankFlags};
use crate::staging::{Destination, refuse_to_replace_input};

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
        let (flags, team) = (&self.input.flags, inputs.team());
        let destination = team.is_first().then(|| {
            refuse_to_replace_input(&inputs, &self.output)?;
            Destination::directory(&self.output, self.force, "a store", store::is_store)
        });
        let destination = destination.transpose()?;
        let part = flags.read(&inputs, Needs::EVERYTHING)?;
        // `dump` shows raw records, which the model does not hold. So a whole run keeps its logs.
        let is_whole = Selection { unaligned: false, ..flags.selection() } == Selection::default();
        let logs = inputs.legion_logs()?.filter(|_| is_whole).unwrap_or_default();
        ranks::write_together(team, destination, |new| store::write_together(team, &part, &logs, new))?;
        if flags.verbose {
            ranks::tell_memory(team);
        }
        Ok(())
    }
}
