//! The threads of a pool burned cores while they waited for work that seldom came.
//!
//! In a program's own OpenMP regions, the same waiting is a serial phase or an imbalance, which its author can mend.

use std::collections::BTreeMap;

use perfloom_model::meaning::runtimes::{MathLibrary, math_library};
use perfloom_model::*;

use crate::findings::finding::{Finding, Fitted, Place, Setting};
use crate::findings::run::{Run, format_time, short_name};
use crate::ledger::{Sampling, TimeUse, Worker};
use crate::units::counted;

/// A thread mostly spins if it does so this many times as long as it works.
const SPINNING_OVER_WORK: f64 = 1.5;

/// A library owns the pool if it has this share of the work in parallel regions.
const OWNERS_SHARE: f64 = 0.5;

const ADVICE: &str = "The pieces of work are too small or too rare for so many threads. Start fewer, as with \
    OPENBLAS_NUM_THREADS=1 or MKL_NUM_THREADS=1 for those libraries. In a loop of your own, wait on \
    a condition variable.";
const FITTED: Fitted = &[(
    Setting::Python,
    "The pieces of work are too small or too rare for so many threads. Start Python with \
        OPENBLAS_NUM_THREADS=1, MKL_NUM_THREADS=1 and OMP_NUM_THREADS=1, or use \
        threadpoolctl.threadpool_limits(1), and give the cores to more processes.",
)];

/// Whose threads those of one process are.
#[derive(Clone, Copy)]
struct Owner {
    library: Option<MathLibrary>,
    /// Whether an interpreter drives the process, so that its OpenMP regions are those of its libraries.
    is_interpreted: bool,
}

fn owner(run: &Run, sampling: &Sampling, threads: &[&Worker]) -> Owner {
    let profile = run.profile;
    let (mut in_pool, mut is_interpreted) = (0.0, false);
    let mut libraries: BTreeMap<&str, (MathLibrary, f64)> = BTreeMap::new();
    for cost in threads.iter().flat_map(|thread| sampling.costs(profile, thread.track())) {
        let path = sampling.path_to(cost.context);
        is_interpreted |= path.is_interpreted;
        let frame = match sampling.time_use(&cost) {
            TimeUse::Work if path.is_in_parallel_region => path.own_frame,
            TimeUse::Spin => path.call,
            _ => continue,
        };
        in_pool += cost.nanos;
        if let Some(library) = frame.and_then(|frame| math_library(profile, profile.scope_of(frame))) {
            libraries.entry(library.name).or_insert((library, 0.0)).1 += cost.nanos;
        }
    }
    let main_library = libraries.into_values().find(|&(_, time)| time >= OWNERS_SHARE * in_pool);
    Owner { library: main_library.map(|(library, _)| library), is_interpreted }
}

struct Spinner<'a> {
    thread: &'a Worker,
    spun: f64,
    library: Option<MathLibrary>,
}

pub fn check(run: &Run) -> Vec<Finding> {
    let Some(sampling) = &run.ledger.sampling else { return Vec::new() };
    let mut processes: BTreeMap<Maybe<TrackId>, Vec<&Worker>> = BTreeMap::new();
    for thread in &run.ledger.threads {
        processes.entry(run.profile.tracks.parent[thread.track()]).or_default().push(thread);
    }
    let mut spinners = Vec::new();
    for threads in processes.values().filter(|threads| threads.len() > 1) {
        let waits_on_cpu = |thread: &Worker| thread.on_cpu[TimeUse::Spin] + thread.on_cpu[TimeUse::Runtime];
        let mostly_spins = |thread: &Worker, spun: f64| spun > SPINNING_OVER_WORK * thread.useful();
        if !threads.iter().any(|thread| mostly_spins(thread, waits_on_cpu(thread))) {
            continue;
        }
        let Owner { library, is_interpreted } = owner(run, sampling, threads);
        for &thread in threads {
            let is_librarys = library.is_some() || is_interpreted;
            let spun = if is_librarys { waits_on_cpu(thread) } else { thread.on_cpu[TimeUse::Spin] };
            spinners.extend(mostly_spins(thread, spun).then_some(Spinner { thread, spun, library }));
        }
    }
    finding(run, &spinners).into_iter().collect()
}

/// The cost is the spinning over the mean number of threads that ran.
fn finding(run: &Run, spinners: &[Spinner]) -> Option<Finding> {
    let worst = spinners.iter().max_by(|a, b| a.spun.total_cmp(&b.spun))?;
    let spun: f64 = spinners.iter().map(|spinner| spinner.spun).sum();
    let worked: f64 = spinners.iter().map(|spinner| spinner.thread.useful()).sum();
    let on_cpu: f64 = run.ledger.threads.iter().map(|thread| thread.on_cpu.total()).sum();
    let cost = spun / (on_cpu / run.length()).max(1.0);

    let time_use =
        [TimeUse::Spin, TimeUse::Runtime].into_iter().find(|&it| worst.thread.on_cpu[it] >= worst.spun / 2.0);
    let sites = run.ledger.sites(worst.thread, time_use?);
    let whose = match worst.library {
        Some(library) => format!(" of {}", library.name),
        None if time_use == Some(TimeUse::Runtime) => " of OpenMP".to_owned(),
        None => String::new(),
    };
    let mut message = format!(
        "{}{whose} spun for {} of CPU time, and worked for {}.",
        counted(spinners.len() as u64, "thread"),
        format_time(spun),
        format_time(worked)
    );
    if let Some(library) = worst.library {
        message += &format!(" {} sets their number.", library.variable);
    } else if let Some(site) = sites.first() {
        message += &format!(" {} spun longest, in {}.", run.title(worst.thread), short_name(&site.name));
    }
    Some(
        Finding::new(
            "spinning-threads",
            cost,
            Place::at(worst.thread.track(), sites.first()),
            message,
            ADVICE,
        )
        .fitted(FITTED),
    )
}
