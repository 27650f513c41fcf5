//! What holds for every reader, whatever is done to its files.

mod checks;
mod crafted;
mod deep;
mod edited;
mod handed_over;
mod limits;
mod misread;
mod mutations;
pub mod samples;

use std::path::Path;

use perfloom_analysis::{Options, TABLES, calls, report, statistics};
use perfloom_api::Inputs;
use perfloom_format_hpctoolkit::{self as hpctoolkit, Statistics, WriteOptions};
use perfloom_format_stacks::{folded, pprof};
use perfloom_format_traces::{Layout, chrome, perfetto};
use perfloom_input::{CallPaths, ReadError, ReadOptions};
use perfloom_model::{Detail, Profile, Selection, store};

pub fn load(path: &Path) -> Result<Profile, ReadError> {
    Inputs::find(&[path.to_owned()])?.read(&ReadOptions::default())
}

fn analyse(profile: &Profile) {
    TABLES.iter().for_each(|table| drop((table.run)(profile, &Options::default())));
    let statistics = statistics::Statistics::of(profile, &Default::default()).unwrap();
    statistics.write(profile, &mut Vec::new()).unwrap();
    report::text(profile, &Options::default());
}

/// Reads `path` if it can be read, and checks that the result keeps the model's invariants.
pub fn exercise(path: &Path) -> Option<Profile> {
    let profile = load(path).ok()?;
    let saved = tempfile::tempdir().unwrap();
    store::write(&profile, &[], saved.path()).unwrap();
    analyse(&store::open(saved.path(), Detail::Full).unwrap());
    let (start, stop) = (Some(profile.duration() / 2), Some(profile.duration() / 3 * 2));
    analyse(
        &Selection { start, stop, call_threshold: 1000, ..Selection::default() }
            .apply(profile.clone())
            .unwrap(),
    );
    Some(profile)
}

fn export(profile: &Profile) {
    let (layout, out) = (Layout::new(profile, Vec::new()), &mut std::io::sink());
    perfetto::write(&layout, out).unwrap();
    chrome::write(&layout, out).unwrap();
    perfloom_format_otf2::write(profile, tempfile::tempdir().unwrap().path()).unwrap();
    let metrics = calls::metrics(profile);
    let Some(&first) = metrics.first() else { return };
    folded::write(profile, first, out).unwrap();
    pprof::write(profile, &metrics, out).unwrap();
    let paths = CallPaths::of(vec![profile.clone()], &Default::default(), &Default::default()).unwrap();
    for xml in [false, true] {
        let statistics = Statistics { sum: true, normal: true, extrema: true, threads: true };
        let options =
            WriteOptions { xml, statistics, thread_values: true, traces: true, ..WriteOptions::default() };
        hpctoolkit::write(&paths, &options, tempfile::tempdir().unwrap().path()).unwrap();
    }
}
