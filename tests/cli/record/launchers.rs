//! Ranks under real launchers, with a second host made of namespaces.

use std::path::PathBuf;

use crate::programs::{JOB, STAMPING, Scratch};
use crate::support::*;

pub fn fake_ssh() -> Option<PathBuf> {
    let script = project("tests/programs/fake-ssh");
    is_allowed(isolated(&script).args(["far", "true"]), "namespaces for a host's name and clock")
        .then_some(script)
}

/// A rank that comes late on the other host, and then becomes `perfloom record ARGUMENTS`.
const LATE_RANK: &str = r#"[ "$(hostname)" != far ] || sleep 1; exec "$0" record "$@""#;

pub fn assert_two_ranks_on_two_hosts(recording: &std::path::Path) {
    let jobs = table("jobs", recording);
    assert_eq!(jobs.iter().map(|job| job.int("rank")).collect::<Vec<_>>(), [0, 1]);
    assert!(jobs[0].text("host") != "far" && jobs[1].text("host") == "far", "{jobs:?}");
    let losses = health(recording);
    assert!(!losses.contains_key("earlier_run_files") && !losses.contains_key("missing_ranks"), "{losses:?}");
}

#[test]
fn open_mpi_over_ssh_is_one_run_though_only_the_first_host_has_the_schedulers_id() {
    let (Some(mpirun), Some(ssh)) = (on_path("mpirun.openmpi"), fake_ssh()) else { return };
    let scratch = Scratch::new();
    for flags in [&["-o", "out"][..], &["--force", "-o", "out"]] {
        let mut launch = isolated(&mpirun);
        launch.args(["--allow-run-as-root", "--bind-to", "none", "--mca", "plm_rsh_agent"]).arg(&ssh);
        launch.args(["--mca", "oob_tcp_if_include", "lo", "--mca", "if_base_do_not_resolve", "1"]);
        launch.args(["--host", "localhost,far", "-n", "2", "sh", "-c", LATE_RANK, PERFLOOM]).args(flags);
        Outcome::of(
            launch.arg(&*JOB).arg("burn=20").env("PBS_JOBID", "7.head").current_dir(scratch.directory.path()),
        )
        .ok();
        assert_two_ranks_on_two_hosts(&scratch.recording);
    }
    assert!(!scratch.path("out.1").exists());
}

#[test]
fn launches_by_mpich_are_told_apart_though_it_gives_no_id() {
    let Some(mpiexec) = on_path("mpiexec.hydra") else { return };
    let scratch = Scratch::new();
    // Only one rank of each launch records, so no file of its own rank could give the other launch away.
    for rank in ["0", "1"] {
        let script = format!(r#"[ $PMI_RANK != {rank} ] || "$0" record -o out "$1" exit=0"#);
        let mut launch = isolated(&mpiexec);
        launch.args(["-localhost", "127.0.0.1", "-n", "2", "sh", "-c", &script, PERFLOOM]).arg(&*JOB);
        Outcome::of(launch.current_dir(scratch.directory.path())).ok();
    }
    let ranks =
        |name| table("jobs", &scratch.path(name)).iter().map(|job| job.int("rank")).collect::<Vec<_>>();
    assert_eq!(["out", "out.1"].map(ranks), [[0], [1]]);

    let mut launch = isolated(&mpiexec);
    launch.args(["-localhost", "127.0.0.1", "-n", "3", PERFLOOM, "record", "-f", "-o", "out"]).arg(&*JOB);
    Outcome::of(launch.current_dir(scratch.directory.path())).ok();
    assert_eq!(ranks("out"), [0, 1, 2]);
}

#[test]
fn a_batch_script_of_any_slurm_is_no_rank_and_gets_its_report() {
    for step in ["-5", "-6", "4294967291"] {
        let scratch = Scratch::new();
        let script =
            [("SLURM_JOB_ID", "7"), ("SLURM_PROCID", "0"), ("SLURM_NTASKS", "64"), ("SLURM_STEP_ID", step)];
        let said = Outcome::of(scratch.record("", &JOB, "burn=20").envs(script)).ok().stderr;
        assert!(
            said.contains("Recording: ") && !health(&scratch.recording).contains_key("missing_ranks"),
            "{said}"
        );
    }
}

#[test]
fn stamps_on_a_host_with_another_monotonic_clock_keep_the_window() {
    let Some(ssh) = fake_ssh() else { return };
    let on_far_host = |flags: &str, steps: &str| {
        let scratch = Scratch::new();
        let script = format!(r#""$0" far "_PERFLOOM_RECORDING='$_PERFLOOM_RECORDING' $1 {steps}""#);
        Outcome::of(scratch.record(flags, "sh".as_ref(), "-c").arg(script).args([&ssh, &*STAMPING])).ok();
        table("spans", &scratch.recording)
    };
    let spans = on_far_host("-q", "many 100");
    assert_eq!(spans.len(), 100);
    // Some processors' counters advance in steps of 10 ns, so one empty span may well have no length.
    assert!(spans.iter().all(|span| span.int("end_ns") >= span.int("start_ns")));
    assert!(spans[99].int("start_ns") > spans[0].int("end_ns"), "the spans were squeezed into one moment");

    // The window comes late, as the job may be slow to start.
    let spans = on_far_host("-q --delay 1.5 --duration 0.5", "steady 210");
    assert!(
        spans.len() > 1 && (spans[0].int("end_ns") - 2_000_000_000).abs() < 1_000_000,
        "{:?}",
        spans.first()
    );
    assert!(spans.iter().all(|span| span.int("start_ns") > 1_499_000_000));
}
