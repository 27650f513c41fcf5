//! `diff` on real programs. They spend set amounts of CPU time, so the machine's speed does not matter.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::hpctoolkit::cell;
use crate::hpctoolkit::writer::{describe, solver};
use crate::programs::{Scratch, build};
use crate::sampling::OFTEN;
use crate::support::*;

static PHASES: LazyLock<PathBuf> = LazyLock::new(|| build("cc", "tests/programs/phases.c", &["-g".into()]));

const USUAL: &str = "200 200 200";

fn record(costs: &str) -> Scratch {
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record(&format!("-q {OFTEN}"), &PHASES, &format!("clock 3 {costs}"))).ok();
    scratch
}

fn gate(flags: &str, base: &Scratch, new: &Scratch) -> Outcome {
    run(&format!("diff --fail-above 10% {flags}"), &[&base.recording, &new.recording])
}

#[track_caller]
fn assert_says(outcome: &Outcome, code: i32, words: &str) {
    assert!(
        outcome.code == Some(code) && outcome.stderr.contains(words),
        "{}{}",
        outcome.stdout,
        outcome.stderr
    );
}

#[test]
fn twenty_reruns_pass_and_a_function_that_is_a_quarter_slower_is_named() {
    let base = record(USUAL);
    let reruns: Vec<Scratch> = (0..20).map(|_| record(USUAL)).collect();
    reruns.iter().for_each(|rerun| assert_says(&gate("", &base, rerun), 0, "passed"));

    // The total grows by 8% only.
    let slower = [record("250 200 200"), record("250 200 200")];
    // A pause of the machine could make the base the slower job, which the default gate would pass.
    let failure = gate("--fail-on function --format csv", &base, &slower[0]);
    assert_says(&failure, 3, "function solve");
    assert!(!failure.stderr.contains("assemble") && !failure.stderr.contains("output"), "{}", failure.stderr);
    let solve = [("kind", "function"), ("name", "solve"), ("part", "inclusive"), ("metric", "CPUTIME (sec)")];
    let rows = rows(&failure.stdout, b',');
    assert!(
        (cell(&rows, &solve, "change_percent") - 25.0).abs() < 10.0 && cell(&rows, &solve, "fails") == 1.0
    );
    assert_says(&gate("--fail-on function --min-share 20%", &base, &slower[0]), 0, "passed");
    assert_says(&gate("", &slower[0], &base), 0, "passed");

    let [a, b, c, d] = [&reruns[0], &reruns[1], &slower[0], &slower[1]].map(|run| &run.recording);
    let several =
        run("diff --fail-above 10 --fail-on function --base", &[&base.recording, a, b, &"--new", c, d]);
    assert_says(&several, 3, "function solve");
}

#[test]
fn more_memory_and_a_longer_sleep_fail() {
    let base = record("50 50 50 10 100");
    let larger = gate("--fail-on memory", &base, &record("50 50 50 40 100"));
    assert_says(&larger, 3, "total peak memory");
    assert_says(&larger, 3, "allocation main, peak heap: 10.0 MiB to 40.0 MiB");
    // The gate takes off the time in which either run waited for a core, which may be seconds.
    assert_says(&gate("", &base, &record("50 50 50 10 6000")), 3, "total wall time");
}

#[test]
fn the_calls_on_a_file_are_compared_wherever_it_lies() {
    let copy = |blocks: &str| {
        let scratch = Scratch::new();
        let line = format!("if=/dev/zero of={} status=none {blocks}", scratch.path("values.dat").display());
        Outcome::of(&mut scratch.record("-q", "dd".as_ref(), &line)).ok();
        scratch
    };
    let (base, new) = (copy("bs=8000 count=10"), copy("bs=8 count=10000"));
    let failure = gate("--fail-on file --by file --format csv", &base, &new);
    assert_says(&failure, 3, "file values.dat, file calls");
    let rows = rows(&failure.stdout, b',');
    let change = |metric| cell(&rows, &[("name", "values.dat"), ("metric", metric)], "change");
    assert_eq!([change("file calls"), change("bytes written")], [9990.0, 0.0]);
}

#[test]
fn what_cannot_be_judged_exits_4() {
    let (base, brief) = (record("50 50 50"), record("5 5 5"));
    assert_says(&gate("", &brief, &record("5 5 5")), 4, "too few samples");
    for flags in ["", "--fail-above 10%"] {
        assert_says(&run(&format!("diff {flags}"), &[&base.recording, &example()]), 4, "nothing in common");
    }
    let failed = Scratch::new();
    assert_eq!(Outcome::of(&mut failed.record("-q", &PHASES, "")).code, Some(2));
    assert_says(&gate("", &base, &failed), 4, "exited with status 2");
}

#[test]
fn every_kind_of_input_passes_against_itself() {
    let scratch = tempfile::tempdir().unwrap();
    let measured = solver(scratch.path(), 2);
    for input in [example(), project("examples/mantid"), project("examples/sprof/SProf.txt"), measured] {
        let json = run("diff --fail-above 10% --format json", &[&input, &input]).ok().stdout;
        let rows: Vec<serde_json::Value> = serde_json::from_str(&json).unwrap();
        assert!(rows.len() > 3 && rows.iter().all(|row| row["change"] == 0.0 && row["verdict"] == "same"));
    }
}

#[test]
fn the_figures_are_those_of_the_tables() {
    let diff = |flags: &str, base: &PathBuf, new: &PathBuf| {
        rows(&run(&format!("diff --format csv {flags}"), &[base, new]).ok().stdout, b',')
    };
    let (logs, names) =
        (["prof_0.gz", "prof_1.gz"].map(|log| example().join(log)), ["top_level", "Trigger Task Mapping"]);
    let spans = diff("--by span", &logs[0], &logs[1]);
    assert!(spans.iter().all(|row| row.text("kind") == "span"));
    for (log, side) in logs.iter().zip(["base", "new"]) {
        let listed = table("names", log);
        for (name, (part, column)) in names.into_iter().zip([("self", "self_ns"), ("inclusive", "total_ns")])
        {
            let ours = cell(&spans, &[("name", name), ("part", part)], side);
            assert!((ours * 1e9 - cell(&listed, &[("name", name)], column)).abs() < 1.0, "{name}");
        }
    }

    // `solve` has 3 s on the first rank and 4 s on the second, and `main` 1 s on each.
    let scratch = tempfile::tempdir().unwrap();
    let [one, two] = [1, 2].map(|ranks| solver(&scratch.path().join(ranks.to_string()), ranks));
    let paths = diff("--metric cpu", &one, &two);
    let figures = |name| ["base", "new"].map(|side| cell(&paths, &[("kind", "path"), ("name", name)], side));
    assert_eq!([figures("main"), figures("main;solve")], [[4.0, 9.0], [3.0, 7.0]]);
    assert_says(&run("diff --fail-above 10%", &[&one, &two]), 3, "function solve");
    run("diff --metric cycles", &[&one, &two]).fails_with(1, &["no metric cycles", "CPUTIME"]);
}

#[test]
fn a_span_within_its_own_name_counts_once() {
    let scratch = tempfile::tempdir().unwrap();
    let trace = scratch.path().join("nested.json");
    let slice = |start, length| {
        format!(r#"{{"ph":"X","name":"refine","pid":1,"tid":1,"ts":{start},"dur":{length}}}"#)
    };
    std::fs::write(&trace, format!("[{},{}]", slice(0, 2_000_000), slice(500_000, 1_000_000))).unwrap();
    let spans = rows(&run("diff --format csv --by span", &[&trace, &trace]).ok().stdout, b',');
    assert_eq!(cell(&spans, &[("name", "refine"), ("part", "inclusive")], "base"), 2.0);
    assert_eq!(table("names", &trace)[0].int("total_ns"), 2_000_000_000);
}

#[test]
fn the_page_shows_a_profiles_text_as_text() {
    let scratch = tempfile::tempdir().unwrap();
    let [base, new] = [1, 2].map(|ranks| solver(&scratch.path().join(format!("<i>{ranks}")), ranks));
    for input in [&base, &new] {
        describe(input, "/opt/app", "a.c", &["main", "&quot;&gt;&lt;i&gt;f&amp;amp;"], &[]);
    }
    let page = scratch.path().join("diff.html");
    assert_eq!(run("diff --fail-above 10% -o", &[&page, &base, &new]).code, Some(3));
    run("diff -o", &[&page, &base, &new]).fails_with(1, &["--force"]);

    let Some(chromium) = on_path("chromium") else { return };
    let mut browser = Command::new(chromium);
    browser.args([
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--disable-component-update",
    ]);
    browser.arg(format!("--user-data-dir={}", scratch.path().join("browser").display()));
    let document = Outcome::of(browser.arg("--dump-dom").arg(&page)).ok().stdout;
    assert!(document.contains(">\"&gt;&lt;i&gt;f&amp;amp; <b>+133.3%</b></a>"), "{document}");
    assert!(!fs::read_to_string(page).unwrap().contains("<i>"));
}

#[test]
fn bad_usage_exits_2() {
    for line in [
        "a",
        "a b c",
        "--base a",
        "a b --base c --new d",
        "a b --fail-above 0%",
        "a b --fail-above x",
        "a b --fail-on total",
        "a b --strict",
        "a b --fail-above 10 --fail-on nothing",
    ] {
        assert_eq!(run(&format!("diff {line}"), &[]).code, Some(2), "{line}");
    }
}
