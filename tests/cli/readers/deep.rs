//! Call paths 100,000 deep, through every reader and writer that has them.

use std::fs;
use std::path::Path;

use super::samples;
use crate::hpctoolkit::writer::{MAIN, TIME, Thread, describe};
use crate::hpctoolkit::{folded, hpcprof};
use crate::support::run;

const DEPTH: usize = 100_000;

/// The input is one second at the end of [`DEPTH`] calls of `down`.
#[track_caller]
fn assert_whole(input: &Path) {
    assert!(folded("", input) == [format!("{} 1000000", ["down"; DEPTH].join(";"))], "{input:?}");
}

#[test]
fn measurements_and_both_databases() {
    let scratch = tempfile::tempdir().unwrap();
    let (input, mut thread) = (scratch.path().join("m"), Thread::new(&[TIME]));
    let caller = (1..DEPTH).fold(MAIN, |parent, _| thread.node(parent, 1, 0x100, &[]));
    thread.node(caller, 1, 0x110, &[1.0]);
    thread.save(&input);
    describe(&input, "/opt/app", "app.c", &["down"], &[]);
    assert_whole(&hpcprof("", &input, scratch.path()));
    // The XML has a frame for the entry.
    let from_xml = folded("", &hpcprof("-f xml", &input, scratch.path()));
    assert!(from_xml == [format!("<program root>;{} 1000000", ["down"; DEPTH].join(";"))]);
    assert!(run("report", &[&input]).ok().stdout.contains("(99985 more)"));
}

#[test]
fn a_recording_its_store_and_its_exports() {
    let scratch = tempfile::tempdir().unwrap();
    let recording = scratch.path().join("recording");
    samples::add_recorded(&recording, 7, &samples::sampled(DEPTH as u64));
    for (name, line) in [("store", "import -o"), ("trace", "export --format perfetto -o")] {
        run(line, &[&scratch.path().join(name), &recording]).ok();
        assert_whole(&scratch.path().join(name));
    }
    let mut pprof = Vec::new();
    run("export --format pprof -o", &[&scratch.path().join("pprof"), &recording]).ok();
    let packed = fs::File::open(scratch.path().join("pprof")).unwrap();
    std::io::copy(&mut flate2::read::GzDecoder::new(packed), &mut pprof).unwrap();
    // Every frame is at the one location, whose id is the byte 1.
    assert!(pprof.split(|&byte| byte != 1).any(|ids| ids.len() == DEPTH));
}
