//! Calls on files took time by their number: small reads and writes, opens, and metadata calls.

use crate::calls::OwnPlace;
use crate::files::CallsOnFile;
use crate::findings::file_cost::time_lost;
use crate::findings::file_use::are_small;
use crate::findings::file_words::{SlowestFile, busiest_place, mostly_from, path_words};
use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::run::Run;
use crate::units::counted;

/// Fewer calls than this are not many, however short the run.
const LEAST_CALLS: f64 = 1000.0;

/// A file with less of the time than this may be the slowest by chance, and its line need not be that of the rest.
const TELLING_SHARE: f64 = 0.25;

const ADVICE: &str = "Make fewer and larger calls: gather values in a buffer before writing them, as fwrite does, read \
    a file whole, keep files open, and put many small files into one, such as an archive or an HDF5 \
    file.";
const FITTED: Fitted = &[
    (
        Setting::Python,
        "Make fewer and larger calls: leave a file's buffering on and flush it seldom, keep it open \
        across the loop, and put many small files into one, such as a zip, Parquet or HDF5 file.",
    ),
    (
        Setting::Cpp,
        "Make fewer and larger calls: write '\\n' in place of std::endl, which flushes, gather values in \
        a buffer, keep files open, and put many small files into one, such as an HDF5 file.",
    ),
    (
        Setting::Fortran,
        "Make fewer and larger calls: read or write a whole array in one statement, flush seldom, keep \
        units open across the loop, and put many small files into one, such as an HDF5 file.",
    ),
];

/// The number of calls, weighted by their time. Where a few slow ones take nearly all of it, it is their number.
fn telling_count(of_job: &[&CallsOnFile]) -> f64 {
    let amounts = || of_job.iter().map(|calls| calls.amounts).filter(|amounts| amounts.calls > 0.0);
    let time: f64 = amounts().map(|it| it.nanos).sum();
    time * time / amounts().map(|it| it.nanos * it.nanos / it.calls).sum::<f64>().max(1.0)
}

/// A sentence on where the time of these calls went, and the line that it names.
fn whereabouts(run: &Run, of_job: &[&CallsOnFile]) -> Option<(String, Option<OwnPlace>)> {
    let slowest = SlowestFile::of(run, of_job)?;
    if slowest.nanos >= TELLING_SHARE * of_job.iter().map(|calls| calls.amounts.nanos).sum::<f64>() {
        return Some((format!("The most went to {}", slowest.words), slowest.place));
    }
    let files = of_job.chunk_by(|a, b| a.path == b.path).count();
    let (example, place) = (path_words(run, slowest.path), busiest_place(run, of_job));
    let from = mostly_from(run, place);
    Some((format!("They went to {}, such as {example}{from}", counted(files as u64, "file")), place))
}

pub fn check(run: &Run) -> Vec<Finding> {
    let small = Vec::from_iter(run.files().calls.iter().filter(|calls| are_small(calls)));
    let count = |of_job: &[&CallsOnFile]| of_job.iter().map(|calls| calls.amounts.calls).sum::<f64>();
    let jobs =
        small.chunk_by(|a, b| a.track == b.track).filter(|of_job| telling_count(of_job) >= LEAST_CALLS);
    let costs = jobs.map(|of_job| (of_job, time_lost(run, of_job)));
    let Some((of_job, cost)) = costs.max_by(|(_, a), (_, b)| a.total_cmp(b)) else { return Vec::new() };
    let Some((whereabouts, place)) = whereabouts(run, of_job) else { return Vec::new() };

    let track = of_job[0].track;
    let message = format!(
        "{} on files took {}{}. {whereabouts}.",
        counted(count(of_job) as u64, "small call"),
        run.share(cost),
        run.on_rank(track),
    );
    let metric = run.ledger.sampling.as_ref().and_then(|sampling| Some(sampling.metrics.first()?.id));
    let context = place.map(|place| place.context).zip(metric);
    vec![
        Finding::new("small-io", cost, Place { context, ..Place::at(track, None) }, message, ADVICE)
            .fitted(FITTED),
    ]
}
