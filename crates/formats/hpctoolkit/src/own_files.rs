//! Which files in a database's directory are the database's own, and so may be replaced with it.

use std::collections::HashSet;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use perfloom_input::Progress;
use perfloom_input::stream::{self, Stream};
use perfloom_symbols::xml;

use crate::identity::ThreadInfo;
use crate::{database, experiment, trace};

/// The files of a version 4 database. The last two are written only by HPCToolkit's own `hpcprof`.
const DATABASE_FILES: [&str; 7] = [
    "meta.db",
    "profile.db",
    "cct.db",
    "trace.db",
    "metrics/default.yaml",
    "metrics/METRICS.yaml.ex",
    "FORMATS.md",
];

/// The paths of the source copies that `experiment.xml` lists.
fn experiment_copies(path: &Path) -> Vec<String> {
    let Ok(text) = Stream::open(path, &Progress::default()) else { return Vec::new() };
    let mut names = Vec::new();
    // A damaged file still vouches for the copies that it names before the damage.
    let _ = xml::walk(BufReader::new(text), None, |tag| {
        names.extend(tag.filter(|tag| tag.name() == "File").map(|tag| tag.text("n").into_owned()));
    });
    names.retain(|name| name.starts_with("./src/"));
    names
}

/// Whether `path` is `STEM.hpctrace` or `GROUP.STEM.metric-db`, where the stem names a thread.
fn is_thread_file(path: &Path) -> bool {
    let is_at_top = path.components().count() == 1;
    let endings = [trace::ENDING, experiment::METRIC_DB_ENDING];
    let has_ending = path.extension().is_some_and(|ending| endings.iter().any(|known| ending == *known));
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    is_at_top && has_ending && ThreadInfo::of_stem(&stem).is_some()
}

/// If `directory` is a database of either generation: whether a path within it is part of it.
pub fn own_files(directory: &Path) -> Option<impl Fn(&Path) -> bool + use<>> {
    let holds = |name: &str, recognises: fn(&[u8]) -> bool| {
        let path = directory.join(name);
        path.is_file() && stream::head(&path, 1 << 12).is_ok_and(|head| recognises(&head))
    };
    let is_experiment = !holds(database::META, database::recognises);
    let (fixed, copies) = if !is_experiment {
        (&DATABASE_FILES[..], database::source_copies(directory).unwrap_or_default())
    } else if holds(experiment::FILE, experiment::recognises) {
        (&[experiment::FILE][..], experiment_copies(&directory.join(experiment::FILE)))
    } else {
        return None;
    };
    let files = fixed.iter().copied().chain(copies.iter().map(|copy| copy.trim_start_matches("./")));
    let own: HashSet<PathBuf> =
        files.flat_map(|file| Path::new(file).ancestors()).map(Path::to_owned).collect();
    Some(move |path: &Path| own.contains(path) || (is_experiment && is_thread_file(path)))
}
