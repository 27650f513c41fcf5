//! The store: a directory with a versioned manifest and one uncompressed Arrow IPC file per table.

mod arrow_file;
mod check;
mod joint_file;
pub mod unnamed;

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use memmap2::Mmap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::tables::all_tables;
use crate::*;
use arrow_file::Seal;
use joint_file::Extent;

/// The newest version of the format, and the one that is written.
pub const VERSION: u64 = 1;

const MANIFEST: &str = "manifest.json";
const FORMAT: &str = "perfloom-store";
const SOURCES: &str = "sources";

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{}: cannot read it: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(
        "{}: this store has format version {found}, and this perfloom reads up to version {VERSION}; \
         upgrade perfloom, or import the original files again",
        path.display()
    )]
    Newer { path: PathBuf, found: u64 },
    #[error("{}: the store is damaged ({problem}); import the original files again", path.display())]
    Damaged { path: PathBuf, problem: String },
}

fn damaged(path: &Path, problem: impl ToString) -> OpenError {
    OpenError::Damaged { path: path.to_owned(), problem: problem.to_string() }
}

/// The part of the manifest that every version keeps.
#[derive(Serialize, Deserialize)]
struct Identity {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    #[serde(flatten)]
    identity: Identity,
    frame: Frame,
    tables: BTreeMap<String, Seal>,
    /// How many original files `sources/` holds, named by their position.
    sources: usize,
}

/// Whether `directory` is a store of any version, even one whose manifest is damaged.
pub fn is_store(directory: &Path) -> bool {
    fs::read(directory.join(MANIFEST)).is_ok_and(|bytes| {
        let identity = serde_json::from_slice::<Identity>(&bytes);
        identity.map_or_else(
            |_| directory.join(table_file("spans")).exists(),
            |identity| identity.format == FORMAT,
        )
    })
}

fn table_names() -> impl Iterator<Item = &'static str> {
    macro_rules! names {
        ($($field:ident: $table:ident, $draft:ident;)*) => { ["strings", $(stringify!($field),)*] };
    }
    all_tables!(names).into_iter()
}

fn table_file(table: &str) -> String {
    format!("{table}.arrow")
}

fn source_file(position: usize) -> String {
    format!("{SOURCES}/{position}")
}

/// Writes `profile` into the empty `directory`, with a copy of each of `sources`.
pub fn write(profile: &Profile, sources: &[PathBuf], directory: &Path) -> io::Result<()> {
    write_together(&Team::default(), profile, sources, directory)
}

/// The same for a profile that lies in parts. Each rank writes its own rows, and its share of `sources`.
pub fn write_together(team: &Team, part: &Profile, sources: &[PathBuf], directory: &Path) -> io::Result<()> {
    write_at(team, part, sources, &|name| directory.join(name))
}

/// `path_of` tells where each file of the store goes.
fn write_at(
    team: &Team,
    part: &Profile,
    sources: &[PathBuf],
    path_of: &(dyn Fn(&str) -> PathBuf + Sync),
) -> io::Result<()> {
    let table_path = |table: &str| path_of(&table_file(table));
    let (own, frame) = (part.contribution(team), team.reduce(part.frame.clone(), Frame::join));
    let batch = |columns: Vec<_>| RecordBatch::try_from_iter_with_nullable(columns).map_err(io::Error::other);
    macro_rules! batches {
        ($($field:ident: $table:ident, $draft:ident;)*) => {
            [$((stringify!($field), batch(own.$field.to_arrow())?),)*]
        };
    }
    let tables = all_tables!(batches);
    let extents = team.concatenate(tables.iter().map(|(_, rows)| Extent::of(rows)).collect());
    let write_tables = || {
        tables.par_iter().enumerate().try_for_each(|(table, (name, rows))| {
            let of_ranks: Vec<&Extent> = extents[table..].iter().step_by(tables.len()).collect();
            joint_file::write(&table_path(name), rows, team.rank(), &of_ranks)
        })
    };
    let write_rest = || {
        if team.is_first() {
            let strings: ArrayRef = Arc::new(own.strings.0.clone());
            arrow_file::write(&table_path("strings"), &batch(vec![("text", strings, false)])?)?;
        }
        team.share(sources.len()).try_for_each(|position| {
            fs::create_dir_all(path_of(SOURCES))?;
            let mut copy = fs::File::create(path_of(&source_file(position)))?;
            io::copy(&mut fs::File::open(&sources[position])?, &mut copy).map(drop)
        })
    };
    let (written, rest) = rayon::join(write_tables, write_rest);
    written.and(rest)?;
    team.meet();

    let Some(frame) = frame else { return Ok(()) };
    let sealed = |name: &str| Ok((name.to_owned(), arrow_file::seal(&table_path(name))?));
    let manifest = Manifest {
        identity: Identity { format: FORMAT.to_owned(), version: VERSION },
        frame,
        tables: table_names().map(sealed).collect::<io::Result<_>>()?,
        sources: sources.len(),
    };
    fs::write(path_of(MANIFEST), serde_json::to_string_pretty(&manifest)? + "\n")
}

fn parse_manifest(directory: &Path, bytes: io::Result<Mmap>) -> Result<Manifest, OpenError> {
    let path = directory.join(MANIFEST);
    let bytes = bytes.map_err(|cause| OpenError::Unreadable { path: path.clone(), cause })?;
    let identity: Identity = serde_json::from_slice(&bytes).map_err(|error| damaged(&path, error))?;
    if identity.version > VERSION {
        return Err(OpenError::Newer { path: directory.to_owned(), found: identity.version });
    }
    serde_json::from_slice(&bytes).map_err(|error| damaged(&path, error))
}

/// The original files that the store keeps.
pub fn sources(directory: &Path) -> Result<Vec<PathBuf>, OpenError> {
    let manifest = parse_manifest(directory, arrow_file::map(&directory.join(MANIFEST)))?;
    let paths = (0..manifest.sources).map(|position| directory.join(source_file(position)));
    paths
        .map(|path| if path.exists() { Ok(path) } else { Err(damaged(&path, "the file is missing")) })
        .collect()
}

/// Maps a store into memory. Nothing is copied; ids and sort orders are checked in one pass.
pub fn open(directory: &Path, detail: Detail) -> Result<Profile, OpenError> {
    open_from(directory, detail, |name| arrow_file::map(&directory.join(name)))
}

/// `map` is asked for each file once at most. `directory` is only for errors to name.
fn open_from(
    directory: &Path,
    detail: Detail,
    mut map: impl FnMut(&str) -> io::Result<Mmap>,
) -> Result<Profile, OpenError> {
    let manifest = parse_manifest(directory, map(MANIFEST))?;
    let table_path = |table: &str| directory.join(table_file(table));
    let mut batch = |table: &str| {
        let seal = manifest.tables.get(table);
        let seal = seal.ok_or_else(|| damaged(directory, format!("the manifest lacks table {table}")))?;
        arrow_file::read(&table_path(table), map(&table_file(table)), seal)
    };
    let bad_column = |table: &str, column: &str| {
        damaged(&table_path(table), format!("column {column} is missing or has another type"))
    };
    let strings = batch("strings")?;
    let strings = strings.column_by_name("text").and_then(|text| text.as_string_opt::<i64>());
    let strings = Strings(strings.ok_or_else(|| bad_column("strings", "text"))?.clone());
    let is_needed = |table| detail == Detail::Full || !["launches", "edges", "attributes"].contains(&table);

    macro_rules! mapped {
        ($($field:ident: $table:ident, $draft:ident;)*) => {
            Profile {
                strings,
                $($field: match stringify!($field) {
                    name if is_needed(name) => {
                        $table::from_arrow(&batch(name)?).map_err(|column| bad_column(name, column))?
                    }
                    _ => $table::default(),
                },)*
                frame: manifest.frame,
            }
        };
    }
    let profile = all_tables!(mapped);
    check::invariants(&profile).map_err(|problem| damaged(directory, problem))?;
    Ok(profile)
}
