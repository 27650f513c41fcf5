//! Predictions, held against arithmetic and against a second run of the changed program.

use perfloom_model::*;
use proptest::prelude::*;

use super::{Changes, predict};
use crate::mpi::simulation::{Exchange, Simulation};
use crate::sketch::{Sketch, seeded};
use crate::{Options, critical_path, report};

fn speedup(text: &str) -> Changes {
    Changes { speedups: vec![text.parse().unwrap()], ..Changes::default() }
}

const BALANCE: Changes = Changes { speedups: Vec::new(), balance: true, ideal_network: false };
const IDEAL_NETWORK: Changes = Changes { speedups: Vec::new(), balance: false, ideal_network: true };

/// The prediction for all of `changes` together.
fn predicted(profile: &Profile, changes: Changes) -> Nanos {
    predict(profile, &changes).unwrap().last().unwrap().predicted
}

#[test]
fn a_speedup_gains_only_until_another_rank_is_the_slowest() {
    let mut run = Sketch::of_mpi(
        "t0: step 0..100, solve 0..80, MPI_Barrier 90..100; t1@1: mesh 0..60, MPI_Barrier#1 60..100",
    );
    run.nest("solve", "step").nest("MPI_Barrier", "step");
    run.collective(CollectiveKind::BARRIER, &["MPI_Barrier", "MPI_Barrier#1"], None);
    let profile = run.finish();
    let changes = ["solve=1.25", "solve=inf", "mesh=2", "mesh=0.5", "step=1.125", "MPI_Barrier=2"];
    assert_eq!(changes.map(|change| predicted(&profile, speedup(change))), [84, 70, 100, 130, 90, 95]);
    assert_eq!([BALANCE, IDEAL_NETWORK].map(|changes| predicted(&profile, changes)), [85, 90]);

    let all = predict(&profile, &Changes { ideal_network: true, ..speedup("solve=2") }).unwrap();
    let rows: Vec<_> = all.iter().map(|it| (it.scenario.as_str(), it.measured, it.predicted)).collect();
    let together = ("speedup solve=2 + ideal-network", 100, 60);
    assert_eq!(rows, [("speedup solve=2", 100, 70), ("ideal-network", 100, 90), together]);
}

#[test]
fn a_task_that_ends_sooner_ends_the_wait_for_it_sooner() {
    let mut run = Sketch::of("p0: main 10..100; p1: child 30..70");
    run.edge(EdgeKind::CREATION, "main", 20, "child").wait("main", [22, 75, 80], Some(("child", 70)));
    let profile = run.finish();
    // `main` runs for 10 before it creates the child, and for 20 after its wait.
    assert_eq!(["child=2", "main=2"].map(|change| predicted(&profile, speedup(change))), [80, 85]);
}

#[test]
fn faster_kernels_shorten_the_call_that_waits_for_them_until_the_host_is_slower() {
    let mut run = Sketch::of("t0: launch 0..5, load 5..40, sync 40..100; g0: gemm 10..95");
    run.edge(EdgeKind::LAUNCH, "launch", 5, "gemm").edge(EdgeKind::SYNCHRONIZATION, "gemm", 95, "sync");
    let profile = run.finish();
    let changes = ["gemm=1.7", "gemm=inf", "load=inf"];
    assert_eq!(changes.map(|change| predicted(&profile, speedup(change))), [65, 45, 100]);
}

#[test]
fn tasks_are_balanced_over_processors_and_an_ideal_network_carries_them_at_once() {
    let mut run = Sketch::of("p0: near 0..80, join 100..110; p1@1: far 0..30");
    run.edge(EdgeKind::COMPLETION, "far", 30, "join");
    // Each processor gets 60 of work. `far` then ends at 60, and the unexplained gap of 20 and `join` follow.
    assert_eq!(predicted(&run.finish(), BALANCE), 60 + 7 + 20);

    let mut run = Sketch::of("p0: make 0..30; p1@1: use 70..100");
    run.edge(EdgeKind::COMPLETION, "make", 30, "use");
    assert_eq!(predicted(&run.finish(), IDEAL_NETWORK), 60);
}

#[test]
fn what_is_lacking_is_said() {
    let without_causes = predict(&Sketch::of("t0: a 0..9").finish(), &BALANCE).unwrap_err();
    assert!(without_causes.contains("does not say what waited for what"), "{without_causes}");
    let unknown = predict(&Sketch::of_mpi("t0: MPI_Send 0..9").finish(), &speedup("slove=2")).unwrap_err();
    assert!(unknown.starts_with("no span or function is named slove"), "{unknown}");
}

const RANKS: usize = 4;

#[derive(Clone, Debug)]
struct ProgramStep {
    solve: [Nanos; RANKS],
    pack: [Nanos; RANKS],
    exchange: Exchange,
}

fn program(exchange: impl Strategy<Value = Exchange>) -> impl Strategy<Value = Vec<ProgramStep>> {
    // These times stay whole when they are halved, or shared among the ranks.
    let times = || prop::array::uniform4((1..50i64).prop_map(|time| 8 * time));
    let step = (times(), times(), exchange).prop_map(|(solve, pack, exchange)| ProgramStep {
        solve,
        pack,
        exchange,
    });
    prop::collection::vec(step, 1..12)
}

fn any_exchange() -> impl Strategy<Value = Exchange> {
    prop_oneof![
        Just(Exchange::AllReduce),
        Just(Exchange::SmallShift),
        Just(Exchange::LargeShift),
        (0..RANKS).prop_map(|root| Exchange::Broadcast { root }),
        (0..RANKS).prop_map(|root| Exchange::Reduce { root }),
    ]
}

fn run(program: &[ProgramStep], latency: Nanos, solve_factor: Nanos) -> Simulation {
    let mut run = Simulation::new(RANKS, latency);
    for step in program {
        for rank in 0..RANKS {
            run.work(rank, "solve", step.solve[rank] / solve_factor);
            run.work(rank, "pack", step.pack[rank]);
        }
        run.exchange(step.exchange);
    }
    run
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_prediction_is_what_the_changed_program_takes(program in program(any_exchange()), latency in 0..90i64) {
        let profile = run(&program, latency, 1).finish();
        prop_assert_eq!(predicted(&profile, speedup("solve=2")), run(&program, latency, 2).end());
        prop_assert_eq!(predicted(&profile, IDEAL_NETWORK), run(&program, 0, 1).end());
    }

    #[test]
    fn balanced_steps_take_their_mean_work(program in program(Just(Exchange::AllReduce))) {
        let all_work: Nanos = program.iter().flat_map(|step| step.solve.iter().chain(&step.pack)).sum();
        let expected = all_work / RANKS as Nanos + 5 * program.len() as Nanos;
        let error = predicted(&run(&program, 5, 1).finish(), BALANCE) - expected;
        // A step with far less work than the others is balanced together with the next.
        prop_assert!((-12..=expected / 20).contains(&error), "{error} of {expected}");
    }

    /// The spans overlap, messages arrive before they are sent, and dependencies go round in circles.
    #[test]
    fn no_change_gives_the_measured_length_whatever_the_input_says(
        spans in prop::collection::vec((0..5usize, 0..100i64, 0..40i64, 0..3usize), 1..16),
        links in prop::collection::vec((0..16usize, 0..16usize, 0..140i64, 0..6u8), 0..32),
    ) {
        let name = |at: usize| format!("{}#{}", ["work", "MPI_Recv", "MPI_Test"][spans[at % spans.len()].3], at % spans.len());
        let listed = spans.iter().enumerate().map(|(at, &(track, start, length, _))| {
            format!("{}: {} {start}..{}", ["t0", "t1@1", "t2@2", "p0", "c0"][track], name(at), start + length)
        });
        let mut run = Sketch::of_mpi(&format!("t0: work 0..1; {}", listed.collect::<Vec<_>>().join(";")));
        run.edge(EdgeKind::COMPLETION, "work", 1, &name(0));
        for (from, to, time, kind) in links {
            let (from, to) = (name(from), name(to));
            match kind {
                0 => run.wait(&to, [time - 9, time, time + 3], Some((&from, time - 1))),
                1 => run.edge(EdgeKind::COMPLETION, &from, time, &to),
                2 => run.edge(EdgeKind::FLOW, &from, time, &to),
                3 => run.collective(CollectiveKind::BARRIER, &[&from, &to], None),
                _ => run.send(&from, &to, 1 << (time / 4)),
            };
        }
        let profile = run.finish();
        prop_assert_eq!(predicted(&profile, speedup("work=1")), profile.duration());
        let everything = Changes { balance: true, ideal_network: true, ..speedup("work=3") };
        prop_assert!((0..=profile.duration()).contains(&predicted(&profile, everything)));
        let steps = critical_path::steps(&profile);
        prop_assert!(steps.windows(2).all(|pair| pair[0].end == pair[1].start && pair[1].start < pair[1].end));
        prop_assert!(steps.last().is_none_or(|last| last.end == profile.duration()));
        report::text(&profile, &Options::default());
    }
}
