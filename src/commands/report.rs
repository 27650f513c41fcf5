use std::io::Write;

use clap::Args;

use crate::console;
use crate::input::{Input, Needs};
use crate::mark_flags::MarkFlags;

/// Say on one page where the time and memory went
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom report prof_*.gz")]
pub struct Report {
    #[command(flatten)]
    marks: MarkFlags,
    #[command(flatten)]
    input: Input,
}

impl Report {
    pub fn run(self) -> anyhow::Result<()> {
        let options = self.marks.apply(self.input.flags.options())?;
        let profile = self.input.load(Needs::EVERYTHING)?;
        let report = perfloom_analysis::report::text(&profile, &options);
        console::to_stdout(|out| out.write_all(report.as_bytes()))
    }
}
