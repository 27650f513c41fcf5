//! What `sql`, `duckdb` and `export --format parquet` share.

use anyhow::{Context, Result};
use perfloom_analysis::{Analysis, Options};
use perfloom_formats::Inputs;
use perfloom_model::{Detail, Selection};
use perfloom_sql::{DuckDb, Tables};

use crate::input::{InputFlags, Needs};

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

pub fn find_duckdb() -> Result<DuckDb> {
    DuckDb::find().context(
        "the duckdb command is not on the PATH; get it with `pip install duckdb-cli`, which needs no root, \
         or write the tables with `perfloom export --format parquet`",
    )
}
