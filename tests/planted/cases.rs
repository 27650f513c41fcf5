//! Jobs whose trouble is known, judged by the whole verdict: what comes first, what it names, and what stays silent.
//! Those with Python's threads are in `python_threads.rs`, and traces in `tests/cli/findings.rs`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::programs::{Running, Scratch, build};
use crate::support::{
    Outcome, PERFLOOM, Row, announce_skip, command, isolated, on_path, project, python, run, table,
};
use crate::{disturbed_share, own_findings, take_turn};

static RANKS: LazyLock<PathBuf> = LazyLock::new(|| compiled("mpicc", "ranks.c"));
static TEAM: LazyLock<PathBuf> = LazyLock::new(|| compiled("cc", "team.c"));
static ALONE: LazyLock<PathBuf> = LazyLock::new(|| compiled("cc", "alone.c"));

fn compiled(compiler: &str, source: &str) -> PathBuf {
    build(compiler, &format!("tests/programs/cases/{source}"), &["-g".into(), "-fopenmp".into()])
}

/// A job's recording. It is `None` if the machine lacks what the job needs.
struct Recorded(Option<Scratch>);

fn recorded(job: impl FnOnce(&Scratch) -> Command) -> Recorded {
    Recorded(take_turn().map(|_turn| {
        let scratch = Scratch::new();
        // Some of the jobs are meant to be killed. One that fails by accident gets the wrong verdict.
        job(&scratch).env("OMP_NUM_THREADS", "2").current_dir(scratch.directory.path()).output().unwrap();
        scratch
    }))
}

fn program(path: &Path, mode: &str) -> Recorded {
    recorded(|scratch| scratch.record("-q", path, mode))
}

const TWO_RANKS: [&str; 4] = ["--allow-run-as-root", "--oversubscribe", "-n", "2"];

fn ranks(mode: &str) -> Recorded {
    let Some(mpirun) = on_path("mpirun") else { return Recorded(None) };
    recorded(|_| {
        let mut launch = isolated(mpirun);
        launch.args(TWO_RANKS).args([PERFLOOM, "record", "-q", "-o", "out"]).arg(&*RANKS).arg(mode);
        launch
    })
}

fn script(mode: &str) -> Recorded {
    let Some(python) = python() else { return Recorded(None) };
    recorded(|scratch| {
        let mut record = scratch.record("-q", &python, "");
        record.arg(project("tests/programs/cases/script.py")).arg(mode);
        record
    })
}

impl Recorded {
    /// `check` is left out if other programs took over `tolerated` of the workers' time, as the verdict then rightly
    /// says that it cannot tell.
    #[track_caller]
    fn verdict(self, tolerated: f64, check: impl FnOnce(&[Row]) -> bool) -> Self {
        let Some(scratch) = &self.0 else { return self };
        if disturbed_share(scratch) > tolerated {
            announce_skip("other programs took the cores");
            return Self(None);
        }
        let report = run("report", &[&scratch.recording]).ok().stdout;
        assert!(check(&own_findings(scratch)) && report.lines().count() <= 60, "{report}");
        self
    }

    #[track_caller]
    fn has_no_findings(self) -> Self {
        self.verdict(0.06, |findings| findings.is_empty()).shows("Findings: none\n")
    }

    #[track_caller]
    fn leads_with(self, rules: &[&str], words: &[&str]) -> Self {
        let is_wanted = |top: &Row| {
            rules.contains(&top.text("rule")) && words.iter().all(|word| top.text("message").contains(word))
        };
        self.verdict(0.12, |findings| findings.first().is_some_and(is_wanted))
    }

    #[track_caller]
    fn never(self, rule: &str) -> Self {
        self.verdict(0.12, |findings| findings.iter().all(|finding| finding.text("rule") != rule))
    }

    #[track_caller]
    fn shows(self, text: &str) -> Self {
        let report = self.0.as_ref().map(|scratch| run("report", &[&scratch.recording]).ok().stdout);
        assert!(report.as_ref().is_none_or(|report| report.contains(text)), "{report:?}");
        self
    }
}

const IMBALANCE: &[&str] = &["load-imbalance"];

#[test]
fn ranks_in_step() {
    ranks("healthy").has_no_findings();
}

#[test]
fn a_late_sender_and_the_ledger_of_its_ranks() {
    let run = ranks("late").leads_with(IMBALANCE, &["produce at ranks.c:6", "MPI_Recv"]);
    let Recorded(Some(scratch)) = run else { return };
    let rows = table("activities", &scratch.recording);
    let seconds = |rank: i64, activity: &str| -> f64 {
        let of_rank = rows.iter().filter(|row| row.int("rank") == rank && row.text("activity") == activity);
        of_rank.map(|row| row.float("time_ns") / 1e9).sum()
    };
    // In each of 40 steps one rank works for 40 ms. The other works for 10, and waits for the rest and for MPI's start.
    assert!(
        (seconds(0, "compute") - 1.6).abs() < 0.25 && (seconds(1, "compute") - 0.4).abs() < 0.25,
        "{rows:?}"
    );
    assert!((seconds(1, "mpi-wait") - seconds(0, "mpi-wait") - 1.2).abs() < 0.4, "{rows:?}");
    assert!(!scratch.report().contains("epoll_wait"), "MPI's helper threads are among the waits");
}

#[test]
fn a_slow_rank_that_changes() {
    ranks("rotating").leads_with(IMBALANCE, &["compute"]);
}

#[test]
fn a_slow_rank_that_changes_recorded_from_outside() {
    let Some(mpirun) = on_path("mpirun") else { return };
    let from_outside = recorded(|scratch| {
        let mut record = scratch.record("-q", &mpirun, &TWO_RANKS.join(" "));
        record.arg(&*RANKS).arg("rotating");
        record
    });
    from_outside.leads_with(IMBALANCE, &["compute"]).shows("2 ranks");
}

#[test]
fn phases_that_are_uneven_in_opposite_ways() {
    ranks("phases").leads_with(IMBALANCE, &["phase_"]);
}

#[test]
fn ranks_that_take_turns() {
    ranks("turns").leads_with(&["serialization"], &["stage"]);
}

#[test]
fn tiny_messages() {
    ranks("tiny").leads_with(&["small-messages"], &["MPI_Sendrecv"]);
}

#[test]
fn large_messages() {
    ranks("large").leads_with(&["blocked-on-mpi"], &["MPI_Sendrecv"]).never("load-imbalance");
}

#[test]
fn tiny_writes_through_mpi() {
    ranks("io").leads_with(&["small-io"], &["values.dat"]);
}

#[test]
fn ranks_that_both_receive() {
    ranks("deadlock").leads_with(&["hang"], &["MPI_Recv"]);
}

#[test]
fn an_even_loop() {
    program(&TEAM, "healthy").has_no_findings();
}

#[test]
fn a_triangular_loop() {
    program(&TEAM, "triangle").leads_with(IMBALANCE, &["row at team.c:4"]).shows("schedule(dynamic)");
}

#[test]
fn a_long_critical_section() {
    program(&TEAM, "critical").leads_with(&["blocked-on-locks"], &[]).never("idle-cores");
}

#[test]
fn a_serial_setup() {
    program(&TEAM, "serial").leads_with(&["serial-phase"], &["setup"]);
}

/// Two busy loops for each core, which end when this is dropped.
fn rivals() -> Vec<Running> {
    let rival = |_| Running::start(isolated("sh").args(["-c", "while :; do :; done"]));
    (0..2 * std::thread::available_parallelism().unwrap().get()).map(rival).collect()
}

#[test]
fn other_programs_on_the_same_cores() {
    let Some(_turn) = take_turn() else { return };
    let (_rivals, scratch) = (rivals(), Scratch::new());
    scratch.record("-q", &TEAM, "healthy").env("OMP_NUM_THREADS", "2").output().unwrap();
    let rules =
        Vec::from_iter(table("findings", &scratch.recording).iter().map(|row| row.text("rule").to_owned()));
    assert!(rules[0] == "busy-machine" && !rules.contains(&"idle-time".to_owned()), "{}", scratch.report());
}

#[test]
fn other_programs_on_the_cores_of_a_job_that_mantid_watches() {
    let Some(_turn) = take_turn() else { return };
    let (_rivals, scratch) = (rivals(), Scratch::new());
    let job = Running::start(isolated(&*TEAM).arg("healthy").env("OMP_NUM_THREADS", "2"));
    let mut watch = command(&format!("mantid {} --outfile /dev/null", job.1), &[]);
    let report = Outcome::of(watch.current_dir(scratch.directory.path())).ok().stdout;
    assert!(report.contains("1. busy-machine") && !report.contains("idle-time"), "{report}");
}

#[test]
fn a_serial_program_on_a_machine_with_more_cores() {
    program(&ALONE, "stream").has_no_findings();
}

#[test]
fn one_array_that_is_filled_slowly() {
    program(&ALONE, "fill").has_no_findings();
}

#[test]
fn children_that_share_their_parents_memory() {
    program(&ALONE, "forks").never("leak").never("memory-near-limit");
}

#[test]
fn a_leak_beside_memory_that_is_freed() {
    program(&ALONE, "leak").leads_with(&["leak"], &["leaky_halo"]);
}

#[test]
fn a_value_for_each_write() {
    program(&ALONE, "writes").leads_with(&["small-io"], &["log_value", "values.dat"]);
}

#[test]
fn synchronous_writes() {
    program(&ALONE, "sync").leads_with(&["blocked-on-io", "small-io"], &["values.dat"]);
}

#[test]
fn page_faults() {
    program(&ALONE, "faults").leads_with(&["allocation-churn"], &["fresh_buffer"]);
}

#[test]
fn a_python_list_that_only_grows() {
    script("leak").leads_with(&["leak"], &["remember"]).shows("list, dict or cache");
}

#[test]
fn many_small_files_in_python() {
    script("small-files").leads_with(&["small-io"], &["read_all"]);
}

#[test]
fn the_example_of_the_readme() {
    let heat = build("cc", "examples/heat.c", &["-O2".into(), "-g".into()]);
    program(&heat, "").leads_with(IMBALANCE, &["relax at heat.c:"]);
}
