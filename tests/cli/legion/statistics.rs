use std::collections::BTreeSet;
use std::path::Path;

use super::cases_with;
use crate::support::{corpus, read, run, table};

fn numbers(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_ascii_digit() && c != '.').map(|word| word.trim_matches('.'));
    words.filter(|word| !word.is_empty()).collect()
}

#[track_caller]
pub fn assert_matches_reference(flags: &str, case: &Path, answer: &Path) {
    let (ours, theirs) = (run(&format!("statistics {flags}"), &[&case]).ok(), read(answer));
    let (their_warnings, their_tables) = theirs.split_at(theirs.find("\n  -----").unwrap());
    assert_eq!(ours.stdout.lines().count(), their_tables.lines().count(), "{answer:?}");
    for (our, their) in ours.stdout.lines().zip(their_tables.lines()) {
        // The reference takes its mean incrementally, and before 26.03 its mapper headings are short.
        let value = |line: &str| line.split(' ').rev().nth(1).unwrap().parse::<f64>().unwrap();
        let is_rounding = their.contains("Average time") && (value(our) - value(their)).abs() < 0.0011;
        let is_longer_heading =
            their.contains("Mapper Call") && our.starts_with(&format!("{their} for mapper "));
        assert!(our == their || is_rounding || is_longer_heading, "{answer:?}:\n{our}\n{their}");
    }

    let figures = |text: &str, starts: &[&str]| -> BTreeSet<String> {
        let lines =
            text.lines().filter(|line| starts.iter().any(|start| line.trim_start().starts_with(start)));
        lines.flat_map(numbers).map(str::to_owned).collect()
    };
    let theirs = figures(their_warnings, &["Detected timing skew", "Node ", "WARNING: A significant"]);
    let ours = figures(
        &ours.stderr.replace(',', ""),
        &["perfloom: warning: clock", "rank ", "perfloom: warning: long"],
    );
    assert!(
        theirs.is_subset(&ours) && theirs.is_empty() == ours.is_empty(),
        "{answer:?}: {theirs:?} {ours:?}"
    );
}

#[test]
fn tables_and_warnings_equal_the_reference() {
    for (case, answer) in cases_with("statistics.txt") {
        assert_matches_reference("", &case, &answer);
    }
}

#[test]
fn flags_act_as_the_references_do() {
    for (flags, file) in [
        ("--nodes 1-2", "statistics.nodes-1-2.txt"),
        ("--call-threshold 50", "statistics.call-threshold-50.txt"),
        ("--message-threshold 100000", "statistics.message-threshold-100000.txt"),
    ] {
        for (case, answer) in cases_with(file) {
            assert_matches_reference(flags, &case, &answer);
        }
    }
}

#[test]
fn one_rank_of_four_equals_the_reference_and_warns() {
    let Some(case) = corpus("../bench/legion-rank0") else { return };
    assert_matches_reference("", &case, &case.join("statistics.txt"));
    assert!(run("statistics", &[&case]).stderr.contains("missing ranks (3)"));
}

#[test]
fn utilization_is_the_integral_of_the_references_curves() {
    let Some(case) = corpus("legion/stencil-2n") else { return };
    let duration_us =
        table("spans --no-align", &case).iter().map(|span| span.int("end_ns")).max().unwrap() as f64 / 1e3;
    let ours = table("utilization --no-align", &case);
    // Its curves have two decimals, which is exact for groups of one or two.
    for (group, rank) in
        [("CPU", "0"), ("CPU", "1"), ("Utility", "0"), ("Utility", "1"), ("Utility", ""), ("IO", "0")]
    {
        let node = if rank.is_empty() { "all" } else { rank };
        let curve = crate::support::rows(
            &read(&case.join(format!("expected/legacy/tsv/{node} ({group})_util.tsv"))),
            b'\t',
        );
        let busy: f64 = curve
            .windows(2)
            .map(|at| at[0].float("count") * (at[1].float("time") - at[0].float("time")))
            .sum();
        let row = ours.iter().find(|row| (row.text("group"), row.text("rank")) == (group, rank)).unwrap();
        assert!((row.float("busy_percent") - 100.0 * busy / duration_us).abs() < 1e-4, "{row:?}");
    }
}

#[test]
fn a_trim_clips_the_wait_that_the_reference_leaves_whole() {
    let Some(case) = corpus("legion/tiny") else { return };
    // The wait starts 5.359 us before the window, and the reference deducts all of it.
    let theirs = read(&case.join("expected/statistics.start-trim-1798400.txt"));
    let theirs = theirs.replace("45963.587 us (69.14%)", "45968.946 us (69.15%)");
    let ours = run("statistics --start-trim 1798400", &[&case]).ok().stdout;
    let running = |text: &str| text.lines().filter(|line| line.contains("Running")).collect::<String>();
    assert_eq!(running(&ours), running(&theirs));
}
