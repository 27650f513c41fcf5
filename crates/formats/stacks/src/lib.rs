//! Profiles that are lists of call stacks: Linux perf's, pprof's, and folded stacks.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod binaries;
pub mod folded;
pub mod perf;
pub mod pprof;

use std::path::{Path, PathBuf};

use perfloom_model::Defect;

const BAD_SAMPLE: Defect = Defect {
    kind: "bad_sample",
    description: "a sample is damaged, or has a value that is negative or no number; it was left out",
};

/// The module of the kernel's functions, as perf calls it.
const KERNEL: &str = "[kernel.kallsyms]";

/// The directories of the input, from which relative paths count.
fn homes(files: &[PathBuf]) -> Vec<PathBuf> {
    let mut homes: Vec<PathBuf> =
        files.iter().filter_map(|file| Some(Path::new(".").join(file.parent()?))).collect();
    homes.dedup();
    homes
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
