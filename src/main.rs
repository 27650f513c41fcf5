//! The command line. It only wires readers, analyses and writers together.

mod allocator;
mod commands;
mod console;
mod early_exit;
mod escaping;
mod following;
mod help;
mod html_page;
mod input;
mod mark_flags;
mod ranks;
mod server_flags;
mod setting_flags;
mod sharing_flags;
mod staging;
mod symbol_flags;
mod time_flags;
mod usage_error;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use perfloom_recorder::{Job, gpus, last_resort, witness};

use commands::Command;
use usage_error::UsageError;

/// Tells you where a job's time and memory went, and what to do about it.
#[derive(Parser)]
#[command(
    version,
    propagate_version = true,
    after_help = "Examples:\n  perfloom record -o run1 -- ./app\n  perfloom report run1\n  perfloom view run1\n\n\
                  `perfloom COMMAND --help` has the flags and examples of one command."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The commands that run when we are called through a link of another tool's name. A link named
/// `legion_prof` needs no entry, as that tool's commands are among ours.
const LINKS: [(&str, &str); 3] =
    [("hpcprof", "hpcprof"), ("hpcprof-mpi", "hpcprof"), ("mantidprofiler", "mantid")];

fn program() -> clap::Command {
    Cli::command().mut_subcommands(help::with_shared_flags_last)
}

/// Exits if the arguments are wrong, or ask for help.
fn parse(arguments: Vec<OsString>) -> Command {
    let lists_commands = help::lists_commands(arguments.get(1..).unwrap_or_default());
    let parser = if lists_commands { help::with_commands_grouped(program()) } else { program() };
    let parsed = Cli::from_arg_matches_mut(&mut parser.get_matches_from(arguments));
    parsed.unwrap_or_else(|error| error.format(&mut program()).exit()).command
}

fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.first().is_some_and(|name| name == witness::NAME) {
        witness::serve();
        return ExitCode::SUCCESS;
    }
    if let [name, root] = arguments.as_slice()
        && name == gpus::NAME
    {
        return gpus::serve(root.as_ref()).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if let [name, job] = arguments.as_slice()
        && name == last_resort::WAITER
        && let Some(job) = job.to_str().and_then(|pid| pid.parse().ok())
    {
        Job::only_wait_for(job);
    }
    if arguments.first().is_some_and(|name| name.as_encoded_bytes() == early_exit::CLEANER_NAME.to_bytes()) {
        return early_exit::run_cleaner(&arguments[1..]);
    }
    let called_as = arguments.first().and_then(|path| std::path::Path::new(path).file_name());
    if let Some((_, command)) = LINKS.iter().find(|(link, _)| called_as.is_some_and(|name| name == *link)) {
        arguments.splice(..1, ["perfloom".into(), command.into()]);
    }
    match parse(commands::with_levels_joined(commands::with_joined_flag_values(arguments))).run(program) {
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
            console::error(&format!("{error:#}"));
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        }
    }
}
