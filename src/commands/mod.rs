//! One file or folder per command.

mod archive;
mod attach;
mod avail;
mod completions;
mod diff;
mod duckdb;
mod dump;
mod export;
mod hpcprof;
mod import;
mod legacy;
mod man;
mod mantid;
mod nvtxw;
mod record;
mod report;
mod scaling;
mod sdk;
mod serve;
mod sql;
mod stacks;
mod statistics;
mod table;
mod trace;
mod view;
mod whatif;

use std::process::ExitCode;

use clap::Subcommand;

pub use avail::with_joined_flag_values;
pub use hpcprof::with_levels_joined;

#[derive(Subcommand)]
pub enum Command {
    Record(record::Record),
    Report(report::Report),
    View(view::View),
    Stacks(stacks::ShowStacks),
    Diff(diff::Diff),
    Scaling(scaling::Scaling),
    Whatif(whatif::Whatif),
    Table(table::Table),
    Sql(sql::Sql),
    Import(import::Import),
    Export(export::Export),
    Serve(serve::Serve),
    Avail(avail::Avail),
    Sdk(sdk::Sdk),
    Statistics(statistics::Statistics),
    Archive(archive::Archive),
    Attach(attach::Attach),
    Legacy(legacy::Legacy),
    Trace(trace::Trace),
    Duckdb(duckdb::Duckdb),
    Nvtxw(nvtxw::Nvtxw),
    Dump(dump::Dump),
    Hpcprof(hpcprof::Hpcprof),
    Mantid(mantid::Mantid),
    Completions(completions::Completions),
    Man(man::Man),
}

impl Command {
    /// `program` describes the whole command line, for the commands that document it.
    pub fn run(self, program: fn() -> clap::Command) -> anyhow::Result<ExitCode> {
        match self {
            Self::Record(command) => return command.run(),
            Self::Report(command) => command.run(),
            Self::Stacks(command) => command.run(),
            Self::View(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Attach(command) => command.run(),
            Self::Archive(command) => command.run(),
            Self::Legacy(command) => command.run(),
            Self::Trace(command) => command.run(),
            Self::Duckdb(command) => command.run(),
            Self::Nvtxw(command) => command.run(),
            Self::Sql(command) => command.run(),
            Self::Table(command) => command.run(),
            Self::Statistics(command) => command.run(),
            Self::Diff(command) => return command.run(),
            Self::Scaling(command) => command.run(),
            Self::Whatif(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Hpcprof(command) => command.run(),
            Self::Dump(command) => command.run(),
            Self::Mantid(command) => command.run(),
            Self::Avail(command) => command.run(),
            Self::Sdk(command) => command.run(),
            Self::Completions(command) => command.run(program()),
            Self::Man(command) => command.run(program()),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}
