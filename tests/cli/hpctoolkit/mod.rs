//! HPCToolkit's measurements and databases, and the `hpcprof` command.

mod command;
mod corpus;
mod damage;
pub mod generated;
mod judges;
pub mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::support::*;

/// The directories of the corpus whose names start with one of `starts`.
pub fn cases(starts: &[&str]) -> Vec<PathBuf> {
    let Some(root) = corpus("hpctoolkit") else { return Vec::new() };
    let mut cases: Vec<PathBuf> = root.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    cases.retain(|case| {
        starts.iter().any(|start| case.file_name().unwrap().to_str().unwrap().starts_with(start))
    });
    assert!(!cases.is_empty());
    cases.sort();
    cases
}

/// A table without rows has no file.
fn expected(directory: &Path, name: &str) -> Vec<Row> {
    let path = directory.join(name).with_extension("tsv");
    if path.exists() { rows(&read(&path), b'\t') } else { Vec::new() }
}

/// The sums of `values` over the rows that agree in `keys`.
pub fn sums(rows: &[Row], keys: &[&str], values: &[&str]) -> BTreeMap<String, f64> {
    let mut sums = BTreeMap::new();
    for (row, value) in rows.iter().flat_map(|row| values.iter().map(move |value| (row, value))) {
        let key: Vec<&str> = keys.iter().map(|key| row.text(key)).chain([*value]).collect();
        *sums.entry(key.join(" | ")).or_default() += row.float(value);
    }
    sums
}

/// A missing value is zero.
#[track_caller]
pub fn assert_close(
    ours: &BTreeMap<String, f64>,
    theirs: &BTreeMap<String, f64>,
    tolerance: f64,
    what: &Path,
) {
    for key in ours.keys().chain(theirs.keys()) {
        let [ours, theirs] = [ours, theirs].map(|values| values.get(key).copied().unwrap_or(0.0));
        assert!(
            (ours - theirs).abs() <= tolerance * theirs.abs(),
            "{}: {key}: {ours}, expected {theirs}",
            what.display()
        );
    }
}

/// Runs `hpcprof` into a new directory below `scratch`.
#[track_caller]
pub fn hpcprof(flags: &str, input: &Path, scratch: &Path) -> PathBuf {
    let output = scratch.join(format!("database-{}", scratch.read_dir().unwrap().count()));
    run(&format!("hpcprof {flags} -o"), &[&output, &input]).ok();
    output
}

/// The value in `column` of the one row of `rows` that has all of `cells`.
#[track_caller]
pub fn cell(rows: &[Row], cells: &[(&str, &str)], column: &str) -> f64 {
    let found: Vec<&Row> =
        rows.iter().filter(|row| cells.iter().all(|(name, text)| row.text(name) == *text)).collect();
    assert_eq!(found.len(), 1, "{cells:?} in {rows:#?}");
    found[0].float(column)
}

/// The lines of the export `folded`.
#[track_caller]
pub fn folded(flags: &str, input: &Path) -> Vec<String> {
    let scratch = tempfile::tempdir().unwrap();
    let output = scratch.path().join("folded");
    run(&format!("export --format folded {flags} -o"), &[&output, &input]).ok();
    read(&output).lines().map(str::to_owned).collect()
}
