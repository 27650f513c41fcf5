//! Reading `perf.data`, pprof profiles and folded stacks.

mod folded;
mod made_perf;
mod pprof;
mod real_perf;
pub mod writer;

use std::path::Path;

use crate::support::run;

/// The stacks of the metric that `flags` choose, as lines of text.
fn stacks(flags: &str, input: &Path) -> Vec<String> {
    let folded = run(&format!("export --format folded {flags} -o -"), &[&input]).ok().stdout;
    folded.lines().map(str::to_owned).collect()
}
