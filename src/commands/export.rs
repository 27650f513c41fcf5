use std::path::PathBuf;

use anyhow::ensure;
use clap::{Args, ValueEnum};
use perfloom_formats::sprof;

use crate::input::{Input, Needs};
use crate::staging::{Destination, refuse_to_replace_input};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// The stamps and marks, as Opticks' SProf.txt
    Sprof,
}

/// Write a profile in another tool's format
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom export perfloom-app-output --format sprof -o SProf.txt")]
pub struct Export {
    /// The format to write
    #[arg(long)]
    format: Format,
    /// The file to write
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Replace an existing file
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    input: Input,
}

impl Export {
    pub fn run(self) -> anyhow::Result<()> {
        let Input { paths, flags } = &self.input;
        let inputs = flags.find(paths)?;
        refuse_to_replace_input(&inputs, &self.output)?;
        let destination = Destination::file(&self.output, self.force)?;
        let profile = flags.read(&inputs, Needs::EVERYTHING)?;
        match self.format {
            Format::Sprof => {
                let advice = "SProf's format holds only those, so add perfloom_stamp calls to the program";
                ensure!(
                    !profile.marks.is_empty(),
                    "{}: there are no stamps or marks; {advice}",
                    paths[0].display()
                );
                destination.write_file(|out| sprof::write(&profile, out))
            }
        }
    }
}
