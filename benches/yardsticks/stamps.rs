//! What spans and stamps cost a C program, against the clock and `/proc`.

use std::process::Command;

use crate::measure::{at_most, figure, once, output};
use crate::{compile_with_stamps, perfloom, summary};

fn costs(command: &mut Command) -> [f64; 6] {
    let numbers: Vec<f64> =
        output(command).split_whitespace().filter_map(|number| number.parse().ok()).collect();
    numbers.try_into().expect("six numbers")
}

pub fn run() {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let (program, recording) =
        (compile_with_stamps("stamp_costs", scratch.path()), scratch.path().join("out"));

    let [clock, by_name, by_handle, status, stamp, spans] =
        costs(perfloom("record -q -o").arg(&recording).arg(&program));
    println!("stamps, under record");
    figure("two calls of clock_gettime", clock, "ns");
    at_most("begin and end", by_name / clock, "x those", 1.25);
    at_most("begin and end with a handle", by_handle / clock, "x those", 1.25);
    at_most("begin and end with a handle", by_handle, "ns", 25.0);
    figure("one read of /proc/self/status", status, "ns");
    at_most("a memory stamp", stamp / status, "x that", 0.2);

    let kept = summary(&recording, "spans");
    at_most(&format!("spans dropped, of {spans}"), spans - kept, "spans", 0.0);
    let marks = output(perfloom("table marks --format csv").arg(&recording));
    let sizes: Vec<f64> = marks.lines().filter_map(|line| line.split(',').nth(4)?.parse().ok()).collect();
    figure(
        "growth of the job's RSS, first stamp to highest",
        (sizes.iter().fold(0.0, |a, &b| b.max(a)) - sizes[0]) / 1024.0,
        "KiB",
    );
    figure(
        "reading the recording",
        once(perfloom("table names").arg(&recording)).seconds * 1e9 / spans,
        "ns a span",
    );
    figure("begin and end while not recording", costs(&mut Command::new(&program))[1], "ns");
}
