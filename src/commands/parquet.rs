//! `export --format parquet`, and the reading that `sql` and `duckdb` share with it.

use std::path::Path;

use anyhow::Result;
use perfloom_analysis::{Analysis, Options, TABLES};
use perfloom_formats::Inputs;
use perfloom_model::{Detail, Selection};
use perfloom_sql::{Tables, files};

use crate::input::{InputFlags, Needs};
use crate::staging::Destination;

/// Reads as much as the `wanted` tables need, so that each has the rows that `perfloom table` prints.
pub fn read_tables(
    flags: &InputFlags,
    inputs: &Inputs,
    wanted: &[&Analysis],
    options: Options,
) -> Result<Tables> {
    let detail =
        if wanted.iter().any(|table| table.detail == Detail::Full) { Detail::Full } else { Detail::Times };
    let as_logged = !wanted.is_empty() && wanted.iter().all(|table| table.as_logged);
    let profile = flags.read(inputs, Needs { detail, as_logged })?;

    let selection = flags.selection();
    let cuts_aligned =
        (selection.start.is_some() || selection.stop.is_some()) && !selection.unaligned && !as_logged;
    let unaligned = (cuts_aligned && wanted.iter().any(|table| table.as_logged)).then(|| {
        let whole = inputs.read(&flags.read_options(Needs { detail: Detail::Times, as_logged: true }));
        whole.map(|whole| Selection { unaligned: true, ..selection }.apply(whole))
    });
    Ok(Tables { profile, unaligned: unaligned.transpose()?, options })
}

pub fn export(flags: &InputFlags, inputs: &Inputs, output: &Path, force: bool) -> Result<()> {
    let destination = Destination::directory(output, force, "an earlier Parquet export", files::is_export)?;
    let tables = read_tables(flags, inputs, &Vec::from_iter(TABLES), flags.options())?;
    destination.write_directory(|directory| files::export(&tables, directory))
}
