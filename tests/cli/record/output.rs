use std::fs;

use crate::programs::{JOB, Running, Scratch};
use crate::support::*;

fn launch(scratch: &Scratch, flags: &str, step: u32, ranks: u32) -> Vec<Outcome> {
    let start = |rank: u32| {
        let variables =
            [("SLURM_JOB_ID", 7), ("SLURM_STEP_ID", step), ("SLURM_PROCID", rank), ("SLURM_NTASKS", ranks)];
        Running::start(
            scratch
                .record(flags, &JOB, "burn=50")
                .envs(variables.map(|(name, value)| (name, value.to_string()))),
        )
    };
    (0..ranks).map(start).collect::<Vec<_>>().into_iter().map(Running::finish).collect()
}

#[test]
fn ranks_share_a_directory_and_runs_are_never_mixed() {
    let scratch = Scratch::new();
    let said: String = launch(&scratch, "", 0, 6).into_iter().map(|outcome| outcome.ok().stderr).collect();
    assert!(said.lines().count() == 1 && said.contains("perfloom report out"), "{said}");
    assert_eq!(summary(&scratch.recording).int("ranks"), 6);
    // Each rank's start adds to its 50 ms.
    assert!((0.29..0.58).contains(&summary(&scratch.recording).float("cpu_seconds")));

    let said: String = launch(&scratch, "", 1, 3).into_iter().map(|outcome| outcome.ok().stderr).collect();
    assert!(said.contains("earlier recording") && said.ends_with("perfloom report out.1\n"), "{said}");
    assert_eq!([&scratch.recording, &scratch.path("out.1")].map(|it| summary(it).int("ranks")), [6, 3]);
    assert!(run("report", &[&scratch.recording]).ok().stderr.contains("out.1"));
    fs::write(scratch.recording.join("notes.txt"), "mine").unwrap();
    for _ in 0..2 {
        launch(&scratch, "--force", 1, 3).into_iter().for_each(|outcome| drop(outcome.ok()));
        // Each rank has a file of its monitor and one of its sampler.
        assert_eq!((summary(&scratch.recording).int("ranks"), scratch.files().len()), (3, 7));
    }
    scratch.files()[..2].iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(health(&scratch.recording)["missing_ranks"], 1);
}

#[test]
fn under_a_real_mpirun_the_ranks_merge_and_split_the_cores() {
    let Some(mpirun) = on_path("mpirun") else { return };
    let scratch = Scratch::new();
    let mpirun = |flags: &str| {
        let mut command = isolated(&mpirun);
        command.args([
            "--allow-run-as-root",
            "--oversubscribe",
            "--bind-to",
            "none",
            "-n",
            "3",
            PERFLOOM,
            "record",
        ]);
        Outcome::of(
            command
                .args(flags.split_whitespace())
                .arg(&*JOB)
                .arg("burn=100")
                .current_dir(scratch.directory.path()),
        )
    };
    assert_eq!(mpirun("-o out").ok().stderr.lines().count(), 1);
    mpirun("-o out").ok();
    assert_eq!(summary(&scratch.path("out.1")).int("ranks"), 3);
    mpirun("--force -o out").ok();
    let jobs = table("jobs", &scratch.recording);
    assert_eq!(jobs.iter().map(|job| job.int("rank")).collect::<Vec<_>>(), [0, 1, 2]);
    let alone = Scratch::new();
    Outcome::of(&mut alone.record("", &JOB, "burn=30")).ok();
    assert!(
        (summary(&scratch.recording).float("cores") - summary(&alone.recording).float("cores")).abs() < 1e-6
    );

    let told = mpirun("").ok().stderr;
    assert_eq!(summary(&scratch.path(told.trim().rsplit(' ').next().unwrap())).int("ranks"), 3);
}

#[test]
fn nothing_of_the_users_is_lost() {
    let scratch = Scratch::new();
    fs::create_dir(&scratch.recording).unwrap();
    fs::write(scratch.recording.join("thesis.tex"), "mine").unwrap();
    Outcome::of(&mut scratch.record("--force", &JOB, "ready")).fails_with(1, &["other files"]);
    assert_eq!(scratch.files().len(), 1);

    for _ in 0..2 {
        Outcome::of(command("record -q true", &[]).current_dir(scratch.directory.path())).ok();
    }
    for name in ["perfloom-true-output", "perfloom-true-output.1"] {
        assert_eq!(summary(&scratch.path(name)).int("exit_code"), 0);
    }
}

#[test]
fn settings_choose_the_place() {
    let scratch = Scratch::new();
    let config = "output_path = runs/%tag%-%env{WHO}%\noutput_prefix = a/b\ntime_output = on\ntime_format = T%%\n$env:FROM_FILE = yes";
    fs::write(scratch.path("my.cfg"), config).unwrap();
    let record = |flags: &str| {
        let mut record = command(&format!("record --config my.cfg {flags} printenv FROM_FILE"), &[]);
        Outcome::of(record.env("WHO", "me").current_dir(scratch.directory.path())).ok()
    };
    assert_eq!(record("--set ENABLED=false").stdout, "yes\n");
    assert!(!scratch.path("runs").exists());
    assert!(record("-v").stderr.contains("PERFLOOM_TIME_OUTPUT = true (my.cfg:3)"));
    let mut files = scratch.path("runs/printenv-me/T%/a").read_dir().unwrap().flatten();
    let file = files.find(|file| file.file_name() != "report.html").unwrap();
    assert!(file.file_name().to_string_lossy().starts_with("b-"));
}

#[test]
fn ranks_that_record_twice_under_the_default_name_meet_in_a_second_directory() {
    let scratch = Scratch::new();
    for rank in ["0", "0", "1", "1"] {
        let mut record = command("record -q true", &[]);
        Outcome::of(record.env("PMI_RANK", rank).env("PMI_SIZE", "2").current_dir(scratch.directory.path()))
            .ok();
    }
    let ranks = scratch
        .directory
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| summary(&entry.unwrap().path()).int("ranks"));
    assert_eq!(ranks.collect::<Vec<_>>(), [2, 2]);
}
