//! Writes a store, alone or together with other ranks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use arrow_array::RecordBatch;
use perfloom_team::Team;
use rayon::prelude::*;

use super::arrow_file;
use super::joint_file::{self, Extent};
use super::manifest::{
    Identity, MANIFEST, Manifest, SOURCES, STRINGS, STRINGS_COLUMN, TableEntry, source_file, table_file,
};
use crate::profile::{Frame, Profile};
use crate::table::{ArrowColumn, Table};
use crate::tables::for_each_table;

/// Writes `profile` into the empty `directory`, with a copy of each of `sources`.
pub fn write(profile: &Profile, sources: &[PathBuf], directory: &Path) -> io::Result<()> {
    write_together(&Team::default(), profile, sources, directory)
}

/// The same for a profile that lies in parts. Each rank writes its own rows, and its share of `sources`.
pub fn write_together(team: &Team, part: &Profile, sources: &[PathBuf], directory: &Path) -> io::Result<()> {
    write_at(team, part, sources, &|name| directory.join(name))
}

/// One rank's rows of a table.
struct OwnRows {
    table: &'static str,
    batch: RecordBatch,
}

impl OwnRows {
    fn of<T: Table>(table: &T) -> io::Result<Self> {
        Ok(Self { table: T::NAME, batch: batch_of(table.to_arrow())? })
    }
}

fn batch_of(columns: Vec<ArrowColumn>) -> io::Result<RecordBatch> {
    let columns = columns.into_iter().map(|column| (column.name, column.array, column.is_nullable));
    RecordBatch::try_from_iter_with_nullable(columns).map_err(io::Error::other)
}

/// `path_of` tells where each file of the store goes.
pub(super) fn write_at(
    team: &Team,
    part: &Profile,
    sources: &[PathBuf],
    path_of: &(dyn Fn(&str) -> PathBuf + Sync),
) -> io::Result<()> {
    let table_path = |table: &str| path_of(&table_file(table));
    let own = part.contribution(team).map_err(io::Error::other)?;
    let frame = team.reduce(part.frame.clone(), Frame::join);
    let mut tables = Vec::new();
    macro_rules! add_table {
        ($table:ident) => {
            tables.push(OwnRows::of(&own.$table)?)
        };
    }
    for_each_table!(add_table);
    let extents = team.concatenate(tables.iter().map(|rows| Extent::of(&rows.batch)).collect());
    let extents_of =
        |position: usize| -> Vec<&Extent> { extents[position..].iter().step_by(tables.len()).collect() };

    let write_tables = || {
        tables.par_iter().enumerate().try_for_each(|(position, rows)| {
            joint_file::write(&table_path(rows.table), &rows.batch, team.rank(), &extents_of(position))
        })
    };
    let write_strings_and_sources = || {
        if team.is_first() {
            let array = Arc::new(own.strings.0.clone());
            let texts = ArrowColumn { name: STRINGS_COLUMN, array, is_nullable: false };
            arrow_file::write(&table_path(STRINGS), &batch_of(vec![texts])?)?;
        }
        team.share(sources.len()).try_for_each(|position| {
            fs::create_dir_all(path_of(SOURCES))?;
            let mut copy = fs::File::create(path_of(&source_file(position)))?;
            io::copy(&mut fs::File::open(&sources[position])?, &mut copy).map(drop)
        })
    };
    let (of_tables, of_rest) = rayon::join(write_tables, write_strings_and_sources);
    of_tables.and(of_rest)?;
    team.barrier();

    let Some(frame) = frame else { return Ok(()) };
    let mut entries = BTreeMap::new();
    let mut add_entry = |table: &str, rows: usize| {
        let seal = arrow_file::seal(&table_path(table))?;
        entries.insert(table.to_owned(), TableEntry { seal, rows: rows as u64 });
        io::Result::Ok(())
    };
    add_entry(STRINGS, own.strings.len())?;
    for (position, rows) in tables.iter().enumerate() {
        add_entry(rows.table, joint_file::row_count(&extents_of(position)))?;
    }
    let manifest = Manifest { identity: Identity::current(), frame, tables: entries, sources: sources.len() };
    fs::write(path_of(MANIFEST), serde_json::to_string_pretty(&manifest)? + "\n")
}
