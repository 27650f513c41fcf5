//! `record` in front of MPI's launchers. `slurm.rs` has it in front of `srun`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::process::Command;

use super::launchers::{assert_two_ranks_on_two_hosts, fake_ssh};
use crate::programs::{JOB, Running, Scratch, signal};
use crate::support::*;

const OPEN_MPI: &str = "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none";
const MPICH: &str = "mpiexec.hydra -localhost 127.0.0.1";

fn is_installed(launcher: &str) -> bool {
    launcher.split(' ').next().and_then(on_path).is_some()
}

fn launchers() -> impl Iterator<Item = &'static str> {
    [OPEN_MPI, MPICH].into_iter().filter(|launcher| is_installed(launcher))
}

/// A directory with the program `./app`, and with `work/inner` below it.
fn workplace() -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("work")).unwrap();
    ["app", "work/inner"].iter().for_each(|name| symlink(&*JOB, scratch.path(name)).unwrap());
    scratch
}

fn record(scratch: &Scratch, line: &str) -> Command {
    let mut record = command(&format!("record {line}"), &[]);
    record.current_dir(scratch.directory.path());
    record
}

/// The values of one fact, in the order of the ranks.
fn facts(scratch: &Scratch, recording: &str, key: &str) -> Vec<String> {
    let rows = table("facts", &scratch.path(recording));
    rows.iter().filter(|row| row.text("key") == key).map(|row| row.text("value").to_owned()).collect()
}

fn ranks(scratch: &Scratch, recording: &str) -> Vec<i64> {
    table("jobs", &scratch.path(recording)).iter().map(|job| job.int("rank")).collect()
}

#[test]
fn both_orders_record_the_same_ranks_and_one_report_follows() {
    for launcher in launchers() {
        let scratch = workplace();
        let parts = |tool: &str| format!("-n 2 {tool} ./app burn=50 : -n 1 {tool} ./app burn=100");
        let said = Outcome::of(&mut record(&scratch, &format!("-- {launcher} {}", parts("")))).ok().stderr;
        let recording = "perfloom-app-output";
        assert_eq!(said.matches("Recording: ").count(), 1, "{said}");
        assert_eq!(said.matches("perfloom report").count(), 1, "{said}");
        assert!(
            said.contains("3 ranks") && said.ends_with(&format!("perfloom report {recording}\n")),
            "{said}"
        );
        assert!(scratch.path(recording).join("report.html").exists());

        let other_order = format!("{launcher} {}", parts("$0 record -o inside --"));
        Outcome::of(
            isolated("sh").args(["-c", &other_order, PERFLOOM]).current_dir(scratch.directory.path()),
        )
        .ok();
        for key in ["command", "launch_rank", "launch_size", "sampler"] {
            assert_eq!(facts(&scratch, recording, key), facts(&scratch, "inside", key), "{launcher}");
        }
        assert_eq!(ranks(&scratch, recording), [0, 1, 2]);
        assert_eq!(table("processes", &scratch.path(recording)).len(), 3);
        assert!(summary(&scratch.path(recording)).float("cpu_seconds") >= 0.195);
    }
}

#[test]
fn the_job_keeps_its_input_its_arguments_and_its_status_behind_wrappers() {
    for launcher in launchers() {
        let scratch = workplace();
        let script = r#"read line; echo "$line $WHO $#"; printf %s "$2" > argument; exit 7"#;
        fs::write(scratch.path("input"), "typed\n").unwrap();
        let mut launch =
            record(&scratch, &format!("-q -o out -- env WHO=me timeout 600 {launcher} -n 1 sh -c"));
        launch.args([script, "sh", "-n 2"]).arg(OsStr::from_bytes(b"\xff -- x"));
        let outcome = Outcome::of(launch.stdin(fs::File::open(scratch.path("input")).unwrap()));
        assert_eq!(outcome.code, Some(7), "{outcome:?}");
        assert!(
            outcome.stdout.starts_with("typed me 2\n") && !outcome.stderr.contains("perfloom:"),
            "{outcome:?}"
        );
        assert_eq!(fs::read(scratch.path("argument")).unwrap(), b"\xff -- x");
        assert!(facts(&scratch, "out", "command")[0].starts_with("sh -c"));
    }
}

#[test]
fn a_signal_for_record_alone_reaches_every_rank_once() {
    if !is_installed(OPEN_MPI) {
        return;
    }
    let scratch = workplace();
    let steps = format!("catch={} ready caught=300", libc::SIGUSR1);
    let mut running =
        Running::start(&mut record(&scratch, &format!("-q -o out -- {OPEN_MPI} -n 2 ./app {steps}")));
    running.ready();
    running.ready();
    signal(running.1, libc::SIGUSR1);
    assert_eq!(running.finish().ok().stdout, "1\n1\n");
    assert_eq!(ranks(&scratch, "out"), [0, 1]);
}

#[test]
fn settings_from_every_source_reach_a_host_without_our_environment_in_another_directory() {
    let Some(ssh) = fake_ssh().filter(|_| is_installed(OPEN_MPI)) else { return };
    let scratch = workplace();
    let config = "output_prefix = filed\nprofile = on\nuse_rocpd = on\n$env:FROM_FILE = yes";
    fs::write(scratch.path("site.cfg"), config).unwrap();
    let mut launch =
        record(&scratch, &format!("--set use_rocpd=off -o out -- {OPEN_MPI} --mca plm_rsh_agent"));
    launch.arg(ssh).args("--mca oob_tcp_if_include lo --mca if_base_do_not_resolve 1".split(' '));
    launch
        .args("--host localhost,far -wdir work -n 2 sh -c".split(' '))
        .arg("echo $FROM_FILE; ./inner burn=20");
    launch.env("PERFLOOM_CONFIG_FILE", "site.cfg").env("PERFLOOM_OUTPUT_PREFIX", "of %rank%");
    assert_eq!(Outcome::of(launch.env("PERFLOOM_SAMPLER", "timer")).ok().stdout, "yes\nyes\n");

    assert_two_ranks_on_two_hosts(&scratch.recording);
    assert_eq!(facts(&scratch, "out", "sampler"), ["timer"; 2]);
    for rank in 0..2 {
        assert!(
            scratch.path(&format!("out/of {rank}-profile-names-{rank}.txt")).exists(),
            "{:?}",
            scratch.files()
        );
    }
    assert!(scratch.files().iter().all(|file| file.extension() != Some("db".as_ref())));
}

#[test]
fn what_the_launcher_sets_for_a_rank_wins_over_the_environment_and_not_over_flags() {
    if !is_installed(MPICH) {
        return;
    }
    for (flags, expected) in [("", ["none", "timer"]), ("--set use_sampling=off", ["none", "none"])] {
        let scratch = workplace();
        let parts = "-genvnone -n 1 ./app : -env PERFLOOM_USE_SAMPLING on -n 1 ./app";
        let mut launch = record(&scratch, &format!("-q {flags} -o out -- {MPICH} {parts}"));
        Outcome::of(launch.env("PERFLOOM_USE_SAMPLING", "off").env("PERFLOOM_SAMPLER", "timer")).ok();
        assert_eq!(facts(&scratch, "out", "sampler"), expected);
    }
}

#[test]
fn an_earlier_recording_goes_only_by_force_and_only_for_a_job_that_starts() {
    for launcher in launchers() {
        let scratch = workplace();
        let launch = |flags: &str, job: &str| {
            Outcome::of(&mut record(&scratch, &format!("-q {flags} -- {launcher} {job}")))
        };
        launch("-o out", "-n 3 ./app").ok();
        launch("-o out", "-n 2 ./app ready").fails_with(1, &["earlier recording", "--force"]);
        assert_ne!(launch("-f -o out", "-n 2 ./mistyped").code, Some(0));
        assert_eq!(ranks(&scratch, "out"), [0, 1, 2]);
        launch("-f -o out", "-n 2 ./app").ok();
        assert_eq!(ranks(&scratch, "out"), [0, 1]);

        assert_ne!(launch("-o new", "-n 2 ./mistyped").code, Some(0));
        assert!(!scratch.path("new").exists() && !scratch.path("out.1").exists());
    }
}

#[test]
fn keys_stand_for_the_application_and_its_launch() {
    if !is_installed(OPEN_MPI) {
        return;
    }
    let scratch = workplace();
    fs::write(scratch.path("inner.cfg"), "output_path = %tag%-on-%size%").unwrap();
    // Open MPI finds a program in the ranks' directory without `./`.
    let mut launch = record(&scratch, &format!("-- {OPEN_MPI} -n 2 --wdir work inner"));
    let said = Outcome::of(launch.env("PERFLOOM_CONFIG_FILE", "%tag%.cfg")).ok().stderr;
    assert!(said.lines().count() == 1 && said.ends_with("/inner-on-2\n"), "{said}");
    assert_eq!(ranks(&scratch, "inner-on-2"), [0, 1]);
}

#[test]
fn the_programs_of_an_app_file_are_reached_through_open_mpis_hook() {
    if !is_installed(OPEN_MPI) {
        return;
    }
    let scratch = workplace();
    fs::write(scratch.path("programs"), "-n 1 ./app burn=1\n-n 2 ./app burn=2\n").unwrap();
    Outcome::of(&mut record(&scratch, &format!("-q -o out -- {OPEN_MPI} --app programs"))).ok();
    let commands = facts(&scratch, "out", "command");
    assert_eq!(commands, ["./app 'burn=1'", "./app 'burn=2'", "./app 'burn=2'"]);
}

#[test]
fn a_command_in_doubt_runs_as_typed_with_one_line_of_advice() {
    if !is_installed(MPICH) {
        return;
    }
    let scratch = workplace();
    // The first rank reads its input to the end. Otherwise the launcher may pass that on to a job that is gone, and die.
    fs::write(scratch.path("said"), "ran\n").unwrap();
    fs::write(scratch.path("programs"), "-n 1 cat - said\n-n 1 echo ran\n").unwrap();
    let outcome =
        Outcome::of(&mut record(&scratch, &format!("-q -o out -- {MPICH} -configfile programs"))).ok();
    assert_eq!(
        (outcome.stdout.matches("ran").count(), outcome.stderr.lines().count()),
        (2, 1),
        "{outcome:?}"
    );
    assert!(outcome.stderr.contains("`perfloom record -q -o out --` before each program"), "{outcome:?}");
    assert_eq!(ranks(&scratch, "out"), [0]);
}
