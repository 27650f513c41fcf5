//! Inputs on one clock: real logs with a false anchor or beside a recording, and traces that start apart.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::programs::{JOB, Scratch};
use crate::store::hide_column;
use crate::support::{Outcome, Row, corpus, example, example_log, rows, run, summary, table};

/// Copies the example's logs into `scratch`, each with its `zero_time` moved by its `shifts`.
fn with_anchors_moved(scratch: &Scratch, shifts: [i64; 2]) -> PathBuf {
    std::fs::create_dir(scratch.path("logs")).unwrap();
    for (rank, shift) in shifts.into_iter().enumerate() {
        let (name, mut bytes) = (format!("prof_{rank}.gz"), example_log(rank));
        let zero = summary(&example().join(&name)).int("epoch_ns");
        let at = bytes.windows(8).position(|field| field == zero.to_le_bytes()).unwrap();
        bytes[at..at + 8].copy_from_slice(&(zero + shift).to_le_bytes());
        std::fs::write(scratch.path("logs").join(name), bytes).unwrap();
    }
    scratch.path("logs")
}

/// How much later than rank 0 a logged time of rank 1 is placed, and the stated error of that.
fn lead(logs: &Path, logged: f64) -> (f64, f64) {
    let clocks = table("clocks", logs);
    let placed =
        |rank: usize| clocks[rank].float("offset_ns") + logged * clocks[rank].float("drift_ppm") / 1e6;
    (placed(1) - placed(0), clocks[1].float("error_ns"))
}

#[test]
fn messages_find_what_a_true_anchor_says() {
    let scratch = Scratch::new();
    let logs = with_anchors_moved(&scratch, [0, 3_000_000_000]);
    assert!(table("clocks", &logs).iter().all(|clock| clock.text("method") == "messages"));
    assert!(
        table("messages", &logs).iter().all(|pair| ["0", ""].contains(&pair.text("skewed_after_alignment")))
    );
    for logged in [0.0, summary(&example()).float("duration_ns")] {
        let ((truth, _), (estimate, error)) = (lead(&example(), logged), lead(&logs, logged));
        assert!((estimate - truth).abs() <= error && error < 1e6, "{estimate} +- {error}, and truly {truth}");
    }
}

#[test]
fn logs_and_a_recording_of_one_job_share_a_timeline() {
    let scratch = Scratch::new();
    Outcome::of(&mut scratch.record("-q", &JOB, "burn=50")).ok();
    let started = summary(&scratch.recording).int("epoch_ns");
    let shift = started + 20_000_000 - summary(&example()).int("epoch_ns");
    let logs = with_anchors_moved(&scratch, [shift; 2]);
    let joint = |name: &str| {
        rows(&run(&format!("table {name} --format csv"), &[&logs, &scratch.recording]).ok().stdout, b',')
    };
    let first_start =
        |spans: Vec<crate::support::Row>| spans.iter().map(|span| span.int("start_ns")).min().unwrap();
    assert_eq!(first_start(joint("spans")), first_start(table("spans", &example())) + 20_000_000);
    assert!(
        joint("counters")
            .iter()
            .any(|point| point.text("name") == "cpu" && point.int("time_ns") < 20_000_000)
    );
    assert!(joint("clocks").iter().all(|clock| clock.text("method") == "wall-clock"));
}

/// Two ranks that send each other ten messages, each of which takes 10 us. Rank 1's trace starts 50 ms
/// after rank 0's, so its times count from another zero. Rank 0 ends with `finish`, which needs `early`
/// of its own and then, 30 us later, `late` of rank 1.
fn traces_that_start_apart(scratch: &Scratch) -> PathBuf {
    const START_US: i64 = 1_700_000_000_000_000;
    let slice = |name: &str, tid: u32, time: i64| json!({"ph": "X", "name": name, "pid": 1, "tid": tid, "ts": START_US + time, "dur": 5});
    let flow = |phase: &str, id: i64, tid: u32, time: i64| json!({"ph": phase, "bp": "e", "name": "m", "cat": "m", "id": id, "pid": 1, "tid": tid, "ts": START_US + time});
    let mut events = [vec![slice("init", 1, 0)], vec![slice("init", 1, 50_000)]];
    for id in 0..20 {
        let (sender, sent) = (id as usize % 2, 100_000 + 500 * id);
        events[sender].extend([slice("send", 1, sent), flow("s", id, 1, sent)]);
        events[1 - sender].extend([slice("recv", 1, sent + 10), flow("f", id, 1, sent + 10)]);
    }
    events[0].extend([slice("early", 2, 109_960), flow("s", 20, 2, 109_960)]);
    events[1].extend([slice("late", 1, 109_990), flow("s", 21, 1, 109_990)]);
    events[0].extend([slice("finish", 1, 110_000), flow("f", 20, 1, 110_000), flow("f", 21, 1, 110_000)]);

    let directory = scratch.path("traces");
    std::fs::create_dir(&directory).unwrap();
    for (rank, events) in events.into_iter().enumerate() {
        let trace = json!({"traceEvents": events, "distributedInfo": {"rank": rank}});
        std::fs::write(directory.join(format!("r{rank}.json")), trace.to_string()).unwrap();
    }
    directory
}

#[test]
fn traces_that_start_apart_give_true_latencies_causes_and_paths() {
    let scratch = Scratch::new();
    let traces = traces_that_start_apart(&scratch);
    let store = scratch.path("run.loom");
    run("import", &[&traces, &"-o", &store]).ok();
    let old_store = scratch.path("old.loom");
    run("import", &[&traces, &"-o", &old_store]).ok();
    hide_column(&old_store, "clocks", "origin", "offset");

    for input in [&traces, &store, &old_store] {
        assert_eq!(run("table names", &[input]).ok().stderr, "", "there is no skew to warn of");
        let pairs = table("messages", input);
        assert_eq!(pairs.iter().map(|pair| pair.int("count")).collect::<Vec<_>>(), [10, 11]);
        for pair in &pairs {
            let figures = ["mean_latency_ns", "max_latency_ns", "skewed"].map(|column| pair.int(column));
            assert_eq!(figures, [10_000, 10_000, 0], "{pair:?}");
        }
        let attributes = table("attributes", input);
        let latencies = attributes.iter().filter(|row| row.text("key") == "Message Latency");
        assert_eq!(latencies.map(|row| row.int("value")).collect::<Vec<_>>(), [10_000; 21]);

        let causes = table("causes", input);
        let last = causes.iter().max_by_key(|cause| cause.int("time_ns")).unwrap();
        assert_eq!((last.text("cause_name"), last.int("time_ns")), ("late", 109_990_000));

        let path = table("critical-path", input);
        let describe =
            |step: &Row| format!("{} {} {}", step.text("name"), step.text("state"), step.int("start_ns"));
        let ending: Vec<String> = path[path.len() - 2..].iter().map(describe).collect();
        assert_eq!(ending, ["finish deferred 109990000", "finish running 110000000"]);
        assert!(path.iter().all(|step| step.text("name") != "early"), "{path:?}");
    }
}

#[test]
fn the_known_pair_of_late_starters_has_ten_microseconds_each_way() {
    let Some(traces) = corpus("../faults/files/late-start") else { return };
    let pairs = table("messages", &traces);
    let latencies: Vec<_> =
        pairs.iter().map(|pair| (pair.int("mean_latency_ns"), pair.int("skewed"))).collect();
    assert_eq!(latencies, [(10_000, 0); 2]);
    let spans = table("spans", &traces);
    let causes = table("causes", &traces);
    assert_eq!(causes.len(), 20);
    for cause in causes {
        assert_eq!(spans[cause.int("span") as usize].int("start_ns") - cause.int("time_ns"), 10_000);
    }
    let path = table("critical-path", &traces);
    let flights = path.iter().filter(|step| step.text("state") == "deferred");
    assert_eq!(
        flights.map(|step| step.int("end_ns") - step.int("start_ns")).collect::<Vec<_>>(),
        [10_000; 20]
    );
}
