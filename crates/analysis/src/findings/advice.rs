//! Picks the advice that fits the language and the runtime in use where a finding points.

use std::collections::BTreeSet;

use perfloom_model::meaning::languages::{Language, language_of};
use perfloom_model::meaning::openmp::LibraryRole;
use perfloom_model::*;

use super::finding::{Finding, Place, Setting};
use super::run::Run;
use crate::ledger::Worker;

/// That of the code at `place`, or else of the code in which its thread or the whole run worked most.
fn language(run: &Run, place: &Place) -> Option<Language> {
    let (profile, sampling) = (run.profile, run.ledger.sampling.as_ref()?);
    let of_context = |(context, _): (ContextId, MetricId)| {
        language_of(profile, profile.scope_of(sampling.path_to(context).users_frame?))
    };
    let of_thread = || run.main_function(place.track.into_iter()).and_then(of_context);
    let of_run = || run.main_function(run.ledger.threads.iter().map(Worker::track)).and_then(of_context);
    place.context.and_then(of_context).or_else(of_thread).or_else(of_run)
}

fn has_worker_processes(run: &Run) -> bool {
    run.ledger.by_rank(run.ledger.working_threads()).values().any(|workers| {
        let processes = BTreeSet::from_iter(workers.iter().map(|it| run.profile.tracks.parent[it.track()]));
        processes.len() > 1
    })
}

pub fn choose(run: &Run, finding: &Finding) -> &'static str {
    let profile = run.profile;
    let language = std::cell::LazyCell::new(|| language(run, &finding.place));
    let applies = |setting| match setting {
        Setting::Python => *language == Some(Language::Python),
        Setting::Cpp => *language == Some(Language::Cpp),
        Setting::Fortran => *language == Some(Language::Fortran),
        Setting::OpenMp => {
            let has_regions = || {
                let is_runtime =
                    |&module: &StrId| LibraryRole::of(profile.base_name(module)) == LibraryRole::Runtime;
                !profile.openmp_totals.is_empty() || profile.scopes.module.iter().any(is_runtime)
            };
            *language != Some(Language::Python) && has_regions()
        }
        Setting::Processes => has_worker_processes(run),
        Setting::Tasks => !run.ledger.is_of_threads(),
        Setting::Ranks => run.has_ranks,
    };
    finding
        .fitted
        .iter()
        .find(|&&(setting, _)| applies(setting))
        .map_or(finding.advice, |&(_, advice)| advice)
}
