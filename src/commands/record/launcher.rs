//! Whether the command is a launcher's, and what to say if its ranks cannot be reached.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use perfloom_analysis::printable;
use perfloom_launcher::command::{Doubt, LaunchCommand, Reason, Surroundings};

use super::target;
use crate::console;

struct ThisProcess<'a> {
    /// What the config files export.
    exports: &'a [(String, String)],
    program: PathBuf,
}

impl Surroundings for ThisProcess<'_> {
    fn variable(&self, name: &str) -> Option<OsString> {
        let exported = self.exports.iter().find(|(exported, _)| exported == name);
        exported.map(|(_, value)| value.into()).or_else(|| std::env::var_os(name))
    }

    fn locate(&self, program: &OsStr, search_path: Option<&OsStr>) -> Option<PathBuf> {
        target::find_program(program, search_path).ok()
    }

    fn tool(&self) -> &Path {
        &self.program
    }
}

/// `None` if `command` starts no ranks, or starts a `record` for each by itself.
pub fn read<'a>(
    command: &'a [OsString],
    exports: &[(String, String)],
) -> Result<Option<LaunchCommand<'a>>, Doubt> {
    // Without /proc there is no path to give the launcher, and the ranks must search for the program too.
    let program =
        std::env::current_exe().ok().filter(|path| path.is_file()).unwrap_or_else(|| "perfloom".into());
    let launch = LaunchCommand::read(command, &ThisProcess { exports, program })?;
    Ok(launch.filter(|launch| {
        !matches!(launch.application(), [program, first, ..] if Path::new(program).ends_with("perfloom") && first == "record")
    }))
}

/// The part of `command` that output keys such as `%tag%` stand for. Those may name a config file, so this
/// cannot depend on what config files export.
pub fn application(command: &[OsString]) -> &[OsString] {
    read(command, &[]).ok().flatten().map_or(command, |launch| launch.application())
}

/// Says in one line what to type in place of our own command line, which ends with `command`.
pub fn tell_other_order(doubt: &Doubt, command: &[OsString]) {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let own = target::words(&arguments[..arguments.len().saturating_sub(command.len())]);
    let quoted: Vec<String> =
        own.iter().filter(|word| *word != "--").map(|word| console::shell_word(word)).collect();
    let record = format!("perfloom {} --", quoted.join(" "));

    let Doubt { launcher, reason, are_ranks_descendants } = doubt;
    let result = match are_ranks_descendants {
        true => "only this host is recorded, as one job",
        false => "the job runs unrecorded",
    };
    let remedy = match reason {
        Reason::ProgramsInFile(_) => {
            format!("run {launcher} by itself, with `{record}` before each program in that file")
        }
        _ => format!("run: {launcher} OPTIONS {record} PROGRAM"),
    };
    console::warn(&printable(&format!("{reason}, so {result}; to record every rank, {remedy}")));
}
