use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::cases_with;
use crate::support::{Row, corpus, example, read, rows, summary, table};

/// An item is known by its start and end. Only the pieces of one copy share both.
type Item = (i64, i64);

/// The kind of cause, and the item that it leads to.
type Cause = (&'static str, Option<Item>);

const KINDS: [(&str, &str); 14] = [
    ("Created by", "creation"),
    ("Unknown creator", "creation"),
    ("Completion of", "completion"),
    ("User Event Trigger", "trigger"),
    ("Event Merger", "merge"),
    ("Barrier Arrival", "barrier"),
    ("Completion Queue", "completion-queue"),
    ("Reservation Acquire", "reservation"),
    ("Creation of", "allocation"),
    ("Deferred allocation of", "deferred-allocation"),
    ("Deletion of", "deletion"),
    ("Waiting for deallocation", "free-memory"),
    ("Unknown critical", "unknown"),
    ("Waiting on unknown", "unknown"),
];

fn first_number(text: &str) -> i64 {
    text.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
}

fn compare(case: &Path, answer: &Path) {
    let theirs = rows(&read(answer), b'\t');
    let interval = |row: &Row| (row.int("start_ns"), row.int("stop_ns"));
    let items: HashMap<i64, Item> = theirs.iter().map(|row| (row.int("item"), interval(row))).collect();
    let linked = |text: &str| text.rsplit_once("[item ").map(|(_, link)| items[&first_number(link)]);
    let parse = |text: &str| -> Cause {
        (
            KINDS.iter().find(|kind| text.starts_with(kind.0)).unwrap_or_else(|| panic!("{text}")).1,
            linked(text),
        )
    };

    let spans: Vec<Item> =
        table("spans --no-align", case).iter().map(|row| (row.int("start_ns"), row.int("end_ns"))).collect();
    let span = |row: &Row, column| row.text(column).parse().ok().map(|span: usize| spans[span]);
    assert!(spans.iter().collect::<HashSet<_>>() == items.values().collect(), "{answer:?}");
    let causes = table("causes --no-align", case);
    let ours: HashMap<(Item, Option<i64>), &Row> = causes
        .iter()
        .map(|row| ((span(row, "span").unwrap(), row.text("wait_start_ns").parse().ok()), row))
        .collect();
    let attributes = table("attributes --no-align", case);
    let previous: HashMap<Item, Option<Item>> =
        (attributes.iter().filter(|row| row.text("key") == "Previous Executing"))
            .map(|row| (span(row, "span").unwrap(), span(row, "link")))
            .collect();

    let mut own_causes: HashMap<i64, &str> = HashMap::new();
    let mut compared = HashSet::new();
    for row in &theirs {
        let is_first = !own_causes.contains_key(&row.int("item"));
        let own = *own_causes.entry(row.int("item")).or_insert(row.text("critical_path"));
        let (text, wait) = match row.text("segment") {
            // A waiting segment repeats its item's own cause first, or from 25.12 on, only if it has none.
            "Waiting" => {
                let text = row.text("critical_path");
                (
                    text.strip_prefix(own).unwrap_or(text).trim_start_matches(" | "),
                    Some(first_number(row.text("segment_ns"))),
                )
            }
            _ if is_first => (own, None),
            _ => continue,
        };
        let our = ours.get(&(interval(row), wait));
        if is_first {
            let their_previous = linked(row.text("previous_executing"));
            assert_eq!(
                previous.get(&interval(row)).copied().flatten(),
                their_previous,
                "{answer:?}: {row:?}"
            );
        }
        if text.is_empty() {
            assert!(our.is_none(), "{answer:?}: {row:?} {our:?}");
            continue;
        }
        let our = our.unwrap_or_else(|| panic!("{answer:?}: no cause for {row:?}"));
        assert_eq!((our.text("kind"), span(our, "cause")), parse(text), "{answer:?}: {row:?}");
        if !["creation", "unknown", "free-memory"].contains(&our.text("kind")) {
            let latency = row.text("triggering_latency").rsplit(" | ").next().unwrap();
            assert_eq!(our.int("time_ns"), first_number(latency), "{answer:?}: {row:?}");
        }
        compared.insert((interval(row), wait));
    }
    assert_eq!(compared.len(), ours.len(), "{answer:?}");
}

#[test]
fn each_cause_agrees_with_the_reference() {
    for (case, answer) in [cases_with("critical_paths.tsv"), cases_with("critical_paths.tsv.zst")].concat() {
        compare(&case, &answer);
    }
}

#[track_caller]
pub fn assert_path_tiles_the_run(flags: &str, case: &Path) {
    let (steps, spans) =
        (table(&format!("critical-path {flags}"), case), table(&format!("spans {flags}"), case));
    assert_eq!((steps[0].int("start_ns"), steps[0].text("state")), (0, "startup"));
    assert!(steps.windows(2).all(|pair| pair[0].int("end_ns") == pair[1].int("start_ns")), "{case:?}");
    assert_eq!(
        steps.last().map(|step| step.int("end_ns")),
        spans.iter().map(|span| span.int("end_ns")).max()
    );
    let spans: HashMap<&str, &Row> = spans.iter().map(|span| (span.text("span"), span)).collect();
    for step in steps.iter().filter(|step| step.text("state") == "running") {
        let span = spans[step.text("span")];
        assert!(
            span.int("start_ns") <= step.int("start_ns") && step.int("end_ns") <= span.int("end_ns"),
            "{case:?} {flags} {step:?}"
        );
    }
}

#[test]
fn the_path_tiles_every_run() {
    let names = [
        "circuit-4n",
        "killed",
        "truncated-gzip",
        "early-flush-2n",
        "v1010-ascii",
        "v1011-deppart",
        "fibonacci",
    ];
    for case in names.iter().filter_map(|name| corpus(&format!("legion/{name}"))).chain([example()]) {
        assert_path_tiles_the_run("", &case);
        assert_path_tiles_the_run("--no-align", &case);
    }
}

#[test]
fn both_sleeping_tasks_are_on_the_path_of_a_run_with_one_processor() {
    let Some(case) = corpus("legion/tiny") else { return };
    let steps = table("critical-path", &case);
    let asleep = steps.iter().filter(|step| (step.text("name"), step.text("state")) == ("sleep", "running"));
    // The reference's total for the two.
    assert_eq!(asleep.map(|step| step.int("end_ns") - step.int("start_ns")).sum::<i64>(), 19_017_389);
}

#[test]
fn aligned_clocks_leave_no_message_impossible() {
    for case in ["circuit-4n", "deppart-2n"]
        .iter()
        .filter_map(|name| corpus(&format!("legion/{name}")))
        .chain([example()])
    {
        let pairs = table("messages", &case);
        assert!(pairs.iter().map(|pair| pair.int("skewed")).sum::<i64>() > 200);
        assert!(
            pairs.iter().all(|pair| ["0", ""].contains(&pair.text("skewed_after_alignment"))),
            "{pairs:?}"
        );
        assert!(table("clocks", &case).iter().all(|clock| clock.text("method") == "wall-clock"));
        assert!(table("clocks --no-align", &case).iter().all(|clock| clock.int("offset_ns") == 0));
        assert_eq!(table("names", &case), table("names --no-align", &case));
    }
    // The earlier of the two logs' ZeroTime records.
    let zeros = crate::support::run("dump", &[&example()]).stdout;
    let zeros =
        zeros.lines().filter_map(|line| line.strip_prefix(r#"{"ZeroTime":{"zero_time":"#)).map(first_number);
    assert_eq!(Some(summary(&example()).int("epoch_ns")), zeros.min());
}
