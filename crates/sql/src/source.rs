//! A table in temporary Parquet files, and the SQL that brings it into DuckDB.
//!
//! The files have no names: DuckDB opens them through our entry in `/proc`. So nothing is left behind
//! however either of us ends, and no path of the user's is ever part of a statement.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, SchemaRef};
use perfloom_analysis::Analysis;
use rayon::prelude::*;

use crate::needs::sql_name;
use crate::{TableRows, files};

/// A long table is written by up to this many threads, each with a file and a row group in memory.
const MOST_PARTS: usize = 8;

pub struct Source {
    name: &'static str,
    schema: SchemaRef,
    key: Option<&'static str>,
    /// At least one.
    parts: Vec<File>,
}

fn declaration(field: &Field) -> String {
    format!("\"{}\" {}", field.name(), sql_type(field.data_type()))
}

fn sql_type(kind: &DataType) -> String {
    match kind {
        DataType::Int64 => "BIGINT".to_owned(),
        DataType::UInt64 => "UBIGINT".to_owned(),
        DataType::Float64 => "DOUBLE".to_owned(),
        DataType::LargeUtf8 => "TEXT".to_owned(),
        DataType::List(member) => sql_type(member.data_type()) + "[]",
        DataType::Struct(members) => {
            format!(
                "STRUCT({})",
                members.iter().map(|member| declaration(member)).collect::<Vec<_>>().join(", ")
            )
        }
        other => unreachable!("no table has a column of {other}"),
    }
}

impl Source {
    /// `batches` must not be empty. `place` is the directory on whose file system the file goes.
    pub fn new(
        name: &'static str,
        batches: impl IntoIterator<Item = RecordBatch>,
        place: &Path,
    ) -> io::Result<Self> {
        let file = tempfile::tempfile_in(place)?;
        Ok(Self {
            name,
            schema: files::write(batches, &file, files::Lifetime::Temporary)?,
            key: None,
            parts: vec![file],
        })
    }

    /// `place` is the directory on whose file system the files go.
    pub fn of_tables(
        tables: &dyn TableRows,
        wanted: &[&'static Analysis],
        place: &Path,
    ) -> io::Result<Vec<Self>> {
        wanted
            .par_iter()
            .with_max_len(1)
            .map(|table| Self::new(table.name, tables.batches(table), place))
            .collect()
    }

    /// A long table, of which each thread writes a stretch of the `portions` into a file of its own.
    pub fn in_parts<'a, P: Sync, B: IntoIterator<Item = RecordBatch>>(
        name: &'static str,
        portions: &'a [P],
        batches_of: impl Fn(&'a [P]) -> B + Sync,
        place: &Path,
    ) -> io::Result<Self> {
        let count = rayon::current_num_threads().min(MOST_PARTS);
        let share =
            |part: usize| &portions[portions.len() * part / count..portions.len() * (part + 1) / count];
        let parts = (0..count).into_par_iter().map(|part| Self::new(name, batches_of(share(part)), place));
        let mut parts = parts.collect::<io::Result<Vec<Self>>>()?;
        let mut whole = parts.remove(0);
        whole.parts.extend(parts.into_iter().flat_map(|later| later.parts));
        Ok(whole)
    }

    pub fn with_primary_key(self, column: &'static str) -> Self {
        Self { key: Some(column), ..self }
    }

    fn select(&self) -> String {
        let path = |file: &File| format!("'/proc/{}/fd/{}'", std::process::id(), file.as_raw_fd());
        format!(
            "SELECT * FROM read_parquet([{}])",
            self.parts.iter().map(path).collect::<Vec<_>>().join(", ")
        )
    }

    /// A name with a hyphen works too, in quotes.
    fn alias(&self) -> String {
        let (name, plain) = (self.name, sql_name(self.name));
        if name == plain { String::new() } else { format!("CREATE VIEW \"{name}\" AS FROM {plain};\n") }
    }

    pub(crate) fn as_view(&self) -> String {
        format!("CREATE VIEW \"{}\" AS {};\n{}", sql_name(self.name), self.select(), self.alias())
    }

    pub(crate) fn as_table(&self) -> String {
        let columns = self.schema.fields().iter().map(|field| {
            let key = if self.key == Some(field.name()) { " PRIMARY KEY" } else { "" };
            declaration(field) + key + if field.is_nullable() { "" } else { " NOT NULL" }
        });
        let (name, columns) = (sql_name(self.name), columns.collect::<Vec<_>>().join(", "));
        format!(
            "CREATE TABLE \"{name}\" ({columns});\nINSERT INTO \"{name}\" {};\n{}",
            self.select(),
            self.alias()
        )
    }
}
