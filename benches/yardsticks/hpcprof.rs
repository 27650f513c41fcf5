//! `hpcprof` on 256 profiles with traces, against `gzip -1` of the same files.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::measure::{at_most, figure, medians, once};
use crate::perfloom;

/// What HPCToolkit 2024.01.1's `hpcprof -j2` took, in yardsticks: 40.6 s against 0.69 s.
const REFERENCE: f64 = 40.6 / 0.69;

pub const FIND_BINARY: &str = "-R /home/demo/big/hpctoolkit=.";

fn shell(script: &str, directory: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(directory);
    command
}

/// A directory with `measurements`, and the same again as `copy0` to `copy9`.
pub fn forest() -> Option<TempDir> {
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/bench/forest/forest.tar.zst");
    let Ok(packed) = std::fs::File::open(&archive) else {
        println!("forest: skipped, as ../shared is absent");
        return None;
    };
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let tar = std::fs::File::create(scratch.path().join("forest.tar")).expect("a scratch file");
    zstd::stream::copy_decode(packed, tar).expect("the archive unpacks");
    let unpack =
        "tar xf forest.tar && for copy in 0 1 2 3 4 5 6 7 8 9; do cp -al measurements copy$copy; done";
    once(&mut shell(unpack, scratch.path()));
    Some(scratch)
}

pub fn run() {
    let Some(scratch) = forest() else { return };
    let root = scratch.path();
    let command = |line: &str| {
        let mut command = perfloom(&format!("{line} {FIND_BINARY}"));
        command.current_dir(root);
        command
    };
    let copies: String = (0..10).map(|copy| format!(" copy{copy}")).collect();

    println!("forest");
    let [yardstick, two, one, report, xml] = medians(
        5,
        [
            shell("cat measurements/* | gzip -1", root),
            command("hpcprof -j2 measurements -O database"),
            command("hpcprof -j1 measurements -O database"),
            command("report measurements"),
            command("hpcprof -j2 measurements -O experiment --format xml --metric-db no"),
        ],
    );
    figure("cat | gzip -1", yardstick.seconds, "s");
    at_most("hpcprof -j2", two.seconds / yardstick.seconds, "x gzip", 0.8);
    figure("the reference, by its recorded ratio", REFERENCE * yardstick.seconds / two.seconds, "x perfloom");
    at_most("hpcprof -j2, peak memory", two.peak_mib, "MiB", 430.0);
    figure("hpcprof -j1", one.seconds / yardstick.seconds, "x gzip");
    figure("hpcprof -j2 --format xml --metric-db no", xml.seconds / yardstick.seconds, "x gzip");
    figure("report", report.seconds / yardstick.seconds, "x gzip");
    let tenfold = once(&mut command(&format!("hpcprof -j2 {copies} -O database")));
    figure("hpcprof -j2 on each profile ten times, time", tenfold.seconds / two.seconds, "x once");
    at_most(
        "hpcprof -j2 on each profile ten times, peak memory",
        tenfold.peak_mib / two.peak_mib,
        "x once",
        1.5,
    );
}
