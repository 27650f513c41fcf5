//! The ledger: who the workers were, and what each moment of theirs went to. Every efficiency, every rule and the
//! report's shares start here.
//!
//! A moment gets its activity from the best evidence that there is: a measured call, else a sample's stack or a span,
//! else the monitor's counts. A worker's activities add up to its lifetime, and what nothing explains stays unknown.

mod activities;
mod course;
mod measured_calls;
mod measured_locks;
mod monitored;
mod page_faults;
mod paths;
mod roles;
mod sampled;
mod slots;
mod spanned;
pub(crate) mod tables;
#[cfg(test)]
mod tests;
mod time_use;
mod timeline;
mod worker;

use std::collections::BTreeMap;

use perfloom_model::vocabulary::counter;
use perfloom_model::*;

use crate::mpi::MpiRun;
use crate::resources::{self, Job};
pub use activities::Activities;
pub(crate) use activities::MPI;
pub(crate) use page_faults::MOST_NS_PER_FAULTED_BYTE;
pub(crate) use sampled::{Measure, Sampling, TimedCost};
pub(crate) use spanned::LabelUses;
pub(crate) use time_use::{TimeUse, Times};
pub use timeline::{Timeline, TimelineRow};
use worker::clamped_nanos;
pub(crate) use worker::{Site, Worker, by_slot, working};

/// What the times of a ledger's threads come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Evidence {
    Samples,
    /// Counts of CPU time, all of which is taken for work.
    Counters,
    /// A span does not say whether its thread had a core.
    Spans,
}

pub(crate) struct Ledger<'a> {
    pub profile: &'a Profile,
    /// The length of the run. If call paths have no times, it is the total of the longest thread.
    pub length: Nanos,
    pub jobs: Vec<Job<'a>>,
    pub mpi: Option<MpiRun>,
    pub sampling: Option<Sampling>,
    pub labels: LabelUses,
    /// Helpers are among these.
    pub threads: Vec<Worker>,
    pub evidence: Evidence,
    pub processors: Vec<Worker>,
    pub devices: Vec<Worker>,
}

/// The threads' times, from the most detailed source that the profile has.
fn threads(profile: &Profile, sampling: Option<&Sampling>, labels: &LabelUses) -> (Vec<Worker>, Evidence) {
    let sources: [(&dyn Fn() -> Vec<Worker>, Evidence); 4] = [
        (&|| sampling.map(|sampling| sampling.threads(profile)).unwrap_or_default(), Evidence::Samples),
        (&|| monitored::workers(profile, counter::THREAD_CPU), Evidence::Counters),
        (&|| labels.workers(profile, TrackKind::THREAD), Evidence::Spans),
        (&|| monitored::workers(profile, counter::CPU), Evidence::Counters),
    ];
    let mut found = sources.into_iter().map(|(workers, evidence)| (workers(), evidence));
    found.find(|(workers, _)| !workers.is_empty()).unwrap_or((Vec::new(), Evidence::Spans))
}

impl<'a> Ledger<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let (sampling, labels) = (Sampling::of(profile), LabelUses::of(profile));
        let (mpi, (mut threads, evidence)) =
            rayon::join(|| MpiRun::of(profile), || threads(profile, sampling.as_ref(), &labels));
        let length = match profile.duration() {
            duration if duration > 0 => duration,
            _ => threads.iter().map(|thread| clamped_nanos(thread.times.total())).max().unwrap_or(0),
        };
        let jobs = resources::jobs(profile);
        if evidence != Evidence::Spans {
            monitored::add_time_off_core(profile, &jobs, sampling.as_ref(), &mut threads);
        }
        if let Some(mpi) = &mpi {
            measured_calls::correct(profile, mpi, &mut threads);
        }
        if let Some(sampling) = sampling.as_ref().filter(|_| evidence == Evidence::Samples) {
            measured_locks::correct(profile, &mut threads);
            page_faults::correct(&jobs, sampling, &mut threads);
        }
        let (processors, devices) = (labels.workers(profile, TrackKind::PROCESSOR), labels.devices(profile));
        let mut ledger =
            Self { profile, length, jobs, mpi, sampling, labels, threads, evidence, processors, devices };
        roles::assign(&mut ledger);
        slots::assign(&mut ledger);
        ledger
    }

    /// The threads whose waits hold the run up. A helper that listens on a pipe for the whole run holds up nothing.
    pub fn working_threads(&self) -> Vec<&Worker> {
        self.threads.iter().filter(|thread| !thread.is_helper).collect()
    }

    pub fn threads_of(&self, job: &Job) -> Vec<&Worker> {
        worker::threads_of(job, &self.threads).into_iter().map(|at| &self.threads[at]).collect()
    }

    /// Whether the run's work was meant for threads, and not for devices or a runtime's processors.
    pub fn is_of_threads(&self) -> bool {
        self.devices.iter().chain(&self.processors).all(|worker| worker.useful() <= 0.0)
    }

    /// The workers that the run's work was meant for: devices, or else a runtime's processors, or else threads.
    pub fn main_workers(&self) -> Vec<&Worker> {
        let has_work = |workers: &&Vec<Worker>| workers.iter().any(|worker| worker.useful() > 0.0);
        let others = [&self.devices, &self.processors].into_iter().find(has_work);
        others.map_or_else(|| self.working_threads(), |workers| workers.iter().collect())
    }

    pub fn by_rank<'w>(&self, workers: Vec<&'w Worker>) -> BTreeMap<Option<Rank>, Vec<&'w Worker>> {
        let mut by_rank: BTreeMap<Option<Rank>, Vec<&Worker>> = BTreeMap::new();
        for worker in workers {
            by_rank.entry(self.profile.tracks.rank[worker.track()].get()).or_default().push(worker);
        }
        by_rank
    }

    /// Whether it is known when a thread did what, and not only for how long.
    fn has_times(&self, thread: &Worker) -> bool {
        let sampling = self.sampling.as_ref().filter(|_| self.evidence == Evidence::Samples);
        sampling.is_none_or(|sampling| sampling.samples(self.profile, thread.track()).next().is_some())
    }

    /// The name of a worker's track, or of its device.
    pub fn name_of(&self, worker: &Worker) -> &'a str {
        let Track { kind, name, group, .. } = self.profile.tracks.get(worker.track());
        let is_device = kind == TrackKind::GPU_STREAM && group != StrId::EMPTY;
        &self.profile.strings[if is_device { group } else { name }]
    }

    /// Where the time that `worker` spent in `time_use` went, most first.
    pub fn sites(&self, worker: &Worker, time_use: TimeUse) -> Vec<Site> {
        let sampled = self.sampling.as_ref().map(|sampling| sampling.sites(self.profile, worker, time_use));
        let mut sites = match sampled {
            Some(sites) if !sites.is_empty() => sites,
            _ => self.labels.sites(self.profile, worker, time_use),
        };
        sites.sort_by(|a, b| b.time.total_cmp(&a.time).then_with(|| a.name.cmp(&b.name)));
        sites
    }
}
