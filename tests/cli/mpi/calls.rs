//! Each call has its count, bytes, peer, time and site.

use perfloom_model::vocabulary::UNFINISHED;
use perfloom_model::{CollectiveKind, Operations, Role};

use super::*;
use crate::programs::{Running, signal};
use crate::readers::load;
use crate::sampling::{CPU, Functions};

fn run_steps(mpi: Mpi, ranks: u32, steps: &str) -> (Scratch, String) {
    let scratch = Scratch::new();
    mpi.build(&scratch, "mpi_calls.c", "job", "");
    let printed = Outcome::of(&mut mpi.record(&scratch, ranks, &format!("./job {steps}"))).ok().stdout;
    // The recording must have the names itself.
    std::fs::remove_file(scratch.path("job")).unwrap();
    (scratch, printed)
}

#[test]
fn messages_of_every_form_are_counted_and_matched() {
    #[rustfmt::skip]
    let in_ring = expected(&[
        ("Sendrecv", 10, 4000), ("Irecv", 10, 4000), ("Isend", 10, 4000), ("Waitall", 10, 0), ("Recv_init", 2, 0),
        ("Send_init", 1, 0), ("Startall", 10, 8000), ("Waitany", 20, 0), ("Request_free", 3, 0), ("Issend", 10, 4000),
        ("Mprobe", 10, 0), ("Mrecv", 10, 4000), ("Waitsome", 10, 0), ("Sendrecv_replace", 10, 4000), ("Send", 10, 4000),
        ("Probe", 10, 0), ("Recv", 10, 4000), ("Ssend", 1, 0), ("Start", 1, 0), ("Cancel", 1, 0), ("Wait", 1, 0),
    ]);
    for mpi in Mpi::all() {
        let (scratch, _) = run_steps(mpi, 3, "fork ring");
        (0..3).for_each(|rank| assert_eq!(calls_of(&scratch, rank, "ring"), in_ring, "{mpi:?}"));
        assert_eq!(messages(&scratch), [[0, 1, 60, 24_000], [1, 2, 60, 24_000], [2, 0, 60, 24_000]]);

        let source = read(&project("tests/programs/mpi_calls.c"));
        for row in table("mpi-calls", &scratch.recording) {
            let line = source.lines().nth(row.int("line") as usize - 1).unwrap();
            assert!(line.contains(row.text("call")) && row.text("file").ends_with("mpi_calls.c"), "{row:?}");
        }
        let profile = load(&scratch.recording).unwrap();
        let posted = profile.messages.posted_in.iter().filter_map(|span| span.get());
        assert_eq!(
            posted.filter(|&span| ["MPI_Irecv", "MPI_Startall"].contains(&profile.span_name(span))).count(),
            60
        );
    }
}

#[test]
fn collectives_windows_and_files_have_their_members_and_sizes() {
    #[rustfmt::skip]
    let of_rank_1 = expected(&[
        ("Bcast", 1, 12), ("Allreduce", 1, 20), ("Gather", 1, 28), ("Allgatherv", 1, 8), ("Alltoall", 1, 24),
        ("Ibarrier", 1, 0), ("Wait", 1, 0), ("Comm_split", 1, 0), ("Comm_dup", 1, 0), ("Reduce", 1, 4),
        ("Barrier", 1, 0), ("Intercomm_create", 1, 0), ("Sendrecv", 1, 44), ("Comm_free", 3, 0),
    ]);
    for mpi in Mpi::all() {
        let (scratch, _) = run_steps(mpi, 3, "collectives window file neighbours");
        assert_eq!(calls_of(&scratch, 1, "collectives"), of_rank_1, "{mpi:?}");
        assert_eq!(calls_of(&scratch, 0, "collectives")["Gather"], [1, 28]);
        assert_eq!(calls_of(&scratch, 2, "window")["Put"], [1, 52]);
        assert_eq!(calls_of(&scratch, 2, "file")["File_write_at"], [10, 80]);
        let with_neighbours = calls_of(&scratch, 0, "neighbours");
        assert_eq!(
            [with_neighbours["Neighbor_allgather"], with_neighbours["Neighbor_alltoallv"]],
            [[1, 40], [1, 24]]
        );
        // Ranks 2 and 1 are the first of their halves.
        assert_eq!(messages(&scratch), [[1, 2, 1, 44], [2, 1, 1, 44]]);

        let profile = load(&scratch.recording).unwrap();
        let operations = Operations::of(&profile);
        let members_and_roots = |kind: CollectiveKind| {
            let of_kind = operations.iter().filter(|rows| profile.collectives.kind[rows[0] as usize] == kind);
            let root = |row: u32| profile.collectives.root[row as usize].get().map(|rank| rank.0);
            let mut found: Vec<_> = of_kind.map(|rows| (rows.len(), root(rows[0]))).collect();
            found.sort_unstable();
            found
        };
        assert_eq!(members_and_roots(CollectiveKind::BROADCAST), [(3, Some(1))]);
        assert_eq!(members_and_roots(CollectiveKind::REDUCE), [(1, Some(1)), (2, Some(2))]);
        // Each rank has a barrier with itself. The world has one, and the window two fences.
        assert_eq!(members_and_roots(CollectiveKind::BARRIER), [[(1, None); 3], [(3, None); 3]].concat());
    }
}

#[test]
fn fortran_is_seen_once_in_each_of_its_bindings() {
    #[rustfmt::skip]
    let of_each_rank = expected(&[
        ("Init", 1, 0), ("Comm_dup", 1, 0), ("Irecv", 10, 4000), ("Isend", 10, 4000), ("Waitall", 5, 0), ("Wait", 5, 0),
        ("Waitany", 5, 0), ("Sendrecv", 10, 4000), ("Allreduce", 1, 20), ("File_open", 1, 0), ("File_write_at", 1, 8),
        ("File_close", 1, 0), ("Finalize", 1, 0),
    ]);
    for mpi in Mpi::all() {
        for binding in ["HEADER", "MODULE", "F08"] {
            let scratch = Scratch::new();
            mpi.build(&scratch, "mpi_calls.F90", "job", &format!("-D{binding}"));
            Outcome::of(&mut mpi.record(&scratch, 2, "./job")).ok();
            assert_eq!(calls_of(&scratch, 1, ""), of_each_rank, "{mpi:?} {binding}");
            assert_eq!(messages(&scratch), [[0, 1, 20, 8000], [1, 0, 20, 8000]], "{mpi:?} {binding}");
            assert_eq!(std::fs::metadata(scratch.path("written by Fortran")).unwrap().len(), 16);
        }
    }
}

#[test]
fn threads_that_call_at_the_same_time_lose_nothing() {
    for mpi in Mpi::all() {
        // One rank sends to itself, so that no thread has to wait for a core that another spins on.
        let (scratch, _) = run_steps(mpi, 1, "threads");
        let each = expected(&[("Irecv", 4000, 16_000), ("Isend", 4000, 16_000), ("Waitall", 4000, 0)]);
        assert_eq!(calls_of(&scratch, 0, "exchange"), each, "{mpi:?}");
        assert_eq!(messages(&scratch), [[0, 0, 4000, 16_000]], "{mpi:?}");
    }
}

#[test]
fn mpi4py_is_seen_though_it_loads_its_library_late() {
    let Some(python) = python() else { return };
    let script = "from mpi4py import MPI\nworld = MPI.COMM_WORLD\nother = 1 - world.rank\n\
                  for _ in range(5): world.Sendrecv(bytes(300), other, recvbuf=bytearray(300))\n\
                  world.Allgatherv(bytes(7 + world.rank), [bytearray(15), [7, 8]])\n\
                  assert world.alltoall([world.rank] * 2) == [0, 1] and world.gather(other) in (None, [1, 0])\n\
                  world.send('text', other) if world.rank else print(world.recv())";
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        std::fs::write(scratch.path("job.py"), script).unwrap();
        // mpi4py's wheel looks for MPICH under a name that Debian does not give it.
        let mpich = Outcome::of(isolated("cc").arg("-print-file-name=libmpich.so.12")).ok().stdout;
        std::os::unix::fs::symlink(mpich.trim(), scratch.path("libmpi.so.12")).unwrap();
        let mut record = mpi.record(&scratch, 2, &format!("{} job.py", python.display()));
        record.env("LD_LIBRARY_PATH", scratch.directory.path());
        assert_eq!(Outcome::of(record.env("MPI4PY_MPIABI", mpi.0)).ok().stdout, "text\n");
        let calls = calls_of(&scratch, 1, "");
        assert_eq!([calls["Sendrecv"], calls["Allgatherv"]], [[5, 1500], [1, 8]], "{mpi:?}");
        let sites = table("mpi-calls", &scratch.recording);
        for (call, line) in [("MPI_Sendrecv", 4), ("MPI_Allgatherv", 5), ("MPI_Init_thread", 1)] {
            let site = sites.iter().find(|site| site.text("call") == call).unwrap();
            assert_eq!(
                (site.text("function"), site.text("file").rsplit('/').next().unwrap(), site.int("line")),
                ("<module>", "job.py", line)
            );
        }
        assert_eq!([calls["Alltoallv"][0], calls["Gatherv"][0]], [1, 1]);
        assert_eq!(messages(&scratch), [[0, 1, 5, 1500], [1, 0, 6, 1500 + calls["Send"][1]]]);
    }
}

#[test]
fn polling_is_counted_exactly_and_is_a_wait_for_the_sender() {
    for mpi in Mpi::all() {
        let (scratch, printed) = run_steps(mpi, 2, "late");
        let [polls, _, blocked] =
            [0, 1, 2].map(|at| printed.split_whitespace().nth(at).unwrap().parse::<f64>().unwrap());
        assert_eq!(calls_of(&scratch, 1, "late")["Test"][0] as f64, polls);
        // The other calls make a few spans, however seldom the polling rank gets a core.
        assert!(summary(&scratch.recording).float("spans") < 30.0 + polls / 10.0);

        let waits = table("wait-states", &scratch.recording);
        for call in ["MPI_Test", "MPI_Recv"] {
            let wait = waits.iter().find(|row| row.text("call") == call).unwrap();
            assert_eq!((wait.text("kind"), wait.int("rank"), wait.int("cause_rank")), ("late-sender", 1, 0));
        }
        let calls = table("mpi-calls", &scratch.recording);
        let receive =
            calls.iter().find(|row| row.text("call") == "MPI_Recv").unwrap().float("total_ns") / 1e9;
        // The program's own timer lies around ours.
        assert!((0.8 * blocked..blocked + 0.001).contains(&receive), "{receive} of {blocked}");

        let functions = Functions::of("", &scratch.recording);
        let row = functions
            .0
            .iter()
            .find(|row| row.text("metric") == CPU && row.text("function") == "MPI_Recv")
            .unwrap();
        assert_eq!((row.float("exclusive"), row.text("module")), (row.float("inclusive"), "[MPI]"));
    }
}

#[test]
fn past_the_budget_totals_stay_exact_and_ranks_keep_the_same_stretches() {
    if !OPEN_MPI.is_installed() {
        return;
    }
    let scratch = Scratch::new();
    OPEN_MPI.build(&scratch, "mpi_calls.c", "job", "");
    let mut record = OPEN_MPI.record(&scratch, 2, "./job many=4000");
    Outcome::of(record.env("PERFLOOM_MPI_EVENT_KIB", "16").env("OMPI_MCA_mpi_yield_when_idle", "1")).ok();
    (0..2).for_each(|rank| {
        assert_eq!(calls_of(&scratch, rank, "many"), expected(&[("Sendrecv", 4000, 16_000)]))
    });
    assert!(scratch.report().contains("Single calls were kept for"));

    // A call takes 12 bytes or more.
    let profile = load(&scratch.recording).unwrap();
    assert!(profile.spans.len() < 2 * (16 << 10) / 12, "{}", profile.spans.len());
    let gaps: Vec<_> =
        profile.call_gaps.rows().map(|gap| profile.time_map(gap.track).place(gap.start)).collect();
    assert!(gaps.len() > 2 && gaps[..gaps.len() / 2] == gaps[gaps.len() / 2..], "{gaps:?}");
    // Only at the edges of a stretch can a message lack its send, and none has a wrong one.
    let matched: Vec<_> =
        profile.messages.rows().filter_map(|message| Some((message.source.get()?, message.span))).collect();
    assert!(profile.messages.len() - matched.len() <= 2 * gaps.len());
    assert!(matched.iter().all(|&(send, receive)| profile.placed(send).0 <= profile.placed(receive).1));
}

#[test]
fn the_call_that_was_open_at_a_kill_is_there() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        mpi.build(&scratch, "mpi_calls.c", "job", "");
        let mut running = Running::start(&mut mpi.record(&scratch, 2, "./job collectives stuck"));
        let ranks = [running.ready(), running.ready()];
        wait_for(|| run("table findings", &[&scratch.recording]).stdout.contains("Ranks 0 and 1 were stuck"));
        ranks.into_iter().for_each(|pid| signal(pid, libc::SIGKILL));
        running.finish();

        let profile = load(&scratch.recording).unwrap();
        let is_open = |&span: &_| {
            profile.span_role(span) == Role::MPI_CALL && profile.attribute_row(span, UNFINISHED).is_some()
        };
        assert_eq!(
            Vec::from_iter(profile.spans.ids().filter(is_open).map(|span| profile.span_name(span))),
            ["MPI_Recv"; 2]
        );
        assert_eq!(calls_of(&scratch, 1, "collectives")["Bcast"], [1, 12]);
    }
}

#[test]
fn mpi_io_is_counted_for_its_file_on_each_rank() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        mpi.build(&scratch, "file_blocks.c", "blocks", "");
        Outcome::of(&mut mpi.record(&scratch, 2, "./blocks")).ok();
        let mut rows = table("files", &scratch.recording);
        rows.retain(|row| row.text("path").ends_with("/blocks.dat"));
        let counts =
            |row: &Row| ["rank", "writes", "write_bytes", "read_bytes"].map(|column| row.int(column));
        assert_eq!(
            Vec::from_iter(rows.iter().map(counts)),
            [[0, 10, 80_000, 8000], [1, 10, 80_000, 8000]],
            "{mpi:?}"
        );
    }
}
