//! The kinds of directory that perfloom writes, and the inputs that an output must not replace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use perfloom_model::store;
use perfloom_output::{DirectoryKind, OwnFiles};

use crate::identify::{Content, identify};
use crate::registry::FORMATS;

fn boxed(is_own: impl Fn(&Path) -> bool + 'static) -> OwnFiles {
    Box::new(is_own)
}

pub const STORE: DirectoryKind =
    DirectoryKind { name: "a store", own_files: |directory| store::own_files(directory).map(boxed) };

pub const DATABASE: DirectoryKind = DirectoryKind {
    name: "an HPCToolkit database",
    own_files: |directory| perfloom_format_hpctoolkit::own_files(directory).map(boxed),
};

pub const PARQUET: DirectoryKind = DirectoryKind {
    name: "an earlier Parquet export",
    own_files: |directory| perfloom_sql::files::own_files(directory).map(boxed),
};

pub const OTF2: DirectoryKind = DirectoryKind {
    name: "an earlier OTF2 export",
    own_files: |directory| perfloom_format_otf2::own_files(directory).map(boxed),
};

/// Whether a reader of the profile in `directory` may open `file`, which lies below it, without it being named.
fn is_part_of(directory: &Path, file: &Path) -> bool {
    let Ok(inside) = file.strip_prefix(directory) else { return false };
    store::own_files(directory).is_some_and(|is_own| is_own(inside))
        || FORMATS.iter().any(|format| format.owns(directory, inside))
        || matches!(identify(file), Ok(Content::Companion(_)))
}

/// The paths that an output at `output` must not replace: the inputs, and `output` itself if it is a
/// part of one.
pub fn paths_to_spare(inputs: Vec<PathBuf>, output: &Path) -> Vec<PathBuf> {
    let mut paths = inputs;
    if let Some(file) = output.canonicalize().ok().filter(|file| file.is_file()) {
        let directory_of = |path: &PathBuf| {
            let directory = if path.is_dir() { path } else { path.parent()? };
            Path::new(".").join(directory).canonicalize().ok()
        };
        let directories: BTreeSet<PathBuf> = paths.iter().filter_map(directory_of).collect();
        if directories.iter().any(|directory| is_part_of(directory, &file)) {
            paths.push(file);
        }
    }
    paths
}
