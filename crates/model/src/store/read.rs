//! Opens a store, whichever release wrote it.

use std::io;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;

use super::error::{OpenError, damaged};
use super::manifest::{MANIFEST, Manifest, STRINGS, STRINGS_COLUMN, table_file, table_names};
use super::mapping::Mapping;
use super::{arrow_file, check};
use crate::calls::base_name;
use crate::health::Defect;
use crate::ids::TooManyRows;
use crate::profile::{Detail, Profile};
use crate::strings::Strings;
use crate::table::{Content, Table};
use crate::tables::for_each_table;
use crate::upgrade::{self, ColumnName};

const UNKNOWN_DATA: Defect = Defect {
    kind: "unknown_store_data",
    description: "a later perfloom wrote rows of a table or a column that this one does not know; they were \
                  left out, so upgrade perfloom to use them",
};

/// Maps a store into memory. Nothing is copied; ids and sort orders are checked in one pass.
pub fn open(directory: &Path, detail: Detail) -> Result<Profile, OpenError> {
    open_from(directory, detail, &mut |name| Mapping::of_path(&directory.join(name)))
}

/// `map_file` is asked for each file once at most. `directory` is only for messages to name.
pub(super) fn open_from(
    directory: &Path,
    detail: Detail,
    map_file: &mut dyn FnMut(&str) -> io::Result<Mapping>,
) -> Result<Profile, OpenError> {
    let manifest = Manifest::parse(directory, map_file(MANIFEST))?;
    let mut profile = Profile { frame: manifest.frame.clone(), ..Profile::default() };
    let mut reader =
        Reader { directory, detail, manifest, map_file, missing: Vec::new(), unknown: Vec::new() };
    profile.strings = reader.strings()?;
    macro_rules! read {
        ($table:ident) => {
            profile.$table = reader.table()?
        };
    }
    for_each_table!(read);
    reader.note_unknown_tables();

    check::invariants(&profile).map_err(|problem| damaged(directory, problem))?;
    upgrade::store(&mut profile, &reader.missing).map_err(|cause| reader.too_large(cause))?;
    let unknown = reader.unknown.iter().map(|part| (part.source.as_str(), part.rows));
    profile.add_losses(UNKNOWN_DATA, unknown).map_err(|cause| reader.too_large(cause))?;
    Ok(profile)
}

/// A table or a column of a later release.
struct UnknownPart {
    source: String,
    rows: u64,
}

struct Reader<'a> {
    directory: &'a Path,
    detail: Detail,
    manifest: Manifest,
    map_file: &'a mut dyn FnMut(&str) -> io::Result<Mapping>,
    /// What this release knows and needs, and the store does not have.
    missing: Vec<ColumnName>,
    unknown: Vec<UnknownPart>,
}

impl Reader<'_> {
    fn too_large(&self, cause: TooManyRows) -> OpenError {
        OpenError::TooLarge { path: self.directory.to_owned(), cause }
    }

    fn bad_column(&self, table: &str, column: &str) -> OpenError {
        damaged(
            &self.directory.join(table_file(table)),
            format!("column {column} is missing or has another type"),
        )
    }

    fn batch(&mut self, table: &'static str) -> Result<RecordBatch, OpenError> {
        let entry = self.manifest.tables.get(table);
        let entry =
            entry.ok_or_else(|| damaged(self.directory, format!("the manifest lacks table {table}")))?;
        let file = table_file(table);
        let batch = arrow_file::read(&self.directory.join(&file), (self.map_file)(&file), &entry.seal)?;
        TooManyRows::check(table, batch.num_rows() as u64).map_err(|cause| self.too_large(cause))?;
        Ok(batch)
    }

    fn strings(&mut self) -> Result<Strings, OpenError> {
        let batch = self.batch(STRINGS)?;
        let texts = batch.column_by_name(STRINGS_COLUMN).and_then(|texts| texts.as_string_opt::<i64>());
        Ok(Strings(texts.ok_or_else(|| self.bad_column(STRINGS, STRINGS_COLUMN))?.clone()))
    }

    fn table<T: Table>(&mut self) -> Result<T, OpenError> {
        if T::CONTENT == Content::Details && self.detail == Detail::Times {
            return Ok(T::default());
        }
        let name_of = |column| ColumnName { table: T::NAME, column };
        if !self.manifest.tables.contains_key(T::NAME) && !upgrade::is_required_table(T::NAME) {
            self.missing.extend(T::COLUMNS.iter().copied().map(name_of));
            return Ok(T::default());
        }

        let batch = self.batch(T::NAME)?;
        for &column in T::COLUMNS.iter().filter(|column| batch.column_by_name(column).is_none()) {
            if upgrade::is_required_column(T::NAME, column) {
                return Err(self.bad_column(T::NAME, column));
            }
            self.missing.push(name_of(column));
        }
        let stored_columns = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
        for column in stored_columns.filter(|column| !T::COLUMNS.contains(column)) {
            let part = self.unknown_part(&format!("{}.{column}", T::NAME), batch.num_rows() as u64);
            self.unknown.push(part);
        }
        T::from_arrow(&batch).map_err(|column| self.bad_column(T::NAME, column))
    }

    fn note_unknown_tables(&mut self) {
        let known = table_names();
        let unknown = self.manifest.tables.iter().filter(|(table, _)| !known.contains(&table.as_str()));
        let parts: Vec<UnknownPart> =
            unknown.map(|(table, entry)| self.unknown_part(table, entry.rows)).collect();
        self.unknown.extend(parts);
    }

    fn unknown_part(&self, name: &str, rows: u64) -> UnknownPart {
        let directory = self.directory.to_string_lossy();
        UnknownPart { source: format!("{name} of {}", base_name(directory.trim_end_matches('/'))), rows }
    }
}
