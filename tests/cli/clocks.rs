//! Real logs on one clock: with a false anchor, and beside a recording.

use std::path::{Path, PathBuf};

use crate::programs::{JOB, Scratch};
use crate::support::{Outcome, example, example_log, rows, run, summary, table};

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
