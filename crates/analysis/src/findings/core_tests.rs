//! The rules about cores, the advice, and the doubts, on sampled runs.

use perfloom_model::vocabulary::fact;

use super::verdict;
use crate::sampled_sketch::Phase::{Absent, Queue, Run, Wait};
use crate::sampled_sketch::{LENGTH, Recording};
use crate::sketch::Sketch;

const SOLVE: &str = "main@app;solve@app";
const SUCCESS: (&str, u64) = (fact::EXIT_CODE, 0);

fn serial(cores: f64) -> Recording {
    let mut run = Recording::on_cores(cores);
    run.thread("app", [1, 1], &[Run(LENGTH, SOLVE)]);
    run
}

#[test]
fn a_serial_program_answers_only_for_cores_that_it_was_given() {
    assert!(serial(64.0).findings(SUCCESS).is_empty());
    for (given, is_found) in [(1, false), (4, true)] {
        let mut run = serial(64.0);
        run.fact(run.job, fact::GIVEN_CORES, given);
        match is_found {
            true => run.assert_finds("idle-cores", 2000.0, &["1.0 of its 4.0 cores"]),
            false => run.assert_lacks("idle-cores"),
        }
    }
}

#[test]
fn workers_that_take_turns_are_idle_and_a_light_helper_is_not() {
    const AT_CONDITION: &str = "main@app;pthread_cond_wait@libc.so.6";
    let mut run = Recording::on_cores(64.0);
    run.thread("app", [1, 1], &[Run(5, SOLVE), Wait(5, AT_CONDITION)]);
    run.thread("app", [1, 2], &[Wait(5, AT_CONDITION), Run(5, SOLVE)]);
    run.assert_finds("idle-cores", 2000.0, &["1.0 of its 2.0 workers"]);

    let mut run = serial(64.0);
    run.thread(
        "app",
        [1, 2],
        &[Run(1, "write_log@app"), Wait(9, "write_log@app;pthread_cond_wait@libc.so.6")],
    );
    assert!(run.findings(SUCCESS).is_empty());
}

fn queueing(cores: f64, threads: u64) -> Recording {
    let mut run = Recording::on_cores(cores);
    for tid in 1..=threads {
        let turns = [Run(5, SOLVE), Queue(5), Run(5, SOLVE)];
        run.thread("app", [1, tid], &turns[tid as usize % 2..][..2]);
    }
    run
}

#[test]
fn queueing_is_the_machines_fault_unless_the_job_has_more_threads_than_cores() {
    queueing(2.0, 2).assert_finds("busy-machine", 2000.0, &["work for 2.0 cores and got 1.0"]);
    queueing(64.0, 1).assert_finds("busy-machine", 2000.0, &["work for 1.0 cores and got 0.5"]);
    queueing(2.0, 4).assert_finds("oversubscription", 2000.0, &["4.0 busy threads shared 2.0 cores"]);

    for (idle_percent, rule) in [(0, "busy-machine"), (50, "oversubscription")] {
        let mut run = queueing(2.0, 2);
        run.fact(run.job, fact::IDLE_PERCENT, idle_percent);
        run.assert_finds(rule, 2000.0, &[]);
    }
}

#[test]
fn the_advice_on_an_imbalance_fits_the_language_and_the_runtime() {
    let advice = |stack: &str, second_pid| {
        let mut run = Recording::on_cores(2.0);
        run.thread("app", [1, 1], &[Run(LENGTH, stack)]);
        run.thread("app", [second_pid, 2], &[Run(1000, stack), Absent(LENGTH)]);
        let findings = run.findings(SUCCESS);
        assert_eq!(findings[0].rule, "load-imbalance");
        findings[0].advice
    };
    assert!(
        advice("main@app;GOMP_parallel@libgomp.so.1;solve._omp_fn.0@app", 1).contains("schedule(dynamic)")
    );
    assert!(advice("solve@job.py", 2).contains("imap_unordered"));
    assert!(advice(SOLVE, 2).contains("longest processes first"));
    assert!(advice(SOLVE, 1).starts_with("Give each thread"));
}

#[test]
fn a_run_is_called_healthy_only_if_a_fault_would_have_shown() {
    let doubts = |profile| {
        let doubts = verdict(&profile, &Default::default()).doubts;
        Vec::from_iter(doubts.into_iter().filter(|doubt| doubt.is_grave).map(|doubt| doubt.text)).join(" ")
    };
    assert_eq!(doubts(serial(2.0).finish(SUCCESS)), "");
    assert!(doubts(queueing(2.0, 2).finish(SUCCESS)).contains("too disturbed"));
    assert!(doubts(Sketch::of("t0: solve 0..100").finish()).contains("too thinly"));

    let mut run = Recording::on_cores(2.0);
    run.thread("app", [1, 1], &[Run(7, SOLVE), Run(3, "(unplaced)@[unplaced]")]);
    assert!(doubts(run.finish(SUCCESS)).contains("30% of the workers' time"));
}

#[test]
fn imports_before_a_pool_are_no_serial_phase() {
    let with_start = |start: &str| {
        let mut run = Recording::on_cores(2.0);
        run.thread("python", [1, 1], &[Run(900, start), Wait(LENGTH, "main@job.py;sem_wait@libc.so.6")]);
        for tid in [2, 3] {
            run.thread("python", [1, tid], &[Absent(900), Run(LENGTH, "solve@job.py")]);
        }
        run
    };
    with_start("main@job.py;prepare@job.py").assert_finds("serial-phase", 450.0, &["prepare"]);
    with_start("main@job.py;_find_and_load@<frozen importlib._bootstrap>").assert_lacks("serial-phase");
}

#[test]
fn a_burst_of_other_work_is_a_doubt_and_no_finding() {
    let mut run = Recording::on_cores(2.0);
    run.thread("app", [1, 1], &[Run(1, SOLVE), Queue(600), Run(LENGTH, SOLVE)]);
    let verdict = verdict(&run.finish(SUCCESS), &Default::default());
    assert!(verdict.findings.is_empty() && verdict.doubts[0].text.contains("waited 600 ms (15% of the run)"));
}
