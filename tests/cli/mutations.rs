//! Whatever is done to a file, reading it and analysing the result never panics.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use perfloom_analysis::{Options, TABLES, report, statistics};
use perfloom_formats::{Inputs, ReadOptions};
use perfloom_model::{Detail, Profile, Selection, store};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{corpus, example, project};

fn analyse(profile: &Profile) {
    TABLES.iter().for_each(|table| drop((table.run)(profile, &Options::default())));
    statistics::Statistics::of(profile, &Default::default())
        .unwrap()
        .write(profile, &mut Vec::new())
        .unwrap();
    report::text(profile, &Options::default());
}

/// Reads `path` if it can be read, and checks that the result keeps the model's invariants.
pub fn exercise(path: &Path) -> Option<Profile> {
    let profile = Inputs::find(&[path.to_owned()]).ok()?.read(&ReadOptions::default()).ok()?;
    let saved = tempfile::tempdir().unwrap();
    store::write(&profile, &[], saved.path()).unwrap();
    analyse(&store::open(saved.path(), Detail::Full).unwrap());
    let (start, stop) = (Some(profile.duration() / 2), Some(profile.duration() / 3 * 2));
    analyse(&Selection { start, stop, call_threshold: 1000, ..Selection::default() }.apply(profile.clone()));
    Some(profile)
}

/// Calls `check` with seeded copies of `bytes` that are cut, changed, or both.
pub fn for_mutations(bytes: &[u8], check: impl Fn(&[u8])) {
    let cases = std::env::var("PROPTEST_CASES").map_or(24, |cases| cases.parse().unwrap());
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let byte = prop_oneof![any::<u8>(), Just(0xff), Just(b'9')];
    let mutations = (any::<Option<Index>>(), prop::collection::vec((any::<Index>(), byte), 0..40));
    let outcome = TestRunner::new(config).run(&mutations, |(cut, changes)| {
        let mut bytes = bytes.to_vec();
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        check(&bytes);
        Ok(())
    });
    outcome.unwrap();
}

pub fn survives(sample: PathBuf) {
    let mut bytes = fs::read(&sample).unwrap();
    if sample.extension() == Some("gz".as_ref()) {
        flate2::read::GzDecoder::new(std::mem::take(&mut bytes).as_slice()).read_to_end(&mut bytes).unwrap();
    }
    let scratch = tempfile::tempdir().unwrap();
    let nameless = scratch.path().join("x");
    fs::write(&nameless, &bytes).unwrap();
    assert!(exercise(&nameless).is_some(), "{sample:?}");
    for_mutations(&bytes, |bytes| {
        fs::write(&nameless, bytes).unwrap();
        exercise(&nameless);
    });
}

#[test]
fn legion_logs() {
    survives(example().join("prof_1.gz"));
    ["legion/v1011-deppart/prof_0.gz", "legion/v1010-ascii/prof_0.txt"]
        .into_iter()
        .filter_map(corpus)
        .for_each(survives);
}

#[test]
fn mantid_and_sprof_logs() {
    let mantid = ["algotimeregister.out", "mantidprofile.txt", "mantiddisk.txt"]
        .map(|name| project("examples/mantid").join(name));
    mantid.into_iter().chain([project("examples/sprof/SProf.txt")]).for_each(survives);
    ["mantid/psrecord.csv", "mantid/psrecord-plain.txt", "mantid/nested-2018-syntax.out"]
        .into_iter()
        .filter_map(corpus)
        .for_each(survives);
}

#[test]
fn traces() {
    let samples = ["sdk-default-clock.proto", "made-rocprofv3-style.db", "made-rocprof-sys-style.db"];
    samples.map(|name| project("tests/data/traces").join(name)).into_iter().for_each(survives);
    let (scratch, step) = (tempfile::tempdir().unwrap(), project("examples/traces/gpu-step.json"));
    for format in ["perfetto", "chrome", "rocpd"] {
        let export = scratch.path().join(format);
        crate::support::run(&format!("export --format {format} -o"), &[&export, &step]).ok();
        survives(export);
    }
    survives(step);
    let real = [
        "traces/kineto-cuda-multistream.json.gz",
        "traces/node20-async.json",
        "traces/sdk-compressed.proto",
        "rocprof-sys/matmul-schema2.rpd",
    ];
    real.into_iter().filter_map(corpus).for_each(survives);
}
