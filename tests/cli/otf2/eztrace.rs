//! A run of `tests/programs/mpi_exchanges.c` under EZTrace.

use std::collections::BTreeMap;

use perfloom_model::{CollectiveKind, Role};

use super::{losses, otf2_print, rank_of, record_counts, span_named};
use crate::programs::build;
use crate::readers::load;
use crate::support::{Outcome, isolated, on_path};

#[test]
fn the_programs_calls_messages_and_collectives_come_out() {
    let (Some(mpirun), Some(eztrace), Some(_)) =
        (on_path("mpirun.openmpi"), on_path("eztrace"), on_path("mpicc.openmpi"))
    else {
        return;
    };
    let (program, scratch) =
        (build("mpicc.openmpi", "tests/programs/mpi_exchanges.c", &[]), tempfile::tempdir().unwrap());
    let mut launch = isolated(mpirun);
    launch.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "4"]);
    Outcome::of(launch.arg(eztrace).args(["-t", "openmpi"]).arg(program).current_dir(scratch.path())).ok();
    let anchor = scratch.path().join("mpi_exchanges_c_trace/eztrace_log.otf2");
    let profile = load(&anchor).unwrap();

    // EZTrace defines each region once for every rank, and as the user's own.
    let isend = profile.spans.label[span_named(&profile, "MPI_Isend")];
    assert_eq!(profile.spans.label.iter().filter(|&&label| label == isend).count(), 4 * 25);
    assert_eq!(profile.labels.role[isend], Role::MPI_CALL);

    // It does not log the end of a non-blocking receive, so each rank's message of 8 bytes has no receiver.
    assert_eq!(losses(&profile), ["unfinished_request 4", "unmatched_send 4"]);
    let mut found: BTreeMap<(u32, u32, u64), usize> = BTreeMap::new();
    for message in profile.messages.rows() {
        let (source, bytes) = (message.source.get().unwrap(), message.bytes.get().unwrap());
        assert_eq!(profile.size_of(source), Some(bytes));
        *found.entry((rank_of(&profile, source), rank_of(&profile, message.span), bytes)).or_default() += 1;
    }
    let mut expected = BTreeMap::from([((2, 0, 40), 1), ((3, 1, 40), 1)]);
    for rank in 0..4 {
        let next = (rank + 1) % 4;
        expected.extend([((rank, next, 80 * (u64::from(rank) + 1)), 25), ((rank, next, 16), 1)]);
    }
    assert_eq!(found, expected);

    let of_kind = |kind| profile.collectives.rows().filter(move |part| part.kind == kind);
    let sequences: Vec<u64> =
        of_kind(CollectiveKind::ALL_REDUCE).map(|part| part.sequence.get().unwrap()).collect();
    assert_eq!(sequences, Vec::from_iter(0..25).repeat(4));
    let roots: Vec<u32> = of_kind(CollectiveKind::BROADCAST).map(|part| part.root.get().unwrap().0).collect();
    assert_eq!(roots, [2, 3, 2, 3]);

    let Some(printed) = otf2_print(&[], &anchor) else { return };
    assert_eq!(record_counts(&printed.stdout)["ENTER"], profile.spans.len());
}
