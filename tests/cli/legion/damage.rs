//! The logs on which Legion Prof fails.

use std::fs;

use crate::support::{corpus, example, health, read, rows, run, summary, table};

#[test]
fn each_loss_is_counted_with_one_warning() {
    for (name, kinds) in [
        (
            "killed",
            &["truncated_record", "unfinished_run", "instance_without_lifetime", "call_without_task"][..],
        ),
        ("truncated-gzip", &["truncated_gzip", "truncated_record", "missing_ranks"]),
        ("early-flush-2n", &["missing_event_id"]),
    ] {
        let Some(case) = corpus(&format!("legion/{name}")) else { return };
        let counts = health(&case);
        kinds.iter().for_each(|kind| assert!(counts.contains_key(*kind), "{name}: {counts:?}"));
        assert_eq!(run("statistics", &[&case]).ok().stderr.matches("table health").count(), 1);

        let records = rows(&read(&case.join("expected/record_counts.from-header.tsv")), b'\t');
        let tasks = records.iter().filter(|row| ["TaskInfo", "ImplicitTaskInfo"].contains(&row.text("kind")));
        let ours = table("spans", &case).iter().filter(|span| span.text("category") == "task").count();
        assert_eq!(ours as i64, tasks.map(|row| row.int("count")).sum::<i64>());
    }
}

#[test]
fn the_killed_log_names_the_byte_where_it_stops() {
    let Some(case) = corpus("legion/killed") else { return };
    assert!(table("health", &case).iter().any(|row| row.text("description").contains("933873")));
}

#[test]
fn a_copy_indirect_on_both_sides_is_shown_and_its_bytes_count_once() {
    let Some(case) = corpus("legion/gather-scatter-2n") else { return };
    assert!(health(&case).is_empty());
    let names = table("names", &case);
    ["Gather", "Scatter", "Gather-Scatter"]
        .iter()
        .for_each(|name| assert!(names.iter().any(|row| row.text("name") == *name)));

    let dump = run("dump", &[&case]).stdout;
    let records = dump.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let logged: i64 = records
        .filter_map(|record| record["CopyInfo"]["size"].as_i64().or(record["FillInfo"]["size"].as_i64()))
        .sum();
    assert_eq!(table("copies", &case).iter().map(|channel| channel.int("bytes")).sum::<i64>(), logged);
}

#[test]
fn healthy_logs_have_no_health_rows() {
    for (case, _) in super::cases_with("statistics.txt") {
        assert!(health(&case).is_empty(), "{case:?}");
    }
}

#[test]
fn an_empty_or_repeated_log_costs_only_itself() {
    let scratch = tempfile::tempdir().unwrap();
    let (rank0, empty, copy) =
        (example().join("prof_0.gz"), scratch.path().join("prof_1.gz"), scratch.path().join("copy"));
    fs::write(&empty, "").unwrap();
    fs::copy(&rank0, &copy).unwrap();
    let outcome = run("statistics", &[&rank0, &empty, &copy]).ok();
    assert_eq!(outcome.stdout, run("statistics", &[&rank0]).stdout);
    for loss in ["empty file (1)", "duplicate log (1)", "missing ranks (1)"] {
        assert!(outcome.stderr.contains(loss), "{}", outcome.stderr);
    }
    assert_eq!(summary(&rank0).int("ranks"), 1);
}

#[test]
fn logs_of_two_runs_are_not_mixed() {
    let Some(other) = corpus("legion/deppart-2n/prof_1.gz") else { return };
    run("report", &[&example(), &other]).fails_with(1, &["different runs", "prof_1.gz"]);
}

#[test]
fn a_text_log_that_went_through_windows_reads_the_same() {
    let Some(log) = corpus("legion/v1010-ascii/prof_0.txt") else { return };
    let scratch = tempfile::tempdir().unwrap();
    let saved = scratch.path().join("pr\u{f6}f 0.txt");
    fs::write(&saved, format!("\u{feff}{}", read(&log).replace('\n', "\r\n\r\n").trim_end())).unwrap();
    assert_eq!(run("dump", &[&saved]).ok().stdout, run("dump", &[&log]).stdout);
}
