//! Reading Legion logs, against `zcat` of the same files and against Legion Prof.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{at_most, figure, medians, once};
use crate::perfloom;

/// Each input, below `../shared`, with its number of records.
const INPUTS: [(&str, f64); 2] =
    [("corpus/legion/stencil-4n-mid", 259_498.0), ("bench/legion-rank0", 1_925_862.0)];

pub fn run() {
    let mut cpu_per_record = Vec::new();
    for (name, records) in INPUTS {
        let Ok(entries) = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(name).read_dir()
        else {
            println!("{name}: skipped, as ../shared is absent");
            continue;
        };
        let mut logs: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        logs.retain(|path| path.extension() == Some("gz".as_ref()));
        logs.sort();
        let with_logs = |mut command: Command| {
            command.args(&logs);
            command
        };
        let scratch = tempfile::tempdir().expect("a scratch directory");
        let store = scratch.path().join("run.loom");
        let (mut import, mut from_store) = (with_logs(perfloom("import --force")), perfloom("statistics"));
        import.arg("-o").arg(&store);
        from_store.arg(&store);

        let [zcat, statistics, one_thread, import, from_store, report] = medians(
            9,
            [
                with_logs(Command::new("zcat")),
                with_logs(perfloom("statistics")),
                with_logs(perfloom("statistics -j1")),
                import,
                from_store,
                with_logs(perfloom("report")),
            ],
        );
        println!("{name}");
        figure("zcat", zcat.seconds, "s");
        at_most("statistics", statistics.seconds / zcat.seconds, "x zcat", 0.45);
        at_most("statistics, peak memory", statistics.peak_mib, "MiB", 50.0);
        figure("statistics -j1", one_thread.seconds / zcat.seconds, "x zcat");
        figure("statistics from the store", from_store.seconds / zcat.seconds, "x zcat");
        at_most("import", import.seconds / zcat.seconds, "x zcat", 3.0);
        at_most("import, peak memory", import.peak_mib, "MiB", 150.0);
        figure("report", report.seconds / zcat.seconds, "x zcat");
        let per_record = [one_thread, import].map(|cost| cost.cpu_seconds * 1e9 / records);
        figure("statistics -j1, CPU time per record", per_record[0], "ns");
        figure("import, CPU time per record", per_record[1], "ns");
        cpu_per_record.push(per_record);

        if Command::new("legion_prof").arg("--version").output().is_ok() {
            let mut reference = Command::new("legion_prof");
            let reference = once(reference.arg("statistics").args(&logs));
            figure("legion_prof statistics", reference.seconds / statistics.seconds, "x perfloom");
            figure("legion_prof statistics, peak memory", reference.peak_mib, "MiB");
        } else {
            println!("  legion_prof is not on the PATH, so it was not timed");
        }
    }
    if let [small, large] = cpu_per_record[..] {
        at_most("statistics: time per record, large over small input", large[0] / small[0], "x", 1.25);
        at_most("import: time per record, large over small input", large[1] / small[1], "x", 1.25);
    }
}
