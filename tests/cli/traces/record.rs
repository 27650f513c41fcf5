//! The settings that make `record` write traces and tables.

use super::*;
use crate::programs::{STAMPING, Scratch};

const ALL: &str = "-q --set TRACE=true --set PROFILE=on --set USE_ROCPD=1";

/// The files that were made from the recording.
fn made(scratch: &Scratch) -> Vec<String> {
    let names =
        scratch.files().into_iter().map(|path| path.file_name().unwrap().to_str().unwrap().to_owned());
    names.filter(|name| !name.ends_with(".rec")).collect()
}

#[test]
fn each_setting_writes_its_files_and_force_replaces_them() {
    let scratch = Scratch::new();
    let record = |flags: &str, steps: &str| Outcome::of(&mut scratch.record(flags, &STAMPING, steps));
    assert_eq!(record(ALL, "many 7").ok().stderr, "");
    let tables = ["profile-contexts.json", "profile-contexts.txt", "profile-names.json", "profile-names.txt"];
    assert_eq!(made(&scratch), [&["perfetto-trace.proto"][..], &tables, &["rocpd.db"]].concat());
    for input in ["", "perfetto-trace.proto", "rocpd.db"] {
        assert_eq!(lines("names", &scratch.recording.join(input), "name count"), ["work 7"]);
    }
    for (name, arguments) in
        tables.iter().zip(["contexts --format json", "contexts", "names --format json", "names"])
    {
        assert_eq!(
            read(&scratch.recording.join(name)),
            run(&format!("table {arguments}"), &[&scratch.recording]).ok().stdout
        );
    }

    // A job that fails still has them, and still decides the exit status.
    assert_eq!(
        record("-q --force --set use_perfetto=true --set output_prefix=x", "no-such-mode").code,
        Some(99)
    );
    assert_eq!(made(&scratch), ["x-perfetto-trace.proto"]);
    assert_eq!(summary(&scratch.recording.join("x-perfetto-trace.proto")).int("exit_code"), 99);
    record("-q --force", "many 1").ok();
    assert!(made(&scratch).is_empty());
}

#[test]
fn each_rank_writes_its_own_part() {
    let scratch = Scratch::new();
    for (rank, steps) in [("0", "many 2"), ("1", "many 3")] {
        let mut record = scratch.record("-q", &STAMPING, steps);
        Outcome::of(record.env("PERFLOOM_TRACE", "true").env("PMI_RANK", rank).env("PMI_SIZE", "2")).ok();
    }
    assert_eq!(made(&scratch), ["perfetto-trace-0.proto", "perfetto-trace-1.proto"]);
    let parts = [0, 1].map(|rank| fs::read(scratch.recording.join(&made(&scratch)[rank])).unwrap());
    let folder = Folder::new();
    let joined = folder.file("joined", parts.concat());
    assert_eq!(
        (lines("names", &joined, "name count"), summary(&joined).int("ranks")),
        (vec!["work 5".into()], 2)
    );
}

#[test]
fn a_file_of_the_jobs_own_is_not_replaced() {
    let scratch = Scratch::new();
    let mut record = command(
        &format!("record {ALL} -o out sh -c"),
        &[&"echo mine | tee out/rocpd.db out/profile-names.txt"],
    );
    let said = Outcome::of(record.current_dir(scratch.directory.path())).ok().stderr;
    assert_eq!(said.lines().filter(|line| line.contains("was not written")).count(), 2, "{said}");
    assert_eq!(
        ["rocpd.db", "profile-names.txt"].map(|name| read(&scratch.recording.join(name))),
        ["mine\n"; 2]
    );
}
