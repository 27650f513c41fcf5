//! What `TRACE`, `PROFILE` and `USE_ROCPD` ask to be made from a finished recording.
//!
//! Ranks do not wait for each other, so each writes files of its own part.

use std::fs::{self, Permissions};
use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use perfloom_recorder::Signals;
use perfloom_recorder::directory::{self, Claimant};
use perfloom_recording_codec::naming;
use perfloom_settings::*;

use super::helper::{self, Outcome};
use super::output::Output;
use crate::console;

#[derive(Clone, Copy)]
enum Product {
    Export { format: &'static str },
    Table { table: &'static str, style: &'static str },
}

/// What each of [`directory::TABLES`] is.
const TABLES: [Product; 4] = [
    Product::Table { table: "names", style: "text" },
    Product::Table { table: "names", style: "json" },
    Product::Table { table: "contexts", style: "text" },
    Product::Table { table: "contexts", style: "json" },
];

/// The helper's warnings are dropped, as the summary gives them once.
fn run(command: &mut Command, inputs: &[PathBuf], signals: &Signals) -> Result<ControlFlow<()>> {
    let said = helper::transcript()?;
    match helper::run(command.arg("--").args(inputs).stderr(said.try_clone()?), signals, None)? {
        Outcome::Ended(status) if status.success() => Ok(ControlFlow::Continue(())),
        Outcome::Ended(status) => {
            bail!(helper::text_of(said).lines().last().map_or(status.to_string(), str::to_owned))
        }
        Outcome::OverBudget | Outcome::Interrupted => Ok(ControlFlow::Break(())),
    }
}

fn make(product: Product, inputs: &[PathBuf], path: &Path, signals: &Signals) -> Result<ControlFlow<()>> {
    let mut command = helper::perfloom(signals);
    match product {
        Product::Export { format } => run(
            command.args(["export", "--format", format, "--output"]).arg(path).stdout(Stdio::null()),
            inputs,
            signals,
        ),
        Product::Table { table, style } => {
            let mut builder = tempfile::Builder::new();
            builder.prefix(".perfloom-").permissions(Permissions::from_mode(0o666));
            let staged = builder.tempfile_in(path.parent().unwrap_or(path))?;
            let flow = run(
                command.args(["table", table, "--format", style]).stdout(staged.reopen()?),
                inputs,
                signals,
            )?;
            if flow.is_continue() {
                staged.persist_noclobber(path)?;
            }
            Ok(flow)
        }
    }
}

/// It breaks off if we get a signal.
pub fn write(settings: &Settings, output: &Output, writer: Claimant, signals: &Signals) -> ControlFlow<()> {
    let mut wanted = Vec::new();
    wanted
        .extend(settings.get(TRACE).then_some((directory::PERFETTO, Product::Export { format: "perfetto" })));
    wanted.extend(settings.get(USE_ROCPD).then_some((directory::ROCPD, Product::Export { format: "rocpd" })));
    wanted.extend(directory::TABLES.into_iter().zip(TABLES).filter(|_| settings.get(PROFILE)));
    if wanted.is_empty() {
        return ControlFlow::Continue(());
    }
    let is_own =
        |path: &PathBuf| naming::owner(path).is_some_and(|it| (it.run, it.rank) == (writer.run, writer.rank));
    let files = fs::read_dir(output.directory()).into_iter().flatten().flatten().map(|file| file.path());
    let mut inputs: Vec<PathBuf> = files.filter(is_own).collect();
    inputs.sort();
    for (name, product) in wanted {
        let mut path = output.stem.clone().into_os_string();
        path.push(if writer.has_siblings { directory::of_rank(name, writer.rank) } else { name.to_owned() });
        match make(product, &inputs, path.as_ref(), signals) {
            Ok(flow) => flow?,
            Err(cause) => {
                let advice = "`perfloom export` and `perfloom table` can still make it from the recording";
                console::warn(&format!("{} was not written ({cause}); {advice}", path.display()));
            }
        }
    }
    ControlFlow::Continue(())
}
