//! What recording MPI calls adds to a ping-pong between two ranks, beside EZTrace.

use std::path::Path;
use std::process::Command;

use crate::measure::{at_most, figure, median, once, output};

const ROUNDS: usize = 11;
const ROUND_TRIPS: u32 = 500_000;

fn bytes_below(directory: &Path) -> f64 {
    let listed = output(Command::new("du").arg("-sb").arg(directory));
    listed.split_whitespace().next().and_then(|bytes| bytes.parse().ok()).expect("du gives a size")
}

pub fn run() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/bench/calls/pingpong.c");
    let has = |tool: &str| Command::new("which").arg(tool).output().is_ok_and(|found| found.status.success());
    if !source.exists() || !has("mpicc.openmpi") || !has("eztrace") {
        return println!("MPI calls: skipped, as it needs ../shared, Open MPI and EZTrace");
    }
    let scratch = tempfile::tempdir().expect("a scratch directory");
    once(Command::new("mpicc.openmpi").args(["-O2", "-o", "pingpong"]).arg(source).current_dir(&scratch));
    let round_trip_ns = |tool: &[&str], kib: &str| {
        let _ = std::fs::remove_dir_all(scratch.path().join("pingpong_trace"));
        let mut launch = Command::new("mpirun.openmpi");
        launch
            .args(["--allow-run-as-root", "-n", "2"])
            .args(tool)
            .args(["./pingpong", &ROUND_TRIPS.to_string()]);
        let printed = output(launch.env("PERFLOOM_MPI_EVENT_KIB", kib).current_dir(&scratch));
        printed
            .lines()
            .find_map(|line| line.strip_prefix("round_trip_ns ")?.parse::<f64>().ok())
            .expect("a time")
    };
    let record = [env!("CARGO_BIN_EXE_perfloom"), "record", "-q", "--force", "-o", "out", "--"];
    let tools: [(&[&str], &str); 4] =
        [(&[], "8192"), (&record, "8192"), (&record, "1000000"), (&["eztrace", "-t", "openmpi"], "8192")];
    let rounds: Vec<[f64; 4]> =
        (0..ROUNDS).map(|_| tools.map(|(tool, kib)| round_trip_ns(tool, kib))).collect();
    let [bare, by_default, with_all, peer] =
        std::array::from_fn(|at| median(rounds.iter().map(|round| round[at]).collect()));

    println!("a round trip of four MPI calls");
    figure("alone", bare, "ns");
    figure("EZTrace adds", peer - bare, "ns");
    at_most("record adds", (by_default - bare) / (peer - bare), "x that", 0.333);
    at_most("record adds, keeping every call", (with_all - bare) / (peer - bare), "x that", 0.333);
    let [ours, theirs] = ["out", "pingpong_trace"].map(|name| bytes_below(&scratch.path().join(name)));
    figure("EZTrace writes", theirs / f64::from(4 * ROUND_TRIPS), "bytes a call");
    at_most("record writes, keeping every call", ours / theirs, "x that", 0.333);
}
