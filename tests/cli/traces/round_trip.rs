//! What we write, we read back as it was.

use super::*;
use crate::sampling::{SPLIT, record};

/// Spans may be numbered differently where their times tie, so tables are compared without those ids.
const TABLES: [(&str, &str); 13] = [
    ("tracks", "track parent kind name rank group"),
    ("facts", "track key value"),
    ("spans", "track name category start_ns end_ns self_ns depth"),
    ("names", "name category variant count total_ns self_ns"),
    ("waits", "start_ns ready_ns end_ns provenance backtrace"),
    ("attributes", "key"),
    ("counters", "track name unit time_ns value"),
    ("marks", "track name time_ns vm_bytes rss_bytes meta"),
    ("utilization", "group rank busy_percent"),
    ("critical-path", "step name state start_ns end_ns"),
    ("messages", "from_rank to_rank count"),
    ("copies", "channel count bytes busy_ns"),
    ("memories", "track peak_bytes"),
];

#[track_caller]
fn assert_survives(input: &Path, flags: &str) {
    let folder = Folder::new();
    let sorted = |line: &str, path: &Path, columns| {
        let mut lines = lines(line, path, columns);
        lines.sort();
        lines
    };
    // A store is much quicker to open again and again.
    let store = |name: &str, flags: &str, path: &Path| {
        run(&format!("import {flags} -o"), &[&folder.path().join(name), &path]).ok();
        folder.path().join(name)
    };
    let original = store("original.loom", flags, input);
    let expected = TABLES.map(|(name, columns)| sorted(name, &original, columns));
    for format in FORMATS {
        let copy = store(
            &format!("{format}.loom"),
            "--no-align",
            &folder.export(&format!("{format} {flags}"), input),
        );
        assert!(losses(&copy).is_empty(), "{input:?} {format}: {:?}", losses(&copy));
        for ((name, columns), expected) in TABLES.iter().zip(&expected) {
            let found = sorted(name, &copy, columns);
            let difference = found.iter().zip(expected).find(|(found, expected)| found != expected);
            assert_eq!((difference, found.len()), (None, expected.len()), "{input:?} {format} {name}");
        }
    }
}

#[test]
fn a_legion_run() {
    assert_survives(&example(), "--no-align");
    let (folder, columns) = (Folder::new(), "track name start_ns end_ns");
    assert_eq!(
        lines("spans", &folder.export("perfetto", &example()), columns),
        lines("spans", &example(), columns)
    );
}

#[test]
fn part_of_a_legion_run() {
    let middle = summary(&example()).int("duration_ns") / 2000;
    assert_survives(&example(), &format!("--no-align --nodes 1 --start-trim {middle}"));
}

#[test]
fn traces_and_logs() {
    let folder = Folder::new();
    let samples = [
        "tests/data/traces/sdk-default-clock.proto",
        "tests/data/traces/made-rocprof-sys-style.db",
        "examples/mantid",
        "examples/sprof",
    ];
    samples
        .map(project)
        .iter()
        .chain(&[gpu_step(), tangle(&folder)])
        .for_each(|input| assert_survives(input, ""));
}

#[test]
fn real_gpu_runs() {
    let runs = ["traces/kineto-cuda-alexnet.json.gz", "rocprof-sys/matmul-schema2.rpd"];
    runs.into_iter().filter_map(corpus).for_each(|input| assert_survives(&input, ""));
}

#[test]
fn a_recording_with_its_sampled_stacks() {
    let (folder, scratch) = (Folder::new(), record("auto", "", &SPLIT, "split=0.2"));
    let costs = |path: &Path| {
        let cost = |row: &Row| {
            format!("{} {} {:.6}", row.text("metric"), row.text("function"), row.float("inclusive") + 1e-10)
        };
        let mut costs: Vec<String> = table("functions", path).iter().map(cost).collect();
        // A sample may fall at an address in no function, as in the loader. A trace has to call that a function.
        costs.retain(|cost| !cost.contains("+0x"));
        costs.sort();
        costs
    };
    assert!(costs(&scratch.recording).iter().any(|line| line.starts_with("CPUTIME (sec) ")));
    for copy in FORMATS.map(|format| folder.export(format, &scratch.recording)) {
        assert_eq!(costs(&copy), costs(&scratch.recording));
        assert_eq!(table("jobs", &copy), table("jobs", &scratch.recording));
    }
}

#[test]
fn odd_names_stay_data() {
    let folder = Folder::new();
    let trace = odd_trace(&folder);
    assert_survives(&trace, "");
    for path in FORMATS.map(|format| folder.export(format, &trace)).iter().chain([&trace]) {
        let texts = |table: &str, column: &str| {
            let json = run(&format!("table {table} --format json"), &[path]).ok().stdout;
            let rows: Vec<serde_json::Value> = serde_json::from_str(&json).unwrap();
            rows.iter().map(|row| row[column].as_str().unwrap().to_owned()).collect::<Vec<_>>()
        };
        for (table, column) in [
            ("spans", "name"),
            ("spans", "category"),
            ("marks", "name"),
            ("attributes", "key"),
            ("attributes", "value"),
        ] {
            assert_eq!(texts(table, column), ODD_NAMES, "{path:?} {table} {column}");
        }
        // CSV differs only in the quote that keeps a spreadsheet from running a formula.
        assert_eq!(lines("spans", path, "name"), ODD_NAMES.map(|name| name.replace("=1", "'=1")));
    }
    serde_json::from_str::<serde_json::Value>(&read(&folder.export("chrome", &trace))).unwrap();
}

#[test]
fn an_export_beside_its_input_is_not_counted_again() {
    let folder = Folder::new();
    let input = folder.file("step.json", fs::read(gpu_step()).unwrap());
    FORMATS.iter().for_each(|format| drop(folder.export(format, &input)));
    assert_eq!(table("spans", folder.path()), table("spans", &input));
    run("export --format rocpd -o", &[&folder.path().join("rocpd"), &input]).fails_with(1, &["--force"]);
}
