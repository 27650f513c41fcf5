use std::os::unix::fs::MetadataExt;

use super::count;
use crate::programs::{STAMPING, Scratch};
use crate::support::*;

fn recorded(flags: &str, arguments: &str) -> (Scratch, Outcome) {
    let scratch = Scratch::new();
    let outcome = Outcome::of(&mut scratch.record(&format!("-q {flags}"), &STAMPING, arguments));
    (scratch, outcome)
}

fn alone(scratch: &Scratch, arguments: &str) -> Outcome {
    Outcome::of(
        isolated(&*STAMPING)
            .args(arguments.split(' '))
            .env("PERFLOOM_STAMP_DIR", "out")
            .current_dir(scratch.directory.path()),
    )
}

#[test]
fn all_that_was_stamped_before_a_kill_is_there_with_or_without_record() {
    let ((monitored, outcome), standalone) = (recorded("", "killed"), Scratch::new());
    assert_eq!((outcome.signal, alone(&standalone, "killed").signal), (Some(9), Some(9)));
    for scratch in [&monitored, &standalone] {
        assert_eq!(count(&scratch.recording, "work"), 20_000);
        let marks = table("marks", &scratch.recording);
        assert_eq!(
            (marks.len(), marks[0].text("name"), marks[0].text("meta")),
            (1, "farewell", "reason=test")
        );
        assert!(marks[0].int("vm_bytes") > marks[0].int("rss_bytes") && marks[0].int("rss_bytes") > 100_000);
        assert_eq!(health_but_for_samples(&scratch.recording), [("unfinished_span".into(), 2)].into());
        let report = scratch.report();
        assert!(
            report.contains("Post-mortem")
                && report.contains(": main > last words")
                && report.contains("farewell"),
            "{report}"
        );
    }

    let store = monitored.path("run.loom");
    run("import", &[&monitored.recording, &"-o", &store]).ok();
    assert_eq!(run("report --all", &[&store]).stdout, monitored.report());
}

#[test]
fn the_post_mortem_names_the_span_in_which_memory_grew() {
    let report = recorded("", "hoard").0.report();
    assert!(
        report.contains("Memory grew most in hoard")
            && report.contains(": tidy\n")
            && report.contains(": main\n"),
        "{report}"
    );
}

#[test]
fn two_million_spans_are_all_kept_in_bounded_memory() {
    let (scratch, outcome) = recorded("", "many 2000000");
    assert_eq!((outcome.ok().stdout.as_str(), count(&scratch.recording, "work")), ("1\n", 2_000_000));
    assert!(table("marks", &scratch.recording)[1].int("rss_change_bytes") < 1 << 20);
}

#[test]
fn forks_and_threads_that_end() {
    let (scratch, outcome) = recorded("", "forks");
    outcome.ok();
    assert_eq!((count(&scratch.recording, "work"), count(&scratch.recording, "outer")), (202_000, 1));
    assert!(health_but_for_samples(&scratch.recording).is_empty());

    let scratch = Scratch::new();
    alone(&scratch, "short-threads").ok();
    assert_eq!(count(&scratch.recording, "work"), 998);
    assert_eq!(health_but_for_samples(&scratch.recording), [("unfinished_span".into(), 1)].into());
    // A page for each thread would be 2 MB.
    assert!(scratch.files()[0].metadata().unwrap().blocks() * 512 < 100_000);
}

#[test]
fn names_are_copied_whatever_they_hold() {
    let (scratch, _) = recorded("", "names");
    let names = table("names", &scratch.recording);
    assert_eq!(
        names.iter().filter(|row| row.text("name").starts_with('n') && row.int("count") == 3).count(),
        1000
    );
    for name in ["x".repeat(4096).as_str(), "", "bad \u{fffd} byte"] {
        assert!(names.iter().any(|row| row.text("name") == name), "{name}");
    }
    assert_eq!(health_but_for_samples(&scratch.recording), [("end_without_begin".into(), 1)].into());
}

#[test]
fn a_host_that_closes_descriptors_and_stamps_from_a_handler_is_unharmed() {
    let scratch = Scratch::new();
    alone(&scratch, "rude own.txt").ok();
    assert_eq!(
        (read(&scratch.path("own.txt")).as_str(), count(&scratch.recording, "work")),
        ("mine", 200_000)
    );
    assert!(
        table("marks", &scratch.recording)[1].int("rss_bytes") > 0
            && health_but_for_samples(&scratch.recording).is_empty()
    );
}

#[test]
fn a_file_that_cannot_grow_or_be_made_never_stops_the_host() {
    let scratch = Scratch::new();
    let mut limited = isolated("sh");
    limited
        .args(["-c", "ulimit -f 100; exec \"$0\" many 100000"])
        .arg(&*STAMPING)
        .env("PERFLOOM_STAMP_DIR", &scratch.recording);
    for command in
        [&mut limited, isolated(&*STAMPING).args(["many", "10"]).env("PERFLOOM_STAMP_DIR", "/proc/nowhere")]
    {
        let outcome = Outcome::of(command).ok();
        assert_eq!(
            (outcome.stdout.as_str(), outcome.stderr.matches("stamping has stopped").count()),
            ("1\n", 1)
        );
    }
    assert!(
        count(&scratch.recording, "work") > 1000 && health(&scratch.recording).contains_key("stamps_stopped")
    );
}

#[test]
fn it_is_silent_when_off_and_never_mixes_runs() {
    let scratch = Scratch::new();
    let mut off = isolated(&*STAMPING);
    Outcome::of(off.args(["many", "10"]).current_dir(scratch.directory.path())).ok();
    Outcome::of(off.env("PERFLOOM_STAMP_DIR", "out").env("PERFLOOM_ENABLED", "off")).ok();
    assert_eq!(scratch.directory.path().read_dir().unwrap().count(), 0);

    ["many 5", "many 7"].iter().for_each(|arguments| drop(alone(&scratch, arguments).ok()));
    assert_eq!((count(&scratch.recording, "work"), health(&scratch.recording)["earlier_run_files"]), (7, 1));
}

#[test]
fn spans_lie_between_the_hosts_own_clock_readings() {
    for clock in ["auto", "monotonic"] {
        let (scratch, outcome) = recorded(&format!("--set STAMP_CLOCK={clock}"), "clock");
        let (spans, epoch) =
            (table("spans", &scratch.recording), summary(&scratch.recording).int("epoch_ns"));
        assert_eq!(spans.len(), outcome.stdout.lines().count());
        for (span, line) in spans.iter().zip(outcome.stdout.lines()) {
            let readings: Vec<i64> =
                line.split(' ').map(|time| time.parse::<i64>().unwrap() - epoch).collect();
            let is_between =
                |time, at: usize| (readings[at] - 50_000..=readings[at + 1] + 50_000).contains(&time);
            assert!(
                is_between(span.int("start_ns"), 0) && is_between(span.int("end_ns"), 2),
                "{clock} {span:?} {readings:?}"
            );
        }
    }
}

#[test]
fn delay_and_duration_hold_for_stamps_too() {
    // The window comes late, as the job may be slow to start.
    let (scratch, _) = recorded("--delay 1.5 --duration 0.5", "steady 210");
    let spans = table("spans", &scratch.recording);
    assert!(
        !spans.is_empty()
            && spans
                .iter()
                .all(|span| span.int("start_ns") >= 1_499_900_000 && span.int("end_ns") <= 2_000_100_000)
    );
    assert_eq!(
        (spans[0].text("name"), spans[0].int("start_ns"), spans[0].int("end_ns")),
        ("outer", 1_500_000_000, 2_000_000_000)
    );
    assert!(spans[1..].iter().all(|span| span.int("depth") == 1) && spans.len() < 1000);
    assert!(health_but_for_samples(&scratch.recording).is_empty());
}

#[test]
fn growth_is_charged_once_and_not_to_the_spans_of_other_threads() {
    let report = recorded("", "crowd").0.report();
    let (_, grown) = report.split_once("Memory grew most in grow: by ").expect(&report);
    let mebibytes: f64 = grown.split_once(" MiB").expect(&report).0.parse().unwrap();
    // Growth between two samples that lie far apart can go to the spans around it.
    assert!((140.0..=210.0).contains(&mebibytes), "{report}");
}
