//! Ledgers that can be worked out by hand.

use perfloom_model::vocabulary::fact;
use perfloom_model::*;
use proptest::prelude::*;

use super::{Ledger, tables};
use crate::balance::Efficiencies;
use crate::sampled_sketch::Phase::{self, Absent, Queue, Run, Wait};
use crate::sampled_sketch::{LENGTH, MS, Recording};
use crate::sketch::{Sketch, lines, seeded};

const SOLVE: &str = "main@app;solve@app";
const FOR_CHILD: &str = "main@app;wait4@libc.so.6";

fn finish(run: Recording) -> Profile {
    run.finish((fact::EXIT_CODE, 0))
}

/// Each row of `activities`, as in `0 compute 400`, in milliseconds.
fn milliseconds(profile: &Profile) -> Vec<String> {
    let row = |line: &String| {
        let cells = Vec::from_iter(line.split(','));
        format!("{} {} {}", cells[0], cells[1], (cells[2].parse::<f64>().unwrap() / MS as f64).round())
    };
    lines(&tables::activities(profile)).iter().map(row).collect()
}

#[test]
fn each_kind_of_call_has_its_activity_and_a_wait_for_a_core_is_no_sleep() {
    let mut run = Recording::on_cores(2.0);
    let phases = [
        Queue(200),
        Run(100, "main@app;write@libc.so.6"),
        Wait(300, "main@app;fsync@libc.so.6"),
        Run(500, "main@app;operator new(unsigned long)@libstdc++.so.6;malloc@libc.so.6"),
        Wait(600, "main@app;nanosleep@libc.so.6"),
        Wait(700, "main@app;pthread_join@libc.so.6"),
        Run(50, "main@app;cuStreamSynchronize@libcuda.so.1"),
        Run(1450, SOLVE),
    ];
    run.thread("app", [1, 1], &[&[Run(100, SOLVE)], &phases[..]].concat());
    let expected =
        ["compute 1550", "thread-wait 700", "gpu-wait 50", "io 400", "memory 500", "sleep 600", "queued 200"];
    assert_eq!(milliseconds(&finish(run)), expected.map(|row| format!("0 {row}")));
}

#[test]
fn a_measured_call_waits_until_its_partner_comes_and_transfers_after_that() {
    let mut run = Sketch::of_mpi("t0: solve 0..70, MPI_Send 70..80; t1@1: solve#1 0..20, MPI_Recv 20..80");
    run.send("MPI_Send", "MPI_Recv", 8);
    let profile = run.finish();
    let rows = ["0,compute,70", "0,mpi-transfer,10", "1,compute,20", "1,mpi-wait,50", "1,mpi-transfer,10"];
    assert_eq!(lines(&tables::activities(&profile)), rows.map(|row| format!("{row},thread")));

    let timeline = Ledger::of(&profile).timeline(8, 10);
    let main_activity =
        |cell: &super::Activities| cell.iter().find(|&(_, time)| time > 9.9).unwrap().0.name();
    let of_receiver = Vec::from_iter(timeline.rows[1].cells.iter().map(main_activity));
    assert_eq!(of_receiver, [&["compute"; 2][..], &["mpi-wait"; 5], &["mpi-transfer"]].concat());
    assert_eq!(Ledger::of(&profile).timeline(8, 1).rows[0].title, "ranks 0-1");
}

#[test]
fn time_outside_a_threads_spans_is_unknown_and_a_processor_waits_for_work() {
    let rows = |text| lines(&tables::activities(&Sketch::of(text).finish()));
    assert_eq!(rows("t0: a 10..30, b 90..100"), ["0,compute,30,thread", "0,unknown,60,thread"]);
    assert_eq!(rows("p0: a 0..30, b 90..100"), ["0,compute,40,processor", "0,thread-wait,60,processor"]);
}

#[test]
fn launchers_and_the_idle_threads_of_libraries_are_no_workers() {
    let mut run = Recording::on_cores(8.0);
    run.thread("sh", [1, 1], &[Run(2, "main@sh"), Wait(LENGTH, FOR_CHILD)]);
    run.thread("app", [2, 2], &[Run(LENGTH, SOLVE)]);
    run.thread("app", [2, 3], &[Wait(LENGTH, "event_base_loop@/usr/lib/libevent.so;poll@libc.so.6")]);
    run.thread("app", [2, 4], &[Run(1, "compile@app"), Wait(9, "compile@app;pthread_cond_wait@libc.so.6")]);
    assert_eq!(milliseconds(&finish(run)), ["0 compute 4000"]);
}

#[test]
fn a_thread_with_little_of_the_same_work_is_a_worker() {
    let mut run = Recording::on_cores(2.0);
    run.thread("app", [1, 1], &[Run(LENGTH, SOLVE)]);
    run.thread("app", [1, 2], &[Run(1, SOLVE), Wait(9, "main@app;pthread_barrier_wait@libc.so.6")]);
    assert!((Efficiencies::of(&finish(run)).unwrap().parallel - 0.55).abs() < 0.01);
}

#[test]
fn processes_that_follow_each_other_share_a_slot() {
    let mut run = Recording::on_cores(2.0);
    run.thread("make", [1, 1], &[Run(2, "main@make"), Wait(LENGTH, FOR_CHILD)]);
    let stretches = [(0, 900), (900, 130), (1030, 2970), (0, 1500), (1500, 20), (1520, 1480), (3000, 1000)];
    for (pid, (start, length)) in (2..).zip(stretches) {
        run.thread("cc1", [pid, pid], &[Absent(start), Run(length, SOLVE), Absent(LENGTH)]);
    }
    let figures = Efficiencies::of(&finish(run)).unwrap();
    assert!(figures.workers == 2 && figures.parallel > 0.99 && figures.load_balance > 0.99, "{figures:?}");
}

#[test]
fn a_parent_that_waits_for_its_pool_is_on_standby() {
    let mut run = Recording::on_cores(2.0);
    run.thread("python", [1, 1], &[Run(1000, "load@job.py"), Wait(LENGTH, "load@job.py;sem_wait@libc.so.6")]);
    for pid in [2, 3] {
        run.thread("python", [pid, pid], &[Absent(1000), Run(LENGTH, "solve@job.py")]);
    }
    let profile = finish(run);
    assert_eq!(milliseconds(&profile), ["0 compute 7000"]);
    assert!((Efficiencies::of(&profile).unwrap().parallel - 7.0 / 8.0).abs() < 0.001);
}

#[test]
fn a_parent_that_often_wakes_to_look_after_its_pool_takes_no_slot() {
    let mut run = Recording::on_cores(8.0);
    run.thread(
        "python",
        [1, 1],
        &[Run(1, "dispatch@job.py"), Wait(9, "dispatch@job.py;nanosleep@libc.so.6")],
    );
    for tid in [2, 3] {
        run.thread("python", [1, tid], &[Absent(1), Run(LENGTH, "solve@job.py")]);
    }
    assert_eq!(Efficiencies::of(&finish(run)).unwrap().workers, 2);
}

#[test]
fn spinning_in_a_known_wait_is_waiting_even_below_nameless_functions() {
    let mut run = Recording::on_cores(2.0);
    let spinning = "md@gmx;tMPI_Event_wait@gmx;<unknown procedure> 0x10 [gmx]@gmx";
    run.thread("gmx", [1, 1], &[Run(3, "md@gmx;forces@gmx"), Run(1, spinning)]);
    assert_eq!(milliseconds(&finish(run)), ["0 compute 3000", "0 thread-wait 1000"]);
}

fn phase() -> impl Strategy<Value = Phase<'static>> {
    let stacks =
        prop::sample::select(&[SOLVE, FOR_CHILD, "main@app;read@libc.so.6", "MPI_Wait@libmpi.so"][..]);
    (0..4usize, 1..900i64, stacks).prop_map(|(kind, length, stack)| {
        [Run(length, stack), Wait(length, stack), Queue(length), Absent(length)][kind]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]
    #[test]
    fn each_workers_time_adds_up(threads in prop::collection::vec(prop::collection::vec(phase(), 1..5), 1..5)) {
        let mut run = Recording::on_cores(2.0);
        (1..).zip(&threads).for_each(|(pid, phases)| _ = run.thread("app", [pid, pid], phases));
        let profile = finish(run);
        let ledger = Ledger::of(&profile);
        for thread in &ledger.threads {
            prop_assert!(thread.activities.iter().all(|(_, time)| time > -1.0), "{:?}", thread.activities);
            prop_assert!((thread.activities.total() + thread.standby - thread.age()).abs() < 2.0);
            let in_columns: f64 = ledger.course(thread, 16).cells.iter().map(|cell| cell.total()).sum();
            prop_assert!((in_columns - thread.age()).abs() < 1e3);
        }
    }
}
