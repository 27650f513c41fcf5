use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use perfloom_analysis::report;
use perfloom_api::Needs;
use perfloom_serve::{Look, Viewer, page};

use crate::console;
use crate::html_page::write_page;
use crate::input::Input;
use crate::mark_flags::MarkFlags;
use crate::staging::Destination;

fn mebibytes(text: &str) -> Result<usize, String> {
    let size = text.parse().ok().filter(|size: &f64| (0.1..=400.0).contains(size));
    // A browser holds no longer text than 512 MiB.
    size.map(|size| (size * f64::from(1 << 20)) as usize)
        .ok_or_else(|| "give a number of MiB from 0.1 to 400".to_owned())
}

/// Say on one page where the time and memory went, in the terminal or as an HTML file
#[derive(Args)]
#[command(after_help = "Examples:\n  perfloom report run1\n  perfloom report run1 -o run1.html")]
pub struct Report {
    /// Print every section, and not only what fits on one page of 60 lines
    #[arg(long)]
    all: bool,
    /// Write the viewer and its data into this one file, which needs no server and no network
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    /// Replace an existing file
    #[arg(short, long, requires = "output")]
    force: bool,
    /// Keep the file below this size, by leaving out the finest detail [default: 20]
    #[arg(long, value_name = "MIB", requires = "output", value_parser = mebibytes)]
    budget: Option<usize>,
    /// Print the verdict as well as writing the file
    #[arg(long, requires = "output")]
    print: bool,
    #[command(flatten)]
    marks: MarkFlags,
    #[command(flatten)]
    input: Input,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let Input { paths, flags } = &self.input;
        let options = self.marks.apply(flags.options())?;
        let inputs = flags.find(paths)?;
        let mut page = self.output.as_deref().map(|path| {
            let mut spared = flags.paths_to_spare(&inputs, path);
            spared.extend(self.marks.ranges.clone());
            Ok((Destination::file(path, self.force, &spared)?, path))
        });
        // A verdict that was asked for is printed even if the file cannot be written.
        let prints = self.print || self.all;
        page.take_if(|page: &mut Result<_>| page.is_err() && !prints).transpose()?;
        let profile = flags.read(&inputs, Needs::EVERYTHING)?;
        if page.is_none() || prints {
            let text = if self.all { report::whole_text } else { report::text };
            console::to_stdout(|out| out.write_all(text(&profile, &options).as_bytes()))?;
        }
        let Some((destination, path)) = page.transpose()? else { return Ok(()) };
        let budget = self.budget.unwrap_or(page::DEFAULT_BUDGET_BYTES);
        write_page(&Viewer::new(profile, options, Look::for_inputs(paths)), budget, destination, path)
    }
}
