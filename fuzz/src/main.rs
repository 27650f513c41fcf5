//! One fuzzer for every parser. What it is given as a sample decides which one it reaches.
//!
//! `FUZZ_SAMPLE` is a directory that it may write to, and `FUZZ_SEEDS` libFuzzer's corpus. `FUZZ_AS` says
//! whether the `directory` is one input, or each `file` is one, or each file holds `settings` or the names of `jit` code,
//! or the directory is a store of which only the `index` is opened.

#![no_main]

mod sample;

use std::io::sink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use perfloom_analysis::{Options, RangeSpec, TABLES, report, statistics};
use perfloom_api::Inputs;
use perfloom_format_traces::{Layout, perfetto};
use perfloom_input::ReadOptions;
use perfloom_serve::server::Index;
use perfloom_settings::{KeyContext, Sources};
use perfloom_symbols::jit::{DebuggerObject, jitdump, perf_map};

use sample::Sample;

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run scripts/fuzz"))
}

static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| variable("FUZZ_SAMPLE").into());
static SAMPLE: LazyLock<Sample> = LazyLock::new(|| Sample::of(&DIRECTORY));
static MODE: LazyLock<String> = LazyLock::new(|| variable("FUZZ_AS"));

/// Analyses index without checks, so they show whether a reader kept the model's invariants.
fn read(path: &Path) {
    let Ok(profile) =
        Inputs::find(&[path.to_owned()]).and_then(|inputs| inputs.read(&ReadOptions::default()))
    else {
        return;
    };
    TABLES.iter().for_each(|table| drop((table.run)(&profile, &Options::default())));
    let statistics = statistics::Statistics::of(&profile, &Default::default()).expect("a team of one");
    statistics.write(&profile, &mut sink()).expect("a sink takes anything");
    report::text(&profile, &Options::default());
    perfetto::write(&Layout::new(&profile, Vec::new()), &mut sink()).expect("a sink takes anything");
    // This writer needs files, which are too slow to make for the inputs of every target.
    if path.join("traces.otf2").exists() {
        let directory = tempfile::tempdir().expect("a temporary directory");
        perfloom_format_otf2::write(&profile, directory.path()).expect("room for a small trace");
    }
}

fn settings(path: &Path) {
    drop(Sources { files: &[path.to_owned()], flags: &[], context: &KeyContext::new(&[]) }.load());
    RangeSpec::parse(&String::from_utf8_lossy(&std::fs::read(path).expect("it was just written")));
}

fn jit_names(path: &Path) {
    let bytes = std::fs::read(path).expect("it was just written");
    let in_object = DebuggerObject::parse(&bytes).map(|object| object.functions).unwrap_or_default();
    let found =
        [perf_map::parse(&bytes).functions, jitdump::Parser::default().parse(&bytes).functions, in_object];
    found.iter().flatten().for_each(|function| drop(function.chain(1)));
}

fn index(store: &Path) {
    let Some(index) = Index::open(store, "title") else { return };
    index.answer("api/overview", "");
    (0..40).for_each(|shift| drop(index.answer("api/tiles", &format!("keys=0.0.{shift}.0,1.0.{shift}.0"))));
}

libfuzzer_sys::fuzz_target!(
    init: {
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("one thread");
        SAMPLE.write_seeds(variable("FUZZ_SEEDS").as_ref());
    },
    |input: &[u8]| SAMPLE.with(input, |file| match MODE.as_str() {
        "directory" => read(&DIRECTORY),
        "file" => read(file),
        "index" => index(&DIRECTORY),
        "jit" => jit_names(file),
        _ => settings(file),
    })
);
