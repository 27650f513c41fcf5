//! The table `processes`, jobs that still run, and a `/proc` of another namespace.

use std::path::Path;

use crate::programs::{JOB, Running, SHARING, STAMPING, Scratch, signal};
use crate::support::*;

/// From then on, the kernel keeps a process's status for us after its parent has taken it.
fn keeps_status_after_reaping() -> bool {
    let release = read(Path::new("/proc/sys/kernel/osrelease"));
    let version: Vec<u32> = release.split(['.', '-']).take(2).map(|number| number.parse().unwrap()).collect();
    let keeps = version >= vec![6, 15];
    if !keeps {
        announce_skip("this kernel is older than 6.15, so the ends of grandchildren are not checked");
    }
    keeps
}

#[test]
fn the_stages_of_a_pipeline_are_told_apart_and_one_that_was_killed_is_reported() {
    let scratch = Scratch::for_anyone(&JOB);
    // Each stage ends when its input does. The monitor knows a stage only as it last saw it.
    let pipeline = "./job burn=400 listen | ./job grow=40 listen exit=3 | ./job listen raise=9; exit 0";
    let job = Running::start(scratch.without_rights("./perfloom record -q -o out sh -c").arg(pipeline));
    let has = |row: &Row, column, least: f64| row.text(column).parse().is_ok_and(|value: f64| value >= least);
    scratch.wait_for_row("processes", |row| has(row, "cpu_seconds", 0.39));
    scratch.wait_for_row("processes", |row| has(row, "peak_rss_bytes", f64::from(38 << 20)));
    scratch.wait_for_row("processes", |row| row.text("command").starts_with("./job listen"));
    job.finish().ok();

    let processes = table("processes", &scratch.recording);
    let stage = |word| processes[1..].iter().find(|row| row.text("command").contains(word)).unwrap();
    let (shell, burner, grower, killed) =
        (&processes[0], stage("burn=400"), stage("grow=40"), stage("raise=9"));
    assert!(processes.len() == 4 && shell.text("command").starts_with("sh -c"), "{processes:?}");
    assert!(processes[1..].iter().all(|row| row.int("parent") == shell.int("pid")));
    assert!((0.39..0.6).contains(&burner.float("cpu_seconds")), "{burner:?}");
    assert!((38 << 20..44 << 20).contains(&grower.int("peak_rss_bytes")), "{grower:?}");
    assert!(burner.int("end_ns") - burner.int("start_ns") >= 390_000_000, "{burner:?}");
    assert!(killed.int("end_ns") <= shell.int("end_ns") && shell.int("exit_code") == 0);
    let tracks = table("tracks", &scratch.recording);
    assert!(tracks.iter().any(|row| row.text("name").starts_with("job grow=40 listen exit=3 (")));

    if keeps_status_after_reaping() {
        assert_eq!((burner.int("exit_code"), grower.int("exit_code"), killed.int("exit_signal")), (0, 3, 9));
        let report = scratch.report();
        assert!(report.contains("Killed: 1 process") && report.contains("signal 9 (SIGKILL)"), "{report}");
        assert!(!report.contains("Post-mortem"), "{report}");
    }
}

#[test]
fn a_job_too_short_to_be_seen_has_its_row() {
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("-q --set USE_PROCESS_SAMPLING=off", &JOB, "burn=100 grow=80 exit=5"));
    let [job] = &table("processes", &scratch.recording)[..] else { panic!("not one process") };
    assert!(job.text("command").ends_with("'exit=5'") && job.int("exit_code") == 5, "{job:?}");
    assert!(job.float("cpu_seconds") >= 0.099 && job.int("peak_rss_bytes") >= 80 << 20, "{job:?}");
}

#[test]
fn a_thread_among_many_that_sleep_is_followed_when_it_wakes() {
    let scratch = Scratch::new();
    let steps = "sleepers=300 rest=600 workers=1 ready listen";
    let mut job = Running::start(&mut scratch.record("-q --set USE_SAMPLING=off", &SHARING, steps));
    let worker = job.ready();
    scratch.wait_for_row("processes", |row| row.int("pid") == i64::from(worker));
    job.finish().ok();
    let tracks = table("tracks", &scratch.recording);
    assert_eq!(tracks.iter().filter(|row| row.text("kind") == "thread").count(), 302);
    assert_eq!(table("processes", &scratch.recording).len(), 2);
}

#[test]
fn the_child_of_a_thread_among_many_that_sleep_is_found() {
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("-q --set USE_SAMPLING=off", &SHARING, "sleepers=300 aside=3")).ok();
    let processes = table("processes", &scratch.recording);
    assert_eq!((processes.len(), processes[1].text("command")), (2, "sleep 3"));
}

#[test]
fn a_job_in_a_pid_namespace_is_found_in_the_outer_proc() {
    let unshare = "unshare --user --map-root-user --pid --fork";
    let scratch = Scratch::for_anyone(&JOB);
    if !is_allowed(&mut scratch.without_rights(&format!("{unshare} true")), "user namespaces") {
        return;
    }
    let record = format!(
        "{unshare} ./perfloom record -q -o out ./job burn=500 threads=50 write=3 grow=20 rest=300 usage"
    );
    let truth: f64 = Outcome::of(&mut scratch.without_rights(&record)).ok().stdout.trim().parse().unwrap();
    let figures = summary(&scratch.recording);
    // The job's exit comes after its own count.
    assert!((truth - 0.01..truth + 0.1).contains(&figures.float("cpu_seconds")), "{truth}: {figures:?}");
    assert!((20 << 20..26 << 20).contains(&figures.int("peak_rss_bytes")), "{figures:?}");
    let processes = table("processes", &scratch.recording);
    assert_eq!((processes.len(), processes[1].int("parent")), (2, processes[0].int("pid")));
}

#[test]
fn a_job_gets_no_post_mortem_until_it_has_died() {
    for is_recorded in [true, false] {
        let scratch = Scratch::new();
        let mut command =
            if is_recorded { scratch.record("-q", &STAMPING, "") } else { isolated(&*STAMPING) };
        let job = Running::start(
            command.arg("waiting").envs((!is_recorded).then_some(("PERFLOOM_STAMP_DIR", &scratch.recording))),
        );
        wait_for(|| run("table spans", &[&scratch.recording]).stdout.contains("waiting"));
        let report = scratch.report();
        assert!(report.contains("Still running") && !report.contains("Post-mortem"), "{report}");
        assert_eq!(health_but_for_samples(&scratch.recording), [].into());

        signal(-job.1, libc::SIGKILL);
        job.finish();
        let report = scratch.report();
        assert!(report.contains("Post-mortem") && !report.contains("Still running"), "{report}");
    }
}

#[test]
fn the_time_limit_in_the_environment_is_blamed_only_for_a_death_at_that_time() {
    let rules = |seconds_left: u64| {
        let scratch = Scratch::new();
        let end = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds_left;
        let mut record = scratch.record("-q", &JOB, "ready listen raise=15");
        let mut job = Running::start(record.env("SLURM_JOB_END_TIME", end.to_string()));
        job.ready();
        std::thread::sleep(std::time::Duration::from_secs(3));
        job.proceed();
        job.finish();
        (
            scratch.report().contains("Slurm's time limit, at"),
            run("table findings", &[&scratch.recording]).stdout,
        )
    };
    let ((is_blamed, reached), (is_wrongly_blamed, far)) = (rules(3), rules(3600));
    assert!(is_blamed && reached.contains("time-near-limit"), "{reached}");
    assert!(!is_wrongly_blamed && !far.contains("time-near-limit"), "{far}");
}
