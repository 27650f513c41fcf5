//! Real programs with a fault planted, and their healthy twins.
//!
//! A program that competes with other tests for its cores is not healthy. So these tests have a binary
//! of their own, and take turns.

#[allow(dead_code, reason = "it is shared with the other tests")]
#[path = "../cli/programs.rs"]
mod programs;
#[allow(dead_code, reason = "it is shared with the other tests")]
#[path = "../cli/support.rs"]
mod support;

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use programs::{Scratch, build};
use support::{Outcome, PERFLOOM, Row, announce_skip, isolated, on_path, project, python, summary, table};

static FAULTS: LazyLock<PathBuf> =
    LazyLock::new(|| build("cc", "tests/programs/faults.c", &["-fopenmp".into()]));
static TURN: Mutex<()> = Mutex::new(());

/// Something else on the machine may disturb a run, but hardly several in a row.
const TRIES: usize = 4;

/// What is wrong with the findings of a recording, if anything.
type Verdict = Result<(), String>;

#[track_caller]
fn eventually(attempt: impl Fn(&Scratch) -> Verdict) {
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return announce_skip("it takes two cores");
    }
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let failures: Vec<String> = (0..TRIES).map_while(|_| attempt(&Scratch::new()).err()).collect();
    assert!(failures.len() < TRIES, "{}", failures.join("\n"));
}

fn is_silent(scratch: &Scratch) -> Verdict {
    let findings = table("findings", &scratch.recording);
    if findings.is_empty() { Ok(()) } else { Err(format!("a healthy run got {findings:?}")) }
}

/// The top finding has this rule, these words, a place, and a cost within a quarter of `seconds`.
fn leads(scratch: &Scratch, rule: &str, seconds: f64, words: &[&str]) -> Verdict {
    let findings = table("findings", &scratch.recording);
    let is_right = |top: &Row| {
        top.text("rule") == rule
            && (top.float("cost_ns") / 1e9 / seconds - 1.0).abs() < 0.25
            && words.iter().all(|word| top.text("message").contains(word))
            && ["context", "start_ns"].iter().any(|place| !top.text(place).is_empty())
            && scratch.report().contains(&format!("1. {rule}"))
    };
    if findings.first().is_some_and(is_right) {
        Ok(())
    } else {
        Err(format!("wanted {seconds} s, got {findings:?}"))
    }
}

#[track_caller]
fn check(case: &str, rule: &str, words: &[&str]) {
    let record = |scratch: &Scratch, variant| {
        let mut record = scratch.record("-q", &FAULTS, &format!("{case} {variant}"));
        Outcome::of(record.env("OMP_WAIT_POLICY", "active")).ok().stdout.trim().parse::<f64>().unwrap()
    };
    eventually(|scratch| leads(scratch, rule, record(scratch, "planted"), words));
    eventually(|scratch| {
        record(scratch, "healthy");
        is_silent(scratch)
    });
}

#[test]
fn one_thread_on_two_cores() {
    check("idle-cores", "idle-cores", &["of its 2.0 cores"]);
}

#[test]
fn four_threads_on_one_core() {
    check("crowded", "oversubscription", &["shared 1.0 cores"]);
}

#[test]
fn a_serial_start() {
    check("serial", "serial-phase", &["prepare"]);
}

#[test]
fn short_serial_phases_while_openmp_spins() {
    check("openmp-serial", "serial-phase", &["prepare"]);
}

#[test]
fn a_thread_with_more_to_do() {
    check("imbalance", "load-imbalance", &["refine"]);
}

#[test]
fn a_thread_with_more_to_do_while_openmp_spins() {
    check("openmp-imbalance", "load-imbalance", &["refine"]);
}

#[test]
fn one_lock_for_all() {
    check("contended", "blocked-on-locks", &["locking"]);
}

#[test]
fn slow_input() {
    check("slow-input", "blocked-on-io", &["read", "slow_input"]);
}

#[test]
fn a_sleep() {
    check("sleeping", "idle-time", &["sleep"]);
}

#[test]
fn a_leak() {
    check("leaking", "leak", &["MiB a second"]);
}

#[test]
fn little_room_left() {
    check("nearly-full", "memory-near-limit", &["95%"]);
}

#[test]
fn mpi_ranks_that_spin_for_each_other() {
    let Some(mpirun) = on_path("mpirun") else { return };
    let program = build("mpicc", "tests/programs/mpi_faults.c", &[]);
    let record = |scratch: &Scratch, variant| {
        let mut launch = isolated(&mpirun);
        launch.args(["--allow-run-as-root", "--oversubscribe", "-n", "2", PERFLOOM, "record", "-q", "-o"]);
        Outcome::of(launch.arg(&scratch.recording).arg(&program).arg(variant)).ok();
    };
    // Thirty steps of 20 ms, and in each 40 ms more on one of the two ranks.
    eventually(|scratch| {
        record(scratch, "imbalance");
        leads(scratch, "load-imbalance", 0.6, &["rank 1", "refine"])?;
        let balance = summary(&scratch.recording).float("load_balance");
        if (balance - 1.2 / 1.8).abs() < 0.05 { Ok(()) } else { Err(format!("the balance is {balance}")) }
    });
    eventually(|scratch| {
        record(scratch, "turns");
        leads(scratch, "blocked-on-mpi", 0.6, &["MPI_Allreduce"])
    });
    eventually(|scratch| {
        record(scratch, "healthy");
        is_silent(scratch)
    });
}

/// The same for a program that writes traces of a GPU or of two ranks.
#[track_caller]
fn check_traced(case: &str, twin: &str, rule: &str, words: &[&str]) {
    let Some(python) = python() else { return };
    let trace = |scratch: &Scratch, case| {
        let mut program = isolated(&python);
        program.arg(project("tests/programs/pipeline.py")).arg(case).arg(&scratch.recording);
        Outcome::of(&mut program).ok().stdout.trim().parse::<f64>().unwrap()
    };
    eventually(|scratch| leads(scratch, rule, trace(scratch, case), words));
    eventually(|scratch| {
        trace(scratch, twin);
        is_silent(scratch)
    });
}

#[test]
fn a_gpu_that_waits_for_its_host() {
    check_traced("starved", "fed", "idle-gpu", &["prepare"]);
}

#[test]
fn a_copy_before_each_kernel() {
    check_traced("copying", "fed", "slow-copies", &["30.0 MiB", "Memcpy HtoD"]);
}

#[test]
fn kernels_shorter_than_their_launch() {
    check_traced("launching", "fed", "small-tasks", &["100 kernels", "gemm"]);
}

#[test]
fn a_slow_network() {
    check_traced("distant", "in-step", "slow-messages", &["58 messages"]);
}

#[test]
fn a_step_that_one_rank_takes_alone() {
    check_traced("taking-turns", "in-step", "critical-path", &["coarse"]);
}
