//! The command line. It only wires readers, analyses and writers together.

mod commands;
mod console;
mod html_page;
mod huge_pages;
mod input;
mod mark_flags;
mod ranks;
mod server_flags;
mod setting_flags;
mod sharing_flags;
mod sql_tables;
mod staging;
#[cfg(test)]
mod surface;
mod symbol_flags;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use clap::Parser;
use perfloom_record::witness;

use commands::Command;

/// Tells you where a job's time and memory went, and what to do about it.
#[derive(Parser)]
#[command(
    version,
    propagate_version = true,
    after_help = "Examples:\n  perfloom record -- ./app\n  perfloom report prof_*.gz"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// A mistake in the arguments that the parser cannot see. It exits as the parser's own do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct UsageError(String);

/// The commands that run when we are called through a link of another tool's name. A link named
/// `legion_prof` needs no entry, as that tool's commands are among ours.
const LINKS: [(&str, &str); 3] =
    [("hpcprof", "hpcprof"), ("hpcprof-mpi", "hpcprof"), ("mantidprofiler", "mantid")];

fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.first().is_some_and(|name| name == witness::NAME) {
        witness::serve();
        return ExitCode::SUCCESS;
    }
    let called_as = arguments.first().and_then(|path| std::path::Path::new(path).file_name());
    if let Some((_, command)) = LINKS.iter().find(|(link, _)| called_as.is_some_and(|name| name == *link)) {
        arguments.splice(..1, ["perfloom".into(), command.into()]);
    }
    match Cli::parse_from(commands::with_levels_joined(commands::with_joined_flag_values(arguments)))
        .command
        .run()
    {
        Ok(code) => code,
        // The reader of our output has had enough, as `head` does.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            console::say("error", &perfloom_analysis::printable(&format!("{error:#}")));
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        }
    }
}
