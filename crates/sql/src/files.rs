//! Parquet files, and the directory that has one for each table.

use std::fs::File;
use std::io;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use perfloom_analysis::TABLES;
use rayon::prelude::*;

use crate::TableRows;

/// A row group is held in memory until it is complete. DuckDB's own are as long.
const ROWS_PER_GROUP: usize = 122_880;

/// Rows with long texts end their group earlier.
const BYTES_PER_GROUP: usize = 64 << 20;

/// Parquet counts the bytes that it is given at once in 32 bits, so a larger batch is cut up.
const BYTES_PER_WRITE: usize = 32 << 20;

/// A full disk is told as such, and not as a fault of Parquet.
fn unwrapped(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

fn slices(batch: RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let count = batch.get_array_memory_size().div_ceil(BYTES_PER_WRITE).max(1);
    let (rows, step) = (batch.num_rows(), batch.num_rows().div_ceil(count).max(1));
    (0..rows).step_by(step).map(move |first| batch.slice(first, step.min(rows - first)))
}

/// How long a file will live, which decides how much time its size is worth.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lifetime {
    Kept,
    /// DuckDB reads it, and then it is gone.
    Temporary,
}

fn properties(schema: &Schema, lifetime: Lifetime) -> Result<WriterProperties, ParquetError> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(ROWS_PER_GROUP));
    for column in ArrowSchemaConverter::new().convert(schema)?.columns() {
        let (path, is_text) = (column.path().clone(), column.physical_type() == Type::BYTE_ARRAY);
        // Times hardly repeat, so hashing them for a dictionary would be wasted.
        let is_time = column.name().ends_with("_ns") && column.physical_type() == Type::INT64;
        if lifetime == Lifetime::Temporary && is_text {
            properties = properties.set_column_statistics_enabled(path, EnabledStatistics::None);
        } else if lifetime == Lifetime::Temporary || is_time {
            properties = properties.set_column_dictionary_enabled(path, false);
        }
    }
    Ok(properties.build())
}

/// `batches` must not be empty.
pub(crate) fn write(
    batches: impl IntoIterator<Item = RecordBatch>,
    file: &File,
    lifetime: Lifetime,
) -> io::Result<SchemaRef> {
    let mut batches = batches.into_iter().peekable();
    let schema = batches.peek().expect("a table has a batch even if it has no rows").schema();
    let properties = properties(&schema, lifetime).map_err(unwrapped)?;
    let mut writer = ArrowWriter::try_new(file, schema.clone(), Some(properties)).map_err(unwrapped)?;
    for rows in batches.flat_map(slices) {
        writer.write(&rows).map_err(unwrapped)?;
        if writer.in_progress_size() > BYTES_PER_GROUP {
            writer.flush().map_err(unwrapped)?;
        }
    }
    writer.close().map_err(unwrapped)?;
    Ok(schema)
}

fn file_name(table: &str) -> String {
    format!("{table}.parquet")
}

/// If `directory` is an earlier export: whether a path within it is part of it.
pub fn own_files(directory: &Path) -> Option<fn(&Path) -> bool> {
    let is_table = |path: &Path| TABLES.iter().any(|table| path == Path::new(&file_name(table.name)));
    directory.join(file_name(TABLES[0].name)).exists().then_some(is_table)
}

/// Fills the empty `directory`.
pub fn export(tables: &dyn TableRows, directory: &Path) -> io::Result<()> {
    TABLES.par_iter().with_max_len(1).try_for_each(|table| {
        let file = File::create(directory.join(file_name(table.name)))?;
        write(tables.batches(table), &file, Lifetime::Kept).map(drop)
    })
}
