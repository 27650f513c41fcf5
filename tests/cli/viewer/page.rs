use std::fmt::Write;
use std::fs;
use std::path::Path;

use perfloom_analysis::Options;
use perfloom_model::vocabulary::metric;
use perfloom_model::*;
use perfloom_serve::{Look, Viewer, page};

use crate::support::{example, read, run};

/// A Mantid timing log of `count` calls, as trees of ten.
fn timing_log(path: &Path, count: u64) {
    let mut log = "START_POINT: 1700000000000000000 MAX_THREAD: 8\n".to_owned();
    for call in 0..count {
        let (tree, jitter) = (call / 10 * 2_000_000_000, call * 2_654_435_761 % 9_999_991);
        let (start, length) =
            if call % 10 == 9 { (0, 1_900_000_000) } else { (call % 10 * 200_000_000 + jitter, 150_000_000) };
        let (start, end) = (tree + start, tree + start + length + jitter * 7 % 9_999_991);
        writeln!(
            log,
            "ThreadID=140000000000000, AlgorithmName=Algorithm{}, StartTime={start}, EndTime={end}",
            jitter % 97
        )
        .unwrap();
    }
    fs::write(path, log).unwrap();
}

#[test]
fn ten_thousand_mantid_algorithms_need_under_a_megabyte_but_for_their_long_tables() {
    let scratch = tempfile::tempdir().unwrap();
    let (log, page) = (scratch.path().join("algotimeregister.out"), scratch.path().join("run.html"));
    timing_log(&log, 10_000);
    let outcome = run("report -o", &[&page, &log]).ok();
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("", ""));
    let told = run("report --force --budget 0.95 -o", &[&page, &log]).ok().stderr;
    assert!(told.contains("its size budget. The table") && told.matches(". ").count() == 2, "{told}");
    assert!(fs::metadata(&page).unwrap().len() < 1_000_000);
}

#[test]
fn above_its_budget_a_page_is_coarser_and_says_so() {
    let scratch = tempfile::tempdir().unwrap();
    let (log, page) = (scratch.path().join("algotimeregister.out"), scratch.path().join("run.html"));
    timing_log(&log, 60_000);
    let told = run("report --budget 0.25 -o", &[&page, &log]).ok().stderr;
    assert!(
        told.contains("keeps only the longest item in every")
            && told.contains("of 60,000 items are left out"),
        "{told}"
    );
    assert!(fs::metadata(&page).unwrap().len() <= 1 << 18);
}

#[test]
fn a_page_replaces_nothing_unasked_and_does_not_depend_on_threads() {
    let scratch = tempfile::tempdir().unwrap();
    let page = scratch.path().join("run.html");
    run("report -j1 -o", &[&page, &example()]).ok();
    let first = read(&page);
    run("report -o", &[&page, &example()]).fails_with(1, &["run.html", "--force"]);
    let both = run("report -j4 --force --print -o", &[&page, &example()]).ok();
    assert!(read(&page) == first);
    assert_eq!(both.stdout, run("report", &[&example()]).stdout);

    let log = scratch.path().join("algotimeregister.out");
    timing_log(&log, 10);
    run("report --force -o", &[&log, &log]).fails_with(1, &["one of the inputs"]);
}

#[test]
fn a_recording_gets_its_page_and_still_reads() {
    let scratch = tempfile::tempdir().unwrap();
    let recording = scratch.path().join("out");
    for _ in 0..2 {
        let summary = run("record --force -o", &[&recording, &"--", &"true"]).ok().stderr;
        assert!(summary.contains("exit code 0") && !summary.contains("perfloom: error"), "{summary}");
        assert!(read(&recording.join("report.html")).starts_with("<!doctype html>"));
        // A quiet run writes no page, and must not leave that of the run which it replaces.
        run("record -q --force -o", &[&recording, &"true"]).ok();
        assert!(!recording.join("report.html").exists());
    }
    // A start that is slow by chance can leave some time without samples.
    let said = run("report", &[&recording]).ok().stderr;
    assert!(said.lines().all(|line| line.contains("unplaced")), "{said}");
}

/// Makes all that can be made of a profile for viewing and sharing.
pub fn show(profile: Profile) {
    let scratch = tempfile::tempdir().unwrap();
    let tuning = perfloom_legion_prof::archive::Tuning {
        levels: 2,
        branch_factor: 2,
        min_tile_size: 100,
        zstd_level: 1,
    };
    perfloom_legion_prof::archive::write(&profile, tuning, scratch.path()).unwrap();
    perfloom_legion_prof::legacy::write(&profile, &[], scratch.path()).unwrap();
    page::write(&Viewer::new(profile, Options::default(), Look::default()), 1 << 20, &mut std::io::sink())
        .unwrap();
}

#[test]
fn a_page_of_ten_thousand_ranks_spends_its_budget_and_keeps_to_it() {
    let mut builder = Builder::new("ranks");
    let metric = builder.named_metric(metric::CPU_TIME, "");
    let label = builder.label("step", "span", Role::WORK);
    let (entry, name) = (builder.entry("main thread"), builder.intern("solve"));
    let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, ..Scope::default() });
    let context = builder.step(entry, Step::new(Relation::CALL, scope));
    for rank in 0..10_000 {
        let clock = builder.clock(Rank(rank));
        let job = builder.job(None, "app", clock);
        let track = builder.track(job, TrackKind::THREAD, "main", "Threads");
        let end = Logged(1_000_000 + i64::from(rank));
        builder.span(track, label, Logged(0), end);
        builder.add_sample(Sample {
            track,
            time: end,
            context: context.into(),
            metric: metric.into(),
            value: 1e-3,
        });
    }
    let viewer = Viewer::new(builder.finish().unwrap(), Options::default(), Look::default());
    let (mut page, budget) = (Vec::new(), 2 << 20);
    let omissions = page::write(&viewer, budget, &mut page).unwrap();
    assert!((budget / 10 * 9..=budget).contains(&page.len()), "{} bytes", page.len());
    assert!(omissions.iter().any(|omission| omission.contains("rows are left blank")), "{omissions:?}");
}
