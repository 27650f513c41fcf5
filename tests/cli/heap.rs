//! The heap profile. Each job's true bytes follow from its steps, or heaptrack says them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::programs::{Running, Scratch, build, signal};
use crate::support::*;

const MIB: f64 = (1 << 20) as f64;

/// Where samples are slow, as on a crowded machine, one comes to stand for this many bytes.
const LONGEST_STRETCH: f64 = 2.0 * MIB;

static HEAP: LazyLock<PathBuf> = LazyLock::new(|| build("cc", "tests/programs/heap.c", &["-g".into()]));

fn recorded(steps: &str) -> Scratch {
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("-q", &HEAP, steps)).ok();
    scratch
}

/// The MiB that the rows of `function` allocated, had at the peak and held at the end. All rows count for `""`.
fn mebibytes(rows: &[Row], function: &str) -> [f64; 3] {
    let of_function = || rows.iter().filter(|row| function.is_empty() || row.text("function") == function);
    ["allocated_bytes", "peak_bytes", "live_bytes"]
        .map(|column| of_function().map(|row| row.float(column) / MIB).sum())
}

#[track_caller]
fn assert_within(share: f64, found: f64, truth: f64) {
    assert!((found / truth - 1.0).abs() <= share, "{found}, not {truth}");
}

#[test]
fn large_blocks_of_every_kind_are_exact_and_are_metrics_everywhere() {
    let scratch = recorded("family=4 moment=50 tidy=7");
    let rows = table("allocations", &scratch.recording);
    for function in ["by_malloc", "by_calloc", "by_aligned_alloc", "by_memalign", "by_posix_memalign"] {
        assert_eq!(mebibytes(&rows, function), [4.0, 4.0, 4.0], "{function}");
    }
    assert_eq!(mebibytes(&rows, "by_realloc"), [5.0, 4.0, 4.0]);
    assert_eq!(mebibytes(&rows, "by_mmap"), [8.0, 4.0, 4.0]);
    assert_eq!(mebibytes(&rows, "reserves"), [0.0; 3]);
    assert_eq!(mebibytes(&rows, "for_a_moment"), [50.0, 50.0, 0.0]);
    // It comes after the peak, and is freed only once the program has begun to exit.
    assert_eq!(mebibytes(&rows, "until_exit"), [7.0, 0.0, 7.0]);
    assert_eq!(mebibytes(&rows, "")[1..], [82.0, 39.0]);
    let source = read(&project("tests/programs/heap.c"));
    let line = source.lines().position(|line| line.contains("void for_a_moment")).unwrap() as i64 + 1;
    assert_eq!((rows[0].text("file"), rows[0].int("line")), ("heap.c", line));

    let functions = table("functions", &scratch.recording);
    let of_main =
        functions.iter().find(|row| (row.text("metric"), row.text("function")) == ("LIVE (B)", "main"));
    assert_eq!(of_main.unwrap().float("inclusive"), 39.0 * MIB);
    let folded = run("export --format folded --metric peak -o -", &[&scratch.recording]).ok().stdout;
    assert!(folded.contains(&format!("main;for_a_moment {}\n", 50 << 20)), "{folded}");
    let other = recorded("family=4 moment=90");
    let diff = run("diff --metric peak", &[&scratch.recording, &other.recording]).ok().stdout;
    assert!(diff.contains("for_a_moment"), "{diff}");
}

#[test]
fn a_template_that_returns_a_standard_type_is_the_programs_own() {
    let scratch = Scratch::new();
    let program = build("g++", "tests/programs/templates.cpp", &[]);
    Outcome::of(&mut scratch.record("-q", &program, "")).ok();

    let rows = table("allocations", &scratch.recording);
    assert!(rows[0].text("function").contains("make_grid<double>"), "{}", rows[0].text("function"));
    assert_eq!(rows[0].float("peak_bytes"), 64.0 * MIB);
    let report = run("report", &[&scratch.recording]).ok().stdout;
    assert!(report.contains("64.0 MiB  make_grid<double>(int)"), "{report}");
}

#[test]
fn a_rust_program_without_lines_is_told_of_its_own_functions() {
    let scratch = Scratch::new();
    let program = scratch.path("own_allocator");
    let mut compile = std::process::Command::new("rustc");
    compile.args(["--edition=2024", "-Cstrip=debuginfo", "-o"]).arg(&program);
    Outcome::of(compile.arg(project("tests/programs/own_allocator.rs"))).ok();
    Outcome::of(&mut scratch.record("-q", &program, "")).ok();

    let rows = table("allocations", &scratch.recording);
    assert_eq!(mebibytes(&rows, "own_allocator::make_grid")[1], 64.0);
    let report = run("report --all", &[&scratch.recording]).ok().stdout;
    let report = Vec::from_iter(report.split_whitespace()).join(" ");
    assert!(report.contains("park_timeout own_allocator::rest"), "{report}");
    assert!(report.contains("no lines: set debug = true in its profile"), "{report}");
}

#[test]
fn small_blocks_go_to_the_caller_that_keeps_them_also_through_a_wrapper() {
    let scratch = recorded("small=300");
    let functions = table("functions", &scratch.recording);
    let inclusive = |metric, function| {
        let row =
            functions.iter().find(|row| (row.text("metric"), row.text("function")) == (metric, function));
        row.map_or(0.0, |row| row.float("inclusive") / MIB)
    };
    // Even at the longest stretches, that is five standard deviations.
    assert_within(0.34, inclusive("LIVE (B)", "keeps"), 300.0);
    assert_within(0.17, inclusive("ALLOCATED (B)", "frees"), 600.0);
    assert_eq!(inclusive("LIVE (B)", "frees"), 0.0);
}

#[test]
fn children_hold_only_what_they_allocate_and_only_while_they_live() {
    let rows = table("allocations", &recorded("fill=20 children=30").recording);
    assert_eq!(mebibytes(&rows, "filled"), [20.0, 20.0, 20.0]);
    assert_eq!(mebibytes(&rows, "in_child"), [90.0, 30.0, 90.0]);
}

#[test]
fn threads_forks_and_signal_handlers_lose_no_free() {
    let scratch = recorded("threads=4");
    let [allocated, _, live] = mebibytes(&table("allocations", &scratch.recording), "bustle");
    // The children's blocks add 40 MiB.
    assert_within(0.05, allocated, 4.0 * 100_000.0 * 16_384.0 / MIB + 40.0);
    assert_eq!(live, 0.0);
}

#[test]
fn a_recorder_that_stands_still_loses_no_bytes_and_no_large_block() {
    let rows = table("allocations", &recorded("unattended=16").recording);
    assert_eq!(
        (mebibytes(&rows, "by_malloc"), mebibytes(&rows, "for_a_moment")),
        ([16.0; 3], [32.0, 32.0, 0.0])
    );
    assert_within(0.03, mebibytes(&rows, "branch")[2], 320.0);
}

#[test]
fn the_post_mortem_names_the_holders_and_the_allocation_that_failed() {
    let killed = Scratch::new();
    Outcome::of(&mut killed.record("-q", &HEAP, "moment=70 fill=40 die"));
    assert_eq!(mebibytes(&table("allocations", &killed.recording), "filled"), [40.0, 0.0, 40.0]);
    let report = killed.report();
    let post_mortem = report.split("\n\n").find(|section| section.starts_with("Post-mortem")).expect(&report);
    assert!(post_mortem.contains("filled at heap.c:") && !post_mortem.contains("for_a_moment"), "{report}");

    let refused = Scratch::new();
    assert_eq!(Outcome::of(&mut refused.record("-q", &HEAP, "fill=40 too-much")).code, Some(3));
    let report = refused.report();
    let post_mortem = report.split("\n\n").find(|section| section.starts_with("Post-mortem")).expect(&report);
    assert!(
        ["777 MiB", "too_much at heap.c:", "filled at"].iter().all(|it| post_mortem.contains(it)),
        "{report}"
    );
}

#[test]
fn what_was_held_survives_the_kill_of_the_recorder_too() {
    let scratch = Scratch::new();
    let mut running = Running::start(&mut scratch.record("-q", &HEAP, "fill=40 ready listen"));
    running.ready();
    let held = || run("table allocations --format csv", &[&scratch.recording]).stdout;
    wait_for(|| held().contains("filled"));
    signal(-running.1, libc::SIGKILL);
    running.finish();
    assert_eq!(mebibytes(&table("allocations", &scratch.recording), "filled"), [40.0; 3]);
}

#[test]
fn the_agents_memory_is_not_the_jobs_and_the_setting_turns_the_probe_off() {
    let peak_with = |setting| {
        let scratch = Scratch::new();
        Outcome::of(scratch.record("-q", &HEAP, "small=100").env("PERFLOOM_USE_HEAP", setting)).ok();
        (
            summary(&scratch.recording).float("peak_rss_bytes") / MIB,
            mebibytes(&table("allocations", &scratch.recording), ""),
        )
    };
    let ((with, _), (without, unwatched)) = (peak_with("on"), peak_with("off"));
    assert!(with - without < 2.0 && unwatched == [0.0; 3], "{with} MiB against {without}");
}

fn variant(scratch: &Scratch, flag: &str) -> Option<PathBuf> {
    let (program, mut compile) = (scratch.path("variant"), isolated("cc"));
    compile
        .args(["-O1", "-g", "-pthread", "-o"])
        .arg(&program)
        .arg(project("tests/programs/heap.c"))
        .arg(flag);
    is_allowed(&mut compile, &format!("building with {flag}")).then_some(program)
}

#[test]
fn other_allocators_and_sanitizers_run_as_they_do_alone() {
    let linked = ["-l:libjemalloc.so.2", "-l:libtcmalloc_minimal.so.4"];
    for flag in linked.into_iter().chain(["-DOWN_MALLOC", "-fsanitize=address", "-fsanitize=leak"]) {
        let (scratch, steps) = (Scratch::new(), "moment=8 small=2 fill=30 rest=300 forget");
        let Some(program) = variant(&scratch, flag) else { continue };
        let alone = Outcome::of(isolated(&program).args(steps.split(' ')));
        let recorded = Outcome::of(&mut scratch.record("-q", &program, steps));
        // A sanitizer's report names the callers of what has leaked.
        let essence = |it: &Outcome| (it.code, it.stdout.clone(), it.stderr.matches(" in wrapper ").count());
        assert_eq!(essence(&recorded), essence(&alone), "{flag}: {}", recorded.stderr);
        let filled = mebibytes(&table("allocations", &scratch.recording), "filled")[2];
        assert_eq!(filled, if linked.contains(&flag) { 30.0 } else { 0.0 }, "{flag}");
        assert!(scratch.report().contains("of the peak resident memory"), "{flag}");
    }
}

/// In bytes, from a line such as `peak heap memory consumption: 35.60M`.
fn heaptracks(printed: &str, what: &str) -> f64 {
    let text = printed.lines().find_map(|line| line.strip_prefix(what)).expect(printed).trim();
    let (number, unit) = text.split_at(text.len() - 1);
    number.parse::<f64>().unwrap() * 1000f64.powi("BKMG".find(unit).unwrap() as i32)
}

#[test]
fn live_and_peak_bytes_of_perl_are_those_that_heaptrack_finds() {
    let Some((heaptrack, perl)) = on_path("heaptrack").zip(on_path("perl")) else { return };
    let (scratch, script) = (Scratch::new(), Path::new("job.pl"));
    // heaptrack loses what it has not yet written, so the job ends with allocations that do not matter.
    let text = "$kept{$_} = 'x' x (300 + $_ % 700) for 1..150000; { my $all = 'y' x 20e6; undef $all } \
                for (1..9000) { my $few = ['z' x $_] } kill 9, $$";
    std::fs::write(scratch.directory.path().join(script), text).unwrap();
    Outcome::of(
        isolated(heaptrack).args(["-o", "judged"]).arg(&perl).arg(script).current_dir(&scratch.directory),
    );
    let log = ["judged.zst", "judged.gz"].map(|name| scratch.path(name)).into_iter().find(|log| log.exists());
    let printed = Outcome::of(isolated("heaptrack_print").arg(log.unwrap())).ok().stdout;
    Outcome::of(&mut scratch.record("-q", &perl, "job.pl"));
    let [_, peak, live] = mebibytes(&table("allocations", &scratch.recording), "");
    assert_within(0.05, peak * MIB, heaptracks(&printed, "peak heap memory consumption:"));
    assert_within(0.05, live * MIB, heaptracks(&printed, "total memory leaked:"));
}

#[test]
fn pythons_objects_go_to_their_line_and_are_held_until_it_begins_to_exit() {
    let Some(python) = python() else { return };
    let (scratch, script) = (Scratch::new(), project("tests/programs/heap_objects.py"));
    let kept = Outcome::of(&mut scratch.record("-q", &python, script.to_str().unwrap())).ok().stdout;
    let rows = table("allocations", &scratch.recording);
    let live_on = |line| {
        let on_line = |row: &&Row| row.text("function") == "remember" && row.int("line") == line;
        rows.iter().filter(on_line).map(|row| row.float("live_bytes")).sum::<f64>()
    };
    // The deviation is 5% on an idle machine, and may be twice that on a crowded one.
    assert_within(0.5, live_on(9), kept.trim().parse().unwrap());
    // The line allocates over 120 MiB. An object that the interpreter keeps for reuse may be among its samples.
    assert!(live_on(10) <= 2.0 * LONGEST_STRETCH, "{}", live_on(10));
}
