//! Reading a `perf.data` with copied stacks, beside `perf report --stdio`.

use std::process::Command;

use crate::measure::{at_most, figure, medians, once};
use crate::perfloom;

/// Python's standard library gives deep stacks in several binaries, on any machine that runs the tests.
const JOB: &str = "import ast, inspect, json, time, typing, zlib
source = inspect.getsource(typing)
while time.process_time() < 10:
    zlib.compress(json.dumps(ast.dump(ast.parse(source)).split()).encode())";

pub fn run() {
    if !Command::new("perf").args(["stat", "true"]).output().is_ok_and(|probe| probe.status.success()) {
        return println!("perf.data: skipped, as it needs perf and perf events");
    }
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let here = |mut command: Command| {
        command.current_dir(&scratch).env("HOME", scratch.path()).env_remove("DEBUGINFOD_URLS");
        command
    };
    let perf = |line: &str| {
        let mut command = Command::new("perf");
        command.args(line.split(' '));
        here(command)
    };
    once(perf("record --call-graph dwarf -e cpu-clock -F 2000 /usr/bin/python3 -c").arg(JOB));
    let [theirs, without_inlining, ours] = medians(
        3,
        [perf("report --stdio"), perf("report --stdio --no-inline"), here(perfloom("report perf.data"))],
    );

    let bytes = scratch.path().join("perf.data").metadata().expect("perf has written it").len();
    println!("perf.data of {} MB, with DWARF stacks", bytes / 1_000_000);
    for (name, cost) in
        [("perf report --stdio", theirs), ("with --no-inline", without_inlining), ("perfloom report", ours)]
    {
        figure(name, cost.seconds, "s");
        figure("  its peak memory", cost.peak_mib, "MiB");
    }
    at_most("perfloom's time", ours.seconds / theirs.seconds, "x perf's", 0.2);
}
