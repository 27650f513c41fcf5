//! The manifest of a store, and the names of its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::arrow_file::Seal;
use super::error::{OpenError, damaged};
use super::mapping::Mapping;
use crate::profile::Frame;
use crate::tables::for_each_table;

/// The newest version of the format, and the one that is written. A new table, column or code does not
/// raise it. Only a change that would make an earlier release misread what it knows does.
pub const VERSION: u64 = 1;

/// The file in which the viewer keeps what it shows first. No other reader needs it.
pub const INDEX: &str = "index";

pub(super) const MANIFEST: &str = "manifest.json";
pub(super) const SOURCES: &str = "sources";
pub(super) const STRINGS: &str = "strings";
pub(super) const STRINGS_COLUMN: &str = "text";
const FORMAT: &str = "perfloom-store";

/// The part of the manifest that every version keeps.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    format: String,
    version: u64,
}

impl Identity {
    pub fn current() -> Self {
        Self { format: FORMAT.to_owned(), version: VERSION }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct TableEntry {
    #[serde(flatten)]
    pub seal: Seal,
    /// The count tells a release that does not know the table how much it is missing.
    #[serde(default)]
    pub rows: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    #[serde(flatten)]
    pub identity: Identity,
    pub frame: Frame,
    pub tables: BTreeMap<String, TableEntry>,
    /// How many original files `sources/` holds, named by their position.
    pub sources: usize,
}

impl Manifest {
    /// `directory` is only for errors to name.
    pub fn parse(directory: &Path, bytes: io::Result<Mapping>) -> Result<Self, OpenError> {
        let path = directory.join(MANIFEST);
        let bytes = bytes.map_err(|cause| OpenError::Unreadable { path: path.clone(), cause })?;
        let identity: Identity = serde_json::from_slice(&bytes).map_err(|error| damaged(&path, error))?;
        if identity.version > VERSION {
            return Err(OpenError::Newer {
                path: directory.to_owned(),
                found: identity.version,
                newest: VERSION,
            });
        }
        serde_json::from_slice(&bytes).map_err(|error| damaged(&path, error))
    }
}

/// The tables that this release knows.
pub(super) fn table_names() -> Vec<&'static str> {
    let mut names = vec![STRINGS];
    macro_rules! add_name {
        ($table:ident) => {
            names.push(stringify!($table))
        };
    }
    for_each_table!(add_name);
    names
}

pub(super) fn table_file(table: &str) -> String {
    format!("{table}.arrow")
}

pub(super) fn source_file(position: usize) -> String {
    format!("{SOURCES}/{position}")
}

/// Whether `directory` is a store of any version, even one whose manifest is damaged.
pub fn is_store(directory: &Path) -> bool {
    let Ok(bytes) = fs::read(directory.join(MANIFEST)) else { return false };
    match serde_json::from_slice::<Identity>(&bytes) {
        Ok(identity) => identity.format == FORMAT,
        Err(_) => directory.join(table_file("spans")).exists(),
    }
}

/// If `directory` is a store: whether a path within it is part of it.
pub fn own_files(directory: &Path) -> Option<impl Fn(&Path) -> bool + use<>> {
    if !is_store(directory) {
        return None;
    }
    // The manifest may be damaged, or be that of a later version with other tables.
    let manifest = fs::read(directory.join(MANIFEST)).ok()?;
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let listed = manifest["tables"].as_object().into_iter().flat_map(|tables| tables.keys());
    let mut own: Vec<PathBuf> = vec![MANIFEST.into(), SOURCES.into(), INDEX.into()];
    own.extend(table_names().into_iter().map(|table| table_file(table).into()));
    own.extend(listed.map(|table| table_file(table).into()));
    let copies = manifest["sources"].as_u64().unwrap_or(u64::MAX);
    Some(move |path: &Path| {
        let position = path.file_name().and_then(|name| name.to_str()?.parse::<usize>().ok());
        let is_copy = |position| (position as u64) < copies && path == Path::new(&source_file(position));
        own.iter().any(|known| known == path) || position.is_some_and(is_copy)
    })
}

/// A number that changes with the store's content, as the manifest has the size and a checksum of each table.
pub fn fingerprint(directory: &Path) -> io::Result<u32> {
    Ok(crc32fast::hash(&fs::read(directory.join(MANIFEST))?))
}

/// The size of the files of the store's tables.
pub fn table_bytes(directory: &Path) -> u64 {
    let size_of = |table| Some(directory.join(table_file(table)).metadata().ok()?.len());
    table_names().into_iter().filter_map(size_of).sum()
}

/// The original files that the store keeps.
pub fn sources(directory: &Path) -> Result<Vec<PathBuf>, OpenError> {
    let manifest = Manifest::parse(directory, Mapping::of_path(&directory.join(MANIFEST)))?;
    let paths = (0..manifest.sources).map(|position| directory.join(source_file(position)));
    paths
        .map(|path| if path.exists() { Ok(path) } else { Err(damaged(&path, "the file is missing")) })
        .collect()
}
