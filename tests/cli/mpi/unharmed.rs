//! Programs that have MPI's names in other ways than expected run as they do without us.

use super::*;

const SOURCE: &str = "mpi_neighbours.c";

fn build_without_mpi(scratch: &Scratch, name: &str, flags: &str) {
    let mut compile = isolated("cc");
    compile
        .args(["-O1", "-Wall", "-Wextra", "-Werror", "-o", name])
        .arg(project("tests/programs").join(SOURCE));
    Outcome::of(compile.args(flags.split_whitespace()).current_dir(scratch.directory.path())).ok();
}

#[test]
fn a_stub_gets_its_own_calls_also_beside_a_real_library() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        build_without_mpi(&scratch, "libstub.so", "-DSTUB -shared -fPIC");
        build_without_mpi(&scratch, "stubbed.so", "-DSTUBBED -shared -fPIC -L. -lstub -Wl,-rpath,$ORIGIN");
        build_without_mpi(&scratch, "host", "-DHOST -ldl");
        mpi.build(&scratch, SOURCE, "real.so", "-DREAL -shared -fPIC");

        assert_eq!(Outcome::of(&mut mpi.record(&scratch, 1, "./host ./stubbed.so")).ok().stdout, "78\n");
        assert_eq!(table("mpi-calls", &scratch.recording).len(), 0);
        let both = Outcome::of(&mut mpi.record(&scratch, 1, "./host ./real.so ./stubbed.so ./real.so")).ok();
        assert_eq!(both.stdout, "5\n78\n5\n", "{mpi:?}");
        assert_eq!(calls_of(&scratch, 0, "")["Sendrecv"], [2, 8]);
    }
}

#[test]
fn another_tool_still_sees_the_calls() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        mpi.build(&scratch, SOURCE, "libtool.so", "-DTOOL -shared -fPIC");
        mpi.build(&scratch, "mpi_calls.c", "job", "-L. -ltool -Wl,-rpath,$ORIGIN");
        assert_eq!(Outcome::of(&mut mpi.record(&scratch, 2, "./job many=3")).ok().stdout, "seen\n".repeat(6));
        assert_eq!(calls_of(&scratch, 0, "many"), expected(&[("Sendrecv", 3, 12)]));
    }
}

#[test]
fn a_form_for_large_counts_works_whether_or_not_the_library_has_it() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        build_without_mpi(&scratch, "host", "-DHOST -ldl");
        mpi.build(&scratch, SOURCE, "large.so", "-DREAL -DLARGE -shared -fPIC");
        assert_eq!(Outcome::of(&mut mpi.record(&scratch, 1, "./host ./large.so")).ok().stdout, "5\n");
        let calls = calls_of(&scratch, 0, "");
        assert_eq!([calls["Sendrecv"], calls["Alltoallv"]], [[1, 4], [2, 16]]);
    }
}

#[test]
fn a_program_that_is_no_rank_finds_no_mpi_and_nor_does_one_that_is_told_not_to() {
    let scratch = Scratch::new();
    build_without_mpi(&scratch, "host", "-DHOST -ldl");
    assert_eq!(Outcome::of(&mut scratch.record("-q", &scratch.path("host"), "")).ok().stdout, "no MPI\n");
    if OPEN_MPI.is_installed() {
        let mut record = OPEN_MPI.record(&scratch, 1, "./host");
        assert_eq!(Outcome::of(record.env("PERFLOOM_USE_MPI", "off")).ok().stdout, "no MPI\n");
    }
}
