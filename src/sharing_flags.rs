//! The directory that `archive` and `legacy` write, with the viewer's page in it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use perfloom_analysis::printable;
use perfloom_api::{Inputs, Needs};
use perfloom_legion_prof::outputs::INDEX_PAGE;
use perfloom_model::Profile;
use perfloom_output::DirectoryKind;
use perfloom_recorder::directory;
use perfloom_serve::{Look, Viewer, page};

use crate::console;
use crate::html_page::tell_omissions;
use crate::input::Input;
use crate::staging::Destination;

/// The flags of the commands that write a directory for sharing.
#[derive(Args)]
pub struct SharingFlags {
    /// The directory to write; if it exists, DIR.1, DIR.2 and so on are tried
    #[arg(short, long, value_name = "DIR", default_value = "legion_prof")]
    output: PathBuf,
    /// Replace that directory instead, if it is an earlier output of this kind
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    input: Input,
}

impl SharingFlags {
    /// `fill` writes all but `index.html`.
    pub fn write(
        &self,
        kind: DirectoryKind,
        fill: impl FnOnce(&Inputs, &Profile, &Path) -> io::Result<()> + Send,
    ) -> Result<()> {
        let Input { paths, flags } = &self.input;
        let inputs = flags.find(paths)?;
        let is_free = |path: &PathBuf| self.force || path.symlink_metadata().is_err();
        let output = directory::numbered(&self.output).find(is_free).unwrap_or_else(|| self.output.clone());
        let spared = flags.paths_to_spare(&inputs, &output);
        let destination = Destination::directory(&output, kind, self.force, &spared)?;
        let profile = flags.read(&inputs, Needs::EVERYTHING)?;
        destination.write_directory(|directory| {
            let (options, look) = (flags.options(), Look::for_inputs(paths));
            let write_page = || {
                let viewer = Viewer::new(profile.clone(), options, look);
                let mut out = BufWriter::new(File::create(directory.join(INDEX_PAGE))?);
                // The other files in the directory hold every span.
                let omissions = page::write_with(
                    page::LongTables::LeftOut,
                    &viewer,
                    page::DEFAULT_BUDGET_BYTES,
                    &mut out,
                )?;
                out.flush().map(|()| omissions)
            };
            // Each of the two has steps that one thread does alone.
            let (filled, omissions) = rayon::join(|| fill(&inputs, &profile, directory), write_page);
            filled.and(omissions).map(|omissions| tell_omissions(&omissions, INDEX_PAGE))
        })?;
        console::to_stdout(|out| writeln!(out, "{}", printable(&output.to_string_lossy())))
    }
}
