//! The report and the page that `record` ends with. They are made inside the job's allocation, so only if
//! that is cheap.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use perfloom_recorder::{Signals, directory};

use super::helper::{self, Budget, Outcome};
use crate::console;

/// With the program's own code and the recorder beside it, this keeps within 256 MiB.
const BUDGET: Budget =
    Budget { data_bytes: 200 << 20, cpu_time: Duration::from_secs(4), wall_time: Duration::from_secs(15) };

/// No larger recording fits that budget, so none is tried.
const MOST_BYTES: u64 = 32 << 20;

/// Each has a stack, which counts against the budget.
const THREADS: &str = "2";

/// Prints what the report got to say, and returns whether it got to its end.
fn print_report(directory: &Path, signals: &Signals) -> io::Result<bool> {
    let said = helper::transcript()?;
    let mut report = helper::perfloom(signals);
    report
        .args(["report", "--jobs", THREADS, "--print", "--output"])
        .arg(Path::new(".").join(directory).join(directory::PAGE));
    // No server is waited for while the job holds its allocation.
    report.env_remove("DEBUGINFOD_URLS");
    report.arg("--").arg(directory).stdout(said.try_clone()?).stderr(said.try_clone()?);
    let outcome = helper::run(&mut report, signals, Some(BUDGET))?;
    // An error of the helper's would speak of limits that we set. The command that we name shows any other.
    let text = helper::text_of(said);
    for line in text.split_inclusive('\n').filter(|line| !line.starts_with("perfloom: error: ")) {
        io::stderr().write_all(line.as_bytes())?;
    }
    Ok(matches!(outcome, Outcome::Ended(status) if status.success()))
}

/// Prints the report and writes the page, if that is cheap. Returns whether it did.
fn try_summary(directory: &Path, signals: &Signals) -> bool {
    let files = fs::read_dir(directory).into_iter().flatten().flatten();
    let bytes: u64 = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    (1..=MOST_BYTES).contains(&bytes) && print_report(directory, signals).unwrap_or(false)
}

/// Ends with the report if it `may_report` and that is cheap, and with the command that makes it.
pub fn conclude(directory: &Path, may_report: bool, signals: &Signals) {
    let has_reported = may_report && try_summary(directory, signals);
    name_the_command(if has_reported { "to see this again" } else { "to see the result" }, directory);
}

/// `when` says when to run it.
pub fn name_the_command(when: &str, directory: &Path) {
    console::note(&format!(
        "{when}, run: perfloom report {}",
        console::shell_word(&directory.to_string_lossy())
    ));
}
