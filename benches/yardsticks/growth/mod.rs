//! Each main path at a usual size and at ten times that. Time and memory should grow as the input does.
//!
//! With `KEEP=DIR` the inputs are made there and stay, for a profiler to be run on.

mod inputs;
pub mod legion;

use std::path::{Path, PathBuf};

use crate::measure::{Cost, at_most, medians};
use crate::perfloom;

/// Ten times the input, and half as much again for sorting and for caches that the larger one overflows.
const MOST_GROWTH: f64 = 15.0;

const ROUNDS: usize = 3;

struct Case {
    name: &'static str,
    /// What is multiplied by ten.
    grows: &'static str,
    /// Makes the input at the path, at 1 or 10 times the usual size.
    make: fn(&Path, u64),
    /// `IN` stands for the input.
    lines: &'static [&'static str],
}

const REPORT: &str = "report IN";
const PAGE: &str = "report IN -f -o page.html";
const IMPORT: &str = "import IN -f -o store";
const DIFF: &str = "diff IN IN";
const PERFETTO: &str = "export --format perfetto IN -f -o perfetto";
const HPCPROF: &str = "hpcprof IN --force -o database";
const ARCHIVE: &str = "archive IN -f -o archive";

const CASES: &[Case] = &[
    Case {
        name: "legion",
        grows: "Legion tasks on 4 ranks, from 10,000",
        make: |path, scale| legion::logs(path, 4, 2_500 * scale),
        lines: &[
            "statistics IN",
            REPORT,
            IMPORT,
            PAGE,
            ARCHIVE,
            "legacy IN -f -o legacy",
            "trace IN -f -o trace",
            "export --format parquet IN -f -o parquet",
        ],
    },
    Case {
        name: "legion-ranks",
        grows: "Legion ranks with 100 tasks each, from 100",
        make: |path, scale| legion::logs(path, 100 * scale, 100),
        lines: &["statistics IN", REPORT, PAGE, PERFETTO],
    },
    Case {
        name: "chrome",
        grows: "Chrome JSON in PyTorch's style, from 10 MB",
        make: inputs::chrome,
        lines: &[
            REPORT,
            PAGE,
            DIFF,
            PERFETTO,
            "export --format chrome IN -f -o json",
            "export --format rocpd IN -f -o rocpd",
        ],
    },
    Case {
        name: "names",
        grows: "threads from 1,000 and distinct names from 20,000, in Chrome JSON",
        make: inputs::many_names,
        lines: &[REPORT, PAGE, DIFF, PERFETTO],
    },
    Case {
        name: "perfetto",
        grows: "same Chrome JSON as Perfetto's protobuf",
        make: |path, scale| inputs::exported(path, scale, "perfetto"),
        lines: &[REPORT],
    },
    Case {
        name: "rocpd",
        grows: "same Chrome JSON as rocpd",
        make: |path, scale| inputs::exported(path, scale, "rocpd"),
        lines: &[REPORT],
    },
    Case {
        name: "profiles",
        grows: "HPCToolkit profiles of 2,000 frames, from 50",
        make: |path, scale| inputs::measurements(path, 50 * scale, 2_000),
        lines: &[HPCPROF, REPORT, PAGE],
    },
    Case {
        name: "contexts",
        grows: "frames in each of 4 HPCToolkit profiles, from 20,000",
        make: |path, scale| inputs::measurements(path, 4, 20_000 * scale),
        lines: &[
            HPCPROF,
            "hpcprof --format xml IN --force -o experiment",
            REPORT,
            PAGE,
            DIFF,
            "table callers IN",
            "export --format pprof IN -f -o pprof",
        ],
    },
    Case {
        name: "recording",
        grows: "spans in a recording, from 300,000",
        make: |path, scale| inputs::recording(path, 1, 100_000 * scale),
        lines: &[REPORT, IMPORT, PAGE, DIFF],
    },
    Case {
        name: "recording-ranks",
        grows: "ranks in a recording, from 32",
        make: |path, scale| inputs::recording(path, 32 * scale, 1_000),
        lines: &[REPORT, PAGE],
    },
    Case {
        name: "mantid",
        grows: "Mantid algorithms, from 20,000",
        make: inputs::mantid,
        lines: &[REPORT, PAGE],
    },
    Case {
        name: "sprof",
        grows: "SProf events, from 10,000",
        make: inputs::sprof,
        lines: &[REPORT, "table ranges IN", "table events IN"],
    },
];

fn costs(line: &str, inputs: &[String; 2], root: &Path) -> [Cost; 2] {
    let command = |input: &String| {
        let mut command = perfloom(&line.replace("IN", input));
        command.current_dir(root);
        command
    };
    medians(ROUNDS, inputs.each_ref().map(command))
}

pub fn run() {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let root = std::env::var_os("KEEP").map_or_else(|| scratch.path().to_owned(), PathBuf::from);
    let mut timed = Vec::new();
    for Case { name, grows, make, lines } in CASES {
        println!("ten times the {grows}");
        let inputs = [1, 10].map(|scale| {
            let input = format!("{name}-{scale}");
            if !root.join(&input).exists() {
                make(&root.join(&input), scale);
            }
            input
        });
        for line in *lines {
            let [usual, tenfold] = costs(line, &inputs, &root);
            let what = line.replace(" IN", "").replace(" -f ", " ").replace(" --force", "");
            let [time, memory] = [tenfold.seconds / usual.seconds, tenfold.peak_mib / usual.peak_mib];
            at_most(
                &format!("{what}: {:.2} s to {:.2}", usual.seconds, tenfold.seconds),
                time,
                "x",
                MOST_GROWTH,
            );
            at_most(
                &format!("  {:.0} MiB to {:.0}", usual.peak_mib, tenfold.peak_mib),
                memory,
                "x",
                MOST_GROWTH,
            );
            timed.push((tenfold.seconds, line.replace("IN", &inputs[1])));
        }
    }
    timed.sort_by(|a, b| b.0.total_cmp(&a.0));
    println!("the slowest paths");
    timed.iter().take(5).for_each(|(seconds, line)| println!("  {seconds:>6.2} s  perfloom {line}"));
}
