//! What `record` may delete, and who gets a directory.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::programs::{JOB, Running, STAMPING, Scratch, signal};
use crate::support::*;

fn names(scratch: &Scratch) -> Vec<String> {
    let mut names: Vec<_> = scratch
        .recording
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn only_the_recording_and_what_was_made_from_it_are_deleted() {
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("--set TRACE=on --set PROFILE=on", &JOB, "burn=20")).ok();
    assert!(names(&scratch).iter().any(|name| name == "report.html"));
    let users = ["kept-perfetto-trace.proto", "notes.txt", "rocpd.db.bak"];
    users.iter().for_each(|name| fs::write(scratch.recording.join(name), "mine").unwrap());
    Outcome::of(&mut scratch.record("-q --force --set USE_SAMPLING=off", &JOB, "exit=0")).ok();
    let (ours, others): (Vec<_>, Vec<_>) =
        names(&scratch).into_iter().partition(|name| name.ends_with(".rec"));
    assert_eq!((ours.len(), others), (1, users.map(String::from).to_vec()));

    fs::write(scratch.recording.join("report.html"), "my own page").unwrap();
    let said = Outcome::of(&mut scratch.record("--force", &JOB, "burn=20")).ok().stderr;
    assert!(said.contains("Recording: "), "{said}");
    assert_eq!(read(&scratch.recording.join("report.html")), "my own page");
}

#[test]
fn what_replaces_a_private_file_is_private() {
    let scratch = Scratch::new();
    let set_mode =
        |path: &std::path::Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    Outcome::of(&mut scratch.record("-q", &JOB, "exit=0")).ok();
    for (of_files, of_directory) in [(0o644, 0o755), (0o640, 0o750), (0o600, 0o700)] {
        set_mode(&scratch.recording, 0o755);
        scratch.files().iter().for_each(|file| set_mode(file, of_files));
        Outcome::of(&mut scratch.record("-q --force", &JOB, "exit=0")).ok();
        assert_eq!(scratch.recording.metadata().unwrap().permissions().mode() & 0o777, of_directory);
    }
}

#[test]
fn a_recording_that_is_still_written_stays_and_one_whose_recorder_was_killed_can_be_replaced() {
    let scratch = Scratch::new();
    let mut first = Running::start(&mut scratch.record("-q", &JOB, "ready listen exit=3"));
    first.ready();
    Outcome::of(&mut scratch.record("--force", &JOB, "ready")).fails_with(1, &["still being written"]);
    let in_allocation = Outcome::of(scratch.record("--force", &JOB, "exit=4").env("PBS_JOBID", "7.head"));
    assert!(in_allocation.code == Some(4) && in_allocation.stderr.contains("out.1"), "{in_allocation:?}");
    assert_eq!(first.finish().code, Some(3));
    assert_eq!([&scratch.recording, &scratch.path("out.1")].map(|it| summary(it).int("exit_code")), [3, 4]);

    let mut killed = Running::start(&mut scratch.record("-q --force", &JOB, "ready listen"));
    killed.ready();
    signal(-killed.1, libc::SIGKILL);
    killed.finish();
    assert_eq!(Outcome::of(&mut scratch.record("-q --force", &JOB, "exit=5")).code, Some(5));
    assert_eq!(summary(&scratch.recording).int("exit_code"), 5);
    assert!(names(&scratch).iter().all(|name| name.ends_with(".rec")), "{:?}", names(&scratch));
}

#[test]
fn a_program_that_stamps_by_itself_keeps_its_file() {
    let scratch = Scratch::new();
    let _stamping =
        Running::start(isolated(&*STAMPING).arg("waiting").env("PERFLOOM_STAMP_DIR", &scratch.recording));
    wait_for(|| scratch.files().first().is_some_and(|file| fs::read(file).unwrap().starts_with(b"perfloom")));
    Outcome::of(&mut scratch.record("--force", &JOB, "ready")).fails_with(1, &["still being written"]);
}

#[test]
fn of_recorders_that_start_together_on_one_name_only_one_gets_in() {
    for flags in ["-q", "-q --force"] {
        let scratch = Scratch::new();
        let mut all: Vec<_> =
            (0..8).map(|_| Running::start(&mut scratch.record(flags, &JOB, "ready listen"))).collect();
        // One that was refused closes its output without a line.
        let started = all.iter_mut().map(Running::line).filter(|line| !line.is_empty()).count();
        let mut codes: Vec<_> = all.into_iter().map(|recorder| recorder.finish().code.unwrap()).collect();
        codes.sort();
        assert_eq!((started, codes), (1, vec![0, 1, 1, 1, 1, 1, 1, 1]), "{flags}");
        assert_eq!(table("jobs", &scratch.recording).len(), 1);
    }
}

#[test]
fn launches_that_start_together_on_one_name_each_get_a_directory_with_all_their_ranks() {
    for flags in ["-q", "-q --force"] {
        let scratch = Scratch::new();
        let start = |number: u32| {
            let (launch, rank) = (number % 3, number / 3);
            let mut record = scratch.record(flags, &JOB, &format!("ready listen exit={launch}"));
            Running::start(
                record
                    .env("PMI_JOBID", launch.to_string())
                    .env("PMI_RANK", rank.to_string())
                    .env("PMI_SIZE", "4"),
            )
        };
        let mut all: Vec<_> = (0..12).map(start).collect();
        all.iter_mut().for_each(|recorder| _ = recorder.ready());
        all.into_iter().for_each(|recorder| drop(recorder.finish()));
        let exit_codes =
            |name| table("jobs", &scratch.path(name)).iter().map(|job| job.int("exit_code")).collect();
        let mut launches: [Vec<i64>; 3] = ["out", "out.1", "out.2"].map(exit_codes);
        launches.sort();
        assert_eq!(launches, [[0; 4], [1; 4], [2; 4]], "{flags}");
    }
}
