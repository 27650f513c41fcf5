use std::collections::BTreeMap;

use super::cases_with;
use crate::support::{corpus, read, rows, run};

#[test]
fn records_equal_the_reference_byte_for_byte() {
    for (case, answer) in cases_with("dump.jsonl.zst") {
        let (ours, theirs) = (run("dump", &[&case]).ok().stdout, read(&answer));
        assert_eq!(ours.lines().count(), theirs.lines().count(), "{answer:?}");
        ours.lines().zip(theirs.lines()).for_each(|(our, their)| assert_eq!(our, their));
    }
}

#[test]
fn every_kind_is_counted_as_the_reference_or_the_header_counts_it() {
    for (case, answer) in
        [cases_with("record_counts.tsv"), cases_with("record_counts.from-header.tsv")].concat()
    {
        let mut ours: BTreeMap<String, i64> = BTreeMap::new();
        for line in run("dump", &[&case]).ok().stdout.lines() {
            *ours.entry(line.split('"').nth(1).unwrap().to_owned()).or_default() += 1;
            *ours.entry("TOTAL".to_owned()).or_default() += 1;
        }
        let theirs = rows(&read(&answer), b'\t');
        assert_eq!(
            ours,
            theirs.iter().map(|row| (row.text("kind").to_owned(), row.int("count"))).collect(),
            "{answer:?}"
        );
    }
}

#[test]
fn the_input_filter_keeps_as_many_records_as_the_reference_matched() {
    let Some(case) = corpus("legion/circuit-4n") else { return };
    let count = |flags: &str| run(&format!("dump --nodes 1-2 {flags}"), &[&case]).ok().stdout.lines().count();
    assert_eq!(count(""), 1164 + 9918 + 9716 + 1163);
    assert_eq!(count("--no-filter-input"), 39620);
}

#[test]
fn a_text_log_gives_one_record_per_logged_line() {
    let Some(case) = corpus("legion/v1010-ascii") else { return };
    let outcome = run("dump", &[&case]).ok();
    assert_eq!(outcome.stderr, "");
    assert_eq!(
        outcome.stdout.lines().count(),
        read(&case.join("prof_0.txt")).matches("{legion_prof}: ").count()
    );
    let task = r#"{"TaskInfo":{"op_id":16,"task_id":4,"variant_id":4,"proc_id":2089670227099910145,"create":1857831218,"#;
    assert!(outcome.stdout.contains(task));
}
