//! Peak memory per MPI rank, against one process on the same files.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::growth::legion;
use crate::hpcprof::{FIND_BINARY, forest};
use crate::measure::{at_most, figure, once};

/// The most that any process needed: waiting for `mpirun` gives the peak of it and all its ranks.
fn costs(line: &str, ranks: usize, root: &Path) -> f64 {
    let mut command = Command::new("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", &ranks.to_string()]);
    command.arg(env!("CARGO_BIN_EXE_perfloom")).args(line.split_whitespace()).arg("-j1");
    let cost = once(command.current_dir(root));
    let rest = format!("MiB {:>7.1} s {:>7.1} CPU s", cost.seconds, cost.cpu_seconds);
    figure(&format!("-n {ranks}"), cost.peak_mib, &rest);
    cost.peak_mib
}

/// What each profile costs just by being there, from 100,000 that hold next to nothing.
fn bookkeeping(root: &Path) {
    let case = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus/hpctoolkit/v4-halo/measurements");
    let Ok(files) = case.read_dir() else { return };
    let profiles =
        files.flatten().map(|file| file.path()).filter(|path| path.extension() == Some("hpcrun".as_ref()));
    let (profiles, many) = (Vec::from_iter(profiles), root.join("many"));
    let path = |number: usize| many.join(format!("halo-{number:06}-000-007f0100-1-0.hpcrun"));
    fs::create_dir(&many).expect("a scratch directory");
    for number in 0..100_000 {
        let made = match profiles.get(number) {
            Some(profile) => fs::copy(profile, path(number)).map(drop),
            None => fs::hard_link(path(number % profiles.len()), path(number)),
        };
        made.expect("a scratch file");
    }
    println!("hpcprof on 100,000 small profiles");
    for ranks in [1, 4] {
        costs(&format!("hpcprof many --force -o hpcprof {FIND_BINARY}"), ranks, root);
    }
}

pub fn run() {
    let Some(scratch) = forest() else { return };
    let root = scratch.path();
    for (command, copies) in [("hpcprof", 1), ("hpcprof", 10), ("import", 1), ("import", 10)] {
        println!("{command} on {} profiles: the peak of any rank, and the time of all", 256 * copies);
        let inputs: String = (0..copies).map(|copy| format!(" copy{copy}")).collect();
        let line = format!("{command}{inputs} --force -o {command} {FIND_BINARY}");
        let peaks = [1, 2, 4, 8].map(|ranks| costs(&line, ranks, root));
        let files = root.join(command).read_dir().expect("an output").flatten();
        let bytes: u64 = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        figure("written", bytes as f64 / f64::from(1 << 20), "MiB");
        if (command, copies) == ("import", 10) {
            at_most("peak with 8 ranks", peaks[3] / peaks[0], "x one process", 0.25);
        }
    }
    bookkeeping(root);
}

/// Runs in which every rank's file refers to another's. With the large budget nothing goes into temporary files,
/// so that peak is all that a rank holds.
pub fn with_messages() {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let root = scratch.path();
    legion::logs(&root.join("legion"), 8, 50_000);

    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/mpi_calls.c");
    once(Command::new("mpicc").args(["-O2", "-o", "job"]).arg(source).current_dir(root));
    let mut record = Command::new("mpirun");
    record.args(["--allow-run-as-root", "--oversubscribe", "-n", "8", env!("CARGO_BIN_EXE_perfloom")]);
    record.args("record -q -o mpi -- ./job many=100000".split(' '));
    once(record.env("PERFLOOM_MPI_EVENT_KIB", "1000000").current_dir(root));

    for line in [
        "import legion --force -o store",
        "import legion --force -o store --index never --memory-budget 8192",
        "import mpi --force -o store",
        "table wait-states mpi",
    ] {
        println!("{line}: the peak of any rank, and the time of all");
        for ranks in [1, 2, 4, 8] {
            costs(line, ranks, root);
        }
    }
}
