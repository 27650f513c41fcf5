//! The sampler of `record`, on real programs whose split of time is known.

mod crashes;
mod jit;
mod libraries;
mod names;
mod python;
mod qualified;
mod recordings;
mod rings;
mod shares;
mod sources;
mod stacks;
mod standstill;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use recordings::*;

use crate::programs::{Scratch, build};
use crate::support::*;

pub static SPLIT: LazyLock<PathBuf> = LazyLock::new(|| {
    build("cc", "tests/programs/split.c", &["-O2", "-g", "-fomit-frame-pointer"].map(Into::into))
});

pub fn record(sampler: &str, flags: &str, program: &Path, steps: &str) -> Scratch {
    let scratch = Scratch::new();
    Outcome::of(scratch.record(&format!("-q {flags}"), program, steps).env("PERFLOOM_SAMPLER", sampler)).ok();
    scratch
}

/// A scratch directory in which `script` has run. In it, `$P` is the directory of the test programs.
fn built_by(script: &str) -> Scratch {
    let scratch = Scratch::new();
    let mut shell = isolated("sh");
    shell.args(["-ec", script]).env("P", project("tests/programs")).current_dir(scratch.directory.path());
    Outcome::of(&mut shell).ok();
    scratch
}
