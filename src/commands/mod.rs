//! One file per command.

mod dump;
mod import;
mod report;
mod statistics;
mod table;

use std::process::ExitCode;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    Report(report::Report),
    Table(table::Table),
    Statistics(statistics::Statistics),
    Import(import::Import),
    Dump(dump::Dump),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Report(command) => command.run(),
            Self::Table(command) => command.run(),
            Self::Statistics(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Dump(command) => command.run(),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}
