use std::io::Write;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use perfloom_analysis::{Analysis, Options, Style, TABLES, print_batches};
use perfloom_api::table_named;
use perfloom_input::Division;
use perfloom_sql::TableRows;
use perfloom_team::Team;

use crate::console;
use crate::input::InputFlags;
use crate::mark_flags::MarkFlags;
use crate::ranks::{self, RankFlags};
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
///
/// Under mpirun, the ranks divide the work for the table wait-states.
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
    #[command(flatten)]
    ranks: RankFlags,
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
            ("--no-mpi", self.ranks.no_mpi, &["wait-states"]),
            ("--mpi-library", self.ranks.mpi_library.is_some(), &["wait-states"]),
        ] {
            if is_given && !tables.contains(&table.name) {
                console::warn(&format!("{flag} does not change this table; it is for {}", tables.join(", ")));
            }
        }
        match table.of_parts {
            Some(_) => self.ranks.run(|team| self.print(table, team)),
            None => self.print(table, &Team::default()),
        }
    }

    fn print(&self, table: &Analysis, team: &Team) -> anyhow::Result<()> {
        let options =
            Options { junctures: self.junctures.clone(), ..self.marks.apply(self.flags.options())? };
        let Some(inputs) = self.flags.find_together(&self.paths, team, table.detail)? else { return Ok(()) };
        let (team, style) = (inputs.team(), Style::from(self.format));
        let tables = self.flags.loader(options).table(&inputs, table)?;
        let is_in_parts = !team.is_alone() && inputs.division(table.detail) == Division::Parts;
        let joint_rows =
            table.of_parts.filter(|_| is_in_parts).map(|make| make(&tables.profile, team)).transpose()?;
        if self.flags.verbose {
            ranks::tell_memory(team);
        }
        if !team.is_first() {
            return Ok(());
        }
        let batches = || match &joint_rows {
            Some(rows) => Box::new(std::iter::once(rows.clone())),
            None => tables.batches(table),
        };
        console::to_stdout_with(style.into(), |out| print_batches(batches, style, out))
    }
}
