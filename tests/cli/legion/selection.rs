use super::causes::assert_path_tiles_the_run;
use crate::support::{Row, example, run, table};

fn overlap(row: &Row, (start, stop): (i64, i64)) -> i64 {
    (row.int("end_ns").min(stop) - row.int("start_ns").max(start)).max(0)
}

#[test]
fn any_trim_clips_spans_and_waits() {
    let (spans, waits) = (table("spans --no-align", &example()), table("waits --no-align", &example()));
    for (start_us, stop_us) in
        [(0, 2_500_000), (2_700_000, 2_700_001), (3_000_000, 4_600_000), (4_700_000, 99_000_000)]
    {
        let window = (start_us * 1000, stop_us * 1000);
        let flags = format!("--start-trim {start_us} --stop-trim {stop_us}");
        let names = table(&format!("names {flags}"), &example());
        let sum = |column| names.iter().map(|row| row.int(column)).sum::<i64>();
        let clipped =
            |rows: &mut dyn Iterator<Item = &Row>| rows.map(|row| overlap(row, window)).sum::<i64>();
        let touching =
            spans.iter().filter(|span| span.int("end_ns") >= window.0 && span.int("start_ns") <= window.1);
        assert_eq!(sum("count"), touching.count() as i64);
        assert_eq!(sum("total_ns"), clipped(&mut spans.iter()));
        let outermost = clipped(&mut spans.iter().filter(|span| span.int("depth") == 0));
        assert_eq!(sum("self_ns"), outermost - clipped(&mut waits.iter()));

        let placed = table(&format!("spans {flags}"), &example());
        assert!(
            placed.iter().all(|span| span.int("start_ns") >= 0 && span.int("end_ns") <= window.1 - window.0)
        );
        assert_path_tiles_the_run(&flags, &example());
        run(&format!("report {flags}"), &[&example()]).ok();
    }
}

#[test]
fn an_empty_selection_says_so() {
    assert!(
        run("report --start-trim 99000000", &[&example()])
            .ok()
            .stderr
            .contains("nothing lies in the trimmed window")
    );
    assert!(run("report --nodes 7", &[&example()]).ok().stderr.contains("--nodes names no rank"));
    run("report --start-trim 5 --stop-trim 4", &[&example()]).fails_with(2, &["--start-trim"]);
}

#[test]
fn unfiltered_input_shows_the_same_ranks_but_keeps_all_messages() {
    let flags = ["--nodes 1", "--nodes 1 --no-filter-input"];
    let [filtered, unfiltered] =
        flags.map(|flags| run(&format!("statistics {flags}"), &[&example()]).ok().stdout);
    assert_eq!(filtered, unfiltered);
    assert_ne!(filtered, run("statistics", &[&example()]).stdout);
    assert_eq!(table(&format!("messages {}", flags[1]), &example()), table("messages", &example()));
    assert!(
        table(&format!("messages {}", flags[0]), &example()).iter().all(|pair| pair.text("to_rank") == "1")
    );
}

#[test]
fn folded_calls_give_their_time_to_their_callers() {
    let self_time = |flags: &str| {
        table(&format!("names {flags}"), &example()).iter().map(|row| row.int("self_ns")).sum::<i64>()
    };
    assert_eq!(self_time("--call-threshold 300"), self_time(""));
    let calls = table("names --call-threshold 300", &example());
    let mut calls = calls.iter().filter(|row| row.text("category").ends_with("-call")).peekable();
    assert!(calls.peek().is_some() && calls.all(|row| row.int("min_ns") >= 300_000));
}
