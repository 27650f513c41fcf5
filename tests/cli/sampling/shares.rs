//! Whether the time goes to the right stacks.

use super::*;
use crate::hpctoolkit::{assert_close, cell, folded, hpcprof, sums};

#[test]
fn threads_that_split_three_to_one_are_seen_to_even_when_the_binary_is_gone() {
    for sampler in samplers() {
        let scratch = Scratch::new();
        let program = scratch.path("app");
        Outcome::of(isolated("cp").args([&*SPLIT, &program])).ok();
        Outcome::of(scratch.record("-q", &program, "threads=2 split=3").env("PERFLOOM_SAMPLER", sampler))
            .ok();
        std::fs::remove_file(program).unwrap();

        assert_eq!(summary(&scratch.recording).text("sampler"), sampler);
        let functions = Functions::of("", &scratch.recording);
        let total = seconds_in_rounds(&functions);
        assert_roughly(total, 6.0);
        // That is five standard deviations of 1,200 samples.
        assert_near(functions.inclusive(CPU, "heavy") / total, 0.75, 0.0625);
        assert!(functions.inclusive(CPU, "worker") / total >= 0.98, "{sampler}: stacks are cut");
        assert!(functions.inclusive(CPU, "churn") / total >= 0.98, "{sampler}: inlining is missed");
        assert_eq!(cell(&functions.0, &[("metric", CPU), ("function", "heavy")], "threads"), 2.0);
        let hottest = &table("lines", &scratch.recording)[0];
        assert!(hottest.text("source").ends_with("/* the hot line */"), "{hottest:?}");
        let report = scratch.report();
        assert!(
            report.contains("heavy(3 * steps);") && report.contains("x = x * 0.999999 + 1e-6;"),
            "{report}"
        );
    }
}

#[test]
fn blocked_time_goes_to_the_stack_that_blocked() {
    for sampler in samplers() {
        let scratch = record(sampler, "", &SPLIT, "nap=1.6");
        let functions = Functions::of("", &scratch.recording);
        assert_roughly(functions.inclusive(BLOCKED, "nap"), 1.6);
        // Its frame can be unwound only by a frame pointer, which the kernel does not show.
        assert_roughly(functions.inclusive(BLOCKED, "doze"), 0.8);
        assert_roughly(functions.inclusive(BLOCKED, "main"), 2.4);
        assert!(functions.total(CPU) < 0.2);
        assert!(scratch.report().contains("nap split.c:"));
    }
}

#[test]
fn children_and_the_programs_that_they_run_are_sampled() {
    for sampler in samplers() {
        let scratch = Scratch::new();
        let script = format!("{0} fork split=0.3; {0} split=0.3", SPLIT.display());
        Outcome::of(scratch.record("-q", Path::new("sh"), "-c").arg(script).env("PERFLOOM_SAMPLER", sampler))
            .ok();
        let functions = Functions::of("", &scratch.recording);
        assert_eq!(cell(&functions.0, &[("metric", CPU), ("function", "worker")], "threads"), 3.0);
        assert_roughly(functions.inclusive(CPU, "worker"), 0.9);
    }
}

#[test]
fn a_frame_larger_than_the_copy_keeps_its_callers() {
    for sampler in samplers() {
        let scratch = record(sampler, "", &SPLIT, "huge=0.8 nap=0.1");
        let functions = Functions::of("", &scratch.recording);
        let total = functions.total(CPU) - functions.inclusive(CPU, "(unplaced)");
        let whole = functions.inclusive(CPU, "main");
        assert!(functions.inclusive(CPU, "huge") > 0.8 * total && whole > 0.5 * total, "{whole} of {total}");
        // The last samples come when the frame is gone, and must be counted if they are cut.
        let contexts = table("contexts", &scratch.recording);
        let is_below_unknown_entry = |row: &Row| {
            let mut parents = contexts.iter().filter(|parent| parent.text("context") == row.text("parent"));
            parents.any(|parent| parent.text("name") == "unknown entry")
        };
        let cut = contexts.iter().any(|row| row.text("name") != "(unplaced)" && is_below_unknown_entry(row));
        assert_eq!(health(&scratch.recording).contains_key("cut_stack"), cut);
    }
}

#[test]
fn a_trim_keeps_the_cost_of_its_window() {
    let scratch = record("auto", "", &SPLIT, "nap=1.6 split=0.3");
    let early = Functions::of("--start-trim 900000 --stop-trim 1200000", &scratch.recording);
    assert_near(early.inclusive(BLOCKED, "nap"), 0.3, 0.1);
    assert_eq!(early.inclusive(CPU, "worker"), 0.0);
    assert!(Functions::of("--start-trim 2000000", &scratch.recording).inclusive(CPU, "worker") > 0.1);
}

#[test]
fn a_recording_keeps_its_values_in_stores_databases_and_exports() {
    let scratch = record("auto", "", &SPLIT, "threads=2 split=0.2 nap=0.4");
    let values = |input: &Path| {
        let mut rows = table("functions", input);
        rows.retain(|row| !row.text("function").starts_with('<'));
        sums(&rows, &["metric", "function"], &["inclusive", "exclusive"])
    };
    let (original, store) = (values(&scratch.recording), scratch.path("x.loom"));
    run("import -o", &[&store, &scratch.recording]).ok();
    let [database, xml] =
        ["", "-f xml"].map(|flags| hpcprof(flags, &scratch.recording, scratch.directory.path()));
    for copy in [&store, &database, &xml] {
        assert_close(&values(copy), &original, 1e-9, copy);
        assert_eq!(summary(copy).int("samples"), summary(&scratch.recording).int("samples"));
    }
    assert_eq!(
        read(&database.join("src").join(project("tests/programs/split.c").strip_prefix("/").unwrap())),
        read(&project("tests/programs/split.c"))
    );
    let stacks = folded("", &scratch.recording);
    assert!(stacks.iter().any(|line| line.contains("worker;one_round;heavy")), "{stacks:?}");
    let in_heavy = stacks.iter().filter(|line| line.split([';', ' ']).any(|name| name == "heavy"));
    let microseconds: f64 =
        in_heavy.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum();
    assert_near(microseconds / 1e6, Functions::of("", &scratch.recording).inclusive(CPU, "heavy"), 1e-4);
    assert!(folded("--metric block", &scratch.recording).iter().any(|line| line.contains(";main;")));
}
