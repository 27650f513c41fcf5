//! What a verdict cannot vouch for. A run without findings is called healthy only if it was long enough, undisturbed,
//! and measured well enough for the rules to have seen a fault.

use perfloom_model::vocabulary::{HIDDEN_WAITS, MISSING_RANKS};
use perfloom_model::*;

use super::finding::LEAST_SHARE;
use super::rules::busy_machine;
use super::run::{LEAST_SAMPLED_COST, Run, format_time};
use crate::ledger::{Activities, Evidence, MPI, Measure, TimeUse};
use crate::units::{counted, percent};

/// A fault of the least size could hide twice in this share of the workers' time.
const UNKNOWN_SHARE: f64 = 2.0 * LEAST_SHARE;

/// With fewer samples than this, a share of a tenth is not told from chance.
const LEAST_SAMPLES: usize = 50;

/// A run that spends this share in starting and ending MPI says little about its steps.
const SETUP_SHARE: f64 = 0.5;

pub struct Doubt {
    pub text: String,
    /// Whether a common fault could have gone unseen. Otherwise the doubt only says what such an input never shows.
    pub is_grave: bool,
}

fn too_short(run: &Run) -> Option<String> {
    let workers = run.ledger.working_threads();
    let setup = workers.iter().map(|worker| worker.times[TimeUse::MpiSetup]).fold(0.0, f64::max);
    if run.is_sampled() && LEAST_SHARE * run.length() < LEAST_SAMPLED_COST {
        Some(format!(
            "The run is too short to judge in full: it took {}, and a cost under {} can seldom be told from a program's \
             start. Record one of a few seconds or more.",
            format_time(run.length()),
            format_time(LEAST_SAMPLED_COST)
        ))
    } else {
        (setup > SETUP_SHARE * run.length()).then(|| {
            format!(
                "The run is too short to judge in full: starting and ending MPI took {}. Record a longer one.",
                run.share(setup)
            )
        })
    }
}

fn too_disturbed(run: &Run) -> Option<String> {
    let lost = busy_machine::time_lost(run);
    (run.matters(lost) && run.explained_by(&["oversubscription"]) == 0.0).then(|| {
        format!(
            "The run is too disturbed to judge in full: its threads waited {} for cores that other processes had, \
             which can hide the waits between them.",
            run.share(lost)
        )
    })
}

/// Why the measurements are too thin, if they are.
fn thinness(run: &Run, all: &Activities) -> Option<String> {
    let (profile, ledger) = (run.profile, &run.ledger);
    let has_loss = |kind| profile.health.kind.iter().any(|&it| &profile.strings[it] == kind);
    let cpu_samples = ledger.sampling.iter().flat_map(|sampling| {
        let samples = ledger.threads.iter().flat_map(|thread| sampling.samples(profile, thread.track()));
        samples.filter(|(_, cost)| cost.measure != Measure::Blocked)
    });
    let cpu_samples = cpu_samples.take(LEAST_SAMPLES).count();
    let is_mostly_running =
        ledger.threads.iter().map(|it| it.on_cpu.total()).sum::<f64>() >= run.length() / 2.0;
    let is_unknown = all[Activity::UNKNOWN] > UNKNOWN_SHARE * all.total();
    Some(match ledger.evidence {
        _ if all.total() == 0.0 => "nothing says what any thread was doing".to_owned(),
        _ if has_loss(MISSING_RANKS) => "some of its ranks are missing".to_owned(),
        _ if !ledger.is_of_threads() => return None,
        Evidence::Counters => {
            "it has CPU use and no call paths, so spinning, I/O and allocating all look like work".to_owned()
        }
        Evidence::Spans if ledger.threads.len() == 1 && ledger.mpi.is_none() => {
            "it has only the spans of one thread, and nothing to compare them with".to_owned()
        }
        _ if has_loss(HIDDEN_WAITS) => "the threads' waits could not be seen".to_owned(),
        _ if is_unknown => format!(
            "nothing says what {:.0}% of the workers' time went to",
            percent(all[Activity::UNKNOWN], all.total())
        ),
        Evidence::Samples if (1..LEAST_SAMPLES).contains(&cpu_samples) && is_mostly_running => {
            format!("it has only {}", counted(cpu_samples as u64, "sample"))
        }
        _ if ledger.mpi.is_none() && all.sum_of(&MPI) > LEAST_SHARE * all.total() && run.has_ranks => {
            "its MPI calls were not measured, so waiting for other ranks looks like moving data".to_owned()
        }
        _ => return None,
    })
}

/// What no input of this kind shows.
fn unchecked(run: &Run) -> Option<String> {
    let is_recorded = run.cores.is_some();
    let what = match run.ledger.evidence {
        Evidence::Spans if !is_recorded => "spans, so the use of cores, memory and files",
        Evidence::Samples if !is_recorded => "call paths, so the use of cores, memory and files",
        _ => return None,
    };
    Some(format!("This input has only {what} was not checked."))
}

pub fn of(run: &Run) -> Vec<Doubt> {
    let all: Activities = run.ledger.main_workers().iter().map(|worker| worker.activities).sum();
    let short = too_short(run);
    // A short run has few samples too, which is no news.
    let thin = thinness(run, &all).filter(|_| short.is_none());
    let thin = thin.map(|cause| format!("The run is too thinly measured to judge in full: {cause}."));
    let grave = [short, too_disturbed(run), thin].into_iter().flatten();
    let mut doubts: Vec<Doubt> = grave.map(|text| Doubt { text, is_grave: true }).collect();
    if doubts.is_empty() && run.found.is_empty() {
        doubts.extend(unchecked(run).map(|text| Doubt { text, is_grave: false }));
    }
    doubts
}
