//! Python spent a good part of the run importing modules.

use std::collections::BTreeMap;

use perfloom_model::meaning::python_calls::is_module_body;
use perfloom_model::meaning::python_files::{module_of, package_of};
use perfloom_model::*;

use crate::findings::finding::{Finding, Place};
use crate::findings::levels::Levels;
use crate::findings::run::{Run, format_time, short_name};
use crate::ledger::{Sampling, TimeUse, TimedCost, Worker};

/// Every script imports something, so this rule asks for more than others: this time, and this share of the run.
const LEAST_COST: f64 = 3e8;
const LEAST_SHARE: f64 = 0.25;

/// A module of the user's that takes this share of the time is the program itself, as in `python -c 'import main'`.
const PROGRAMS_SHARE: f64 = 0.95;

const PACKAGES_LISTED: usize = 3;

const ADVICE: &str = "Import a costly package inside the function that needs it, and only the submodules that you use; \
    `python -X importtime` lists them all. Let each Python process do more work. On a cluster, put the environment on \
    the node's own disk or in a container, and compile it once with `python -m compileall`.";

/// The import that a context lies in.
#[derive(Clone, Copy)]
struct Import {
    call: ContextId,
    /// The body of the outermost module of an installed package, or else of the outermost module.
    body: Option<ContextId>,
}

fn file_of(profile: &Profile, context: ContextId) -> &str {
    &profile.strings[profile.scope_of(context).file]
}

/// The import of each context. What `program` runs is no import, but for the imports that it makes.
fn imports(profile: &Profile, program: Option<StrId>) -> Vec<Option<Import>> {
    let mut imports: Vec<Option<Import>> = Vec::with_capacity(profile.contexts.len());
    for context in profile.contexts.ids() {
        let scope = profile.scope_of(context);
        let mut import = profile.contexts.parent[context].get().and_then(|parent| imports[parent.index()]);
        if scope.mechanism == Mechanism::IMPORT {
            import.get_or_insert(Import { call: context, body: None });
        } else if let Some(Import { body, .. }) = &mut import
            && is_module_body(&profile.strings[scope.name])
        {
            let is_installed = |context| package_of(file_of(profile, context)).is_some();
            if Some(scope.file) == program {
                import = None;
            } else if body.is_none_or(|outer| !is_installed(outer) && is_installed(context)) {
                *body = Some(context);
            }
        }
        imports.push(import);
    }
    imports
}

/// The time of one package or module, with its costliest sample.
struct Imported {
    time: f64,
    costliest: (TrackId, TimedCost),
}

fn by_package<'a>(
    run: &Run<'a>,
    sampling: &Sampling,
    imports: &[Option<Import>],
) -> Vec<(&'a str, Imported)> {
    let mut packages: BTreeMap<&str, Imported> = BTreeMap::new();
    for track in run.ledger.threads.iter().map(Worker::track) {
        for cost in sampling.costs(run.profile, track) {
            let Some(body) = imports[cost.context.index()].and_then(|import| import.body) else { continue };
            let file = file_of(run.profile, body);
            let name = package_of(file).unwrap_or(module_of(file));
            let package = packages.entry(name).or_insert(Imported { time: 0.0, costliest: (track, cost) });
            package.time += cost.nanos;
            if cost.nanos > package.costliest.1.nanos {
                package.costliest = (track, cost);
            }
        }
    }
    let mut packages = Vec::from_iter(packages);
    packages.sort_by(|(_, a), (_, b)| b.time.total_cmp(&a.time));
    packages
}

/// The file of a module that is imported only to run the whole program.
fn program(run: &Run, sampling: &Sampling) -> Option<StrId> {
    let profile = run.profile;
    let imports = imports(profile, None);
    let thread = run.ledger.threads.iter().max_by(|a, b| a.useful().total_cmp(&b.useful()))?;
    // Its own imports come before its work, so the last of its samples says which module it is.
    let mut samples: Vec<(Nanos, TimedCost)> = sampling.samples(profile, thread.track()).collect();
    let &(_, late) = samples.get((PROGRAMS_SHARE * samples.len() as f64) as usize)?;
    let Import { call, body } = imports[late.context.index()]?;
    let file = profile.scope_of(body?).file;
    samples.retain(|(_, cost)| imports[cost.context.index()].is_some_and(|import| import.call == call));
    let time: f64 = samples.iter().map(|(_, cost)| cost.nanos).sum();
    let is_users = package_of(&profile.strings[file]).is_none() && profile.scope_of(body?).is_system == 0;
    (is_users && time >= thread.times.total() / 2.0).then_some(file)
}

pub fn check(run: &Run) -> Vec<Finding> {
    finding(run).into_iter().collect()
}

fn finding(run: &Run) -> Option<Finding> {
    let profile = run.profile;
    let sampling =
        run.ledger.sampling.as_ref().filter(|_| profile.scopes.mechanism.contains(&Mechanism::IMPORT))?;
    let imports = imports(profile, program(run, sampling));
    let is_import = |cost: &TimedCost| imports[cost.context.index()].is_some();
    let tracks = || run.ledger.threads.iter().map(Worker::track);
    let importing = Levels::of(run, tracks(), is_import);
    let working =
        Levels::of(run, tracks(), |cost| !is_import(cost) && sampling.time_use(cost) == TimeUse::Work);
    // An import holds up only its own share of the threads that have something to do.
    let cost =
        importing.zip_with(&working, |importing, working| importing / (importing + working).max(1.0)).total();
    if cost < LEAST_COST.max(LEAST_SHARE * run.length()) {
        return None;
    }

    let packages = by_package(run, sampling, &imports);
    let share_of_cost = cost / importing.total();
    let listed =
        packages.iter().take(PACKAGES_LISTED).filter(|(_, it)| it.time * share_of_cost >= 0.02 * cost);
    let listed: Vec<String> = listed
        .map(|(name, it)| format!("{} {}", short_name(name), format_time(it.time * share_of_cost)))
        .collect();
    let mut message = format!("Python's imports took {}", run.share(cost));
    if !listed.is_empty() {
        message += &format!(". The costliest, with what they import: {}", listed.join(", "));
    }
    let place =
        packages.first().map_or_else(Place::default, |(_, Imported { costliest: (track, cost), .. })| {
            let body = imports[cost.context.index()].and_then(|import| import.body);
            Place { track: Some(*track), context: body.map(|body| (body, cost.metric)), ..Place::default() }
        });
    Some(Finding::new("slow-imports", cost, place, message + ".", ADVICE))
}
