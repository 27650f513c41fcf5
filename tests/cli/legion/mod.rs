//! Legion logs against Legion Prof's answers, and where it has none, against arithmetic.

mod causes;
mod damage;
mod dump;
mod selection;
pub mod statistics;
mod versions;
mod writer;

use std::path::PathBuf;

use crate::support::{corpus, example, project};

/// Each run that has the reference's answer `file`, with that answer. The example is always among
/// them, if it has one.
pub fn cases_with(file: &str) -> Vec<(PathBuf, PathBuf)> {
    let mut cases = vec![(example(), project("tests/data/legion-stencil-2n").join(file))];
    for entry in corpus("legion").into_iter().flat_map(|legion| legion.read_dir().unwrap()) {
        let case = entry.unwrap().path();
        cases.push((case.clone(), case.join("expected").join(file)));
    }
    cases.retain(|(_, answer)| answer.exists());
    let is_in_corpus = |root: PathBuf| cases.iter().any(|(case, _)| case.starts_with(&root));
    assert!(corpus("legion").is_none_or(is_in_corpus), "no run of the corpus has expected/{file}");
    cases
}
