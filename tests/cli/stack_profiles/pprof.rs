//! pprof profiles: Go's own with its `pprof` as the judge, and ones that have only addresses.

use std::fs;
use std::process::Command;

use perfloom_model::limits;

use super::stacks;
use crate::programs::{JOB, Scratch};
use crate::readers::samples::saved;
use crate::support::*;
use crate::traces::perfetto::{bytes, number};

#[test]
fn gos_profiles_of_time_and_memory_agree_with_its_pprof() {
    let (Some(go), scratch) = (on_path("go"), Scratch::new()) else { return };
    let go = |line: &str| {
        let mut command = isolated(&go);
        Outcome::of(command.args(line.split(' ')).current_dir(scratch.directory.path())).ok().stdout
    };
    fs::copy(project("tests/programs/profiled.go"), scratch.path("profiled.go")).unwrap();
    go("run profiled.go");
    let cases =
        [("cpu", "cpu", "ns", "CPUTIME (sec)", 1e9), ("heap", "alloc_space", "B", "alloc_space (B)", 1.0)];
    for (file, quantity, unit, metric, scale) in cases {
        let top =
            go(&format!("tool pprof -top -nodefraction=0 -sample_index={quantity} -unit={unit} {file}"));
        let listed: Vec<Vec<&str>> = top
            .lines()
            .skip_while(|line| !line.contains("flat%"))
            .skip(1)
            .map(|line| line.split_whitespace().collect())
            .collect();
        let mut ours = table("functions", &scratch.path(file));
        ours.retain(|row| row.text("metric") == metric);
        assert!(
            listed.iter().any(|cells| cells[5] == "main.main") && listed.len() == ours.len(),
            "{top}\n{ours:?}"
        );
        for cells in listed {
            let row = ours.iter().find(|row| row.text("function") == cells[5]).unwrap();
            let theirs = [cells[0], cells[3]].map(|cell| cell.trim_end_matches(unit).parse::<f64>().unwrap());
            assert_eq!(
                ["exclusive", "inclusive"].map(|column| (row.float(column) * scale).round()),
                theirs,
                "{cells:?}"
            );
        }
    }
    assert_eq!(table("metrics", &scratch.path("heap"))[0].text("metric"), "inuse_space (B)");
}

/// A profile of `hits`, with these further fields. String 2 is the `path` of mapping 1, which is at 0x70000000.
fn profile(path: &str, fields: &[Vec<u8>]) -> Vec<u8> {
    let start =
        [bytes(1, &number(1, 1)), bytes(3, &[number(1, 1), number(2, 0x7000_0000), number(5, 2)].concat())];
    let strings = ["", "hits", path, "down"].map(|text| bytes(6, text.as_bytes()));
    [&start[..], fields, &strings].concat().concat()
}

#[test]
fn addresses_are_named_from_the_binary_and_bad_samples_are_counted() {
    let scratch = tempfile::tempdir().unwrap();
    let symbols = Outcome::of(Command::new("nm").arg(&*JOB)).ok().stdout;
    let main =
        symbols.lines().find_map(|line| u64::from_str_radix(line.strip_suffix(" T main")?, 16).ok()).unwrap();
    let location = bytes(4, &[number(1, 1), number(2, 1), number(3, 0x7000_0000 + main)].concat());
    let sample = |value| bytes(2, &[number(1, 1), number(2, value)].concat());
    let fields = [location, sample(3), sample(-1i64 as u64)];
    let input = saved(scratch.path(), "found", profile(JOB.to_str().unwrap(), &fields));
    assert_eq!((stacks("", &input), health(&input)["bad_sample"]), (vec!["main 3".to_owned()], 1));

    let gone = saved(scratch.path(), "gone", profile("/gone/app", &fields));
    assert_eq!(stacks("", &gone), [format!("app+{main:#x} 3")]);
    assert!(run("report", &[&gone]).ok().stderr.contains("cannot find /gone/app"));
}

#[test]
fn inlining_is_limited_in_one_location_and_in_all() {
    let scratch = tempfile::tempdir().unwrap();
    let function = bytes(5, &[number(1, 1), number(2, 3)].concat());
    let location =
        bytes(4, &[number(1, 1), bytes(4, &number(1, 1)).repeat(limits::SCOPES.most + 1)].concat());
    let sample = |depth| bytes(2, &[bytes(1, &vec![1; depth]), number(2, 1)].concat());
    let input = saved(scratch.path(), "deep", profile("", &[function, location, sample(1), sample(10_000)]));
    let losses = table("health", &input);
    assert_eq!((losses.len(), losses[0].int("count")), (1, 2));
    assert!(losses[0].text("description").contains(&limits::SCOPES.to_string()));
}
