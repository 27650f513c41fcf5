//! The copies of source files that a database keeps under `src/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::Path;

use perfloom_model::source_files::{NoText, SourceFile};
use perfloom_model::{Builder, Profile, Source, StrId};

/// What became of each source file. Files are listed by the names that were recorded.
#[derive(Default)]
pub struct SourceReport {
    /// The files that were copied, each with the copy's path inside the database.
    pub copied: BTreeMap<String, String>,
    pub lost: BTreeSet<String>,
    /// Files that were found, but do not count as sources.
    pub withheld: BTreeSet<String>,
}

/// Returns the copy's path inside the database.
fn copy_one(mut original: SourceFile, database: &Path) -> io::Result<String> {
    let inside = format!("src{}", original.path.display());
    let copy = database.join(&inside);
    copy.parent().map_or(Ok(()), fs::create_dir_all)?;
    io::copy(&mut original.file, &mut File::create(copy)?)?;
    Ok(inside)
}

pub fn copy(profile: &Profile, database: &Path, is_wanted: bool) -> io::Result<SourceReport> {
    let mut report = SourceReport::default();
    let found = profile.found_sources();
    let files: BTreeSet<StrId> = profile.scopes.file.iter().copied().filter(|_| is_wanted).collect();
    for file in files {
        let recorded = profile.strings[file].to_owned();
        let path = found.get(&file).ok_or(NoText::NotFound);
        match path.and_then(|path| profile.frame.source_access.open(path.as_ref())) {
            Ok(original) => {
                report.copied.insert(recorded, copy_one(original, database)?);
            }
            // Brackets stand for "no source".
            Err(NoText::NotFound) if recorded.is_empty() || recorded.starts_with(['[', '<']) => {}
            Err(NoText::NotFound) => {
                report.lost.insert(recorded);
            }
            Err(NoText::NotSource | NoText::NotPublic | NoText::NotForStores) => {
                report.withheld.insert(recorded);
            }
        }
    }
    Ok(report)
}

/// The name for scopes of a file that `database` calls `name`. A copy is noted as its source.
pub fn file_name(builder: &mut Builder, database: &Path, name: &str, is_copied: bool) -> StrId {
    let original =
        name.trim_start_matches("./").strip_prefix("src").filter(|rest| is_copied && rest.starts_with('/'));
    let file = builder.intern(original.unwrap_or(name));
    if let Some(copy) = original.and_then(|_| database.join(name).canonicalize().ok()) {
        let path = builder.intern(&copy.to_string_lossy());
        builder.sources.push(Source { file, path });
    }
    file
}
