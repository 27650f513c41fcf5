use std::io::Write;

use clap::{ArgGroup, Args};
use perfloom_analysis::Style;
use perfloom_analysis::whatif::{self, Changes, Speedup};
use perfloom_api::Needs;

use super::table::Format;
use crate::console;
use crate::input::Input;

/// Predict how long a run would take with a faster function, equal work, or an ideal network
#[derive(Args)]
#[command(
    group = ArgGroup::new("changes").required(true).multiple(true),
    after_help = "Examples:\n  perfloom whatif run1 --balance --ideal-network\n  \
                  perfloom whatif run1 --speedup solve=2"
)]
pub struct Whatif {
    /// Let this function or task, and what it calls other than MPI, run so many times as fast; may be repeated
    #[arg(long, value_name = "FUNCTION=FACTOR", group = "changes", help_heading = "Changes")]
    speedup: Vec<Speedup>,
    /// Give every rank or worker the same work
    #[arg(long, group = "changes", help_heading = "Changes")]
    balance: bool,
    /// Let data move between ranks in no time
    #[arg(long, group = "changes", help_heading = "Changes")]
    ideal_network: bool,
    /// How to print the predictions
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    input: Input,
}

impl Whatif {
    pub fn run(self) -> anyhow::Result<()> {
        let Input { paths, flags } = &self.input;
        let profile = flags.read(&flags.find(paths)?, Needs::EVERYTHING)?;
        let changes =
            Changes { speedups: self.speedup, balance: self.balance, ideal_network: self.ideal_network };
        let predictions = perfloom_api::predict(&profile, &changes, &paths[0].display().to_string())?;
        if let Format::Text = self.format {
            return console::to_stdout(|out| out.write_all(whatif::text(&predictions).as_bytes()));
        }
        let (rows, style) = (whatif::table(&predictions), Style::from(self.format));
        console::to_stdout_with(style.into(), |out| perfloom_analysis::print(&rows, style, out))
    }
}
