//! The copies of source files that a database keeps under `src/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path};

use perfloom_model::{Builder, Profile, Source, StrId};

#[derive(Default)]
pub struct SourceReport {
    /// By the recorded name: the copy's path inside the database.
    pub copied: BTreeMap<String, String>,
    pub lost: BTreeSet<String>,
}

pub fn copy(profile: &Profile, database: &Path, is_wanted: bool) -> io::Result<SourceReport> {
    let mut report = SourceReport::default();
    let found = profile.found_sources();
    let files: BTreeSet<StrId> = profile.scopes.file.iter().copied().filter(|_| is_wanted).collect();
    for file in files {
        let recorded = profile.strings[file].to_owned();
        let is_plain = |path: &&&str| Path::new(path).components().all(|part| part != Component::ParentDir);
        match found.get(&file).filter(is_plain).and_then(|path| Some((File::open(path).ok()?, path))) {
            Some((mut original, path)) => {
                let inside = format!("src/{}", path.trim_start_matches('/'));
                let copy = database.join(&inside);
                copy.parent().map_or(Ok(()), fs::create_dir_all)?;
                io::copy(&mut original, &mut File::create(copy)?)?;
                report.copied.insert(recorded, inside);
            }
            // Brackets stand for "no source".
            None if recorded.is_empty() || recorded.starts_with(['[', '<']) => {}
            None => drop(report.lost.insert(recorded)),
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
