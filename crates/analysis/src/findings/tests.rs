//! Faults planted in runs that are small enough to work out their costs by hand.

use std::ops::Range;

use perfloom_model::vocabulary::fact;
use perfloom_model::*;

use super::verdict;
use crate::Options;
use crate::balance::Efficiencies;
use crate::sketch::Sketch;

fn found(run: Sketch) -> Vec<(&'static str, Nanos)> {
    let options = Options { slow_message: 20, ..Options::default() };
    verdict(&run.finish(), &options)
        .findings
        .iter()
        .map(|finding| (finding.rule, finding.cost as Nanos))
        .collect()
}

/// `count` spans called `name#N`, one every `period`.
fn repeated(name: &str, count: i64, period: Nanos, Range { start, end }: Range<Nanos>) -> String {
    let spans = (0..count).map(|at| format!("{name}#{at} {}..{}", at * period + start, at * period + end));
    spans.collect::<Vec<_>>().join(",")
}

#[test]
fn efficiencies_leave_out_waiting_in_mpi() {
    let run =
        Sketch::of("t0: solve 0..80, MPI_Wait 80..100; t1@1: solve#1 0..40, MPI_Wait#1 40..100").finish();
    let Efficiencies { load_balance, communication, parallel, .. } = Efficiencies::of(&run).unwrap();
    let figures = [load_balance, communication, parallel];
    assert_eq!(figures.map(|figure| (figure * 100.0).round()), [75.0, 80.0, 60.0]);
    let both = verdict(&run, &Options::default()).findings;
    assert_eq!(
        both.iter().map(|one| (one.rule, one.cost)).collect::<Vec<_>>(),
        [("blocked-on-mpi", 20.0), ("load-imbalance", 20.0)]
    );
    assert!(both[1].message.contains("rank 0") && both[1].message.contains("solve"), "{}", both[1].message);
}

#[test]
fn threads_that_follow_each_other_or_do_other_things_are_not_out_of_balance() {
    assert_eq!(found(Sketch::of("t0: a 0..100; t1: a#1 0..40")), [("load-imbalance", 30)]);
    assert_eq!(found(Sketch::of("t0: a 0..100; t1: a#1 100..140")), []);
    assert_eq!(found(Sketch::of("t0: a 0..100; t1: b 0..40")), []);
}

#[test]
fn a_gpu_is_idle_only_when_none_of_its_streams_runs() {
    assert_eq!(
        found(Sketch::of("t0: load 30..90; g0: k 0..30, k#1 90..100; g1: k#2 10..20")),
        [("idle-gpu", 60)]
    );
    assert_eq!(found(Sketch::of("t0: load 30..90; g0: k 0..30, k#1 90..100; g1: k#2 25..85")), []);
}

#[test]
fn copies_cost_what_no_work_hides() {
    assert_eq!(found(Sketch::of("g0: k 0..30, k#1 80..100; c0: copy 20..80")), [("slow-copies", 50)]);
    assert_eq!(found(Sketch::of("g0: k 0..75, k#1 80..100; c0: copy 20..80")), []);
}

#[test]
fn a_slow_message_costs_its_time_on_the_critical_path() {
    let run = |latency: Nanos| {
        let mut run = Sketch::of(&format!("p0: ask 0..50; p1@1: answer {}..{}", 50 + latency, 100 + latency));
        run.edge(EdgeKind::CREATION, "ask", 50, "answer").launch("answer", 50 + latency, 50 + latency);
        run.message(0, 50, 50 + latency, "answer");
        found(run)
    };
    assert_eq!(run(200), [("slow-messages", 200)]);
    assert!(run(15).iter().all(|finding| finding.0 != "slow-messages"));
}

fn tasks(length: Nanos) -> Sketch {
    let period = 9 + length;
    let mut run = Sketch::of(&format!(
        "p0: {}; p1: {}",
        repeated("task", 40, period, 9..period),
        repeated("map", 40, period, 0..9)
    ));
    run.builder.tracks.group[2] = StrId::EMPTY;
    run.role("map", Role::RUNTIME);
    run
}

#[test]
fn small_tasks_cost_the_time_in_which_only_the_runtime_ran() {
    assert_eq!(found(tasks(1)), [("small-tasks", 360)]);
    assert_eq!(found(tasks(100)), []);
}

#[test]
fn a_debug_build_is_reported_however_little_it_cost() {
    let mut run = tasks(100);
    run.builder.fact(TrackId(0), fact::SLOW_SETTINGS, Value::Text("Debug Mode"));
    assert_eq!(found(run), [("debug-build", 360)]);
}

#[test]
fn small_kernels_cost_their_launches() {
    let mut run =
        Sketch::of(&format!("t0: {}; g0: {}", repeated("call", 40, 10, 0..9), repeated("k", 40, 10, 9..10)));
    (0..40).for_each(|at| {
        _ = run.edge(EdgeKind::LAUNCH, &format!("call#{at}"), at * 10 + 9, &format!("k#{at}"))
    });
    run.role("call", Role::RUNTIME_CALL);
    assert_eq!(found(run)[0], ("small-tasks", 360));
}

#[test]
fn the_gain_on_the_critical_path_is_bounded_by_the_other_work() {
    let run = |tracks: &str| {
        let mut run = Sketch::of(tracks);
        run.edge(EdgeKind::COMPLETION, "slow", 60, "next");
        found(run)
    };
    assert_eq!(run("p0: slow 0..60; p1: next 60..100"), [("critical-path", 60), ("load-imbalance", 10)]);
    assert_eq!(run("p0: slow 0..60; p1: other 0..10, next 60..100"), [("critical-path", 50)]);
    assert_eq!(run("p0: slow 0..60, rest 60..100; p1: other 0..60, next 60..100"), []);
}

#[test]
fn processors_that_never_ran_a_task_are_idle_cores() {
    assert_eq!(found(Sketch::of("p0: a 0..100; p1:; p2:; p3:")), [("idle-cores", 50)]);
}

#[test]
fn a_runtimes_memory_is_close_to_its_limit_from_nine_tenths_on() {
    let run = |bytes| {
        let mut run = Sketch::of("p0: a 0..100; m0: block 20..50");
        run.size("block", bytes).builder.tracks.capacity[2] = 1000;
        found(run)
    };
    assert_eq!((run(900), run(899)), (vec![("memory-near-limit", 30)], vec![]));
}
