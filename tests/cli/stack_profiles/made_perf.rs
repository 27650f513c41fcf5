//! Files of perf's whose every sample is known.

use super::stacks;
use super::writer::{PerfFile, record};
use crate::readers::samples::{gzip, saved};
use crate::support::*;

const CPU_STACKS: [&str; 3] = ["app+0x40;app+0x10 1000", "sh+0x20;sh+0x10 1000", "sh+0x20;sh+0x30 1000"];

#[test]
fn every_wrapping_gives_the_same_stacks_through_forks_and_execs() {
    let (scratch, file) = (tempfile::tempdir().unwrap(), PerfFile::shell_and_child());
    let wrappings = [
        file.as_file(),
        gzip(&file.as_file()),
        file.as_stream(),
        file.packed(false).as_file(),
        file.packed(true).as_stream(),
    ];
    for bytes in wrappings {
        let input = saved(scratch.path(), "perf.data", bytes);
        assert_eq!(stacks("", &input), CPU_STACKS);
        let faults =
            ["app+0x40;app+0x50;[kernel.kallsyms]+0xffffffff81000100 1000000", "app+0x40;app+0x60 4"];
        assert_eq!(stacks("--metric page-faults", &input), faults);
        assert_eq!(stacks("--metric cycles:u", &input), ["app+0x40;app+0x60 300", "app+0x40;app+0x70 200"]);
        assert_eq!(health(&input), [("lost_samples".to_owned(), 5)].into());
    }
    let input = scratch.path().join("perf.data");
    let tracks = table("tracks", &input);
    let names: Vec<&str> = tracks.iter().map(|track| track.text("name")).collect();
    assert_eq!(names, ["node7", "perf.data", "sh (7)", "sh (7)", "app (8)", "app (8)"]);
    assert_eq!(summary(&input).int("duration_ns"), 13_000_000);
    let told = run("report", &[&input]).ok().stderr;
    assert!(
        told.contains("cannot find /gone/app and 1 more") && told.contains("kernel's code has no names"),
        "{told}"
    );
}

#[test]
fn the_file_of_a_killed_perf_keeps_its_whole_records() {
    let (scratch, file) = (tempfile::tempdir().unwrap(), PerfFile::shell_and_child());
    let mut bytes = file.as_file();
    bytes.truncate(368 + file.records.len() - 20);
    bytes[48..56].fill(0);
    let input = saved(scratch.path(), "perf.data", &bytes);
    assert_eq!(stacks("", &input), CPU_STACKS);
    assert_eq!(["unfinished_recording", "unreadable_data"].map(|kind| health(&input)[kind]), [1, 1]);

    bytes[..8].reverse();
    run("report", &[&saved(scratch.path(), "swapped", bytes)]).fails_with(1, &["swapped", "big-endian"]);
}

#[test]
fn what_follows_a_hardware_trace_is_found() {
    let (scratch, mut file) = (tempfile::tempdir().unwrap(), PerfFile::default());
    file.records =
        [record(71, 0, &300_000u64.to_le_bytes()), vec![9; 300_000], PerfFile::shell_and_child().records]
            .concat();
    let input = saved(scratch.path(), "perf.data", file.as_file());
    assert_eq!(
        (stacks("", &input), health(&input)["hardware_trace"]),
        (CPU_STACKS.map(String::from).into(), 1)
    );
}

#[test]
fn each_file_is_a_rank_and_those_of_a_host_share_its_clock() {
    let scratch = tempfile::tempdir().unwrap();
    for (name, times) in [("perf.0", [100, 150]), ("perf.1", [120, 190])] {
        let mut file = PerfFile::default();
        file.map(1, 7, 0x1000, "/gone/app");
        times.into_iter().for_each(|time| _ = file.sample(0, time, 7, &[0x1010, 0x1021]));
        saved(scratch.path(), name, file.as_file());
    }
    let summary = summary(scratch.path());
    assert_eq!([summary.int("ranks"), summary.int("duration_ns")], [2, 90_000_000]);
}
