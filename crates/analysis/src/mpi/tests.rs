//! MPI runs that are small enough to work out their waits, causes and costs by hand.

use perfloom_model::align::correct_clocks;
use perfloom_model::vocabulary::{UNFINISHED, metric};
use perfloom_model::*;

use super::simulation::{Exchange, Simulation};
use super::{call_sites, wait_states};
use crate::findings::{Finding, verdict};
use crate::sketch::{Sketch, lines};
use crate::whatif::{Changes, predict};
use crate::{Options, critical_path, report, summary};

fn waits(run: Sketch) -> Vec<String> {
    lines(&wait_states::table(&run.finish()))
}

fn findings(profile: &Profile) -> Vec<Finding> {
    verdict(profile, &Options::default()).findings
}

fn costs(findings: &[Finding]) -> Vec<(&'static str, Nanos)> {
    findings.iter().map(|finding| (finding.rule, finding.cost.round() as Nanos)).collect()
}

#[test]
fn a_receiver_waits_until_the_send_starts_and_the_rest_is_transfer() {
    let mut run = Sketch::of_mpi("t0: produce 0..70, MPI_Send 70..72; t1@1: consume 0..10, MPI_Recv 10..75");
    run.send("MPI_Send", "MPI_Recv", 800);
    let profile = run.finish();
    assert_eq!(lines(&wait_states::table(&profile)), ["late-sender,1,MPI_Recv,0,produce,1,60"]);
    assert_eq!(lines(&call_sites::table(&profile)), ["0,MPI_Send,,,,1,800,2,0", "1,MPI_Recv,,,,1,800,65,60"]);
    let path = ["0,,,,startup,0,0", "1,0,produce,1,running,0,70", "2,3,MPI_Recv,3,message,70,75"];
    assert_eq!(lines(&critical_path::table_of(&profile, &critical_path::steps(&profile))), path);
}

#[test]
fn a_sender_waits_for_its_receiver_only_if_it_had_not_yet_returned() {
    let with = |send: &str| {
        let mut run = Sketch::of_mpi(&format!("t0: MPI_Send {send}; t1@1: mesh 0..50, MPI_Recv 50..60"));
        run.send("MPI_Send", "MPI_Recv", 8);
        waits(run)
    };
    assert_eq!(with("10..58"), ["late-receiver,0,MPI_Send,1,mesh,1,40"]);
    assert_eq!(with("10..12"), [""; 0]);
}

#[test]
fn non_blocking_calls_wait_where_they_complete() {
    let mut run = Sketch::of_mpi(
        "t0: MPI_Irecv 0..1, MPI_Irecv#2 1..2, MPI_Waitall 5..90;
         t1@1: near 0..40, MPI_Isend 40..41;
         t2@2: far 0..80, MPI_Isend#2 80..81",
    );
    run.transfer(["MPI_Isend", "MPI_Isend"], ["MPI_Irecv", "MPI_Waitall"], 100);
    run.transfer(["MPI_Isend#2", "MPI_Isend#2"], ["MPI_Irecv#2", "MPI_Waitall"], 20);
    let profile = run.finish();
    assert_eq!(lines(&wait_states::table(&profile)), ["late-sender,0,MPI_Waitall,2,far,1,75"]);
    assert_eq!(
        lines(&call_sites::table(&profile))[..2],
        ["0,MPI_Waitall,,,,1,0,85,75", "0,MPI_Irecv,,,,2,120,2,0"]
    );
}

#[test]
fn a_large_send_waits_for_a_receiver_that_posted_early_but_stays_outside_mpi() {
    let mut run = Sketch::of_mpi("t0: MPI_Send 10..70; t1@1: MPI_Irecv 0..1, solve 1..60, MPI_Wait 60..70");
    run.transfer(["MPI_Send", "MPI_Send"], ["MPI_Irecv", "MPI_Wait"], 1 << 20);
    assert_eq!(waits(run), ["late-receiver,0,MPI_Send,1,solve,1,50"]);
}

#[test]
fn probes_and_tests_before_a_receive_wait_for_its_message() {
    let mut run = Sketch::of_mpi(
        "t0: produce 0..70, MPI_Send 70..71; t1@1: MPI_Iprobe 0..5, MPI_Probe 10..72, MPI_Recv 72..75",
    );
    run.send("MPI_Send", "MPI_Recv", 8);
    assert_eq!(
        waits(run),
        ["late-sender,1,MPI_Probe,0,produce,1,60", "late-sender,1,MPI_Iprobe,0,produce,1,5"]
    );
}

#[test]
fn who_waits_in_a_collective_depends_on_its_kind_and_root() {
    let with = |kind, root| {
        let mut run = Sketch::of_mpi(
            "t0: a 0..10, MPI_X#0 10..95; t1@1: b 0..40, MPI_X#1 40..95; t2@2: c 0..90, MPI_X#2 90..95",
        );
        run.collective(kind, &["MPI_X#0", "MPI_X#1", "MPI_X#2"], root);
        waits(run)
    };
    let all_wait = |kind: &str| [format!("{kind},0,MPI_X,2,c,1,80"), format!("{kind},1,MPI_X,2,c,1,50")];
    assert_eq!(with(CollectiveKind::BARRIER, None), all_wait("barrier"));
    assert_eq!(with(CollectiveKind::ALL_GATHER, None), all_wait("all-to-all"));
    assert_eq!(with(CollectiveKind::INIT, None), all_wait("init"));
    assert_eq!(with(CollectiveKind::FINALIZE, None), all_wait("finalize"));
    assert_eq!(with(CollectiveKind::BROADCAST, Some(1)), ["one-to-all,0,MPI_X,1,b,1,30"]);
    assert_eq!(with(CollectiveKind::GATHER, Some(1)), ["all-to-one,1,MPI_X,2,c,1,50"]);
}

#[test]
fn a_member_that_left_before_the_last_came_did_not_wait_for_it() {
    let mut run = Sketch::of_mpi("t0: MPI_Comm_free 0..5; t1@1: solve 0..90, MPI_Comm_free#1 90..95");
    run.collective(CollectiveKind::HANDLE, &["MPI_Comm_free", "MPI_Comm_free#1"], None);
    assert_eq!(waits(run), [""; 0]);
}

#[test]
fn a_non_blocking_collective_waits_where_it_completes() {
    let mut run = Sketch::of_mpi(
        "t0: MPI_Ibarrier 0..1, overlap 1..30, MPI_Wait 30..85; t1@1: solve 0..80, MPI_Ibarrier#1 80..81",
    );
    run.collective(CollectiveKind::BARRIER, &["MPI_Ibarrier", "MPI_Ibarrier#1"], None);
    run.builder.collectives.completed_in[0] = run.span("MPI_Wait").into();
    assert_eq!(waits(run), ["barrier,0,MPI_Wait,1,solve,1,50"]);
}

#[test]
fn the_cause_is_the_excess_and_not_the_longest_or_the_last_function() {
    let mut run = Sketch::of_mpi(
        "t0: refine 0..20, solve 20..90, MPI_Barrier 90..91; t1@1: solve#1 0..70, MPI_Barrier#1 70..91",
    );
    run.collective(CollectiveKind::BARRIER, &["MPI_Barrier", "MPI_Barrier#1"], None);
    assert_eq!(waits(run), ["barrier,1,MPI_Barrier,0,refine,1,20"]);
}

#[test]
fn a_wait_is_traced_through_a_long_chain_of_other_waits() {
    let ranks = 2_000;
    let mut run = Simulation::new(ranks, 0);
    run.work(0, "read_mesh", 1_000_000);
    for rank in 1..ranks {
        run.pass(rank - 1, rank);
        run.work(rank, "unpack", 1);
    }
    let rows = lines(&wait_states::table(&run.finish()));
    assert_eq!(
        (rows.len(), rows[0].as_str()),
        (ranks - 1, "late-sender,1999,MPI_Recv,0,read_mesh,1,1001998")
    );
    assert!(rows.iter().all(|row| row.contains(",0,read_mesh,")));
}

#[test]
fn call_sites_come_from_labels_or_else_from_the_span_around() {
    let mut run = Sketch::of_mpi(
        "t0: halo 0..50, MPI_Send 10..20, MPI_Type_size 12..13, MPI_Send#2 30..45, MPI_Send#3 60..61",
    );
    run.nest("MPI_Send", "halo").nest("MPI_Type_size", "MPI_Send").nest("MPI_Send#2", "halo");
    let label = run.builder.spans.label[run.span("MPI_Send#3").index()].index();
    run.builder.labels.caller[label] = run.builder.intern("main");
    run.builder.labels.file[label] = run.builder.intern("main.c");
    run.builder.labels.line[label] = 7;
    let rows = ["0,MPI_Send,halo,,,2,0,25,0", "0,MPI_Send,main,main.c,7,1,0,1,0"];
    assert_eq!(lines(&call_sites::table(&run.finish())), rows);
}

/// A recording has samples between its calls, and no spans. The second step is too short to have a sample.
#[test]
fn samples_name_the_cause_and_can_be_sped_up() {
    let mut run = Sketch::of_mpi(
        "t0: MPI_Init 0..0, MPI_Barrier 400..400, MPI_Barrier#2 440..440;
         t1@1: MPI_Init#1 0..0, MPI_Barrier#1 100..400, MPI_Barrier#3 410..440",
    );
    run.collective(CollectiveKind::BARRIER, &["MPI_Barrier", "MPI_Barrier#1"], None);
    run.collective(CollectiveKind::BARRIER, &["MPI_Barrier#2", "MPI_Barrier#3"], None);
    let [first, second] = ["MPI_Barrier", "MPI_Barrier#2"].map(|name| run.span(name).index());
    run.builder.spans.label[second] = run.builder.spans.label[first];
    let builder = &mut run.builder;
    let metric = builder.named_metric(metric::CPU_TIME, "").into();
    let (entry, name) = (builder.entry("main thread"), builder.intern("force"));
    let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, ..Scope::default() });
    let context = builder.step(entry, Step::new(Relation::CALL, scope)).into();
    for time in [50, 150, 250, 350] {
        builder.add_sample(Sample {
            track: run.tracks["t0"],
            time: Logged(time),
            context,
            metric,
            value: 1e-7,
        });
    }
    let profile = run.finish();
    assert_eq!(lines(&wait_states::table(&profile)), ["barrier,1,MPI_Barrier,0,force,2,330"]);
    let changes = Changes { speedups: vec!["force=2".parse().unwrap()], ..Changes::default() };
    assert_eq!(predict(&profile, &changes).unwrap()[0].predicted, 220);
}

/// Two ranks take ten steps, of which `step` does one.
fn ten_steps(latency: Nanos, step: impl Fn(&mut Simulation, usize)) -> Profile {
    let mut run = Simulation::new(2, latency);
    (0..10).for_each(|number| step(&mut run, number));
    run.finish()
}

#[test]
fn a_slow_rank_that_changes_is_an_imbalance_with_or_without_collectives() {
    for exchange in [Exchange::AllReduce, Exchange::SmallShift, Exchange::LargeShift] {
        let profile = ten_steps(0, |run, step| {
            (0..2).for_each(|rank| run.work(rank, "compute", if step % 2 == rank { 400 } else { 100 }));
            run.exchange(exchange);
        });
        // Each step takes 400, and would take 250.
        let found = findings(&profile);
        assert_eq!(costs(&found), [("load-imbalance", 1500)], "{exchange:?}");
        assert!(found[0].message.contains("compute on 2 ranks"), "{}", found[0].message);
    }
}

#[test]
fn a_producer_that_is_always_late_is_an_imbalance() {
    let found = findings(&ten_steps(0, |run, _| {
        run.work(0, "produce", 400);
        run.pass(0, 1);
        run.work(1, "consume", 100);
    }));
    // The run takes 4,100. With 2,500 for each rank it would take that, and a step or less to fill the pipeline.
    assert_eq!(found.len(), 1);
    assert!(found[0].rule == "load-imbalance" && (1350.0..=1600.0).contains(&found[0].cost), "{found:?}");
    assert!(
        found[0].message.contains("goes back to produce on rank 0. The ranks wait mostly in MPI_Recv"),
        "{}",
        found[0].message
    );
}

#[test]
fn ranks_that_take_turns_are_serialized_and_not_out_of_balance() {
    let profile = ten_steps(0, |run, _| {
        for rank in 0..2 {
            run.work(rank, "stage", 200);
            run.pass(rank, 1 - rank);
        }
    });
    let found = findings(&profile);
    // Each rank waits for 2,000. Balance may move a part of the first and the last stage, which have no partner.
    assert!(matches!(costs(&found)[..], [("serialization", 1900..=2000)]), "{found:?}");
    assert!(found[0].message.contains("stage"), "{}", found[0].message);
    let rows = ["late-sender,0,MPI_Recv,1,stage,10,2000", "late-sender,1,MPI_Recv,0,stage,10,2000"];
    assert_eq!(lines(&wait_states::table(&profile)), rows);
}

#[test]
fn transfers_are_many_or_large_and_a_healthy_run_has_no_finding() {
    let with = |latency, exchange, count| {
        costs(&findings(&ten_steps(latency, |run, _| {
            (0..2).for_each(|rank| run.work(rank, "compute", 1_000));
            (0..count).for_each(|_| run.exchange(exchange));
        })))
    };
    assert_eq!(with(10, Exchange::SmallShift, 100), [("small-messages", 10_000)]);
    assert_eq!(with(1_000, Exchange::LargeShift, 1), [("blocked-on-mpi", 10_000)]);
    assert_eq!(with(10, Exchange::AllReduce, 1), []);
}

#[test]
fn a_send_whose_receive_was_not_logged_is_not_blamed_on_the_network() {
    let mut run = Sketch::of_mpi("t0: a 0..10, MPI_Send 10..100; t1@1: MPI_Irecv 0..1, b 1..20");
    run.size("MPI_Send", 1 << 20);
    assert_eq!(costs(&findings(&run.finish())), []);
}

#[test]
fn the_efficiencies_divide_communication_into_serialization_and_transfer() {
    // Each step takes 400 and a transfer of 100. Each rank works 250 of that on average.
    let profile = ten_steps(100, |run, step| {
        (0..2).for_each(|rank| run.work(rank, "compute", if step % 2 == rank { 400 } else { 100 }));
        run.exchange(Exchange::AllReduce);
    });
    let figures = lines(&summary::table(&profile));
    let expected = [
        "load_balance,1",
        "communication_efficiency,0.5",
        "serialization_efficiency,0.625",
        "transfer_efficiency,0.8",
    ];
    assert!(expected.iter().all(|figure| figures.contains(&figure.to_string())), "{figures:?}");
    let text = report::text(&profile, &Options::default());
    assert!(
        text.contains("MPI: 5.00 us in 20 calls") && text.contains("waiting 60.0%, transfer 40.0%"),
        "{text}"
    );
}

#[test]
fn open_calls_are_a_hang_unless_a_rank_still_works() {
    let with = |second_rank: &str| {
        let mut run =
            Sketch::of_mpi(&format!("t0: a 0..1000000000, MPI_Recv 1000000000..5000000000; {second_rank}"));
        let (key, open) = (run.builder.intern(UNFINISHED), [run.span("MPI_Recv"), run.span("MPI_Recv#1")]);
        open.into_iter().for_each(|span| run.builder.attribute(span, key, Value::Int(1)));
        findings(&run.finish())
    };
    let stuck = with("t1@1: a#1 0..1000000000, MPI_Recv#1 1000000000..5000000000");
    assert_eq!(costs(&stuck), [("hang", 4_000_000_000)]);
    assert!(stuck[0].message.contains("Ranks 0 and 1 were stuck in MPI_Recv."), "{}", stuck[0].message);
    let slow = with("t1@1: a#1 0..4900000000, MPI_Recv#1 4900000000..5000000000");
    assert!(slow.iter().all(|finding| finding.rule != "hang"));
}

#[test]
fn collectives_correct_the_clock_of_a_rank_that_is_always_late() {
    // With the first offset, a rank leaves before the other enters. With the second, only the exits are apart.
    for offset in [7_000_000_000, 20_000_000] {
        let mut run = Simulation::with_clocks(vec![0, offset], 1_000);
        for _ in 0..100 {
            run.work(0, "produce", 40_000_000);
            run.work(1, "consume", 10_000_000);
            run.exchange(Exchange::AllReduce);
        }
        let mut profile = run.finish();
        correct_clocks(&mut profile, &Default::default());
        assert_eq!(
            lines(&wait_states::table(&profile)),
            ["all-to-all,1,MPI_Allreduce,0,produce,100,3000000000"]
        );
    }
}

#[test]
fn a_stretch_stands_for_the_gap_after_it_and_totals_are_the_exact_ones() {
    // A step of 100 is kept, and three like it are not. In each, rank 1 waits for 60 and the transfer takes 20.
    let mut run = Sketch::of_mpi(
        "t0: produce 0..80, MPI_Send 80..100, end 400..410; t1@1: consume 0..20, MPI_Recv 20..100, end#2 400..410",
    );
    run.send("MPI_Send", "MPI_Recv", 8);
    for (thread, call, time) in [("t0", "MPI_Send", 80), ("t1@1", "MPI_Recv", 320)] {
        let (track, label) = (run.tracks[thread], run.builder.spans.label[run.span(call).index()]);
        run.builder.call_gaps.push(CallGap { track, start: Logged(100), end: Logged(400) });
        run.builder.call_totals.push(CallTotal { track, label, count: 4, bytes: 32, time });
    }
    let profile = run.finish();
    assert_eq!(lines(&wait_states::table(&profile)), ["late-sender,1,MPI_Recv,0,produce,4,240"]);
    assert_eq!(
        lines(&call_sites::table(&profile)),
        ["0,MPI_Send,,,,4,32,80,0", "1,MPI_Recv,,,,4,32,320,240"]
    );
    let ideal = predict(&profile, &Changes { ideal_network: true, ..Changes::default() }).unwrap();
    assert_eq!(ideal[0].predicted, 410 - 4 * 20);
}
