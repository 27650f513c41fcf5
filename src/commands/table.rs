use std::io::Write;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use perfloom_analysis::{Options, Style, TABLES, warnings};

use crate::input::{InputFlags, Needs};
use crate::mark_flags::MarkFlags;
use crate::{UsageError, console};

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Csv,
    Json,
}

impl From<Format> for Style {
    fn from(format: Format) -> Self {
        match format {
            Format::Text => Self::Text,
            Format::Csv => Self::Csv,
            Format::Json => Self::Json,
        }
    }
}

/// Print one table of a profile, or list the tables
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom table names prof_*.gz --format csv")]
pub struct Table {
    /// The table; without it, they are listed
    #[arg(value_parser = PossibleValuesParser::new(TABLES.iter().map(|table| table.name)))]
    name: Option<String>,
    /// Profile files, directories that hold them, or stores
    #[arg(value_name = "INPUT")]
    paths: Vec<PathBuf>,
    /// How to print it
    #[arg(long, default_value = "text", requires = "name")]
    format: Format,
    /// For the table junctures: the names of marks to list
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    junctures: Vec<String>,
    #[command(flatten)]
    marks: MarkFlags,
    #[command(flatten)]
    flags: InputFlags,
}

impl Table {
    pub fn run(self) -> anyhow::Result<()> {
        let Some(table) = TABLES.iter().find(|table| Some(table.name) == self.name.as_deref()) else {
            return console::to_stdout(|out| {
                TABLES.iter().try_for_each(|table| writeln!(out, "{:<15}{}", table.name, table.about))
            });
        };
        if self.paths.is_empty() {
            return Err(UsageError(format!("no input; run `perfloom table {} INPUT...`", table.name)).into());
        }
        for (flag, is_given, tables) in [
            ("--ranges", self.marks.ranges.is_some(), &["ranges", "range-list", "events"][..]),
            ("--junctures", !self.junctures.is_empty(), &["junctures"]),
        ] {
            if is_given && !tables.contains(&table.name) {
                console::warn(&format!("{flag} does not change this table; it is for {}", tables.join(", ")));
            }
        }
        let options = Options { junctures: self.junctures, ..self.marks.apply(self.flags.options())? };
        let needs = Needs { detail: table.detail, as_logged: table.as_logged };
        let profile = self.flags.read(&self.flags.find(&self.paths)?, needs)?;
        if let Some(reason) = profile.frame.no_causes.as_ref().filter(|_| table.needs_causes) {
            console::warn(&format!("this table is empty, because {}", perfloom_analysis::printable(reason)));
        }
        if let Some(absence) =
            table.needs_costs.then(|| perfloom_analysis::calls::absence(&profile)).flatten()
        {
            console::warn(&perfloom_analysis::printable(&absence));
        }
        if ["spans", "names"].contains(&table.name) {
            warnings::of_missing_spans(&profile, &Default::default()).into_iter().for_each(console::warn);
        }
        let rows = (table.run)(&profile, &options);
        console::to_stdout(|out| perfloom_analysis::print(&rows, self.format.into(), out))
    }
}
