//! Large runs under a limit on memory: 100 million spans, and 10,000 ranks.
//!
//! It takes some minutes, and 20 GB in `TMPDIR`.

use std::fs;
use std::path::Path;
use std::process::Command;

use perfloom_recording_codec::chunk::{Chunks, Found, write_sealed};
use perfloom_recording_codec::{Record, file_header, naming};

use crate::measure::{Cost, at_most, figure, once};
use crate::{compile_with_stamps, perfloom, viewer};

const LINES: [&str; 4] =
    ["import -f -o store", "report", "report -f -o page.html", "export --format perfetto -o -"];

fn limited(line: &str, input: &str, root: &Path) -> Cost {
    let mut command = Command::new("prlimit");
    command.args(["--data=1073741824", env!("CARGO_BIN_EXE_perfloom")]);
    once(command.args(line.split_whitespace()).arg(input).current_dir(root))
}

/// A step has three spans.
fn record(job: &Path, spans: u64, recording: &Path) {
    once(perfloom("record -q -o").args([recording, job]).arg((spans / 3).to_string()));
}

/// Copies the recording of one rank as `ranks`, 64 to a host.
fn multiply(original: &Path, ranks: u64, copy: &Path) {
    fs::create_dir(copy).expect("a scratch directory");
    for path in original.read_dir().expect("a recording").flatten().map(|entry| entry.path()) {
        let Some(owner) = naming::owner(&path) else { continue };
        let (bytes, name) = (fs::read(&path).expect("a file"), path.file_name().unwrap().to_string_lossy());
        for rank in 0..ranks {
            let (host, mut file) = (format!("n{:04}", rank / 64), file_header().to_vec());
            for chunk in Chunks::of(&bytes) {
                let Found::Records(mut rest) = chunk else { continue };
                let Some(Record::Writer { run, pid, started, started_wall, .. }) = Record::decode(&mut rest)
                else {
                    continue;
                };
                let mut records = Vec::new();
                Record::Writer { run, rank, host: host.as_bytes(), pid, started, started_wall }
                    .encode(&mut records);
                write_sealed(&[&records, rest].concat(), &mut file);
            }
            let name = name.replace(&format!(".r0.{}.", owner.host), &format!(".r{rank}.{host}."));
            fs::write(copy.join(name), file).expect("room for the input");
        }
    }
}

pub fn run() {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let (root, job) = (scratch.path(), compile_with_stamps("steps", scratch.path()));

    println!("10,000 ranks with 3,000 spans each");
    record(&job, 3000, &root.join("rank"));
    multiply(&root.join("rank"), 10_000, &root.join("ranks"));
    let report = once(perfloom("report").arg(root.join("ranks")));
    figure("report", report.seconds, "s");
    at_most("report, peak memory", report.peak_mib, "MiB", 300.0);

    record(&job, 1_000_000, &root.join("small"));
    once(perfloom("import small -o small.loom").current_dir(root));
    let [usual, tenfold] = [10_000_000, 100_000_000].map(|spans| {
        println!("a recording of {spans} spans, under `prlimit --data` of 1 GiB");
        record(&job, spans, &root.join(spans.to_string()));
        LINES.map(|line| {
            let cost = limited(line, &spans.to_string(), root);
            figure(line, cost.seconds, &format!("s {:>7.0} MiB", cost.peak_mib));
            cost.seconds / spans as f64
        })
    });
    println!("100 million over 10 million spans: the time for a span");
    for (line, (usual, tenfold)) in LINES.iter().zip(usual.into_iter().zip(tenfold)) {
        at_most(line, tenfold / usual, "x", 1.0);
    }

    println!("from launch to the first paint of the overview");
    match ["small.loom", "store"].map(|store| viewer::launch_to_paint_ms(&root.join(store))) {
        [Some(small), Some(large)] => {
            figure("a store of 1 million spans", small, "ms");
            at_most("a store of 100 million spans", large / small, "x that", 2.0);
        }
        _ => println!("  not measured; scripts/test installs the browser's tools"),
    }
}
