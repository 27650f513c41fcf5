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
        let names = ["Sendrecv", "Alltoallv", "Ineighbor_alltoallv"];
        assert_eq!(names.map(|name| calls[name]), [[1, 4], [2, 16], [1, 8]]);
    }
}

#[test]
fn a_program_without_mpi_finds_none_however_it_looks() {
    let scratch = Scratch::new();
    build_without_mpi(&scratch, "host", "-DHOST -ldl");
    build_without_mpi(&scratch, "sanitized", "-DHOST -ldl -fsanitize=address");
    build_without_mpi(&scratch, "asker.so", "-DASKER -shared -fPIC -Wl,-z,relro,-z,now");
    assert_eq!(Outcome::of(&mut scratch.record("-q", &scratch.path("host"), "")).ok().stdout, "00000\n");
    if OPEN_MPI.is_installed() {
        for (job, answer) in [("./host", "00000\n"), ("./sanitized", "00000\n"), ("./host ./asker.so", "0\n")]
        {
            assert_eq!(Outcome::of(&mut OPEN_MPI.record(&scratch, 1, job)).ok().stdout, answer, "{job}");
        }
    }
}

#[test]
fn a_program_with_mpi_finds_it_however_it_looks() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        mpi.build(&scratch, SOURCE, "host", "-DHOST -ldl -Wl,--no-as-needed");
        let bare = Outcome::of(&mut isolated(scratch.path("host"))).ok().stdout;
        assert!(bare.starts_with("111") && bare.ends_with("1\n"), "{bare}");
        assert_eq!(Outcome::of(&mut mpi.record(&scratch, 1, "./host")).ok().stdout, bare);
    }
}
