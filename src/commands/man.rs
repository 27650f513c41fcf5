use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;

use crate::console;
use crate::staging::write_files;
use crate::usage_error::UsageError;

/// Print a manual page, or install all of them
#[derive(Args)]
#[command(
    after_help = "Examples:\n  perfloom man record | man -l -\n  perfloom man -o ~/.local/share/man/man1"
)]
pub struct Man {
    /// The command whose page is printed [default: perfloom itself]
    #[arg(conflicts_with = "output")]
    command: Option<String>,
    /// Write every page into this directory
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace pages that are there and differ
    #[arg(short, long, requires = "output")]
    force: bool,
}

fn page(command: &clap::Command) -> io::Result<(String, Vec<u8>)> {
    let source = concat!("perfloom ", env!("CARGO_PKG_VERSION"));
    let (page, mut text) = (clap_mangen::Man::new(command.clone()).source(source), Vec::new());
    page.render(&mut text)?;
    Ok((page.get_filename(), text))
}

impl Man {
    pub fn run(self, program: clap::Command) -> anyhow::Result<()> {
        let mut program = program.disable_help_subcommand(true);
        program.build();
        if let Some(directory) = &self.output {
            let pages = [&program].into_iter().chain(program.get_subcommands()).map(page);
            return write_files(directory, &pages.collect::<io::Result<Vec<_>>>()?, self.force);
        }
        let unknown = |name| UsageError(format!("there is no command {name}; `perfloom --help` lists them"));
        let named = self.command.map(|name| program.find_subcommand(&name).ok_or_else(|| unknown(name)));
        let (_, text) = page(named.unwrap_or(Ok(&program))?)?;
        console::to_stdout(|out| out.write_all(&text))
    }
}
