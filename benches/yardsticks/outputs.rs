//! `trace` against Legion Prof's, and the other outputs of the same logs.

use std::path::Path;
use std::process::Command;

use crate::measure::{at_most, figure, medians};
use crate::perfloom;

const CASE: &str = "corpus/legion/stencil-4n-mid";

/// Legion Prof's `trace` took 7.6 s where `zcat` took 0.126 s, and ours is to be 25 times as fast.
const MOST_ZCATS: f64 = 2.4;

pub fn run() {
    let case = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(CASE);
    if !case.exists() {
        return println!("{CASE}: skipped, as ../shared is absent");
    }
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let on_logs = |mut command: Command| {
        command.args((0..4).map(|rank| case.join(format!("prof_{rank}.gz")))).current_dir(scratch.path());
        command
    };
    let is_on_path = |program| {
        let is_there = Command::new(program).arg("--version").output().is_ok();
        if !is_there {
            println!("  {program} is not on the PATH, so what needs it was not timed");
        }
        is_there
    };
    println!("{CASE}");
    let trace = || on_logs(perfloom("trace --no-align -f -o trace"));
    let [zcat, ours] = medians(9, [on_logs(Command::new("zcat")), trace()]);
    figure("zcat", zcat.seconds, "s");
    figure("trace --no-align", ours.seconds, "s");
    figure("  peak memory", ours.peak_mib, "MiB");
    at_most("trace --no-align", ours.seconds / zcat.seconds, "x zcat", MOST_ZCATS);

    let mut lines = vec!["export --format parquet -f -o tables"];
    if is_on_path("duckdb") {
        lines.extend(["duckdb -f -o database", "sql -c SELECT/**/count(*)FROM/**/spans"]);
    }
    for line in lines {
        let ([cost], name) =
            (medians(3, [on_logs(perfloom(line))]), line.split(" -f").next().unwrap_or(line));
        figure(name, cost.seconds, "s");
        figure("  peak memory", cost.peak_mib, "MiB");
        if name == "duckdb" {
            at_most(name, cost.seconds / zcat.seconds, "x zcat", 12.0);
        }
    }

    if is_on_path("legion_prof") {
        let mut reference = Command::new("legion_prof");
        reference.args(["trace", "-f", "-o", "their-trace"]);
        let [ours, theirs] = medians(3, [trace(), on_logs(reference)]);
        figure("legion_prof trace", theirs.seconds, "s");
        figure("  peak memory", theirs.peak_mib, "MiB");
        at_most("trace --no-align", ours.seconds / theirs.seconds, "x that", 1.0 / 25.0);
    }
}
