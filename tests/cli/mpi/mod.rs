//! `record` on real MPI programs, whose calls are known from their source.

mod calls;
mod divided;
mod unharmed;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use crate::programs::Scratch;
use crate::support::*;

/// One installed MPI, by the suffix of its commands.
#[derive(Clone, Copy, Debug)]
struct Mpi(&'static str);

const OPEN_MPI: Mpi = Mpi("openmpi");

impl Mpi {
    fn is_installed(&self) -> bool {
        ["mpirun", "mpicc", "mpif90"].iter().all(|tool| on_path(&format!("{tool}.{}", self.0)).is_some())
    }

    fn all() -> impl Iterator<Item = Self> {
        [OPEN_MPI, Self("mpich")].into_iter().filter(Self::is_installed)
    }

    /// Builds a file of `tests/programs` as `name` in `scratch`. Warnings are errors.
    fn build(self, scratch: &Scratch, source: &str, name: &str, flags: &str) -> PathBuf {
        // GCC takes MPICH's constants for ignored statuses for arrays that are too short, and `mpif.h` has unused ones.
        let (compiler, allowed) = if source.ends_with(".c") {
            ("mpicc", "-Wno-stringop-overflow")
        } else {
            ("mpif90", "-Wno-unused-parameter")
        };
        let mut compile = isolated(format!("{compiler}.{}", self.0));
        compile
            .args(["-O1", "-g", "-Wall", "-Werror", allowed, "-o", name])
            .arg(project("tests/programs").join(source));
        Outcome::of(compile.args(flags.split_whitespace()).current_dir(scratch.directory.path())).ok();
        scratch.path(name)
    }

    /// Records `ranks` of the words of `job` into `scratch`.
    fn record(self, scratch: &Scratch, ranks: u32, job: &str) -> Command {
        let mut launch = isolated(format!("mpirun.{}", self.0));
        if self.0 == OPEN_MPI.0 {
            launch.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]);
        }
        launch.args(["-n", &ranks.to_string(), PERFLOOM, "record", "-q", "--force", "-o", "out", "--"]);
        launch.args(job.split_whitespace()).current_dir(scratch.directory.path());
        launch
    }
}

/// The count and the bytes of each call that `rank` made from `function`, or from anywhere if that is empty.
fn calls_of(scratch: &Scratch, rank: i64, function: &str) -> BTreeMap<String, [i64; 2]> {
    let mut sums: BTreeMap<String, [i64; 2]> = BTreeMap::new();
    for row in table("mpi-calls", &scratch.recording) {
        if row.int("rank") == rank && (function.is_empty() || row.text("function") == function) {
            let [count, bytes] =
                sums.entry(row.text("call").trim_start_matches("MPI_").to_owned()).or_default();
            (*count, *bytes) = (*count + row.int("count"), *bytes + row.int("bytes"));
        }
    }
    sums
}

fn expected(calls: &[(&str, i64, i64)]) -> BTreeMap<String, [i64; 2]> {
    calls.iter().map(|&(call, count, bytes)| (call.to_owned(), [count, bytes])).collect()
}

/// For each pair of ranks, the two of them, and the count and the bytes of its messages.
fn messages(scratch: &Scratch) -> Vec<[i64; 4]> {
    let of_row = |row: &Row| ["from_rank", "to_rank", "count", "bytes"].map(|column| row.int(column));
    table("messages", &scratch.recording).iter().map(of_row).collect()
}
