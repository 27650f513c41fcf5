use clap::Args;
use perfloom_model::Detail;

use crate::console;
use crate::input::{Input, Needs};

/// Print time per span name, in Legion Prof's layout
///
/// Durations are as logged, so this always acts as if --no-align were given.
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom statistics --nodes 0-3 prof_*.gz")]
pub struct Statistics {
    #[command(flatten)]
    input: Input,
}

impl Statistics {
    pub fn run(self) -> anyhow::Result<()> {
        let profile = self.input.load(Needs { detail: Detail::Times, as_logged: true })?;
        console::to_stdout(|out| perfloom_analysis::statistics::write(&profile, out))
    }
}
