use std::path::PathBuf;

use clap::Args;
use perfloom_api::Needs;
use perfloom_legion_prof::trace;
use perfloom_model::Detail;

use crate::console;
use crate::input::Input;
use crate::staging::Destination;

/// Write Legion Prof's Chrome trace: when each task or span ran, waited and was ready
///
/// `export --format chrome` also has copies, GPU kernels, counters and flows.
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom trace prof_*.gz -o trace.json")]
pub struct Trace {
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "legion_prof")]
    output: PathBuf,
    /// Replace an existing file
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    input: Input,
}

impl Trace {
    pub fn run(self) -> anyhow::Result<()> {
        let Input { paths, flags } = &self.input;
        let inputs = flags.find(paths)?;
        let spared = flags.paths_to_spare(&inputs, &self.output);
        let destination = Destination::file(&self.output, self.force, &spared)?;
        let profile =
            flags.read(&inputs, Needs { detail: Detail::Times, as_logged: false, ..Needs::EVERYTHING })?;
        destination.write_file(|out| {
            if trace::write(&profile, out)? == 0 {
                console::warn(
                    "the trace is empty, as no thread or processor has spans; try `perfloom export`",
                );
            }
            Ok(())
        })
    }
}
