//! The order of `--help`: everyday commands and flags come first, and those of the tools that perfloom replaces last.

use std::ffi::OsString;
use std::fmt::Write;

use clap::Command;

/// The headings of flags that many commands share.
pub const PART_OF_THE_RUN: &str = "Part of the run";
pub const READING: &str = "Reading";
pub const NAMES_AND_SOURCES: &str = "Names and sources";
pub const OTHER_TOOLS: &str = "For other tools' logs";

/// These follow a command's own flags, in this order.
const SHARED_HEADINGS: [&str; 4] = [PART_OF_THE_RUN, READING, NAMES_AND_SOURCES, OTHER_TOOLS];

/// Every command, under its heading.
const GROUPS: [(&str, &[&str]); 5] = [
    ("Record a job and read the result", &["record", "report", "view", "stacks"]),
    ("Compare runs and predict", &["diff", "scaling", "whatif"]),
    ("Use the data", &["table", "sql", "export", "import", "serve"]),
    ("Set up", &["avail", "sdk", "completions", "man"]),
    (
        "In place of Legion Prof, hpcprof and mantid-profiler",
        &[
            "statistics",
            "archive",
            "attach",
            "legacy",
            "trace",
            "duckdb",
            "nvtxw",
            "dump",
            "hpcprof",
            "mantid",
        ],
    ),
];

/// clap shows headings in the order of their first flags, and a flag that is changed goes to the end.
pub fn with_shared_flags_last(command: Command) -> Command {
    let mut shared = Vec::new();
    for heading in SHARED_HEADINGS {
        let flags = command
            .get_arguments()
            .filter(|it| !it.is_positional() && it.get_help_heading() == Some(heading));
        shared.extend(flags.map(|flag| flag.get_id().clone()));
    }
    shared.into_iter().fold(command, |command, id| command.mut_arg(id, |flag| flag))
}

/// Whether these arguments, which follow the program's name, lead to the list of commands.
pub fn lists_commands(arguments: &[OsString]) -> bool {
    match arguments {
        [] => true,
        [only] if only == "help" => true,
        [first, ..] => first == "-h" || first == "--help",
    }
}

/// clap has one heading for all commands, so each group is laid out as a program of its own, and put in the template.
pub fn with_commands_grouped(program: Command) -> Command {
    let header = *program.get_styles().get_header();
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n\n".to_owned();
    // Writing to a string cannot fail.
    for (heading, names) in GROUPS {
        let members = names.iter().filter_map(|name| program.find_subcommand(name));
        let members = members.enumerate().map(|(position, command)| command.clone().display_order(position));
        let mut group = Command::new("group")
            .subcommands(members)
            .disable_help_subcommand(true)
            .help_template("{subcommands}");
        let _ = writeln!(template, "{header}{heading}:{header:#}\n{}", group.render_help().ansi());
    }
    let _ = write!(template, "{header}Options:{header:#}\n{{options}}{{after-help}}");
    program.help_template(template)
}
