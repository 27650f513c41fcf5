use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use perfloom_analysis::printable;
use perfloom_api::Needs;
use perfloom_legion_prof::nvtxw::{self, Backend, Merge};
use perfloom_recorder::directory::numbered;

use crate::console;
use crate::input::Input;
use crate::staging::Destination;

const ENDING: &str = "nsys-rep";

/// Write a report for NVIDIA Nsight Systems, through its NVTXW back end
///
/// It prints the report's name.
#[derive(Args)]
#[command(
    after_help = "Example:\n  perfloom nvtxw prof_*.gz --backend /opt/nsight-systems/host-linux-x64 --output run.nsys-rep"
)]
pub struct Nvtxw {
    /// libNvtxwBackend.so or its directory [default: NVTXW3_LIBRARY, or else the library search path]
    #[arg(long, value_name = "PATH")]
    backend: Option<PathBuf>,
    /// The report to write; if it exists, NAME.1.nsys-rep, NAME.2.nsys-rep and so on are tried
    #[arg(short, long, value_name = "NAME.nsys-rep")]
    output: PathBuf,
    /// Replace that report instead
    #[arg(short, long)]
    force: bool,
    /// A report of the same run, whose contents the new one gets too
    #[arg(long, value_name = "REPORT")]
    merge: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
}

fn with_ending(stem: &Path) -> PathBuf {
    let mut name = stem.as_os_str().to_owned();
    name.push(format!(".{ENDING}"));
    name.into()
}

fn merge_with(report: &Path, output: &Path) -> Result<Merge> {
    let shown = report.display();
    let path = File::open(report).and_then(|_| report.canonicalize());
    let path =
        path.with_context(|| format!("{shown}: cannot read this report; check the path after --merge"))?;
    ensure!(path.is_file(), "{shown}: this is not a file; name a report after --merge");
    ensure!(
        !output.canonicalize().is_ok_and(|output| output == path),
        "{shown}: this is the report to merge with; choose another name for the output"
    );
    Merge::with(&path).with_context(|| {
        format!("{shown}: NVTXW takes no path with a | or a line break in it, or a space at its end; move the report")
    })
}

impl Nvtxw {
    pub fn run(self) -> Result<()> {
        let Input { paths, flags } = &self.input;
        let has_ending = self.output.extension().is_some_and(|ending| ending == ENDING);
        let stem = if has_ending { self.output.with_extension("") } else { self.output.clone() };
        let is_free = |stem: &PathBuf| self.force || with_ending(stem).symlink_metadata().is_err();
        let stem = numbered(&stem).find(is_free).context("no name is free")?;
        let output = with_ending(&stem);

        let merge = self.merge.as_deref().map(|report| merge_with(report, &output)).transpose()?;
        let inputs = flags.find(paths)?;
        let spared = flags.paths_to_spare(&inputs, &output);
        let backend = Backend::find(self.backend.as_deref()).map_err(|cause| {
            anyhow!("cannot load an NVTXW back end: {cause}; give --backend the host-linux-x64 directory of Nsight Systems")
        })?;
        let destination = Destination::file(&output, self.force, &spared)?;
        let profile = flags.read(&inputs, Needs::EVERYTHING)?;
        if profile.spans.is_empty() {
            console::warn("the report gets no ranges, as this input has no spans");
        } else if merge.is_some() && profile.epoch_ns().is_none() {
            console::warn("this input has no wall-clock time, so it will not line up with the merged report");
        }
        destination.put(|new| {
            // The session is named as the report is, in case the name is shown.
            let stem = new.with_file_name(stem.file_name().unwrap_or(ENDING.as_ref()));
            nvtxw::write(&profile, backend, &stem, merge.as_ref())?;
            fs::rename(with_ending(&stem), new)
                .map_err(|cause| io::Error::other(format!("the back end left no report: {cause}")))
        })?;
        console::to_stdout(|out| writeln!(out, "{}", printable(&output.to_string_lossy())))
    }
}
