use std::path::PathBuf;

use clap::Args;
use perfloom_model::{Selection, store};

use crate::input::{Input, Needs};
use crate::staging::{Destination, refuse_to_replace_input};

/// Read profiles once into a store, which every command then opens at once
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
}

impl Import {
    pub fn run(self) -> anyhow::Result<()> {
        let Input { paths, flags } = &self.input;
        let inputs = flags.find(paths)?;
        refuse_to_replace_input(&inputs, &self.output)?;
        let destination = Destination::directory(&self.output, self.force, "a store", store::is_store)?;
        let profile = flags.read(&inputs, Needs::EVERYTHING)?;
        // `dump` shows raw records, which the model does not hold. So a whole run keeps its logs.
        let is_whole = Selection { unaligned: false, ..flags.selection() } == Selection::default();
        let logs = inputs.legion_logs()?.filter(|_| is_whole).unwrap_or_default();
        destination.write_directory(|directory| store::write(&profile, &logs, directory))
    }
}
