//! `scaling` on made-up traces, whose figures follow from Amdahl's law, and on call paths without times.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::hpctoolkit::cell;
use crate::hpctoolkit::writer::solver;
use crate::support::*;

/// The first thread sets up alone for a second, and then all share 8 seconds of work.
pub fn trace_text(threads: u32) -> String {
    let span = |name, tid, start: u32, length: u32| json!({"ph": "X", "name": name, "pid": 1, "tid": tid, "ts": start, "dur": length});
    let solves = (1..=threads).map(|tid| span("solve", tid, 1_000_000, 8_000_000 / threads));
    let events = Vec::from_iter(solves.chain([span("=setup", 1, 0, 1_000_000)]));
    json!({ "traceEvents": events }).to_string()
}

fn trace(directory: &Path, threads: u32) -> PathBuf {
    let path = directory.join(format!("{threads}.json"));
    fs::write(&path, trace_text(threads)).unwrap();
    path
}

#[test]
fn every_form_has_the_figures_of_amdahls_law() {
    let scratch = tempfile::tempdir().unwrap();
    let [one, two, eight] = [1, 2, 8].map(|threads| trace(scratch.path(), threads));
    let scaling = |flags: &str| run(&format!("scaling {flags}"), &[&eight, &one, &two]).ok().stdout;

    let sizes = rows(&scaling("--format csv"), b',');
    let figures = sizes.iter().map(|row| (row.int("size"), row.int("duration_ns"), row.float("speedup")));
    assert_eq!(
        Vec::from_iter(figures),
        [(1, 9_000_000_000, 1.0), (2, 5_000_000_000, 1.8), (8, 2_000_000_000, 4.5)]
    );
    assert!((sizes[2].float("serial_fraction") - 1.0 / 9.0).abs() < 1e-9);
    for key in ["load_balance", "communication_efficiency", "parallel_efficiency"] {
        assert!((sizes[2].float(key) - summary(&eight).float(key)).abs() < 1e-8, "{key}");
    }

    let functions: Vec<Value> = serde_json::from_str(&scaling("--by function --format json")).unwrap();
    let setup = ["function", "size", "lost_ns", "cause"].map(|column| functions[2][column].clone());
    assert_eq!(setup, [json!("=setup"), json!(8), json!(875_000_000), json!("serial")]);
    assert!(scaling("--by function --format csv").contains(",'=setup"));

    let text = scaling("");
    assert!(
        text.starts_with("From size 1 to size 8 the speed-up is 4.50, of an ideal 8: an efficiency of 56%.")
    );
    assert!(text.contains("Look first at =setup") && !text.contains("solve"), "{text}");

    // The sizes go with the runs in the order in which those are given.
    let given = rows(&scaling("--weak --sizes 30,10,20 --format csv"), b',');
    assert_eq!((given[2].int("size"), given[2].int("workers"), given[2].float("efficiency")), (30, 8, 4.5));
}

#[test]
fn call_paths_without_times_are_compared_by_their_longest_thread() {
    // `solve` has 3 s on the first rank and 4 s on the second, and `main` 1 s on each.
    let scratch = tempfile::tempdir().unwrap();
    let [one, two] = [1, 2].map(|ranks| solver(&scratch.path().join(ranks.to_string()), ranks));
    let functions = rows(&run("scaling --weak --by function --format csv", &[&one, &two]).ok().stdout, b',');
    let solve = |column| cell(&functions, &[("function", "solve"), ("size", "2")], column);
    assert_eq!(["time_ns", "mean_ns", "lost_ns"].map(solve), [4e9, 3.5e9, 1e9]);
}

#[test]
fn mistakes_are_named_and_no_input_is_replaced() {
    let scratch = tempfile::tempdir().unwrap();
    let [one, two] = [1, 2].map(|threads| trace(scratch.path(), threads));
    run("scaling", &[&two, &two]).fails_with(1, &["2.json", "every run has a size of 2"]);
    run("scaling --sizes 1", &[&one, &two]).fails_with(2, &["one size for each"]);
    run("scaling --force -o", &[&two, &one, &two]).fails_with(1, &["2.json"]);
    for line in ["a", "a b --sizes 0,1", "a b --weak --strong", "a b --force"] {
        assert_eq!(run(&format!("scaling {line}"), &[]).code, Some(2), "{line}");
    }
}

#[test]
fn the_manual_has_every_column() {
    let scratch = tempfile::tempdir().unwrap();
    let [one, two] = [1, 2].map(|threads| trace(scratch.path(), threads));
    let manual = read(&project("docs/scaling.md"));
    for table in ["size", "function"] {
        let csv = run(&format!("scaling --format csv --by {table}"), &[&one, &two]).ok().stdout;
        for column in csv.lines().next().unwrap().split(',') {
            assert!(manual.contains(&format!("`{column}`")), "{column}");
        }
    }
}
