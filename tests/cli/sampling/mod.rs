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

/// Flags for frequent samples of shallow stacks. With whole copies, perf's ring would be full within an eighth of a
/// second, and a recorder that is off its core for longer would lose samples.
pub const OFTEN: &str = "--freq 1000 --set SAMPLING_STACK_BYTES=2048";

/// The CPU time of `split.c`'s rounds. Unlike that of their callers, it does not depend on whole stacks.
fn seconds_in_rounds(functions: &Functions) -> f64 {
    functions.inclusive(CPU, "heavy") + functions.inclusive(CPU, "light")
}

/// For seconds that were sampled while other tests compete for the cores. Ticks then miss a thread for stretches, and
/// the recorder looks late. `tests/planted` holds the sampler to its accuracy.
#[track_caller]
pub fn assert_roughly(seconds: f64, expected: f64) {
    assert!((0.6..1.6).contains(&(seconds / expected)), "{seconds}, expected about {expected}");
}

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
