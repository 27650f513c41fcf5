//! The commands that divide their work among MPI ranks.

pub mod with_mpi;

use crate::support::*;

/// With the variables of a launcher, and no MPI behind them.
#[test]
fn a_rank_that_cannot_reach_the_others_says_so_unless_told_to_work_alone() {
    let scratch = tempfile::tempdir().unwrap();
    let as_rank = |line: &str| {
        let mut command = command(line, &[&example()]);
        Outcome::of(command.envs([("PMI_RANK", "1"), ("PMI_SIZE", "4")]).current_dir(scratch.path()))
    };
    for line in ["statistics", "import -o store", "hpcprof -o database"] {
        as_rank(line).fails_with(2, &["one of several ranks", "--no-mpi"]);
    }
    as_rank("statistics --mpi-library libm.so.6").fails_with(2, &["neither Open MPI nor"]);
    as_rank("statistics --mpi-library absent.so").fails_with(2, &["absent.so: cannot load it"]);
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
    assert_eq!(as_rank("statistics --no-mpi").ok().stdout, run("statistics", &[&example()]).ok().stdout);
}
