//! What is kept of one run.

use std::collections::{BTreeMap, BTreeSet};

use perfloom_model::*;
use rayon::prelude::*;

use crate::balance::{Efficiencies, taking_part};
use crate::endings::{bad_ending, program};
use crate::ledger::{Ledger, Measure, TimeUse, Worker, by_slot};

/// The nanoseconds that a sample is taken for, where only sums of samples are known.
const USUAL_PERIOD: f64 = 5e6;

/// What a worker does in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Occupation {
    Work,
    Io,
    /// Starting or ending MPI.
    Setup,
    /// Waiting for others, passing messages, or sleeping.
    Waiting,
}

impl Occupation {
    fn of(time_use: TimeUse) -> Self {
        match time_use {
            TimeUse::Work => Self::Work,
            TimeUse::Io => Self::Io,
            TimeUse::MpiSetup => Self::Setup,
            _ => Self::Waiting,
        }
    }
}

/// A function or a span name. One that works and also waits is two parts.
pub(super) type Part = (String, Occupation);

/// The nanoseconds that the workers spent in one part.
#[derive(Clone, Copy, Default)]
pub(super) struct PartTime {
    /// That of the worker which spent most there.
    pub longest: f64,
    pub total: f64,
    /// The part of `total` that was spent on a processor. Only that is counted in samples; a wait is timed.
    pub on_cpu: f64,
}

pub(super) struct Run {
    pub name: String,
    pub size: u32,
    /// In nanoseconds.
    pub length: f64,
    pub efficiencies: Option<Efficiencies>,
    pub parts: BTreeMap<Part, PartTime>,
    /// The nanoseconds that one sample stands for; 0 if times are those of spans.
    pub period: f64,
    /// The share of the workers' time in which they were ready to run and had no core.
    pub queued_share: f64,
    pub bad_ending: Option<String>,
    pub programs: BTreeSet<String>,
}

/// `slot` has workers that ran one after another, which count as one.
fn times_in_slot(ledger: &Ledger, slot: &[&Worker]) -> BTreeMap<Part, PartTime> {
    let mut times: BTreeMap<Part, PartTime> = BTreeMap::new();
    for worker in slot {
        for time_use in TimeUse::ALL.into_iter().filter(|&time_use| worker.times[time_use] > 0.0) {
            for site in
                ledger.sites(worker, time_use).into_iter().filter(|it| it.time > 0.0 && it.time.is_finite())
            {
                let sums = times.entry((site.name, Occupation::of(time_use))).or_default();
                sums.total += site.time;
                sums.on_cpu += site.time * (worker.on_cpu[time_use] / worker.times[time_use]).min(1.0);
            }
        }
    }
    times
}

fn parts(ledger: &Ledger, workers: &[&Worker]) -> BTreeMap<Part, PartTime> {
    /// Slots are summed this many at a time, so that memory does not grow with ranks times functions.
    const AT_A_TIME: usize = 256;
    let mut parts: BTreeMap<Part, PartTime> = BTreeMap::new();
    for slots in by_slot(workers).chunks(AT_A_TIME) {
        let of_slots: Vec<_> = slots.par_iter().map(|slot| times_in_slot(ledger, slot)).collect();
        for (part, time) in of_slots.into_iter().flatten() {
            let sums = parts.entry(part).or_default();
            sums.longest = sums.longest.max(time.total);
            sums.total += time.total;
            sums.on_cpu += time.on_cpu;
        }
    }
    parts
}

fn period(ledger: &Ledger, workers: &[&Worker]) -> f64 {
    let Some(sampling) = ledger.sampling.as_ref().filter(|_| ledger.is_of_threads()) else { return 0.0 };
    let samples = workers.iter().flat_map(|worker| sampling.samples(ledger.profile, worker.track()));
    let running = samples.filter(|(_, cost)| cost.measure != Measure::Blocked);
    let (count, sum) = running.fold((0.0, 0.0), |(count, sum), (_, cost)| (count + 1.0, sum + cost.nanos));
    if sum > 0.0 { sum / count } else { USUAL_PERIOD }
}

impl Run {
    /// Without a `size`, that is the number of its workers.
    pub fn of(name: &str, profile: &Profile, size: Option<u32>) -> Result<Self, String> {
        let ledger = Ledger::of(profile);
        if ledger.length <= 0 {
            return Err("it has no length, so its speed is not known; check any trim".to_owned());
        }
        let efficiencies = Efficiencies::in_ledger(&ledger);
        let counted = efficiencies.and_then(|it| u32::try_from(it.workers).ok());
        let Some(size) = size.or(counted).filter(|&size| size > 0) else {
            return Err("it does not show how many workers it had; give the size of each run".to_owned());
        };
        let workers = taking_part(&ledger, ledger.main_workers());
        let queued: f64 = workers.iter().map(|worker| worker.activities[Activity::QUEUED]).sum();
        let lives: f64 = workers.iter().map(|worker| worker.activities.total()).sum();
        Ok(Self {
            name: name.to_owned(),
            size,
            length: ledger.length as f64,
            efficiencies,
            parts: parts(&ledger, &workers),
            period: period(&ledger, &workers),
            queued_share: if lives > 0.0 { queued / lives } else { 0.0 },
            bad_ending: ledger.jobs.iter().find_map(bad_ending),
            programs: ledger.jobs.iter().filter_map(program).collect(),
        })
    }
}
