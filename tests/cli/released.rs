//! What a release wrote opens, whole, in every later one. `scripts/freeze-formats` made the files.

use std::fs::{self, File};
use std::path::Path;

use tempfile::TempDir;

use crate::legion::statistics::assert_matches_reference;
use crate::support::{project, read, rows, run, table};

/// The format versions of recordings and stores that have been released.
const VERSIONS: [u32; 1] = [1];

fn unpacked(version: u32) -> TempDir {
    let packed = File::open(project(&format!("tests/data/released/v{version}.tar.zst"))).unwrap();
    let scratch = tempfile::tempdir().unwrap();
    tar::Archive::new(zstd::Decoder::new(packed).unwrap()).unpack(scratch.path()).unwrap();
    scratch
}

#[test]
fn the_versions_that_are_written_today_are_frozen() {
    assert!(VERSIONS.contains(&perfloom_recording::VERSION));
    assert!(VERSIONS.contains(&perfloom_model::store::VERSION.try_into().unwrap()));
}

/// The numbers are those of `tests/data/released/job.c`, on two ranks.
fn holds_the_job(input: &Path) {
    let count =
        |name, column, value| table(name, input).iter().filter(|row| row.text(column) == value).count();
    for (span, times) in [("step", 10), ("short", 10), ("helper", 2), ("whole", 2), ("last", 2)] {
        assert_eq!(count("spans", "name", span), times, "{span}");
    }
    assert_eq!((count("marks", "meta", "note=é"), count("marks", "name", "earlier")), (10, 2));
    let steps = table("counters", input).into_iter().filter(|row| row.text("name") == "step");
    assert_eq!(steps.map(|row| row.float("value")).sum::<f64>(), 2.0 * 15.0);
    let functions = table("functions", input);
    let spin = functions.iter().find(|row| row.text("function") == "spin").unwrap();
    assert!((spin.float("inclusive") - 0.6).abs() < 0.1, "{spin:?}");
    assert!(run("report", &[&input]).ok().stdout.contains("SIGKILL"));
}

#[test]
fn they_hold_what_their_jobs_did() {
    for frozen in VERSIONS.map(unpacked) {
        holds_the_job(&frozen.path().join("recording"));
        holds_the_job(&frozen.path().join("recording.loom"));
        let legion_profs = project("tests/data/legion-stencil-2n/statistics.txt");
        assert_matches_reference("", &frozen.path().join("legion.loom"), &legion_profs);
    }
}

#[test]
fn every_row_and_column_that_they_gave_is_still_there() {
    for frozen in VERSIONS.map(unpacked) {
        for input in ["recording", "recording.loom", "legion.loom"] {
            for file in fs::read_dir(frozen.path().join(format!("{input}.tables"))).unwrap() {
                let (path, input) = (file.unwrap().path(), frozen.path().join(input));
                let (name, text) = (path.file_name().unwrap().to_str().unwrap(), read(&path));
                let (then, now) = (rows(&text, b','), table(name, &input));
                assert_eq!(then.len(), now.len(), "{path:?}");
                // The source of a loss is a path, as it was given.
                for column in text.lines().next().unwrap().split(',').filter(|&column| column != "source") {
                    for (then, now) in then.iter().zip(&now) {
                        assert_eq!(then.text(column), now.text(column), "{column} of {path:?}");
                    }
                }
            }
        }
    }
}
