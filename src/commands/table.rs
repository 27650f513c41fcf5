use std::io::Write;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use perfloom_analysis::{Options, Style, TABLES, print_batches};
use perfloom_api::table_named;
use perfloom_sql::TableRows;

use crate::console;
use crate::input::InputFlags;
use crate::mark_flags::MarkFlags;
use crate::usage_error::UsageError;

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
#[command(
    after_help = "Examples:\n  perfloom table functions run1 --format csv\n  perfloom table summary run1 --ranks 0 --stop-trim 2s"
)]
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
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = crate::help::READING)]
    junctures: Vec<String>,
    #[command(flatten)]
    marks: MarkFlags,
    #[command(flatten)]
    flags: InputFlags,
}

impl Table {
    pub fn run(self) -> anyhow::Result<()> {
        let Some(table) = self.name.as_deref().and_then(table_named) else {
            return console::to_stdout(|out| {
                TABLES.iter().try_for_each(|table| writeln!(out, "{:<21}{}", table.name, table.about))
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
        let inputs = self.flags.find(&self.paths)?;
        let tables = self.flags.loader(options).table(&inputs, table)?;
        let style = Style::from(self.format);
        console::to_stdout_with(style.into(), |out| print_batches(|| tables.batches(table), style, out))
    }
}
