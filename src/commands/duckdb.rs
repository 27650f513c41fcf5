use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use perfloom_analysis::TABLES;
use perfloom_api::Inputs;
use perfloom_legion_prof::database;
use perfloom_sql::Source;

use super::sql::find_duckdb;
use crate::input::Input;
use crate::mark_flags::MarkFlags;
use crate::staging::Destination;

/// Write a DuckDB database with Legion Prof's three tables and all of ours
///
/// It needs the `duckdb` command, which `pip install duckdb-cli` provides.
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom duckdb prof_*.gz -o run.duckdb")]
pub struct Duckdb {
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "legion_prof")]
    output: PathBuf,
    /// Replace an existing file
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    marks: MarkFlags,
    #[command(flatten)]
    input: Input,
}

/// The directories that the inputs are in.
fn locators(inputs: &Inputs) -> Vec<String> {
    let paths = inputs.listing().filter_map(|(path, _)| path.canonicalize().ok());
    let directories =
        paths.filter_map(|path| Some(if path.is_dir() { &path } else { path.parent()? }.to_owned()));
    BTreeSet::from_iter(directories)
        .iter()
        .map(|directory| directory.to_string_lossy().into_owned())
        .collect()
}

/// Refuses the places where DuckDB's write-ahead log would go wrong.
fn check_place(output: &Path) -> Result<()> {
    let directory = std::path::absolute(output)?.with_file_name("").canonicalize()?;
    ensure!(
        !directory.as_os_str().as_encoded_bytes().contains(&b'?'),
        "{}: DuckDB cannot write in a directory whose path has a ?; choose another with -o",
        directory.display()
    );
    let mut log = output.as_os_str().to_owned();
    log.push(".wal");
    ensure!(
        !Path::new(&log).exists(),
        "{}: DuckDB would apply this log of an earlier database to the new one; close that database, \
         or delete the log",
        log.display()
    );
    Ok(())
}

impl Duckdb {
    pub fn run(self) -> Result<()> {
        let Input { paths, flags } = &self.input;
        let duckdb = find_duckdb()?;
        let options = self.marks.apply(flags.options())?;
        let inputs = flags.find(paths)?;
        let mut spared = flags.paths_to_spare(&inputs, &self.output);
        spared.extend(self.marks.ranges.clone());
        let destination = Destination::file(&self.output, self.force, &spared)?;
        check_place(&self.output)?;
        let wanted = Vec::from_iter(TABLES);
        let tables = flags.loader(options).tables(&inputs, &wanted)?;
        destination.put(|path| {
            let place = path.with_file_name("");
            let locators = locators(&inputs);
            let (of_legion, own) = rayon::join(
                || database::sources(&tables.profile, &locators, &place),
                || Source::of_tables(&tables, &wanted, &place),
            );
            let sources = Vec::from_iter(of_legion?.into_iter().chain(own?));
            drop(tables);
            duckdb.create(path, &sources)
        })
    }
}
