use clap::Args;
use perfloom_analysis::warnings;
use perfloom_api::Needs;
use perfloom_model::Detail;
use perfloom_team::Team;

use crate::console;
use crate::input::Input;
use crate::ranks::{self, RankFlags};

/// Print time per span name, in Legion Prof's layout
///
/// Durations are as logged, so this always acts as if --no-align were given. Under mpirun, the ranks
/// divide the files among them.
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom statistics --nodes 0-3 prof_*.gz")]
pub struct Statistics {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    ranks: RankFlags,
}

impl Statistics {
    pub fn run(self) -> anyhow::Result<()> {
        self.ranks.run(|team| self.print(team))
    }

    fn print(&self, team: &Team) -> anyhow::Result<()> {
        let Some(inputs) = self.input.flags.find_together(&self.input.paths, team, Detail::Times)? else {
            return Ok(());
        };
        let (flags, team) = (&self.input.flags, inputs.team());
        let part =
            flags.read(&inputs, Needs { detail: Detail::Times, as_logged: true, ..Needs::EVERYTHING })?;
        warnings::of_missing_spans(&part, team).into_iter().for_each(console::warn);
        let statistics = perfloom_analysis::statistics::Statistics::of(&part, team);
        if flags.verbose {
            ranks::tell_memory(team);
        }
        statistics.map_or(Ok(()), |statistics| console::to_stdout(|out| statistics.write(&part, out)))
    }
}
