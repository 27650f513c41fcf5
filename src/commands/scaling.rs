use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use perfloom_analysis::scaling::{Mode, Study};
use perfloom_analysis::{Style, printable};
use perfloom_api::Needs;

use super::table::Format;
use crate::console;
use crate::input::InputFlags;
use crate::usage_error::UsageError;

#[derive(Clone, Copy, ValueEnum)]
enum Rows {
    /// A row for each size
    Size,
    /// A row for each function and size
    Function,
}

/// Show the speed-up over runs of different sizes, and the functions that stop scaling
///
/// A run is a file, a directory or a store. Its size is its number of working threads over all its ranks.
/// The smallest run is the base, and runs of one size count as their mean.
#[derive(Args)]
#[command(after_help = "Examples:\n  perfloom scaling run-1 run-2 run-4 -o scaling.html\n  \
                        perfloom scaling --weak --sizes 1,8,64 small medium large")]
pub struct Scaling {
    /// Runs of one program, in any order
    #[arg(value_name = "RUN", required = true, num_args = 2..)]
    runs: Vec<PathBuf>,
    /// The problem is the same at each size, so the time should fall [default]
    #[arg(long, conflicts_with = "weak")]
    strong: bool,
    /// The problem grows in proportion to the size, so the time should stay
    #[arg(long)]
    weak: bool,
    /// The size of each run, in their order, such as its number of nodes [default: its workers]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    sizes: Vec<u32>,
    /// Print only this table, with every row and column [default for csv and json: size]
    #[arg(long, value_name = "ROWS", help_heading = "Output")]
    by: Option<Rows>,
    /// How to print it
    #[arg(long, default_value = "text", help_heading = "Output")]
    format: Format,
    /// List every function that stops scaling, and not only the first ten
    #[arg(long, conflicts_with = "by", help_heading = "Output")]
    all: bool,
    /// Also write a page with the plots, which needs no server and no network
    #[arg(short, long, value_name = "FILE.html", help_heading = "Output")]
    output: Option<PathBuf>,
    /// Replace an existing file
    #[arg(short, long, requires = "output", help_heading = "Output")]
    force: bool,
    #[command(flatten)]
    flags: InputFlags,
}

impl Scaling {
    pub fn run(self) -> Result<()> {
        if !self.sizes.is_empty() && self.sizes.len() != self.runs.len() {
            let (sizes, runs) = (self.sizes.len(), self.runs.len());
            return Err(UsageError(format!(
                "there are {runs} runs and --sizes has {sizes}; give one size for each"
            ))
            .into());
        }
        let runs = self.flags.find_each(&self.runs)?;
        let page = self.flags.page_beside(&runs, self.output.as_deref(), self.force, Vec::new())?;

        let mut study = Study::new(if self.strong || !self.weak { Mode::Strong } else { Mode::Weak });
        for (at, (path, inputs)) in self.runs.iter().zip(runs).enumerate() {
            let profile = self.flags.read(&inputs, Needs::EVERYTHING)?;
            perfloom_api::scaling::add(
                &mut study,
                &path.to_string_lossy(),
                &profile,
                self.sizes.get(at).copied(),
            )?;
        }
        let scaling = perfloom_api::scaling::result(&study)?;
        scaling.warnings().iter().for_each(|warning| console::warn(&printable(warning)));
        if let Some(page) = page {
            page.write_file(|out| scaling.write_page(out))?;
        }
        let table = match (self.by, self.format) {
            (None, Format::Text) => {
                return console::to_stdout(|out| out.write_all(scaling.text(self.all).as_bytes()));
            }
            (Some(Rows::Function), _) => scaling.function_table(),
            _ => scaling.size_table(),
        };
        let style = Style::from(self.format);
        console::to_stdout_with(style.into(), |out| perfloom_analysis::print(&table, style, out))
    }
}
