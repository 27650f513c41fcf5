//! What the heap profile adds to a program that does nothing but allocate, beside heaptrack.

use std::path::Path;
use std::process::Command;

use crate::measure::{at_most, figure, median, once, output};

const ROUNDS: usize = 11;

pub fn run() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/bench/calls/churn.c");
    if !source.exists() {
        return println!("the heap: skipped, as it needs ../shared");
    }
    let scratch = tempfile::tempdir().expect("a scratch directory");
    once(Command::new("cc").args(["-O2", "-o", "churn"]).arg(source).current_dir(&scratch));
    let pair_ns = |tool: &[&str], pairs: &str| {
        let printed = output(Command::new("env").args(tool).args(["./churn", pairs]).current_dir(&scratch));
        printed.lines().find_map(|line| line.strip_prefix("pair_ns ")?.parse::<f64>().ok())
    };
    let record = [env!("CARGO_BIN_EXE_perfloom"), "record", "-q", "--force", "-o", "out", "--"];
    let rounds: Vec<[f64; 2]> = (0..ROUNDS)
        .map(|_| [&[][..], &record].map(|tool| pair_ns(tool, "50000000").expect("a time")))
        .collect();
    let bare = median(rounds.iter().map(|[bare, _]| *bare).collect());

    println!("a malloc and a free");
    figure("alone", bare, "ns");
    at_most("under record", median(rounds.iter().map(|[bare, ours]| ours / bare).collect()), "x that", 1.35);
    if let Some(peer) = pair_ns(&["heaptrack", "-o", "judged"], "5000000") {
        figure("under heaptrack", peer / bare, "x that");
    }
}
