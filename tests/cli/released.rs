//! What a release wrote opens, whole, in every later one. `scripts/freeze-formats` made the files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use perfloom_recording_codec::chunk::{Chunks, Found};
use tempfile::TempDir;

use crate::legion::statistics::assert_matches_reference;
use crate::support::{example, project, read, rows, run, table, table_names};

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
    assert!(VERSIONS.contains(&perfloom_recording_codec::VERSION));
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
fn a_recording_is_read_whole_by_a_later_release_that_has_added_a_field() {
    perfloom_recording_codec::records! {
        Later:
        1 Writer { run: u64, rank: u64, host: &'a [u8], pid: u64, started: u64, started_wall: u64 }
        26 Counter { ticks: u32, slot: u8, value: f64, unit: &'a [u8] = b"none", precision: u64 = 7 }
    }
    for frozen in VERSIONS.map(unpacked) {
        let mut sum = 0.0;
        for file in fs::read_dir(frozen.path().join("recording")).unwrap() {
            let bytes = fs::read(file.unwrap().path()).unwrap();
            for chunk in Chunks::of(&bytes) {
                let Found::Records(mut records) = chunk else { panic!("{chunk:?}") };
                while !records.is_empty() {
                    if let Later::Counter { value, unit, precision, .. } =
                        Later::decode(&mut records).unwrap()
                    {
                        assert_eq!((unit, precision), (&b"none"[..], 7));
                        sum += value;
                    }
                }
            }
        }
        assert_eq!(sum, 2.0 * 15.0);
    }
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

/// Every file below `directory`, by its relative path.
fn files_below(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    let mut directories = vec![directory.to_owned()];
    while let Some(next) = directories.pop() {
        for path in fs::read_dir(next).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                directories.push(path);
            } else {
                files.insert(path.strip_prefix(directory).unwrap().to_owned(), fs::read(&path).unwrap());
            }
        }
    }
    files
}

/// Tables, the report, and the legacy files, which need what old stores have only in captions.
fn assert_same_results(ours: &Path, theirs: &Path) {
    let tables = table_names().into_iter().map(|name| format!("table {name} --format csv"));
    for command in tables.chain(["report".to_owned()]) {
        let [ours, theirs] = [ours, theirs].map(|input| run(&command, &[&input]).ok().stdout);
        assert!(ours == theirs, "{command}");
    }
    let [ours, theirs] = [ours, theirs].map(|input| {
        let scratch = tempfile::tempdir().unwrap();
        run("legacy", &[&input, &"-o", &scratch.path().join("legacy")]).ok();
        let mut files = files_below(scratch.path());
        // The page has the name of its input. Operations come from the logs, which an archive does not keep.
        for name in ["index.html", "legion_prof_ops.tsv"] {
            files.remove(&Path::new("legacy").join(name)).unwrap();
        }
        files
    });
    assert!(ours.len() > 10 && ours.keys().eq(theirs.keys()));
    for (path, content) in &ours {
        assert!(*content == theirs[path], "{path:?}");
    }
}

#[test]
fn an_old_store_means_what_its_logs_mean_today() {
    for frozen in VERSIONS.map(unpacked) {
        assert_same_results(&frozen.path().join("legion.loom"), &example());
    }
}

#[test]
fn so_does_one_inside_an_archive() {
    for frozen in VERSIONS.map(unpacked) {
        // The tiles are those of another run, so every result must come from the store.
        let archive = frozen.path().join("archive");
        run("archive", &[&project("examples/traces/gpu-step.json"), &"-o", &archive]).ok();
        let packed = File::create(archive.join("profile.loom.tar.zst")).unwrap();
        let mut tar = tar::Builder::new(zstd::Encoder::new(packed, 1).unwrap());
        tar.sparse(false);
        tar.append_dir_all("profile.loom", frozen.path().join("legion.loom")).unwrap();
        tar.into_inner().unwrap().finish().unwrap();
        assert_same_results(&archive, &example());
    }
}

#[test]
fn the_metrics_and_functions_of_an_old_store_get_their_meaning() {
    use perfloom_model::{Activity, Detail, MetricKind, store};
    for frozen in VERSIONS.map(unpacked) {
        let profile = store::open(&frozen.path().join("recording.loom"), Detail::Times).unwrap();
        let cpu_time = profile.seconds_of_kind(MetricKind::CPU_TIME).unwrap();
        assert_eq!(&profile.strings[profile.metrics.quantity[cpu_time]], "CPUTIME");
        let activity_of = |word: &str| {
            let mut scopes = profile.scopes.rows();
            scopes.find(|scope| profile.strings[scope.name].contains(word)).unwrap().activity
        };
        assert_eq!([activity_of("spin"), activity_of("nanosleep")], [Activity::COMPUTE, Activity::SLEEP]);
    }
}
