//! Threads spent their time turning numbers into text.

use std::collections::BTreeMap;

use foldhash::HashSet;
use perfloom_model::*;

use crate::calls::OwnPlace;
use crate::findings::cores::mean_count;
use crate::findings::file_words::{path_words, place_words};
use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::run::Run;
use crate::ledger::{Measure, Sampling, TimeUse, Worker};
use crate::units::bytes;

/// A call into a library counts whole if this share of it is in functions that are known to format. The rest is in
/// its own functions, which seldom have names.
const TELLING_SHARE: f64 = 0.25;

const ADVICE: &str = "Write the numbers in a binary format, with fwrite or as HDF5 or NetCDF, or write fewer of them \
    or less often.";
const FITTED: Fitted = &[
    (
        Setting::Python,
        "Write the numbers in a binary format, with numpy.save, DataFrame.to_parquet or h5py, or write \
        fewer of them or less often.",
    ),
    (
        Setting::Cpp,
        "Write the numbers in a binary format, such as HDF5 or NetCDF, or write fewer of them or less \
        often. If it must be text, std::to_chars is several times as fast as printf and streams.",
    ),
    (
        Setting::Fortran,
        "Open the file with form='unformatted' and write whole arrays, or use HDF5 or NetCDF, or write \
        fewer numbers or less often.",
    ),
];

/// What the path to a context has passed since it last was in the program's own code.
#[derive(Clone, Copy, Default)]
struct Path {
    is_formatting: bool,
    is_in_io: bool,
}

/// The time in the libraries that one place in the program calls.
#[derive(Default)]
struct CallTime {
    formatting: f64,
    all: f64,
}

pub fn check(run: &Run) -> Vec<Finding> {
    let has_formatting = run.profile.scopes.mechanism.contains(&Mechanism::FORMATTING);
    run.ledger
        .sampling
        .iter()
        .filter(|_| has_formatting)
        .filter_map(|sampling| finding(run, sampling))
        .collect()
}

fn paths(profile: &Profile) -> Vec<Path> {
    let mut paths: Vec<Path> = Vec::with_capacity(profile.contexts.len());
    for context in profile.contexts.ids() {
        let above =
            profile.contexts.parent[context].get().map(|parent| paths[parent.index()]).unwrap_or_default();
        let scope = profile.scope_of(context);
        paths.push(Path {
            is_formatting: above.is_formatting || scope.mechanism == Mechanism::FORMATTING,
            is_in_io: above.is_in_io || scope.activity == Activity::IO,
        });
    }
    paths
}

/// The time of `thread` in formatting, by the place in the program that asked for it.
fn formatting(
    run: &Run,
    sampling: &Sampling,
    paths: &[Path],
    thread: &Worker,
) -> BTreeMap<Option<ContextId>, f64> {
    let mut calls: BTreeMap<Option<ContextId>, CallTime> = BTreeMap::new();
    for cost in sampling.costs(run.profile, thread.track()) {
        let path = paths[cost.context.index()];
        let caller = run.files().own_code.place_of(run.profile, cost.context).map(|place| place.context);
        let is_work = cost.measure != Measure::Blocked && sampling.time_use(&cost) == TimeUse::Work;
        if is_work && !path.is_in_io && (path.is_formatting || caller != Some(cost.context)) {
            let call = calls.entry(caller).or_default();
            call.all += cost.nanos;
            call.formatting += if path.is_formatting { cost.nanos } else { 0.0 };
        }
    }
    // Without a line, one place may stand for many calls, into any library.
    let is_one_call = |caller: Option<ContextId>| caller.is_some_and(|it| run.profile.scope_of(it).line > 0);
    let counted = |(caller, CallTime { formatting, all }): (Option<ContextId>, CallTime)| {
        (caller, if is_one_call(caller) && formatting >= TELLING_SHARE * all { all } else { formatting })
    };
    calls.into_iter().filter(|(_, call)| call.formatting > 0.0).map(counted).collect()
}

fn finding(run: &Run, sampling: &Sampling) -> Option<Finding> {
    let (paths, threads) = (paths(run.profile), run.ledger.working_threads());
    let of_threads =
        Vec::from_iter(threads.iter().map(|&thread| (thread, formatting(run, sampling, &paths, thread))));
    let time = |places: &BTreeMap<_, f64>| places.values().sum::<f64>();
    let (worst, places) = of_threads.iter().max_by(|(_, a), (_, b)| time(a).total_cmp(&time(b)))?;
    let total: f64 = of_threads.iter().map(|(_, places)| time(places)).sum();
    let cost = time(places).max(total / mean_count(&run.ledger, &threads));
    if !run.matters(cost) {
        return None;
    }

    let (&context, _) = places.iter().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    let place = context.and_then(|context| run.files().own_code.place_of(run.profile, context));
    let mut message =
        format!("Turning numbers into text took {}{}", run.share(cost), run.on_rank(worst.track()));
    message += &place.map(|place| format!(", mostly in {}", place_words(run, place))).unwrap_or_default();
    if let Some((path, written)) = destination(run, place) {
        message += &format!(". It seems to go to {}, which got {}", path_words(run, path), bytes(written));
    }
    let context = context.zip(sampling.metrics.first().map(|metric| metric.id));
    Some(
        Finding::new(
            "text-output",
            cost,
            Place { context, ..Place::at(worst.track(), None) },
            message + ".",
            ADVICE,
        )
        .fitted(FITTED),
    )
}

/// The file whose writes have the most callers in common with `place`, and its bytes. Of equals, it is the largest.
fn destination(run: &Run, place: Option<OwnPlace>) -> Option<(StrId, f64)> {
    // Text that took a tenth of a second to make is longer than this.
    const LEAST_BYTES: f64 = 100_000.0;
    let callers: HashSet<ContextId> = run.profile.context_lineage(place?.context).collect();
    let mut files: BTreeMap<&str, (Option<ContextId>, f64, StrId)> = BTreeMap::new();
    for writes in run.files().calls.iter().filter(|calls| calls.operation == FileOperation::WRITE) {
        let (nearest, written, _) =
            files.entry(&run.profile.strings[writes.path]).or_insert((None, 0.0, writes.path));
        *written += writes.amounts.bytes;
        for context in writes.samples.iter().filter_map(|sample| sample.context.get()) {
            // Contexts are in preorder, so of two callers the deeper has the higher id.
            *nearest = (*nearest).max(run.profile.context_lineage(context).find(|it| callers.contains(it)));
        }
    }
    let large = files.into_values().filter(|&(_, written, _)| written >= LEAST_BYTES);
    large.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|(_, written, path)| (path, written))
}
