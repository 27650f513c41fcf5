//! The checks that every reader passes, on every sample.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use perfloom_analysis::{Options, TABLES};
use perfloom_api::Inputs;
use perfloom_model::{Profile, store};
use perfloom_team::Portable;

use super::mutations::{for_changes, for_cuts};
use super::{exercise, export, load, samples};
use crate::viewer::page::show;

/// The counts are shared among the files of a sample.
struct Effort {
    cuts: usize,
    changes: usize,
    /// Whether one changed copy is also shown and shared, which is slow.
    shows: bool,
}

const FOR_SAMPLES: Effort = Effort { cuts: 120, changes: 16, shows: true };
const FOR_CORPUS: Effort = Effort { cuts: 12, changes: 4, shows: false };

/// A sample that is larger gets fewer cuts and changes.
const SMALL_BYTES: u64 = 1 << 16;

/// The files that its reader opens.
fn files_of(input: &Path) -> Vec<PathBuf> {
    let Ok(entries) = input.read_dir() else { return vec![input.to_owned()] };
    let is_unread = |path: &PathBuf| {
        ["cct.db", "metrics", "index.html", "slot_tile", "summary_tile"]
            .iter()
            .any(|name| path.ends_with(name))
    };
    let paths: BTreeSet<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.into_iter().filter(|path| !is_unread(path)).flat_map(|path| files_of(&path)).collect()
}

/// A store's profile maps its files, which these checks overwrite.
fn in_memory(profile: &Profile) -> Profile {
    Profile::from_bytes(&profile.to_bytes())
}

fn sizes(profile: &Profile) -> [usize; 5] {
    [
        profile.spans.len(),
        profile.marks.len(),
        profile.points.len(),
        profile.samples.len(),
        profile.costs.len(),
    ]
}

#[track_caller]
fn assert_same_tables(ours: &Profile, theirs: &Profile, is_compared: impl Fn(&str) -> bool) {
    for table in TABLES.iter().filter(|table| is_compared(table.name)) {
        let [ours, theirs] = [ours, theirs].map(|profile| (table.run)(profile, &Options::default()));
        assert_eq!(ours, theirs, "{}", table.name);
    }
}

fn a_store_gives_the_same_tables(whole: &Profile) {
    let saved = tempfile::tempdir().unwrap();
    store::write(whole, &[], saved.path()).unwrap();
    assert_same_tables(&load(saved.path()).unwrap(), whole, |_| true);
}

/// A cut costs what came after it, or else is refused with the name of the input.
fn any_cut_is_read_or_refused(input: &Path, file: &Path, cuts: usize, whole: &Profile) {
    for_cuts(&fs::read(file).unwrap(), cuts, |bytes| {
        fs::write(file, bytes).unwrap();
        match load(input) {
            // An export that has lost its manifest gives sampled frames as spans.
            Ok(cut) => assert!(
                cut.spans.len() <= whole.spans.len() + whole.contexts.len(),
                "{file:?} cut at {}",
                bytes.len()
            ),
            Err(error) => assert!(error.to_string().contains(input.to_str().unwrap()), "{error}"),
        }
    });
}

/// Returns the last of the changed copies that could be read.
fn changed_bytes_cause_no_panic(input: &Path, file: &Path, changes: usize) -> Option<Profile> {
    let last = Cell::new(None);
    for_changes(&fs::read(file).unwrap(), changes, |bytes| {
        fs::write(file, bytes).unwrap();
        if let Some(profile) = exercise(input) {
            export(&profile);
            last.set(Some(in_memory(&profile)));
        }
    });
    last.take()
}

/// Renames the input, and each file in it that is not found by a name which another file implies.
fn it_is_recognised_without_its_name(input: &Path, whole: &Profile) {
    let inputs = Inputs::find(&[input.to_owned()]).unwrap();
    for (number, (file, _)) in inputs.listing().enumerate().filter(|(_, (file, _))| *file != input) {
        let (nameless, trace) = (file.with_file_name(format!("x{number}")), file.with_extension("hpctrace"));
        fs::rename(file, &nameless).unwrap();
        if trace.exists() {
            fs::rename(trace, nameless.with_extension("hpctrace")).unwrap();
        }
    }
    let nameless = input.with_file_name("x");
    fs::rename(input, &nameless).unwrap();
    let renamed = load(&nameless).unwrap();
    assert_eq!(sizes(&renamed), sizes(whole));
    assert_same_tables(&renamed, whole, |name| ["names", "functions", "counters"].contains(&name));
}

/// `input` is a copy, which this changes.
fn passes(input: &Path, format: &str, effort: Effort) {
    let formats = Inputs::find(&[input.to_owned()]).unwrap().listing().map(|entry| entry.1).collect();
    assert_eq!(BTreeSet::from([format]), formats);
    let whole = in_memory(&load(input).unwrap());
    assert_ne!(sizes(&whole), [0; 5]);
    a_store_gives_the_same_tables(&whole);

    let files = files_of(input);
    let bytes: u64 = files.iter().map(|file| file.metadata().unwrap().len()).sum();
    let share = |count: usize| (count / bytes.div_ceil(SMALL_BYTES) as usize / files.len()).max(2);
    let mut changed = None;
    for file in &files {
        let original = fs::read(file).unwrap();
        any_cut_is_read_or_refused(input, file, share(effort.cuts), &whole);
        fs::write(file, &original).unwrap();
        // A directory may refuse nearly every change, as a store does, and a refusal costs little.
        let least = if changed.is_none() && input.is_dir() { 8 } else { 0 };
        changed = changed_bytes_cause_no_panic(input, file, share(effort.changes).max(least)).or(changed);
        fs::write(file, &original).unwrap();
    }
    if effort.shows {
        show(changed.expect("a changed copy that can be read"));
    }
    it_is_recognised_without_its_name(input, &whole);
}

macro_rules! checked {
    ($($sample:ident: $format:literal,)*) => {
        $(#[test]
        fn $sample() {
            let scratch = tempfile::tempdir().unwrap();
            passes(&samples::$sample(scratch.path()), $format, FOR_SAMPLES);
        })*

        #[test]
        fn every_format_has_a_sample() {
            assert_eq!(BTreeSet::from_iter(perfloom_api::format_names()), BTreeSet::from([$($format),*]));
        }
    };
}

checked! {
    recording: "Recording",
    store: "store",
    measurements: "HPCToolkit measurement",
    dense_measurements: "HPCToolkit measurement",
    gpu_measurements: "HPCToolkit measurement",
    database: "HPCToolkit database",
    experiment: "HPCToolkit experiment",
    otf2: "OTF2 trace",
    otf2_export: "OTF2 trace",
    rocprofv3: "rocpd database",
    rocprof_sys: "rocpd database",
    rpd: "rocpd database",
    rocpd_export: "rocpd database",
    nsight: "Nsight Systems export",
    perfetto: "Perfetto trace",
    perfetto_export: "Perfetto trace",
    chrome: "Chrome trace",
    chrome_export: "Chrome trace",
    legion: "Legion log",
    legion_text: "Legion log",
    mantid: "Mantid log",
    sprof: "SProf file",
    archive: "Legion Prof archive",
    archive_tiles: "Legion Prof archive",
    packed_archive: "Legion Prof archive",
    perf_file: "perf.data file",
    packed_perf_stream: "perf.data file",
    pprof: "pprof profile",
    folded: "Folded stack file",
}

/// Real files have records that no sample has.
#[test]
fn files_of_the_corpus() {
    let cases = [
        ("legion/v1011-deppart/prof_0.gz", "Legion log"),
        ("legion/v1010-ascii/prof_0.txt", "Legion log"),
        ("mantid/psrecord.csv", "Mantid log"),
        ("mantid/psrecord-plain.txt", "Mantid log"),
        ("mantid/nested-2018-syntax.out", "Mantid log"),
        ("traces/kineto-cuda-multistream.json.gz", "Chrome trace"),
        ("traces/node20-async.json", "Chrome trace"),
        ("traces/sdk-compressed.proto", "Perfetto trace"),
        ("rocprof-sys/matmul-schema2.rpd", "rocpd database"),
    ];
    for (path, format) in cases {
        let (Some(path), scratch) = (crate::support::corpus(path), tempfile::tempdir().unwrap()) else {
            return;
        };
        passes(&samples::plain_copy(&path, scratch.path()), format, FOR_CORPUS);
    }
}
