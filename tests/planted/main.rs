//! Real programs with a fault planted, and their healthy twins.
//!
//! A program that competes with other tests for its cores is not healthy. So these tests have a binary
//! of their own, and take turns. Each runs once: a wrong verdict is a failure.

mod all_time;
mod cases;
#[allow(dead_code, reason = "it is shared with the other tests")]
#[path = "../cli/programs.rs"]
mod programs;
mod python_threads;
#[path = "../cli/sampling/recordings.rs"]
mod recordings;
#[allow(dead_code, reason = "it is shared with the other tests")]
#[path = "../cli/support.rs"]
mod support;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use programs::{Scratch, build};
use support::{Outcome, PERFLOOM, Row, announce_skip, isolated, on_path, project, python, summary, table};

static FAULTS: LazyLock<PathBuf> =
    LazyLock::new(|| build("cc", "tests/programs/faults.c", &["-fopenmp".into()]));
static TURN: Mutex<()> = Mutex::new(());

/// Waits until no other test records. `None` if the machine is too small.
fn take_turn() -> Option<MutexGuard<'static, ()>> {
    if std::thread::available_parallelism().unwrap().get() < 2 {
        announce_skip("it takes two cores");
        return None;
    }
    Some(TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

/// The share of the workers' time that other programs or the hypervisor took from them.
fn disturbed_share(scratch: &Scratch) -> f64 {
    let rows = table("activities", &scratch.recording);
    let time = |wanted: fn(&str) -> bool| -> f64 {
        rows.iter().filter(|row| wanted(row.text("activity"))).map(|row| row.float("time_ns")).sum()
    };
    // What a hypervisor takes is unknown time. So are some of the kernel's work and the shortest waits in any run.
    let unknown = time(|activity| activity == "unknown") / time(|_| true);
    time(|activity| activity == "queued") / time(|_| true) + (unknown - 0.08).max(0.0)
}

/// The findings about the job, and not about the machine that the test happens to run on.
fn own_findings(scratch: &Scratch) -> Vec<Row> {
    let mut findings = table("findings", &scratch.recording);
    findings.retain(|finding| finding.text("rule") != "busy-machine");
    findings
}

/// What a case left, and what it printed.
struct Run {
    scratch: Scratch,
    /// What the fault cost, in seconds.
    cost: f64,
    /// Rules rightly do not blame a job for the time in which other programs had its cores. A case
    /// measures by how many seconds that may have moved the cost. On a quiet machine it is next to none.
    disturbance: f64,
}

impl Run {
    #[track_caller]
    fn of(command: impl FnOnce(&Scratch) -> Command) -> Self {
        let scratch = Scratch::new();
        let printed = Outcome::of(&mut command(&scratch)).ok().stdout;
        let (cost, disturbance) = printed.trim().split_once(' ').unwrap();
        Self { scratch, cost: cost.parse().unwrap(), disturbance: disturbance.parse().unwrap() }
    }

    /// Whether other programs took so much of the cores that no verdict is to be expected. That is then announced.
    fn is_disturbed(&self) -> bool {
        let is_recording = summary(&self.scratch.recording).has("sampler");
        let is_disturbed = is_recording && disturbed_share(&self.scratch) > 0.1;
        if is_disturbed {
            announce_skip("other programs took the cores");
        }
        is_disturbed
    }

    #[track_caller]
    fn assert_silent(&self) {
        assert!(
            own_findings(&self.scratch).is_empty() || self.is_disturbed(),
            "a healthy run got:\n{}",
            self.scratch.report()
        );
    }

    /// The top finding has this rule, these words, a place, and a cost within a quarter of the true one.
    #[track_caller]
    fn assert_leads(&self, rule: &str, words: &[&str]) {
        if self.disturbance > self.cost / 2.0 {
            return announce_skip(&format!("other programs took the cores, which hides {rule}"));
        }
        if rule != "oversubscription" && self.is_disturbed() {
            return;
        }
        let report = self.scratch.report();
        let findings = own_findings(&self.scratch);
        let top = findings.first().filter(|top| top.text("rule") == rule);
        let top = top.unwrap_or_else(|| panic!("wanted {rule} first, and got:\n{report}"));
        let error = (top.float("cost_ns") / 1e9 - self.cost).abs();
        assert!(error < self.cost / 4.0 + self.disturbance, "wanted {} s, and got:\n{report}", self.cost);
        assert!(words.iter().all(|word| top.text("message").contains(word)), "wanted {words:?} in {top:?}");
        assert!(["context", "start_ns"].iter().any(|place| !top.text(place).is_empty()), "{top:?}");
    }
}

#[track_caller]
fn check(case: &str, rule: &str, words: &[&str]) {
    let Some(_turn) = take_turn() else { return };
    let record = |variant| {
        Run::of(|scratch| {
            let mut record = scratch.record("-q", &FAULTS, &format!("{case} {variant}"));
            record.env("OMP_WAIT_POLICY", "active");
            if rule == "idle-cores" {
                record.envs([("PBS_JOBID", "1"), ("NCPUS", "2")]);
            }
            record
        })
    };
    record("planted").assert_leads(rule, words);
    record("healthy").assert_silent();
}

#[test]
fn one_thread_on_two_cores_that_it_was_given() {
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
fn openmp_threads_that_take_turns_to_have_more_to_do() {
    check("openmp-turns", "load-imbalance", &["openmp_turns", "barriers"]);
}

#[test]
fn one_critical_section_for_all() {
    check("openmp-critical", "blocked-on-locks", &["`critical` in openmp_critical"]);
}

#[test]
fn one_lock_for_all() {
    check("contended", "blocked-on-locks", &["locking"]);
}

#[test]
fn slow_input() {
    check("slow-input", "blocked-on-io", &["open", "slow_input"]);
}

#[test]
fn writes_of_eight_bytes() {
    check("tiny-writes", "small-io", &["of 8 B", "values.dat", "tiny_writes"]);
}

#[test]
fn numbers_written_as_text() {
    check("text-output", "text-output", &["text_output", "values.txt"]);
}

#[test]
fn a_sleep() {
    check("sleeping", "idle-time", &["sleep"]);
}

#[test]
fn a_thread_that_polls_for_work() {
    check("polling", "spinning-threads", &["sched_yield", "poll_for_work"]);
}

#[test]
fn a_leak() {
    check("leaking", "leak", &["leaking", "MiB a second", "would reach"]);
}

#[test]
fn a_fresh_buffer_for_each_step() {
    check("churning", "allocation-churn", &["churning", "faults on fresh memory"]);
}

#[test]
fn little_room_left() {
    // The agent's tables take some of the addresses too.
    check("nearly-full", "memory-near-limit", &["Address space reached 9", "% of its limit of 1000 MiB"]);
}

#[test]
fn mpi_ranks_that_spin_for_each_other() {
    let Some(mpirun) = on_path("mpirun") else { return };
    let Some(_turn) = take_turn() else { return };
    let program = build("mpicc", "tests/programs/mpi_faults.c", &[]);
    let record = |variant, sees_calls| {
        Run::of(|scratch| {
            let mut launch = isolated(&mpirun);
            launch.env("PERFLOOM_USE_MPI", sees_calls);
            launch.args([
                "--allow-run-as-root",
                "--oversubscribe",
                "-n",
                "2",
                PERFLOOM,
                "record",
                "-q",
                "-o",
            ]);
            launch.arg(&scratch.recording).arg(&program).arg(variant);
            launch
        })
    };
    for sees_calls in ["on", "off"] {
        let imbalanced = record("imbalance", sees_calls);
        imbalanced.assert_leads("load-imbalance", &["rank 1", "refine"]);
        // One rank works for 0.6 s, and the other for 1.8 s.
        let balance = summary(&imbalanced.scratch.recording).float("load_balance");
        assert!((balance - 1.2 / 1.8).abs() < 0.05 || imbalanced.is_disturbed(), "the balance is {balance}");
        record("healthy", sees_calls).assert_silent();
    }
    // Samples alone cannot tell that the slow rank changes.
    record("turns", "on").assert_leads("load-imbalance", &["refine", "2 ranks"]);
    record("turns", "off").assert_leads("blocked-on-mpi", &["MPI_Allreduce"]);
}

/// The same for a program that writes traces of a GPU or of two ranks.
#[track_caller]
fn check_traced(case: &str, twin: &str, rule: &str, words: &[&str]) {
    let Some(python) = python() else { return };
    // Its traces do not depend on the machine, but it would disturb a test that records.
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let trace = |case| {
        Run::of(|scratch| {
            let mut program = isolated(&python);
            program.arg(project("tests/programs/pipeline.py")).arg(case).arg(&scratch.recording);
            program
        })
    };
    trace(case).assert_leads(rule, words);
    trace(twin).assert_silent();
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
