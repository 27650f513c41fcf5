//! A recording with messages gives the same results when ranks divide the work on it.

use super::*;
use crate::ranks::with_mpi::assert_same;

const WAIT_STATES: &str = "table wait-states --format csv";

fn recorded(ranks: u32, steps: &str, event_kib: Option<&str>) -> Scratch {
    let scratch = Scratch::new();
    OPEN_MPI.build(&scratch, "mpi_calls.c", "job", "");
    let mut record = OPEN_MPI.record(&scratch, ranks, &format!("./job {steps}"));
    record.envs(event_kib.map(|kib| ("PERFLOOM_MPI_EVENT_KIB", kib)));
    Outcome::of(record.env("OMPI_MCA_mpi_yield_when_idle", "1")).ok();
    scratch
}

#[test]
fn messages_and_collectives_between_the_parts_are_matched() {
    if !OPEN_MPI.is_installed() {
        return;
    }
    let scratch = recorded(4, "ring collectives neighbours window late", None);
    let input = [scratch.recording.clone()];
    assert!(table("wait-states", &input[0]).iter().any(|state| state.int("wait_ns") > 400_000_000));
    for line in ["import -o out", "statistics", "hpcprof -o out", WAIT_STATES] {
        assert!(!assert_same(line, &input, &[2, 3]).contains("rank 0"), "{line}");
    }
    assert!(assert_same("import -o out --ranks 1-2", &input, &[3]).contains("rank 0 holds all"));
    assert_same(&format!("{WAIT_STATES} --start-trim 0.3s"), &input, &[2]);
}

#[test]
fn so_are_those_around_the_stretches_whose_calls_were_not_kept() {
    if !OPEN_MPI.is_installed() {
        return;
    }
    let scratch = recorded(2, "many=4000", Some("16"));
    assert!(scratch.report().contains("Single calls were kept for"));
    for line in ["import -o out", WAIT_STATES] {
        assert_same(line, std::slice::from_ref(&scratch.recording), &[2]);
    }
}
