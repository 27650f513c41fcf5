//! What is made from a finished recording: the summary, and what `TRACE`, `PROFILE` and `USE_ROCPD` ask for.
//!
//! Each is made by a process of its own, so that no fault there can change the exit status. Ranks do
//! not wait for each other, so each writes files of its own part.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use perfloom_analysis::printable;
use perfloom_record::directory;
use perfloom_recording::naming;
use perfloom_settings::*;

use super::output::Output;
use crate::console;

/// Above this size the summary is left to `report`, so that the job's slot is not held for it.
const SUMMARY_LIMIT_BYTES: u64 = 256 << 20;

/// The arguments for each of [`directory::TABLES`].
const TABLE_ARGUMENTS: [(&str, &str); 4] =
    [("names", "text"), ("names", "json"), ("contexts", "text"), ("contexts", "json")];

fn perfloom() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("perfloom").stdin(Stdio::null());
    command
}

/// Its warnings are dropped, as the summary gives them once.
fn run(command: &mut Command, inputs: &[PathBuf]) -> Result<()> {
    let outcome = command.arg("--").args(inputs).output()?;
    let said = String::from_utf8_lossy(&outcome.stderr);
    ensure!(
        outcome.status.success(),
        "{}",
        said.lines().last().map_or(outcome.status.to_string(), str::to_owned)
    );
    Ok(())
}

fn write_table((table, style): (&str, &str), inputs: &[PathBuf], path: &Path) -> Result<()> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".perfloom-").permissions(Permissions::from_mode(0o666));
    let staged = builder.tempfile_in(path.parent().unwrap_or(path))?;
    run(perfloom().args(["table", table, "--format", style]).stdout(staged.reopen()?), inputs)?;
    staged.persist_noclobber(path)?;
    Ok(())
}

pub fn write(settings: &Settings, output: &Output, owner: (u64, u32), has_siblings: bool) {
    if ![TRACE, PROFILE, USE_ROCPD].into_iter().any(|setting| settings.get(setting)) {
        return;
    }
    let files = fs::read_dir(&output.directory).into_iter().flatten().flatten().map(|file| file.path());
    let mut inputs: Vec<PathBuf> = files.filter(|path| naming::owner(path) == Some(owner)).collect();
    inputs.sort();
    let make = |name: &str, write: &dyn Fn(&Path) -> Result<()>| {
        let mut path = output.stem.clone().into_os_string();
        path.push(if has_siblings { directory::of_rank(name, owner.1) } else { name.to_owned() });
        if let Err(cause) = write(path.as_ref()) {
            let advice = "`perfloom export` and `perfloom table` can still make it from the recording";
            console::warn(&printable(&format!("{} was not written ({cause}); {advice}", path.display())));
        }
    };
    for (setting, name, format) in
        [(TRACE, directory::PERFETTO, "perfetto"), (USE_ROCPD, directory::ROCPD, "rocpd")]
    {
        if settings.get(setting) {
            make(name, &|path| {
                run(perfloom().args(["export", "--format", format, "--output"]).arg(path), &inputs)
            });
        }
    }
    for (name, arguments) in
        directory::TABLES.into_iter().zip(TABLE_ARGUMENTS).filter(|_| settings.get(PROFILE))
    {
        make(name, &|path| write_table(arguments, &inputs, path));
    }
}

/// Prints the report and writes the page, or else says how to.
pub fn summarise(directory: &Path, has_siblings: bool) {
    let files = fs::read_dir(directory).into_iter().flatten().flatten();
    let bytes = || files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum::<u64>();
    let is_summarised = !has_siblings && (1..=SUMMARY_LIMIT_BYTES).contains(&bytes()) && {
        let mut report = perfloom();
        report
            .args(["report", "--print", "--force", "--output"])
            .arg(Path::new(".").join(directory).join(directory::PAGE))
            .arg("--")
            .arg(directory)
            .stdout(io::stderr());
        report.status().is_ok_and(|status| status.success())
    };
    let when = match (has_siblings, is_summarised) {
        (true, _) => "when all ranks have ended, run",
        (_, true) => "to see this again, run",
        _ => "to see the result, run",
    };
    console::note(&printable(&format!(
        "{when}: perfloom report {}",
        console::shell_word(&directory.to_string_lossy())
    )));
}
